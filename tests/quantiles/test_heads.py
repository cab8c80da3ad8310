import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from nqkit import quantiles as q

RAW = torch.tensor([0.0, 1.0, -1.0])
TWO = torch.tensor([2.0])


@pytest.mark.parametrize(
    ("head", "inputs", "expected"),
    [
        (q.nq_head, (TWO, RAW), [0.5440, 2.5440, 2.9119]),
        (q.nq_relu_head, (TWO, RAW), [1.3333, 2.3333, 2.3333]),
        (q.softplus_head, (torch.tensor([2.0, 1.0, -1.0]),), [2, 3.3133, 3.6265]),
        (q.nc_qr_head, (torch.tensor([3.0, 2.0]), RAW), [2.7342, 4.7299, 5.0]),
        (q.nc_qr_head, (torch.tensor([-3.0, 2.0]), RAW), [2, 2, 2]),
        (q.dqr_head, (RAW,), [0, 1, -1]),
        (q.sorted_head, (RAW,), [-1, 0, 1]),
    ],
)
def test_hand_values(head, inputs, expected):
    np.testing.assert_allclose(head(*inputs), expected, atol=5e-5)


def test_nq_head_is_the_formula_on_the_slide():
    g, K = np.random.default_rng(0).normal(size=7), 7
    sigma = np.where(g >= 0, g, np.exp(g) - 1) + 1
    g_bar = sum((K + 1 - j) * sigma[j - 1] for j in range(1, K + 1)) / K
    expected = [2 - g_bar + sigma[:k].sum() for k in range(1, K + 1)]
    np.testing.assert_allclose(q.nq_head(TWO.double(), torch.tensor(g)), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(
    arrays(
        np.float64,
        array_shapes(min_dims=1, max_dims=3, min_side=3, max_side=21),
        elements=st.floats(-1e6, 1e6) | st.floats(-20, 20),
    )
)
def test_constrained_heads_never_decrease(dtype, values):
    raw = torch.tensor(values, dtype=dtype)
    side, g = raw[..., :2], raw[..., 2:]
    outputs = [q.nq_head(side[..., :1], g), q.nq_relu_head(side[..., :1], g), q.nc_qr_head(side, g)]
    for f in [*outputs, q.softplus_head(g), q.sorted_head(g)]:
        assert f.shape == g.shape
        assert f.isfinite().all()
        assert (f.diff(dim=-1) >= 0).all()


def test_a_v_without_its_last_axis_is_refused_even_when_it_would_broadcast():
    with pytest.raises(ValueError, match=r"v must have shape \(..., 1\)"):
        q.nq_head(torch.zeros(3), torch.zeros(3, 3))
