import warnings

import numpy as np
import pytest
import torch
from torch import nn

from nqkit import quantiles as q
from nqkit.core import Fit, Replication, Training
from nqkit.quantiles.study import METHODS


@pytest.fixture
def float64():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_learns_and_stacks_without_changing_its_result(method, float64):
    drawn = [q.draw_replication(q.simulation("angle"), 64, seed=seed) for seed in range(3)]
    samples = [
        Replication(
            *(tuple(t.double() for t in part) for part in (r.train, r.validation)), seed=r.seed
        )
        for r in drawn
    ]
    options = {"settings": Training(learning_rate=0.02, max_epochs=25), "hidden": (16, 16)}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        stacked = q.fit_method(method, samples, [0.1, 0.5, 0.9], **options)[2]
    [alone] = q.fit_method(method, samples[2:], [0.1, 0.5, 0.9], **options)
    X = np.linspace(0, 1, 9)[:, None]
    np.testing.assert_allclose(q.predict(stacked.model, X), q.predict(alone.model, X), atol=1e-6)
    assert stacked.history.min() < 0.7 * stacked.history[0]


def test_the_architectures_have_the_sizes_of_the_authors_code():
    def size(model):
        return sum(p.numel() for p in model.parameters())

    half, whole = 2 * 64 + 2 * (64 * 64 + 64), 2 * 128 + 2 * (128 * 128 + 128)
    assert size(q.QuantileNetwork(1)) == 2 * half + 65 * (1 + 19)
    assert size(q.QuantileNetwork(1, head="nc-qr")) == 2 * half + 65 * (2 + 19)
    assert size(q.QuantileNetwork(1, head="dqr")) == whole + 129 * 19
    assert size(q.QuantileProcess(1)) == whole + 128 + 129


def test_the_authors_protocol():
    settings = q.protocol_settings("authors", 512, "nc-qr")
    assert (settings.batch_size, settings.patience, settings.grace_epochs) == (256, 100, 100)
    assert (settings.keep, q.protocol_settings("slides", 512).keep) == ("last", "best")


class Constant(nn.Module):
    def __init__(self, values):
        super().__init__()
        self.values = nn.Parameter(torch.tensor(values))

    def forward(self, x):
        return self.values.expand(len(x), -1)


def test_measure_against_closed_forms():
    """On `linear` the median is 2x, so the constant 1 is off by 1/2 on average, 1/3 in square."""
    fits = [Fit(Constant(v), np.ones(4), {}) for v in ([1.0, 1.0], [1.0, 0.0], [1.0, 2.0])]
    table = q.measure(fits, q.simulation("linear"), [0.5, 0.9], seeds=[7, 8, 9])
    medians = table[table.tau == 0.5].groupby("metric").value.mean()
    assert medians.to_dict() == pytest.approx({"L1": 1 / 2, "L2sq": 1 / 3}, abs=0.003)
    overall = table[table.tau.isna()].pivot(index="replication", columns="metric", values="value")
    assert overall.collapsed.tolist() == [1, 0, 0]
    assert overall.crossing.tolist() == [0, 1, 0]
    assert overall.epochs.tolist() == [3, 3, 3]
