r"""Inverse probability of censoring weights (IPCW), and the horizon up to which they work.

We observe :math:`Y = \min(T, C)` and :math:`\delta = 1\{T \le C\}`. The censoring curve is
:math:`G(t) = P(C > t)`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from nqkit.core.statistics import kish_size
from nqkit.core.validation import Array, check_levels, check_positive
from nqkit.errors import UserError
from nqkit.survival.outcomes import Events, check_times

# The default horizon is where G first falls below this, so no weight exceeds its inverse.
LEAST_FOLLOWED = 0.1
# Sums and products of fractions miss round numbers such as 0.1 by this much at most.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class CensoringCurve:
    """A step function that starts at 1, and drops to ``values[j]`` at ``times[j]``."""

    times: Array
    values: Array

    def before(self, t: ArrayLike) -> Array:
        """G(t-) = P(C >= t), the value just before t."""
        return np.append(1.0, self.values)[np.searchsorted(self.times, t, side="left")]

    def horizon(self) -> float:
        """The first time at which G is below 0.1. Infinite if there is none."""
        return float(self.times[self.values < LEAST_FOLLOWED - _ROUNDING].min(initial=np.inf))


def censoring_curve(time: ArrayLike, event: ArrayLike) -> CensoringCurve:
    r"""The Kaplan-Meier estimate of the censoring curve, :math:`G(t) = P(C > t)`.

    .. math:: \hat G(t) = \prod_{t_j \le t} \Bigl(1 - \frac{c_j}{r_j - e_j}\Bigr)

    C is the time of censoring. At time :math:`t_j` there are :math:`r_j` at risk, :math:`e_j`
    events and :math:`c_j` censorings. At a tie the event comes first, so those subjects can no
    longer be censored. That is why this differs from a Kaplan-Meier curve with the event flipped.
    Lecture 05 shows a study in which the tie matters.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        The recorded time Y, and 1 or True for an event.

    Returns
    -------
    CensoringCurve
        A step function that drops to ``values[j]`` at ``times[j]``. Its ``before(t)`` is the
        value just before t.

    References
    ----------
    Kaplan and Meier (1958), *Nonparametric Estimation from Incomplete Observations*.

    Examples
    --------
    >>> import nqkit
    >>> nqkit.survival.censoring_curve([1, 2, 3, 4, 5], [1, 0, 1, 0, 1]).values.tolist()
    [0.75, 0.375]
    """
    time, event = check_times(time, event)
    times, c = np.unique(time[~event], return_counts=True)
    # Of the r - e subjects who could be censored, those with a later time stay.
    later = len(time) - np.searchsorted(np.sort(time), times, side="right")
    return CensoringCurve(times, np.cumprod(later / (later + c), dtype=float))


class Censoring:
    """The censoring in a training sample, one curve a stratum. It weighs new rows too."""

    def __init__(self, time: Array, event: Events, strata: ArrayLike | None = None) -> None:
        self.curves = {
            label: censoring_curve(time[rows], event[rows])
            for label, rows in _groups(strata, len(time))
        }
        self.default_horizon = min(float(time.max()), *(c.horizon() for c in self.curves.values()))
        self.last_event = float(time[event].max(initial=0))

    def weigh(
        self, time: Array, event: Events, horizon: float, strata: ArrayLike | None = None
    ) -> tuple[Array, Array]:
        """Y* and w*, as in ``horizon_weights``."""
        self._check_horizon(horizon)
        capped, known = np.minimum(time, horizon), event | (time >= horizon)
        return capped, self.weights(capped, known, strata)

    def weigh_events(self, time: Array, event: Events) -> tuple[Array, Array]:
        """Y and w for the events-only loss. Y stops at the last training event, where G > 0."""
        capped = np.minimum(time, self.last_event)
        return capped, self.weights(capped, event)

    def weights(self, time: Array, known: Events, strata: ArrayLike | None = None) -> Array:
        """1 / G(time-) where the outcome is known, and 0 elsewhere."""
        followed = np.empty(len(time))
        for label, rows in _groups(strata, len(time)):
            if label not in self.curves:
                raise UserError(f"The training rows have no stratum {label}.")
            followed[rows] = self.curves[label].before(time[rows])
        if (followed[known] == 0).any():
            raise UserError(
                "An event lies beyond the follow-up of its stratum in the training rows, so its "
                "weight would be infinite. Use a horizon."
            )
        return np.divide(1, followed, out=np.zeros(len(time)), where=known)

    def _check_horizon(self, horizon: float) -> None:
        check_positive("horizon", horizon)
        for label, curve in self.curves.items():
            if curve.before(horizon) == 0:
                where = "" if label is None else f" in stratum {label}"
                raise UserError(
                    f"The horizon {horizon:g} lies beyond the end of follow-up{where}, "
                    f"{curve.times[-1]:g}. Choose one no later than that."
                )


def _groups(strata: ArrayLike | None, n: int) -> Iterator[tuple[Any, slice | NDArray[np.intp]]]:
    if strata is None:
        yield None, slice(None)
        return
    if np.shape(strata) != (n,):
        raise UserError(f"strata must have shape ({n},), one label a row; got {np.shape(strata)}.")
    labels = pd.Series(strata)
    if labels.isna().any():
        raise UserError("strata has missing labels. Give those rows a label of their own.")
    yield from labels.groupby(labels.to_numpy(), sort=False).indices.items()


def ipcw_weights(
    time: ArrayLike, event: ArrayLike, *, strata: ArrayLike | None = None, cap: float | None = None
) -> Array:
    r"""Inverse probability of censoring weights: each event also stands for subjects lost earlier.

    .. math:: w_i = \frac{\delta_i}{\hat G(Y_i-)}

    Here :math:`\delta_i` is 1 for an event, and :math:`\hat G(Y_i-)` the censoring curve just
    before the recorded time: the chance of being followed that long. Lecture 05 derives it.

    Without strata or a cap, :math:`w_i / n` is subject i's share of the jump of the Kaplan-Meier
    curve :math:`\hat S`, ties included. So the weights average to :math:`1 - \hat S(\max Y)`. If
    that is well below 1, they stand for the early events only: see ``horizon_weights``.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        Y, and 1 or True for an event.
    strata : array-like of shape (n,), optional
        Labels of groups that each get their own censoring curve.
    cap : float, optional
        The largest weight. A cap lowers the variance, and pulls quantiles down.

    Returns
    -------
    ndarray of shape (n,)
        The weights, which are 0 for censored subjects.

    References
    ----------
    Satten and Datta (2001), *The Kaplan-Meier Estimator as an Inverse-Probability-of-Censoring
    Weighted Average*.

    Huang, Qu, Hua, Shen, Tang and Zhu (2026), *Non-Crossing Deep Quantile Regression for
    Distributional Survival Prediction*, arXiv:2608.16864.

    Examples
    --------
    >>> import nqkit
    >>> nqkit.survival.ipcw_weights([1, 2, 2, 3, 4], [1, 1, 0, 1, 1]).tolist()
    [1.0, 1.0, 0.0, 1.5, 1.5]
    """
    time, event = check_times(time, event)
    if cap is not None:
        check_positive("cap", cap)
    return Censoring(time, event, strata).weights(time, event, strata).clip(0, cap)


def default_horizon(time: ArrayLike, event: ArrayLike, *, strata: ArrayLike | None = None) -> float:
    r"""The first time at which the censoring curve is below 0.1. If there is none, the last time.

    .. math:: u = \min\bigl(\inf\{t : \hat G(t) < 0.1\}, \; \max_i Y_i\bigr)

    Just before u the censoring curve :math:`\hat G` is still at least 0.1, so no horizon weight
    exceeds 10. This rule is the course's own. Lecture 05 explains it.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        The recorded time Y, and 1 or True for an event.
    strata : array-like of shape (n,), optional
        Labels of groups that each get their own curve. The first to fall below 0.1 decides.

    Returns
    -------
    float
        The horizon u, in the units of time.

    References
    ----------
    Kaplan and Meier (1958), *Nonparametric Estimation from Incomplete Observations*.
    """
    return Censoring(*check_times(time, event), strata).default_horizon


def horizon_weights(
    time: ArrayLike, event: ArrayLike, horizon: float, *, strata: ArrayLike | None = None
) -> tuple[Array, Array]:
    r"""Times and weights that stand for min(T, u), the event time stopped at a horizon u.

    .. math:: Y^* = \min(Y, u), \qquad
              w^* = \frac{1\{\delta = 1 \text{ or } Y \ge u\}}{\hat G(Y^*-)}

    Here :math:`\hat G` is the censoring curve. Whoever reaches u has a known min(T, u), event or
    not. The quantiles of min(T, u) are min(Q, u): right wherever the quantile Q of T is below u.
    The horizon is the course's addition to the paper's weights. Lecture 05 derives it.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        The recorded time Y, and :math:`\delta`: 1 or True for an event.
    horizon : float
        u, in the units of time, and no later than the end of follow-up.
    strata : array-like of shape (n,), optional
        Labels of groups that each get their own censoring curve.

    Returns
    -------
    capped : ndarray of shape (n,)
        The times :math:`Y^*`.
    weights : ndarray of shape (n,)
        The weights :math:`w^*`, which sum to n.

    See Also
    --------
    default_horizon : A choice of u that keeps the weights small.

    References
    ----------
    Huang, Qu, Hua, Shen, Tang and Zhu (2026), *Non-Crossing Deep Quantile Regression for
    Distributional Survival Prediction*, arXiv:2608.16864.

    Examples
    --------
    The last subject is censored at the horizon, and keeps the weight that IPCW would lose.

    >>> import nqkit
    >>> capped, weights = nqkit.survival.horizon_weights([1, 2, 3, 4, 5], [1, 0, 1, 0, 0], 5)
    >>> weights.round(2).tolist()
    [1.0, 0.0, 1.33, 0.0, 2.67]
    """
    time, event = check_times(time, event)
    return Censoring(time, event, strata).weigh(time, event, horizon, strata)


def weighted_quantiles(time: ArrayLike, weights: ArrayLike, levels: ArrayLike) -> Array:
    r"""The constants that minimise the weighted check loss; of several, the least.

    .. math:: \hat Q_\tau = \min\Bigl\{t : \sum_i w_i 1\{Y_i \le t\} \ge \tau \sum_i w_i\Bigr\}

    With the times and weights of ``horizon_weights``, these are the Kaplan-Meier quantiles,
    capped at the horizon. Lecture 05 reads a trial with them.

    Parameters
    ----------
    time, weights : array-like of shape (n,)
        The times Y, and their weights w: none below 0, and not all 0.
    levels : array-like of shape (K,)
        The levels :math:`\tau`, strictly increasing inside (0, 1).

    Returns
    -------
    ndarray of shape (K,)
        One of the given times for each level.

    References
    ----------
    Koenker and Bassett (1978), *Regression Quantiles*.

    Examples
    --------
    Four die and six outlive the study. Plain IPCW loses the six, and puts the median at 2.

    >>> import nqkit
    >>> time, event = [1, 2, 3, 4] + [5] * 6, [1] * 4 + [0] * 6
    >>> plain = nqkit.survival.ipcw_weights(time, event)
    >>> nqkit.survival.weighted_quantiles(time, plain, [0.25, 0.5]).tolist()
    [1.0, 2.0]
    >>> capped, weights = nqkit.survival.horizon_weights(time, event, 5)
    >>> nqkit.survival.weighted_quantiles(capped, weights, [0.25, 0.5]).tolist()
    [3.0, 5.0]
    """
    taus = check_levels(levels) * (1 - _ROUNDING)
    values, w = np.asarray(time, dtype=np.float64), _check_weights(weights)
    if values.shape != w.shape:
        raise UserError(f"time has shape {values.shape}, but weights has {w.shape}.")
    return np.quantile(values, taus, weights=w, method="inverted_cdf")


def effective_size(weights: ArrayLike) -> float:
    r"""How many equal weights would give a mean as precise.

    .. math:: \frac{(\sum_i w_i)^2}{\sum_i w_i^2}

    A few large weights make it small. Lecture 05 uses it to measure what censoring costs.

    Parameters
    ----------
    weights : array-like of shape (n,)
        The weights w: none below 0, and not all 0.

    Returns
    -------
    float
        From 1 to the number of positive weights.

    References
    ----------
    Kish (1965), *Survey Sampling*.
    """
    return kish_size(_check_weights(weights))


def _check_weights(weights: ArrayLike) -> Array:
    w = np.asarray(weights, dtype=np.float64)
    if w.ndim != 1 or not np.isfinite(w).all() or (w < 0).any() or not w.any():
        raise UserError("weights must be a flat list of numbers: none below 0, and not all 0.")
    return w
