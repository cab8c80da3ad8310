"""Scores of predicted survival quantiles.

Each takes held-out outcomes ``y`` (n, 2), and predictions in units of time. All but ``concordance``
also take the training outcomes ``y_train``, which fix the censoring curve and the horizon.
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
    r"""The IPCW-weighted mean check loss on log time, as in the paper. Lower is better.

    .. math:: \frac{\sum_i w_i \frac1K \sum_k \rho_{\tau_k}(\log Y_i - \log Q_{ik})}{\sum_i w_i},
              \qquad w_i = \frac{\delta_i}{\hat G(Y_i-)}

    Here :math:`\rho` is the check function, and :math:`\hat G` the censoring curve. Times and
    predictions are first capped at the last training event. Only events count, so where
    follow-up ends early this rewards predictions that are too low. Lecture 06b shows that bias.

    Parameters
    ----------
    y : array-like of shape (n, 2)
        Held-out times Y, and :math:`\delta`: 1 for an event.
    quantiles : array-like of shape (n, K)
        The predictions Q, in units of time.
    levels : array-like of shape (K,)
        The level :math:`\tau_k` of each column.
    y_train : array-like of shape (N, 2)
        The training outcomes, which fix the censoring curve and the cap.

    Returns
    -------
    float
        In units of log time.

    See Also
    --------
    horizon_score : A score without that bias.

    References
    ----------
    Huang, Qu, Hua, Shen, Tang and Zhu (2026), *Non-Crossing Deep Quantile Regression for
    Distributional Survival Prediction*, arXiv:2608.16864.
    """
    time, weights, cap = _paper_rows(y, y_train)
    return weighted_score(time, weights, quantiles, levels, cap)


def paper_coverage(y: Any, intervals: ArrayLike, *, y_train: Any) -> float:
    r"""The weighted share of events in their intervals, capped as in ``paper_score``.

    .. math:: \frac{\sum_i w_i 1\{a_i \le Y_i \le b_i\}}{\sum_i w_i},
              \qquad w_i = \frac{\delta_i}{\hat G(Y_i-)}

    Here :math:`\hat G` is the censoring curve. Subjects who outlive the follow-up do not count,
    so it shares the bias that lecture 06b finds in the paper's score.

    Parameters
    ----------
    y : array-like of shape (n, 2)
        Held-out times Y, and :math:`\delta`: 1 for an event.
    intervals : array-like of shape (n, 2)
        Each subject's lower end a and upper end b, in units of time.
    y_train : array-like of shape (N, 2)
        The training outcomes, which fix the censoring curve and the cap.

    Returns
    -------
    float
        From 0 to 1.

    See Also
    --------
    calibration : A check of each level that also counts the survivors.

    References
    ----------
    Huang, Qu, Hua, Shen, Tang and Zhu (2026), *Non-Crossing Deep Quantile Regression for
    Distributional Survival Prediction*, arXiv:2608.16864.
    """
    time, weights, cap = _paper_rows(y, y_train)
    lower, upper = _predictions(intervals, len(time), 2).clip(0, cap).T
    return _mean((lower <= time) & (time <= upper), weights)


def horizon_score(
    y: Any, quantiles: ArrayLike, levels: ArrayLike, *, y_train: Any, horizon: float | None = None
) -> float:
    r"""The weighted mean check loss on log time, up to a horizon u. Lower is better.

    .. math:: \frac{\sum_i w_i^* \frac1K \sum_k
              \rho_{\tau_k}(\log Y_i^* - \log \min(Q_{ik}, u))}{\sum_i w_i^*}

    Here :math:`\rho` is the check function, and :math:`Y^* = \min(Y, u)` and :math:`w^*` are as
    in ``horizon_weights``. If censoring is independent of the event time and the covariates, the
    true quantiles minimise it in a large sample, also where follow-up ends early. It is the
    course's repair of the paper's score. Lecture 06b compares the two.

    Parameters
    ----------
    y : array-like of shape (n, 2)
        Held-out times Y, and 1 for an event.
    quantiles : array-like of shape (n, K)
        The predictions Q, in units of time.
    levels : array-like of shape (K,)
        The level :math:`\tau_k` of each column.
    y_train : array-like of shape (N, 2)
        The training outcomes, which fix the censoring curve.
    horizon : float, optional
        u. Without it, ``default_horizon`` of the training rows.

    Returns
    -------
    float
        In units of log time.

    References
    ----------
    Huang, Qu, Hua, Shen, Tang and Zhu (2026), *Non-Crossing Deep Quantile Regression for
    Distributional Survival Prediction*, arXiv:2608.16864.

    Examples
    --------
    Four die and six outlive the study. The paper's score prefers a median of 2, which eight of
    the ten outlive. This one prefers "5 or later".

    >>> import nqkit
    >>> y = [[1, 1], [2, 1], [3, 1], [4, 1]] + [[5, 0]] * 6
    >>> for score in (nqkit.survival.paper_score, nqkit.survival.horizon_score):
    ...     print([round(score(y, [[q]] * 10, [0.5], y_train=y), 2) for q in (2, 5)])
    [0.22, 0.3]
    [0.36, 0.16]
    """
    time, weights, u = _horizon_rows(y, y_train, horizon)
    return weighted_score(time, weights, quantiles, levels, u)


def calibration(
    y: Any, quantiles: ArrayLike, *, y_train: Any, horizon: float | None = None
) -> Array:
    r"""Estimate the chance that the event comes by each predicted quantile: ideally, its level.

    .. math:: \frac{\sum_i w_i^* \, 1\{Q_{ik} < 0.95 u\} \, 1\{Y_i^* \le Q_{ik}\}}
              {\sum_i w_i^* \, 1\{Q_{ik} < 0.95 u\}}

    Here :math:`Y^* = \min(Y, u)` and :math:`w^*` are as in ``horizon_weights``. Only predictions
    below 0.95 of the horizon u can be checked, so only they count. Lecture 05 derives the
    weights, and the exercises of lecture 06 plot the result.

    Parameters
    ----------
    y : array-like of shape (n, 2)
        Held-out times Y, and 1 for an event.
    quantiles : array-like of shape (n, K)
        The predictions Q, in units of time.
    y_train : array-like of shape (N, 2)
        The training outcomes, which fix the censoring curve.
    horizon : float, optional
        u. Without it, ``default_horizon`` of the training rows.

    Returns
    -------
    ndarray of shape (K,)
        One share a column. A column with no prediction that counts gets NaN.

    References
    ----------
    Satten and Datta (2001), *The Kaplan-Meier Estimator as an Inverse-Probability-of-Censoring
    Weighted Average*.
    """
    time, weights, u = _horizon_rows(y, y_train, horizon)
    predicted = _predictions(quantiles, len(time))
    counted = weights[:, None] * (predicted < NEAR_HORIZON * u)
    with np.errstate(invalid="ignore"):
        return (counted * (time[:, None] <= predicted)).sum(axis=0) / counted.sum(axis=0)


def concordance(y: Any, predicted: ArrayLike) -> float:
    r"""Harrell's C: the share of comparable pairs that the predictions put in the right order.

    .. math:: \frac{1}{\lvert P \rvert} \sum_{(i, j) \in P}
              \Bigl(1\{Q_i < Q_j\} + \frac12 \, 1\{Q_i = Q_j\}\Bigr)

    P holds the pairs in which j is known to outlive i: i has an event, and j has a later time or
    is censored at the same time. Tied predictions count half. It judges ranking only, and is
    blind to a common bias. The exercises of lecture 06 set it beside ``calibration``.

    Parameters
    ----------
    y : array-like of shape (n, 2)
        Held-out times, and 1 for an event.
    predicted : array-like of shape (n,)
        Predicted times Q, such as medians. Larger means later, unlike a risk score.

    Returns
    -------
    float
        1 for a perfect order, and 0.5 for a constant prediction.

    References
    ----------
    Harrell, Califf, Pryor, Lee and Rosati (1982), *Evaluating the Yield of Medical Tests*.

    Examples
    --------
    Four pairs are comparable, and only the last two subjects are in the wrong order.

    >>> import nqkit
    >>> nqkit.survival.concordance([[1, 1], [2, 0], [3, 1], [4, 1]], [1, 2, 6, 5])
    0.75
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
