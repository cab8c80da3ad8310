"""What a policy can read off the quantiles besides their mean: the upside, and the worst case."""

import math
from numbers import Real

import torch
from torch import Tensor

from nqkit.errors import UserError


def upper_variance(quantiles: Tensor) -> Tensor:
    r"""The spread of the upper half of the outputs: an action's upside.

    .. math:: \sigma_+^2 = \frac{1}{2K} \sum_{k \ge K/2} (Z_k - Z_{K/2})^2

    The outputs :math:`Z_k` count from 1, and K / 2 is rounded up. It goes by position, as
    published. If the outputs cross, the upper positions are not the upper half of the distribution,
    and the result is wrong. Lecture 04c shows how that misleads exploration.

    Parameters
    ----------
    quantiles : Tensor of shape (..., K)
        Z, at the midpoint levels. They are not sorted here.

    Returns
    -------
    Tensor of shape (...)
        In squared units of the return.

    References
    ----------
    Mavrin and others (2019), *Distributional Reinforcement Learning for Efficient Exploration*,
    arXiv:1905.06125.

    Examples
    --------
    The same four numbers, in order and crossed:

    >>> import torch
    >>> import nqkit
    >>> nqkit.rl.upper_variance(torch.tensor([[0.0, 1, 2, 3], [1, 0, 2, 3]])).tolist()
    [0.625, 1.625]
    """
    K = quantiles.shape[-1]
    upper = quantiles[..., (K - 1) // 2 :]
    return (upper - upper[..., :1]).square().sum(dim=-1) / (2 * K)


def exploration_bonus(quantiles: Tensor, step: int, scale: float = 50.0) -> Tensor:
    r"""The bonus :math:`c \sqrt{\log t / t} \, \sigma_+` of Mavrin et al. (2019), at step t."""
    t = max(step, 2)
    return scale * math.sqrt(math.log(t) / t) * upper_variance(quantiles).sqrt()


def lower_tail_mean(quantiles: Tensor, share: float) -> Tensor:
    r"""The conditional value at risk (CVaR) of a return: the mean of its worst ``share``.

    .. math:: \mathrm{CVaR}_\alpha = \frac{1}{\alpha K} \sum_k c_k Z_{(k)}, \qquad
              c_k = \min\bigl(1, \max(0, \alpha K - k + 1)\bigr)

    :math:`Z_{(1)} \le \dots \le Z_{(K)}` are the sorted outputs. Each stands for 1 / K of the mass,
    and the last one counted may count in part. Lecture 04 uses it for cautious play.

    Parameters
    ----------
    quantiles : Tensor of shape (..., K)
        Z, at the midpoint levels, in any order.
    share : float
        alpha, above 0 and at most 1. At 1 the result is the plain mean.

    Returns
    -------
    Tensor of shape (...)
        In the units of the return.

    References
    ----------
    Rockafellar and Uryasev (2000), *Optimization of Conditional Value-at-Risk*, Journal of Risk 2.

    Examples
    --------
    >>> import torch
    >>> import nqkit
    >>> float(nqkit.rl.lower_tail_mean(torch.tensor([-3.0, 1, 2, 4]), 0.5))
    -1.0
    """
    if not isinstance(share, Real) or not 0 < float(share) <= 1:
        raise UserError(f"The worst share must be above 0 and at most 1; got {share!r}.")
    K = quantiles.shape[-1]
    weights = (share * K - torch.arange(K).to(quantiles)).clamp(0, 1)
    return (quantiles.sort(dim=-1).values * weights).sum(dim=-1) / weights.sum()
