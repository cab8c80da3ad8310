import pytest
import torch
from scipy import stats

from nqkit import rl
from nqkit.rl.policies import exploration_bonus


def plain_loop(quantiles, targets, kappa):
    total = 0.0
    for row, outcomes in zip(quantiles.tolist(), targets.tolist(), strict=True):
        for k, z in enumerate(row, start=1):
            for y in outcomes:
                u, tau = y - z, (2 * k - 1) / (2 * len(row))
                huber = u**2 / 2 if abs(u) <= kappa else kappa * (abs(u) - kappa / 2)
                total += abs(tau - (u < 0)) * (huber / kappa if kappa else abs(u)) / len(outcomes)
    return total / len(quantiles)


@pytest.mark.parametrize(("kappa", "expected"), [(0, 0.9167), (1, 0.5208)])
@pytest.mark.parametrize("rows", [1, 2])
def test_the_loss_by_hand(kappa, expected, rows):
    """With two rows the batch is as long as K: github.com/BY571/QR-DQN/issues/1."""
    Z, y = torch.tensor([[0.0, 1.0]] * rows), torch.tensor([[0.5, 2, -1]] * rows)
    assert rl.quantile_td_loss(Z, y, kappa).item() == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize("kappa", [0, 0.3, 1, 2.5])
@pytest.mark.parametrize("shape", [(4, 4, 4), (3, 5, 2), (2, 1, 1)])
def test_the_loss_equals_a_plain_loop(kappa, shape):
    (B, K, J), generator = shape, torch.Generator().manual_seed(0)
    Z, y = (2 * torch.randn(B, n, generator=generator, dtype=torch.float64) for n in (K, J))
    assert rl.quantile_td_loss(Z, y, kappa).item() == pytest.approx(plain_loop(Z, y, kappa))


def minimiser(kappa):
    y = torch.tensor(stats.norm.ppf(rl.midpoint_levels(1000)))[None]
    Z = torch.zeros(1, 5, dtype=torch.float64, requires_grad=True)
    for _ in range(300):
        Z.data -= torch.autograd.grad(rl.quantile_td_loss(Z, y, kappa), Z)[0]
    return Z.detach()[0]


def test_level_09_of_a_normal_is_positive_and_huber_shrinks_it():
    """A reversed indicator gives -1.28: github.com/chainer/chainerrl/issues/590."""
    assert minimiser(0).tolist() == pytest.approx(
        stats.norm.ppf([0.1, 0.3, 0.5, 0.7, 0.9]), abs=0.01
    )
    assert 0.8 < minimiser(1)[-1] < 1.1


def test_no_gradient_flows_into_the_targets():
    Z, y = torch.zeros(1, 2, requires_grad=True), torch.ones(1, 3, requires_grad=True)
    rl.quantile_td_loss(Z, y, 0).backward()
    assert y.grad is None
    assert Z.grad[0].tolist() == pytest.approx([-0.25, -0.75])


def test_shapes_that_would_broadcast_are_refused():
    with pytest.raises(ValueError, match=r"got shapes \(3, 3\) and \(3,\)"):
        rl.quantile_td_loss(torch.zeros(3, 3), torch.zeros(3), 1)
    with pytest.raises(ValueError, match="kappa must be"):
        rl.quantile_td_loss(torch.zeros(3, 3), torch.zeros(3, 3), -1)
    with pytest.raises(ValueError, match="needs rewards"):
        rl.bellman_targets(torch.zeros(3, 1), torch.zeros(3), torch.zeros(3, 3))


def test_crossing_changes_the_upper_variance_but_not_the_mean():
    ordered, crossed = torch.tensor([0.0, 1, 2, 6]), torch.tensor([6.0, 1, 2, 0])
    assert rl.upper_variance(ordered).item() == (0 + 1 + 25) / 8
    assert rl.upper_variance(crossed).item() == (0 + 1 + 1) / 8
    assert rl.upper_variance(torch.tensor([0.0, 1, 4])).item() == 9 / 6
    assert exploration_bonus(ordered, 100).item() == pytest.approx(50 * 0.21460 * 3.25**0.5, 1e-4)


def test_the_lower_tail_mean():
    Z = torch.tensor([4.0, 0, 2, 6])
    assert [rl.lower_tail_mean(Z, share).item() for share in (0.1, 0.5, 1)] == [0, 1, 3]
    assert rl.lower_tail_mean(Z, 0.375).item() == pytest.approx(2 * 0.5 / 1.5)
    for share in (0, 25, "a"):
        with pytest.raises(ValueError, match="worst share"):
            rl.lower_tail_mean(Z, share)
