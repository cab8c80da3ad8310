"""Scores of predicted quantiles, on NumPy arrays."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from nqkit.core.validation import Array, check_levels, check_outcomes, check_table
from nqkit.errors import UserError
from nqkit.quantiles.losses import rho

# A smaller step down is rounding, not crossing.
CROSSING_TOLERANCE = 1e-6


def _errors(quantiles: ArrayLike, truth: ArrayLike) -> Array:
    quantiles, truth = check_table("quantiles", quantiles), check_table("truth", truth)
    if quantiles.shape != truth.shape:
        raise UserError(f"quantiles has shape {quantiles.shape}, but truth has {truth.shape}.")
    return quantiles - truth


def l1_error(quantiles: ArrayLike, truth: ArrayLike) -> Array:
    """Mean absolute distance to the true quantiles, per level: (n, K) and (n, K) to (K,)."""
    return np.abs(_errors(quantiles, truth)).mean(axis=0)


def squared_l2_error(quantiles: ArrayLike, truth: ArrayLike) -> Array:
    """Mean squared distance to the true quantiles, per level. No square root is taken."""
    return np.square(_errors(quantiles, truth)).mean(axis=0)


def crossings(quantiles: ArrayLike) -> np.ndarray:
    """Mark each neighbouring pair that is out of order: (n, K) to booleans (n, K - 1)."""
    return np.diff(check_table("quantiles", quantiles), axis=1) < -CROSSING_TOLERANCE


def crossing_rate(quantiles: ArrayLike) -> float:
    """The share of rows of (n, K) quantiles in which any pair is out of order."""
    return float(crossings(quantiles).any(axis=1).mean())


def coverage(y: ArrayLike, intervals: ArrayLike) -> float:
    """The share of outcomes (n,) inside their closed intervals (n, 2)."""
    bounds = check_table("intervals", intervals, columns=2)
    outcomes = check_outcomes(y, len(bounds))
    return float(np.mean((bounds[:, 0] <= outcomes) & (outcomes <= bounds[:, 1])))


def pinball_losses(y: ArrayLike, quantiles: ArrayLike, levels: ArrayLike) -> Array:
    """Each row's check loss, averaged over the levels: outcomes (n,) and (n, K) to (n,)."""
    taus = check_levels(levels)
    table = check_table("quantiles", quantiles, columns=len(taus))
    u = check_outcomes(y, len(table))[:, None] - table
    return rho(torch.from_numpy(u), torch.from_numpy(taus)).mean(dim=1).numpy()


def pinball_loss(y: ArrayLike, quantiles: ArrayLike, levels: ArrayLike) -> float:
    """The check loss of quantiles (n, K) on outcomes (n,), averaged over rows and levels."""
    return float(pinball_losses(y, quantiles, levels).mean())


def pinball_scorer(estimator: Any, X: Any, y: ArrayLike) -> float:
    """Minus the check loss, for scikit-learn's ``scoring=``. It looks inside a ``Pipeline``."""
    while isinstance(estimator, Pipeline):
        X = estimator[:-1].transform(X) if len(estimator) > 1 else X
        estimator = estimator[-1]
    return -pinball_loss(y, estimator.predict_quantiles(X), estimator.levels_)
