import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from nqkit import kernels
from nqkit.errors import UserError
from nqkit.kernels.discrepancy import fuse_bandwidths
from nqkit.kernels.metrics import bin_shares


def test_both_losses_by_hand():
    w, eta = np.array([0.3, 0.7]), [0, 1]
    assert kernels.density_kernel([0.5], eta, 0.5).numpy() @ w == pytest.approx(
        [0.483941], abs=1e-6
    )
    assert kernels.rkhs_loss(w, eta, 0.5, 0.5).item() == pytest.approx(-0.459757, abs=1e-6)
    squared = kernels.squared_loss(w, eta, 0.5, 0.5).item()
    assert squared == pytest.approx(-0.553480, abs=1e-6)
    area, _ = integrate.quad(lambda y: (stats.norm.pdf(y, eta, 0.5) @ w) ** 2, -6, 7)
    assert [squared + 2 * 0.483941, area] == pytest.approx([0.414403] * 2, abs=2e-6)


NUMBERS = st.floats(-5, 5)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.tuples(NUMBERS, NUMBERS), min_size=1, max_size=20), NUMBERS, st.floats(0.01, 20))
def test_the_rkhs_loss_bounds_the_squared_loss(bumps, y, sigma):
    w, eta = zip(*bumps, strict=True)
    assert kernels.squared_loss(w, eta, y, sigma) <= kernels.rkhs_loss(w, eta, y, sigma) + 1e-9


def test_mmd_and_fuse_by_hand():
    eta, w, v = np.array([[-1, 0, 1], [0.2, 0.5, 0.3], [0.1, 0.3, 0.6]])
    d2 = kernels.squared_mmd(eta, w, 1 + 0.9 * eta, v, [0.5, 1, 2])
    assert d2.tolist() == pytest.approx([0.585235, 0.581444, 0.316297], abs=1e-6)
    assert kernels.fuse(d2).item() == pytest.approx(0.502001, abs=1e-6)
    terminal = kernels.squared_mmd(eta, w, np.ones(3), v, 1)
    assert terminal.item() == pytest.approx(0.438841, abs=1e-6)
    assert kernels.fuse(torch.tensor([200.0, 200])).item() == pytest.approx(200)
    assert fuse_bandwidths(torch.linspace(-100, 100, 51)) == pytest.approx(np.linspace(2, 78, 10))


def test_a_law_is_at_distance_0_from_itself_with_a_finite_gradient():
    eta, w = torch.linspace(-3, 3, 9), torch.full((9,), 1 / 9, requires_grad=True)
    d2 = kernels.squared_mmd(eta, w, eta, w.detach(), 1.0)
    assert d2.item() == 0
    assert torch.autograd.grad(d2, w)[0].abs().max() < 1e-6
    assert kernels.sample_mmd([0, 1], [0, 1], 1) == 0
    assert kernels.sample_mmd([0, 1], [0, 1], 1, unbiased=True) == pytest.approx(
        -0.393469, abs=1e-6
    )


def test_the_median_heuristic_is_never_0():
    assert kernels.median_heuristic([0, 0, 0, 0, 1]) == 1
    assert kernels.median_heuristic([0, 1, 4]) == 3
    assert kernels.median_heuristic([2, 2]) > 0


def test_herding_follows_the_weights_and_not_the_blurred_density():
    eta = np.linspace(-4, 4, 100)
    w = stats.norm.pdf(eta, 0, 0.5) / stats.norm.pdf(eta, 0, 0.5).sum()
    samples = kernels.herd(w, eta, 0.5, 1000)
    assert samples.std() == pytest.approx(0.501, abs=0.003)
    batch = kernels.herd(np.stack([np.roll(w, 20)] * 70 + [w]), eta, 0.5, 1000)
    assert batch[0].mean() == pytest.approx(20 * 8 / 99, abs=0.003)
    assert np.sort(batch[-1]) == pytest.approx(np.sort(samples), abs=0.1)


def test_qice_by_hand():
    samples = np.tile(np.arange(11.0), (4, 1))
    assert bin_shares([-5, 1, 1.5, 99], samples).tolist() == [0.5, 0.25, *[0] * 7, 0.25]
    assert kernels.qice([-5, 1, 1.5, 99], samples) == pytest.approx(0.14)
    assert kernels.qice([99] * 4, samples) == pytest.approx(0.18)
    floors = [100 * kernels.qice_floor(n) for n in (31, 103, 2000, 4573)]
    assert floors == pytest.approx([4.25, 2.37, 0.54, 0.35], abs=0.006)


def test_random_ties_clear_the_truth_of_a_discrete_outcome():
    rng = np.random.default_rng(0)
    y, samples = rng.binomial(2, 0.5, 20_000), rng.binomial(2, 0.5, (20_000, 50))
    assert kernels.qice(y, samples, ties="random") < 0.004 < 0.05 < kernels.qice(y, samples)


def test_crps_and_wasserstein_against_closed_forms():
    normal = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    exact = 0.7 * (2 * stats.norm.cdf(0.7) - 1) + 2 * stats.norm.pdf(0.7) - np.pi**-0.5
    assert kernels.crps([0.7], [normal[::-1]]) == pytest.approx(exact, abs=1e-4)
    assert kernels.crps([5], [[2, 2]]) == 3
    assert kernels.wasserstein([normal, normal], [normal + 1, normal - 3]) == pytest.approx(2)


@pytest.mark.parametrize(
    ("name", "distance"), [("bimodal", 0.058), ("skewed", 0.056), ("ring", 0.25)]
)
def test_a_toy_draws_from_its_density_and_has_the_known_floor(name, distance):
    law, grid = kernels.toy(name), np.linspace(-4, 4, 8001)
    for x in (-1.5, 0.5):
        cdf = integrate.cumulative_trapezoid(law.density([x], grid)[0], grid, initial=0)
        assert cdf[-1] == pytest.approx(1, abs=1e-3)
        test = stats.kstest(law.draws([x], 3000)[0], lambda y, cdf=cdf: np.interp(y, grid, cdf))
        assert test.pvalue > 0.001
    xs = np.linspace(-law.reach, law.reach, 1000)
    found = kernels.wasserstein(law.draws(xs, 50, seed=1), law.draws(xs, 50, seed=2))
    assert found == pytest.approx(distance, rel=0.08)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: kernels.qice([1, 2], [1, 2]), "n_samples"),
        (lambda: kernels.qice([1, 2, 3], np.ones((2, 3))), "3"),
        (lambda: kernels.crps([1], [[np.inf]]), "infinite"),
        (lambda: kernels.gaussian_kernel([0], [1], 0), "bandwidth"),
        (lambda: kernels.rkhs_loss(np.ones((3, 2)), [0, 1], np.ones((3, 1)), 1), "shapes"),
        (lambda: kernels.squared_mmd([0, 1], [1], [0], [1], 1), "one weight for each point"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(UserError, match=words):
        call()
