import numpy as np
import pytest
import torch
from sklearn.metrics import mean_pinball_loss

from nqkit import quantiles as q


@pytest.mark.parametrize(("y", "expected"), [(2, 1.8), (-2, 0.2), (0, 0)])
def test_check_loss_by_hand(y, expected):
    loss = q.check_loss(torch.tensor([[0]]), torch.tensor([y]), [0.9])
    assert loss.item() == pytest.approx(expected)


@pytest.mark.parametrize("rows", [3, 8])
def test_check_loss_agrees_with_scikit_learn_on_square_and_oblong_shapes(rows):
    rng, levels = np.random.default_rng(0), [0.1, 0.35, 0.8]
    f, y = rng.normal(size=(rows, 3)), rng.normal(size=rows)
    expected = np.mean([mean_pinball_loss(y, f[:, k], alpha=t) for k, t in enumerate(levels)])
    assert q.check_loss(torch.tensor(f), torch.tensor(y), levels).item() == pytest.approx(expected)
    assert q.pinball_loss(y, f, levels) == pytest.approx(expected)


@pytest.mark.parametrize(("y_shape", "levels"), [((3, 1), 3), ((1,), 3), ((3,), 1)])
def test_shapes_that_would_broadcast_are_refused(y_shape, levels):
    with pytest.raises(ValueError, match="got shapes"):
        q.check_loss(torch.zeros(3, 3), torch.zeros(y_shape), [0.5] * levels)


def test_dqrp_loss_and_its_gradient_by_hand():
    x, y, xi = torch.tensor([[1.0], [-2.0]]), torch.tensor([1.0, -3.0]), torch.tensor([0.25, 0.5])
    w = torch.tensor(1.0, requires_grad=True)
    loss = q.dqrp_loss(lambda x, tau: w * x[:, 0] * tau, x, y, xi, penalty=3)
    # Residuals 0.75 and -2; the second row slopes down by 2.
    assert loss.item() == pytest.approx((0.25 * 0.75 + 0.5 * 2 + 3 * 2) / 2)
    loss.backward()
    assert w.grad.item() == pytest.approx((-0.25 * 0.25 - 0.5 * 1 + 3 * 2) / 2)


def test_dqrp_refuses_levels_that_would_broadcast():
    with pytest.raises(ValueError, match="got shapes"):
        q.dqrp_loss(None, torch.zeros(4, 1), torch.zeros(4), torch.zeros(1, 4), penalty=1)
