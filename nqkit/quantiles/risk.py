"""Risk measures, and the exact excess risk under normal noise."""

import math

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from nqkit.core.validation import Array, check_levels, check_table
from nqkit.errors import UserError
from nqkit.quantiles.intervals import interpolate
from nqkit.quantiles.simulations import Simulation


def tail_mean(quantiles: ArrayLike, levels: ArrayLike, level: float) -> Array:
    r"""CVaR: the mean of the outcomes above the ``level`` quantile, where large is bad.

    .. math:: \mathrm{CVaR}_\alpha = \frac{1}{1 - \alpha} \int_\alpha^1 Q_\tau \, d\tau

    Q is taken as linear between the fitted levels and flat beyond the last. So the result is
    too low by whatever lies beyond that level, which for heavy tails is a lot.

    Parameters
    ----------
    quantiles : array-like of shape (n, K)
    levels : array-like of shape (K,)
    level : float
        The level alpha, within the fitted ones.

    Returns
    -------
    ndarray of shape (n,)
    """
    taus = check_levels(levels)
    table = check_table("quantiles", quantiles, columns=len(taus))
    above = taus > level
    heights = np.column_stack([interpolate(table, taus, level), table[:, above], table[:, -1]])
    return np.asarray(np.trapezoid(heights, [level, *taus[above], 1], axis=1)) / (1 - level)


def normal_excess_risk(f: Tensor, mean: Tensor, sd: Tensor, levels: Tensor) -> Tensor:
    r"""The expected check loss above its minimum, when Y given x is normal.

    With z = (f - mean) / sd, the expected loss is :math:`sd (\varphi(z) + z (\Phi(z) - \tau))`.
    No outcomes are drawn, so even a tiny excess is measured without their noise.

    Parameters
    ----------
    f : Tensor of shape (..., K)
        Predicted quantiles.
    mean, sd : Tensor of shape (...)
    levels : Tensor of shape (K,)

    Returns
    -------
    Tensor of shape ()
        The mean over rows and levels.
    """

    def density(z: Tensor) -> Tensor:
        return torch.exp(-z.square() / 2) / math.sqrt(2 * math.pi)

    z = (f - mean[..., None]) / sd[..., None]
    risk = density(z) + z * (torch.special.ndtr(z) - levels)
    return (sd[..., None] * (risk - density(torch.special.ndtri(levels)))).mean()


def excess_risk(quantiles: ArrayLike, X: ArrayLike, model: Simulation, levels: ArrayLike) -> float:
    """The excess risk of quantiles (n, K) at X (n, d), in a model with normal noise."""
    if model.noise.dist.name != "norm":
        raise UserError("The exact excess risk needs a simulation model with normal noise.")
    f, X = np.asarray(quantiles, dtype=np.float64), np.asarray(X, dtype=np.float64)
    if f.shape != (shape := model.quantiles(X, levels).shape):
        raise UserError(f"quantiles must have shape {shape}; got {f.shape}.")
    arrays = f, model.location(X), np.abs(model.scale(X)).clip(1e-12), check_levels(levels)
    return float(normal_excess_risk(*(torch.tensor(array.copy()) for array in arrays)))
