"""From fitted pieces to the three estimates, with intervals by day."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from nqkit.core.statistics import kish_size
from nqkit.core.validation import Array, check_count
from nqkit.errors import UserError
from nqkit.interference.overlap import CURE, NO_MATCH

ESTIMATORS = ("vb", "is", "dr")


class Fold(NamedTuple):
    """The days to fit on, and the days to score with that fit."""

    train: np.ndarray
    test: np.ndarray


def split_days(days: int, folds: int, seed: int) -> list[Fold]:
    """Deal whole days into folds. One fold means no cross-fitting."""
    check_count("folds", folds)
    check_count("seed", seed, minimum=0)
    if days < 2 * folds:
        raise UserError(
            f"The log has {days} day(s), and {folds} fold(s) need at least {2 * folds}. Days are "
            "the independent units, along the first axis."
        )
    order = np.random.default_rng(seed).permutation(days)
    parts = [np.sort(order[k::folds]) for k in range(folds)]
    return [Fold(np.setdiff1d(order, test) if folds > 1 else test, test) for test in parts]


class Pieces(NamedTuple):
    """What the estimators are made of, on some days. T is 1 for a log of one step.

    Attributes
    ----------
    days : ndarray of shape (S,)
    direct : ndarray of shape (S, R)
        The model's own answer.
    weights, outcomes, residuals : ndarray of shape (S, T, R)
    """

    days: np.ndarray
    direct: Array
    weights: Array
    outcomes: Array
    residuals: Array


class _Basis(NamedTuple):
    """What two results must share to be compared. ``fingerprint`` stands for log and discounts."""

    estimator: str
    coverage: float
    fingerprint: int
    remark: str = ""


@dataclass(frozen=True)
class PolicyValue:
    """A policy's estimated mean outcome per region and step.

    For two policies on one log, ``b - a`` is their difference. Its interval pairs the days, so the
    luck that both share cancels.

    Attributes
    ----------
    value : float
    interval : tuple of float
        Student's interval over the days' scores. It covers no bias of the model, and for
        ``"vb"`` it also ignores the error of the fit.
    estimates : DataFrame
        ``value``, ``low`` and ``high`` of every estimator that is defined.
    daily : DataFrame
        Each estimator's score on each day.
    weights : ndarray, shaped like the log's actions
        For an infinite horizon, without the last step.
    overlap : dict
        ``rows``, ``matches`` (rows with a weight), ``effective_size``, and ``mean_weight``, which
        should be near 1, and over time is scaled to it. For one step also ``pass_share``: the
        mean chance that the neighbours match. A difference has the thinner policy's.
    """

    value: float
    interval: tuple[float, float]
    estimates: pd.DataFrame
    daily: pd.DataFrame
    weights: Array
    overlap: dict[str, float]
    _basis: "_Basis | None" = None

    def __sub__(self, other: "PolicyValue") -> "PolicyValue":
        if not isinstance(other, PolicyValue):
            return NotImplemented
        if self._basis is None or self._basis != other._basis:
            raise UserError(
                "A difference needs two results from one log, with the same estimator, coverage, "
                "gamma and horizon."
            )
        daily = (self.daily - other.daily)[self.daily.columns.intersection(other.daily.columns)]
        thinner = min(self.overlap, other.overlap, key=lambda overlap: overlap["effective_size"])
        return _average(daily, self.weights - other.weights, thinner, self._basis)

    def __repr__(self) -> str:
        low, high = self.interval
        text = f"PolicyValue(value={self.value:.5g}, interval=({low:.5g}, {high:.5g}))"
        return f"{text}\n{self._basis.remark}" if self._basis and self._basis.remark else text


def value_based(direct: Array) -> Array:
    r"""VB, the value-based estimator: trust the outcome model.

    .. math:: \mathrm{VB}_s = \frac{1}{R} \sum_i \hat f_i(X_s, \pi(X_s))

    :math:`\hat f_i` predicts region i's outcome from the states :math:`X_s` of day s, under the
    actions of the policy :math:`\pi`. Over time, f is the first step's Q, divided by the sum of the
    discounts. Lecture 07 introduces it, and lecture 08 extends it over time.

    Parameters
    ----------
    direct : ndarray of shape (S, R)
        The model's answers, by day and region.

    Returns
    -------
    ndarray of shape (S,)
        A score for each day, in the units of the outcome. Their mean is the estimate.

    References
    ----------
    Zhu, *Deep Learning in Advanced Statistical Problems* (talk), part 3.

    Dai, Wang, Zhou, Luo, Qin, Shi and Zhu (2024), *Causal Deepsets for Off-policy Evaluation under
    Spatial or Spatio-temporal Interferences*, arXiv:2407.17910.
    """
    return direct.mean(axis=1)


def importance_sampling(w: Array, outcomes: Array, shares: Array, normalise: bool) -> Array:
    r"""IS, the importance sampling estimator: trust the weights.

    .. math:: \mathrm{IS}_s = \sum_t c_t \frac{1}{R} \sum_i w_{sti} Y_{sti}

    On day s, at step t and in region i, the weight w makes the logged outcome Y stand for the
    policy's. It is a matching weight in lecture 07, and an occupancy ratio in lecture 08b.

    Parameters
    ----------
    w, outcomes : ndarray of shape (S, T, R)
        The weights and Y. T is 1 for a log of one step.
    shares : ndarray of shape (T,)
        c, how much each step counts. They add up to 1: in proportion to the discounts for a finite
        horizon, and equal for an infinite one, whose ratio does the discounting.
    normalise : bool
        Whether to divide by the mean weight. That ratio is linearised, so that the days' scores
        have its mean and also its spread.

    Returns
    -------
    ndarray of shape (S,)
        A score for each day, in the units of the outcome. Their mean is the estimate.

    References
    ----------
    Zhu, *Deep Learning in Advanced Statistical Problems* (talk), part 3.

    Dai, Wang, Zhou, Luo, Qin, Shi and Zhu (2024), *Causal Deepsets for Off-policy Evaluation under
    Spatial or Spatio-temporal Interferences*, arXiv:2407.17910.
    """
    scores = (w * outcomes).mean(axis=2) @ shares
    if not (normalise and w.any()):
        return scores
    daily_weight = w.mean(axis=2) @ shares
    ratio = scores.sum() / daily_weight.sum()
    return ratio + (scores - ratio * daily_weight) / daily_weight.mean()


def doubly_robust(
    direct: Array, w: Array, residuals: Array, shares: Array, normalise: bool
) -> Array:
    r"""DR, the doubly robust estimator: VB, plus an importance sampling estimate of its error e.

    .. math:: \mathrm{DR}_s = \mathrm{VB}_s + \sum_t c_t \frac{1}{R} \sum_i w_{sti} e_{sti}

    For one step e = Y - f. Over time it is the Bellman residual, Y + gamma Q(next) - Q. The mean
    is right if either the model or the weights are. Both rest on the same summary of the
    neighbours, so a wrong summary stays wrong. Lecture 07 introduces it, and lecture 08b shows why
    one right half is enough.

    Parameters
    ----------
    direct : ndarray of shape (S, R)
        As for ``value_based``.
    w, shares, normalise
        The weights w and the steps' shares c, as for ``importance_sampling``.
    residuals : ndarray of shape (S, T, R)
        e, by day, step and region, at the logged actions.

    Returns
    -------
    ndarray of shape (S,)
        A score for each day, in the units of the outcome. Their mean is the estimate.

    References
    ----------
    Dudík, Langford and Li (2011), *Doubly Robust Policy Evaluation and Learning*, arXiv:1103.4601.

    Dai, Wang, Zhou, Luo, Qin, Shi and Zhu (2024), *Causal Deepsets for Off-policy Evaluation under
    Spatial or Spatio-temporal Interferences*, arXiv:2407.17910.
    """
    return value_based(direct) + importance_sampling(w, residuals, shares, normalise)


def combine(
    folds: Sequence[Pieces],
    shares: Array,
    *,
    estimator: str = "dr",
    coverage: float = 0.95,
    normalise: bool = False,
    gamma: float = 1.0,
    remark: str = "",
) -> PolicyValue:
    """Join the folds, and average. ``shares`` (T,) says how much each step counts."""
    days, *rest = (np.concatenate(part) for part in zip(*folds, strict=True))
    direct, w, outcomes, residuals = (part[days.argsort()] for part in rest)
    daily = pd.DataFrame({"vb": value_based(direct)})
    daily["is"] = importance_sampling(w, outcomes, shares, normalise)
    daily["dr"] = doubly_robust(direct, w, residuals, shares, normalise)
    if not w.any():
        if estimator == "is":
            raise UserError(f"{NO_MATCH} Importance sampling is undefined. {CURE}")
        daily = daily.drop(columns="is")
    overlap = {
        "rows": w.size,
        "matches": int(np.count_nonzero(w)),
        "mean_weight": float(w.mean()),
        "effective_size": kish_size(w),
    }
    fingerprint = zlib.crc32(np.append(outcomes, gamma).tobytes())
    return _average(daily, w, overlap, _Basis(estimator, coverage, fingerprint, remark))


def _average(daily: pd.DataFrame, w: Array, overlap: dict, basis: _Basis) -> PolicyValue:
    """Student's interval, with each day as one observation."""
    margin = stats.t.ppf((1 + basis.coverage) / 2, len(daily) - 1) * daily.sem()
    means = daily.mean()
    estimates = pd.DataFrame({"value": means, "low": means - margin, "high": means + margin})
    value, low, high = estimates.loc[basis.estimator].tolist()
    return PolicyValue(value, (low, high), estimates, daily, w, overlap, basis)
