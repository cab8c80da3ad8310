"""What a policy can read off the quantiles besides their mean: the upside, and the worst case."""

import math
from numbers import Real

import torch
from torch import Tensor

from nqkit.errors import UserError


def upper_variance(quantiles: Tensor) -> Tensor:
    r"""The spread of the upper half of the outputs, from shape (..., K) to (...).

    .. math:: \sigma_+^2 = \frac{1}{2K} \sum_{k \ge K/2} (Z_k - Z_{K/2})^2

    It goes by position, as published. If the outputs cross, the upper positions are not the
    upper half of the distribution, and the result is wrong.
    """
    K = quantiles.shape[-1]
    upper = quantiles[..., (K - 1) // 2 :]
    return (upper - upper[..., :1]).square().sum(dim=-1) / (2 * K)


def exploration_bonus(quantiles: Tensor, step: int, scale: float = 50.0) -> Tensor:
    r"""The bonus :math:`c \sqrt{\log t / t} \, \sigma_+` of Mavrin et al. (2019), at step t."""
    t = max(step, 2)
    return scale * math.sqrt(math.log(t) / t) * upper_variance(quantiles).sqrt()


def lower_tail_mean(quantiles: Tensor, share: float) -> Tensor:
    """CVaR of a return: the mean of its worst ``share``, from shape (..., K) to (...).

    Each output stands for 1 / K of the mass, and the last one counted may count in part.
    """
    if not isinstance(share, Real) or not 0 < float(share) <= 1:
        raise UserError(f"The worst share must be above 0 and at most 1; got {share!r}.")
    K = quantiles.shape[-1]
    weights = (share * K - torch.arange(K).to(quantiles)).clamp(0, 1)
    return (quantiles.sort(dim=-1).values * weights).sum(dim=-1) / weights.sum()
