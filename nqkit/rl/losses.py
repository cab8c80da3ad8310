"""The distributional Bellman target, and the losses that fit each kind of agent to it."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from nqkit.core.validation import check_count, check_positive
from nqkit.kernels.discrepancy import fuse


def midpoint_levels(
    count: int, *, dtype: torch.dtype | None = None, device: torch.device | None = None
) -> Tensor:
    r"""The levels of K quantiles that each stand for 1 / K of the probability.

    .. math:: \tau_k = \frac{2k - 1}{2K}, \qquad k = 1, \dots, K

    Each is the middle of its slice of (0, 1), so the plain average of the quantiles approximates
    the mean. Lecture 04 introduces them.

    Parameters
    ----------
    count : int
        K.
    dtype, device : optional
        Those of the result; by default torch's own.

    Returns
    -------
    Tensor of shape (K,)
        The levels, in rising order.

    References
    ----------
    Dabney, Rowland, Bellemare and Munos (2018), *Distributional Reinforcement Learning with
    Quantile Regression*, arXiv:1710.10044.

    Examples
    --------
    >>> import nqkit
    >>> nqkit.rl.midpoint_levels(4).tolist()
    [0.125, 0.375, 0.625, 0.875]
    """
    check_count("count", count)
    return (torch.arange(count, dtype=dtype, device=device) + 0.5) / count


def bellman_targets(rewards: Tensor, discounts: Tensor, next_quantiles: Tensor) -> Tensor:
    r"""The distributional Bellman target: shrink the next return, and shift it by the reward.

    .. math:: y_j = r + \gamma Z_j(s', a')

    :math:`Z_j(s', a')` is the j-th quantile of the return in the next state, under the greedy
    action there. So one transition gives J equally likely outcomes. Lecture 04b derives it.

    Parameters
    ----------
    rewards : Tensor of shape (...)
        r. For an n-step return, the discounted sum of n rewards.
    discounts : Tensor of shape (...)
        gamma (its n-th power for an n-step return), or 0 where the episode terminated. A time
        limit is no termination.
    next_quantiles : Tensor of shape (..., J)
        The quantiles of the greedy action in the next state.

    Returns
    -------
    Tensor of shape (..., J)
        The targets y, in the units of the reward.

    References
    ----------
    Bellemare, Dabney and Munos (2017), *A Distributional Perspective on Reinforcement Learning*,
    arXiv:1707.06887.

    Zhu, *Deep Learning in Advanced Statistical Problems* (talk), part 1.

    Examples
    --------
    The second transition ends its episode, so only its reward is left.

    >>> import torch
    >>> import nqkit
    >>> rewards, discounts = torch.tensor([1.0, 1.0]), torch.tensor([0.5, 0.0])
    >>> nqkit.rl.bellman_targets(rewards, discounts, torch.tensor([[2, 4], [2, 4]])).tolist()
    [[2.0, 3.0], [1.0, 1.0]]
    """
    if not rewards.shape == discounts.shape == next_quantiles.shape[:-1]:
        raise ValueError(
            "bellman_targets needs rewards (B,), discounts (B,) and next_quantiles (B, J); got "
            f"shapes {tuple(rewards.shape)}, {tuple(discounts.shape)} and "
            f"{tuple(next_quantiles.shape)}."
        )
    return rewards[..., None] + discounts[..., None] * next_quantiles


def quantile_td_loss(quantiles: Tensor, targets: Tensor, kappa: float) -> Tensor:
    r"""The quantile temporal-difference loss: every level against every target.

    .. math:: \frac{1}{B} \sum_i \sum_k \frac{1}{J} \sum_j
              |\tau_k - 1\{u_{ikj} < 0\}| \, \frac{H_\kappa(u_{ikj})}{\kappa},
              \qquad u_{ikj} = y_{ij} - Z_{ik}

    In transition i, :math:`Z_{ik}` is the prediction at the midpoint level :math:`\tau_k`, and
    :math:`y_{ij}` is a target. Huber's H is :math:`u^2 / 2` for :math:`|u| \le \kappa`, and
    :math:`\kappa (|u| - \kappa / 2)` beyond. At kappa = 0 the fraction is :math:`|u|`, and this is
    the check loss. Only then are the minimisers quantiles: a positive kappa pulls them toward the
    centre, the more so the narrower the distribution. Lecture 04c derives it.

    Parameters
    ----------
    quantiles : Tensor of shape (B, K)
        The predictions Z, at the midpoint levels.
    targets : Tensor of shape (B, J)
        Equally likely outcomes y, in any order. No gradient flows into them.
    kappa : float
        Where H turns linear, in the units of the return; 0 or more.

    Returns
    -------
    Tensor of shape ()
        In the units of the return. It is a sum over the levels, so it grows with K.

    See Also
    --------
    bellman_targets : Makes the targets.

    References
    ----------
    Dabney, Rowland, Bellemare and Munos (2018), *Distributional Reinforcement Learning with
    Quantile Regression*, arXiv:1710.10044.

    Shen, Dai, Wu, Luo, Shi and Zhu (2025), *Deep Distributional Learning with Non-crossing Quantile
    Network*, arXiv:2504.08215.

    Examples
    --------
    The levels are 0.25 and 0.75. At kappa = 0, the six terms add up to 2.75, and J is 3.

    >>> import torch
    >>> import nqkit
    >>> Z, y = torch.tensor([[0.0, 1.0]]), torch.tensor([[0.5, 2.0, -1.0]])
    >>> [round(float(nqkit.rl.quantile_td_loss(Z, y, kappa)), 4) for kappa in (0, 1)]
    [0.9167, 0.5208]
    """
    check_positive("kappa", kappa, or_zero=True)
    if quantiles.ndim == 0 or targets.ndim == 0 or quantiles.shape[:-1] != targets.shape[:-1]:
        raise ValueError(
            "quantile_td_loss needs quantiles (B, K) and targets (B, J); got shapes "
            f"{tuple(quantiles.shape)} and {tuple(targets.shape)}."
        )
    if not quantiles.is_floating_point():
        quantiles = quantiles.double()
    Z, y = torch.broadcast_tensors(quantiles.unsqueeze(-1), targets.detach().unsqueeze(-2))
    tau = _level_column(Z.shape[-2], Z.dtype, Z.device)  # Z and y are (B, K, J), and tau (K, 1).
    weights = (tau - (y < Z).to(Z.dtype)).abs()
    # torch's "smooth L1" is H(u) / kappa, and |u| at kappa = 0.
    sizes = F.smooth_l1_loss(Z, y.to(Z.dtype), reduction="none", beta=kappa)
    return (weights * sizes).mean() * Z.shape[-2]


def squared_td_loss(values: Tensor, targets: Tensor) -> Tensor:
    r"""DQN's loss: the mean squared temporal-difference error.

    .. math:: \frac{1}{B} \sum_i \bigl(y_i - Q(s_i, a_i)\bigr)^2

    Its minimiser is the mean of the targets y, which one huge reward can drag anywhere. Lecture 04b
    compares it with the check loss under heavy tails.

    Parameters
    ----------
    values : Tensor of shape (B, 1)
        Q, for the actions taken.
    targets : Tensor of shape (B, 1)
        y: the reward, plus the discounted Q of the next greedy action.

    Returns
    -------
    Tensor of shape ()
        In squared units of the return.

    References
    ----------
    Mnih and others (2015), *Human-level Control through Deep Reinforcement Learning*, Nature 518.
    """
    return (targets - values).square().mean()


def cross_entropy_loss(log_w: Tensor, projected: Tensor) -> Tensor:
    r"""C51's loss: the cross-entropy between two laws on the same M atoms.

    .. math:: -\frac{1}{B} \sum_i \sum_j m_{ij} \log w_{ij}

    In transition i, w is the agent's probabilities on its atoms, and m the target's, projected onto
    them. Lecture 12 explains why that projection is needed.

    Parameters
    ----------
    log_w : Tensor of shape (B, M)
        The logarithms of w, for the actions taken.
    projected : Tensor of shape (B, M)
        m. Each row adds up to 1.

    Returns
    -------
    Tensor of shape ()
        In nats.

    References
    ----------
    Bellemare, Dabney and Munos (2017), *A Distributional Perspective on Reinforcement Learning*,
    arXiv:1707.06887.
    """
    return -(projected * log_w).sum(dim=-1).mean()


def embedding_loss(w: Tensor, gram: Tensor, cross: Tensor, constant: Tensor) -> Tensor:
    r"""The poster's loss: FUSE of the squared MMDs at S bandwidths, averaged over the batch.

    .. math:: d_s^2 = w' K_s(\eta, \eta) w - 2 w' K_s(\eta, \tau) v + v' K_s(\tau, \tau) v,
              \qquad \mathrm{FUSE} = \log \Bigl(\frac{1}{S} \sum_s \exp d_s^2\Bigr)

    The agent has weights w on the atoms eta, and the target has weights v on the moved atoms tau.
    :math:`K_s` is the kernel matrix at the s-th bandwidth. The last three arguments are the three
    terms without their w. With one bandwidth, FUSE is :math:`d^2` itself. Lecture 12 derives it.

    Parameters
    ----------
    w : Tensor of shape (B, M)
        The probabilities, for the actions taken.
    gram : Tensor of shape (S, M, M)
        :math:`K_s(\eta, \eta)`.
    cross : Tensor of shape (B, S, M)
        :math:`K_s(\eta, \tau) v`.
    constant : Tensor of shape (B, S)
        :math:`v' K_s(\tau, \tau) v`. It is free of w, but sets each bandwidth's share in FUSE.

    Returns
    -------
    Tensor of shape ()
        Between 0 and 2, for a Gaussian kernel of peak 1.

    References
    ----------
    Shimizu, Fukumizu and Sejdinovic (2024), *Neural-Kernel Conditional Mean Embeddings*,
    arXiv:2403.10859.

    Biggs, Schrab and Gretton (2023), *MMD-FUSE: Learning and Combining Kernels for Two-Sample
    Testing Without Data Splitting*, arXiv:2306.08777.
    """
    squared_mmd = (w[:, None] * ((w @ gram).transpose(0, 1) - 2 * cross)).sum(dim=-1) + constant
    return fuse(squared_mmd).mean()


@cache
def _level_column(count: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    return midpoint_levels(count, dtype=dtype, device=device)[:, None]
