from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

from nqkit import kernels
from nqkit.core.device import seeded
from nqkit.experiments.kernels import fitting, protocols
from nqkit.kernels.baselines.deep_features import DeepFeatures
from nqkit.kernels.baselines.diffusion import Diffusion
from nqkit.kernels.baselines.mixture import MixtureDensity

LAW = kernels.toy("skewed")
X, Y = LAW.sample(400, seed=0)
XS = np.linspace(-4.5, 4.5, 12)[:, None]


@pytest.mark.accuracy
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("method", [m for m in fitting.METHODS if m != "marginal"])
def test_every_method_beats_ignoring_x(method, device):
    def error(name):
        fitted = fitting.fit_method(name, X, 100 + 10 * Y, dataset="skewed", device=device)
        return kernels.wasserstein(fitted.sample(XS), 100 + 10 * LAW.draws(XS, 1000))

    assert error(method) < 0.6 * error("marginal")


@pytest.mark.parametrize("method", fitting.NETWORKS)
def test_the_authors_protocol_counts_as_a_whole_budget(method, monkeypatch):
    def five_epochs(*key):
        plan = protocols.authors_hyperparameters(*key)
        return replace(
            plan, training=replace(plan.training, max_epochs=5), depth=min(plan.depth, 30)
        )

    monkeypatch.setattr(fitting, "authors_hyperparameters", five_epochs)
    fitted = fitting.fit_method(method, X[:99], Y[:99], dataset="yacht", protocol="authors")
    assert fitted.facts["budget_share"] == 1
    samples = fitted.sample(XS[:2])
    assert samples.shape == (2, 1000) and np.isfinite(samples).all()


def test_the_mixture_likelihood_against_scipy():
    outputs, y = torch.randn(1, 30, generator=torch.Generator().manual_seed(0)), 0.3
    logits, means, log_sds = outputs[0].chunk(3)
    density = logits.softmax(0).numpy() @ stats.norm.pdf(y, means, log_sds.exp() + 1e-3)
    loss = MixtureDensity(torch.nn.Identity())(outputs, torch.tensor([y]))
    assert loss.item() == pytest.approx(-np.log(density), abs=1e-5)


def test_the_deep_feature_loss_equals_its_kernel_form():
    rng = np.random.default_rng(0)
    P, y = rng.random((7, 3)), rng.normal(size=7)
    hat = P @ P.T @ np.linalg.inv(P @ P.T + 0.1 * np.eye(7))
    expected = -np.trace(np.exp(-((y[:, None] - y) ** 2) / 2) @ hat) / 7
    loss = DeepFeatures(torch.nn.Identity(), 1.0)(torch.tensor(P), torch.tensor(y))
    assert loss.item() == pytest.approx(expected)


def test_the_diffusion_samples_a_normal_law_when_its_noise_guess_is_exact():
    class Exact(Diffusion):
        def guess_noise(self, x, y_t, t):  # E[noise | y_t], if y - g has mean 1 and SD 1/2.
            A = self.A[t]
            return (1 - A).sqrt() * (y_t - x[:, -1] - A.sqrt()) / (A / 4 + 1 - A)

    with torch.random.fork_rng():
        torch.manual_seed(0)
        samples = Exact(1).sample(torch.tensor([[3.0]]), 4000)
    assert (samples.mean(), samples.std()) == pytest.approx((4, 0.5), abs=0.03)


def test_the_spectral_layer_follows_the_largest_singular_value_as_its_weights_move():
    with seeded(0):
        layer = protocols.SpectralLinear(torch.nn.Linear(4, 3))
        layer.weight.data = torch.randn(3, 4)
    for _ in range(100):
        divided = (layer(torch.eye(4)) - layer.bias).T
    assert torch.allclose(divided, layer.weight / torch.linalg.matrix_norm(layer.weight, 2))


@pytest.mark.filterwarnings("error")
def test_the_authors_embeddings_train_as_a_stack_as_they_do_alone(brief_fits):
    samples = [(X[i : i + 99], Y[i : i + 99], i) for i in (0, 50)]
    stacked = fitting.fit_embeddings("cme-iterative", samples, dataset="yacht")[1]
    [alone] = fitting.fit_embeddings("cme-iterative", samples[1:], dataset="yacht")
    assert stacked.facts == pytest.approx(alone.facts, rel=1e-5)
    assert stacked.sample(X[:3]).mean(1) == pytest.approx(alone.sample(X[:3]).mean(1), abs=0.01)
