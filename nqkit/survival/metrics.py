"""Scores of predicted survival quantiles.

Each takes held-out outcomes ``y`` (n, 2), predictions (n, K) in units of time, and the training
outcomes ``y_train``, which fix the censoring curve and the horizon.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nqkit.core.validation import Array, check_levels, check_table
from nqkit.errors import UserError
from nqkit.quantiles.metrics import pinball_losses
from nqkit.survival.fitting import NEAR_HORIZON
from nqkit.survival.outcomes import check_some_event, check_survival
from nqkit.survival.weights import Censoring


def paper_score(y: Any, quantiles: ArrayLike, levels: ArrayLike, *, y_train: Any) -> float:
    """The IPCW-weighted mean check loss on log time, as in the paper. Lower is better.

    Times and predictions are first capped at the last training event. Only events count, so
    where follow-up ends early this rewards predictions that are too low.
    """
    time, weights, cap = _paper_rows(y, y_train)
    return weighted_score(time, weights, quantiles, levels, cap)


def paper_coverage(y: Any, intervals: ArrayLike, *, y_train: Any) -> float:
    """The weighted share of events in their intervals (n, 2), capped as in ``paper_score``."""
    time, weights, cap = _paper_rows(y, y_train)
    lower, upper = _predictions(intervals, len(time), 2).clip(0, cap).T
    return _mean((lower <= time) & (time <= upper), weights)


def horizon_score(
    y: Any, quantiles: ArrayLike, levels: ArrayLike, *, y_train: Any, horizon: float | None = None
) -> float:
    """The weighted mean check loss of log min(Y, u) against log min(Q, u). Lower is better.

    The true quantiles minimise it in expectation, also where follow-up ends early. The horizon u
    is ``default_horizon`` of the training rows, unless you give one.
    """
    time, weights, u = _horizon_rows(y, y_train, horizon)
    return weighted_score(time, weights, quantiles, levels, u)


def calibration(
    y: Any, quantiles: ArrayLike, *, y_train: Any, horizon: float | None = None
) -> Array:
    """Estimate P(T <= Q) for each column of ``quantiles``: shape (K,), ideally the levels.

    Only predictions below 0.95 of the horizon can be checked, so only they count. A level
    with none gets NaN.
    """
    time, weights, u = _horizon_rows(y, y_train, horizon)
    predicted = _predictions(quantiles, len(time))
    counted = weights[:, None] * (predicted < NEAR_HORIZON * u)
    with np.errstate(invalid="ignore"):
        return (counted * (time[:, None] <= predicted)).sum(axis=0) / counted.sum(axis=0)


def concordance(y: Any, predicted: ArrayLike) -> float:
    """Harrell's C for predicted times (n,): the share of comparable pairs in the right order.

    Tied predictions count half. It judges ranking only, and is blind to a common bias.
    """
    from lifelines.utils import concordance_index

    time, event = check_survival(y)
    times = _predictions(np.reshape(predicted, (len(np.atleast_1d(predicted)), -1)), len(time), 1)
    try:
        return float(concordance_index(time, times[:, 0], event))
    except ZeroDivisionError:
        raise UserError("No pair can be compared: no subject outlives an event.") from None


def weighted_score(
    time: Array, weights: Array, quantiles: ArrayLike, levels: ArrayLike, cap: float
) -> float:
    """The weighted mean check loss of log time against log min(quantiles, cap)."""
    taus = check_levels(levels)
    capped = _predictions(quantiles, len(time), len(taus)).clip(0, cap)
    if not capped.all():
        raise UserError("Predictions must be positive, and in units of time rather than log time.")
    return _mean(pinball_losses(np.log(time), np.log(capped), taus), weights)


def _paper_rows(y: Any, y_train: Any) -> tuple[Array, Array, float]:
    time, event = check_survival(y_train)
    check_some_event(event)
    censoring = Censoring(time, event)
    return *censoring.weigh_events(*check_survival(y)), censoring.last_event


def _horizon_rows(y: Any, y_train: Any, horizon: float | None) -> tuple[Array, Array, float]:
    censoring = Censoring(*check_survival(y_train))
    u = censoring.default_horizon if horizon is None else horizon
    return *censoring.weigh(*check_survival(y), u), u


def _predictions(values: ArrayLike, rows: int, columns: int | None = None) -> Array:
    table = check_table("The predictions", values, columns)
    if len(table) != rows:
        raise UserError(f"There are {len(table)} predictions for {rows} outcomes.")
    return table


def _mean(values: ArrayLike, weights: Array) -> float:
    if not weights.any():
        raise UserError("Every held-out subject is censored early, so there is nothing to score.")
    return float(np.average(np.asarray(values), weights=weights))
