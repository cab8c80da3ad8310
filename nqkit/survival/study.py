"""Comparing methods: fit each to many splits, and score it on their test rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import train_test_split

from nqkit.core import Replication, train
from nqkit.core.validation import Array, check_choice, check_levels, check_table
from nqkit.errors import UserError
from nqkit.quantiles import crossing_rate
from nqkit.quantiles.linear import fit_linear_quantiles
from nqkit.survival import metrics
from nqkit.survival.baselines import MODELS, fit_lifelines, fit_spline_cox
from nqkit.survival.fitting import Hyperparameters, Units, batch_loss, defaults_for
from nqkit.survival.losses import SLOPE_BEYOND, horizon_loss
from nqkit.survival.networks import BACKBONES, Backbone
from nqkit.survival.outcomes import check_some_event, check_survival
from nqkit.survival.simulations import Design
from nqkit.survival.weights import Censoring, weighted_quantiles

PAPER_LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)
_WEIGHTED = (*BACKBONES, "linear", "km")
CLASSICAL = {name: partial(fit_lifelines, name) for name in MODELS} | {"cox-spline": fit_spline_cox}
METHODS = (*_WEIGHTED, *(f"{name}-plain" for name in _WEIGHTED), "naive", *CLASSICAL)

Predictor = Callable[[Array], Array]
# Separate random streams for each seed; the trainer's batches use stream 1.
_TRAIN, _VALIDATION, _TEST = 2, 3, 4


class Rows(NamedTuple):
    """Covariates X (n, p), and outcomes y (n, 2): time and event."""

    X: Array
    y: Array


@dataclass(frozen=True)
class Split:
    """Rows to fit on, rows for early stopping, rows to score on, and the seed of the fit."""

    train: Rows
    validation: Rows
    test: Rows
    seed: int


def split_cohort(X: ArrayLike, y: Any, *, seed: int) -> Split:
    """Split a table at random into 65%, 15% and 20%, each with the same share of events.

    Parameters
    ----------
    X : array-like of shape (n, p)
        Numeric covariates, with at least 20 rows.
    y : array-like of shape (n, 2)
        A positive time, and 1 for an event. It needs at least 5 events.
    seed : int
        Fixes the split, and later the fit's starting weights and batches.

    Returns
    -------
    Split
        Its ``train``, ``validation`` and ``test`` rows each have an ``X`` and a ``y``.
    """
    rows = check_table("X", X)
    time, event = check_survival(y, len(rows))
    if min(event.sum(), len(event) // 4) < 5:
        raise UserError(
            f"Too little to split three ways: {event.sum()} events in {len(event)} rows."
        )
    divide = partial(train_test_split, random_state=np.random.RandomState(seed))
    kinds = event & ((~event).sum() >= 5)  # A few censored rows cannot be shared out.
    rest, test = divide(np.arange(len(time)), test_size=0.2, stratify=kinds)
    parts = [*divide(rest, test_size=0.15 / 0.8, stratify=kinds[rest]), test]
    training, validation, testing = (Rows(rows[i], np.c_[time[i], event[i]]) for i in parts)
    return Split(training, validation, testing, seed)


def draw_split(design: Design, n: int, *, seed: int, test_size: int = 5000) -> Split:
    """Draw training rows, validation rows and test rows.

    Parameters
    ----------
    design : Design
        The laws to draw from, as ``simulation`` gives them.
    n : int
        The number of training rows. The paper's designs validate on n more, as the paper does;
        the teaching designs on n / 4.
    seed : int
        Fixes the rows, and later the fit's starting weights and batches.
    test_size : int
        The number of rows to score on.

    Returns
    -------
    Split
        Its ``train``, ``validation`` and ``test`` rows each have an ``X`` and a ``y``.
    """
    sizes = {_TRAIN: n, _VALIDATION: n if design.inputs > 1 else n // 4, _TEST: test_size}
    training, validation, test = (
        Rows(*design.sample(size, seed=np.random.default_rng([seed, stream])))
        for stream, size in sizes.items()
    )
    return Split(training, validation, test, seed)


class Weighted(NamedTuple):
    """A split's rows as one loss sees them: X, times and weights. Also the cap on predictions."""

    train: tuple[Array, Array, Array]
    validation: tuple[Array, Array, Array]
    horizon: float | None


def weigh(split: Split, loss: str) -> Weighted:
    """Apply the ``"horizon"``, ``"plain"`` or ``"naive"`` weights, fitted on the training rows."""
    time, event = check_survival(split.train.y)
    check_some_event(event)
    censoring = Censoring(time, event)
    weighings: dict[str, Callable[..., tuple[Array, Array]]] = {
        "horizon": partial(censoring.weigh, horizon=censoring.default_horizon),
        "plain": censoring.weigh_events,
        "naive": lambda time, event: (time, np.ones(len(time))),
    }
    training, validation = (
        (X, *weighings[loss](*check_survival(y, len(X))))
        for X, y in (split.train, split.validation)
    )
    return Weighted(training, validation, censoring.default_horizon if loss == "horizon" else None)


def fit_method(
    method: str | Backbone,
    splits: Sequence[Split],
    levels: ArrayLike = PAPER_LEVELS,
    *,
    device: str = "auto",
) -> list[Predictor]:
    """Fit a method to each split. Networks for splits of one size train as one stack.

    Lectures 05 and 06 compare the methods.

    Parameters
    ----------
    method : str or callable
        With the horizon loss: ``"mlp"``, ``"transformer"``, ``"kan"``, ``"transkan"``,
        ``"linear"``, ``"km"`` (constants), or a ``backbone(inputs, width)`` of your own.
        Add ``-plain`` to a name for the events-only loss. ``"naive"`` is the MLP with every time
        taken for an event. ``"cox"``, ``"weibull-aft"`` and ``"lognormal-aft"`` are lifelines'.
        ``"cox-spline"`` is a Cox model with a spline in each covariate.
    splits : sequence of Split
        As ``draw_split`` or ``split_cohort`` makes them. The test rows are not used.
    levels : array-like of shape (K,)
        By default the paper's 0.1, 0.25, 0.5, 0.75 and 0.9, which ``measure`` expects.
    device : str
        Where networks train: ``"auto"``, ``"cpu"`` or ``"cuda"``.

    Returns
    -------
    list of callable
        One a split. Each maps X (m, p) to quantiles (m, K) in units of time. Cox's are infinite
        where its survival curve never falls that far.

    Examples
    --------
    >>> import nqkit
    >>> split = nqkit.survival.draw_split(nqkit.survival.simulation("cut"), 200, seed=0)
    >>> [predict] = nqkit.survival.fit_method("linear", [split])
    >>> predict(split.test.X).shape
    (5000, 5)
    """
    taus, loss = check_levels(levels), "horizon"
    if not callable(method):
        check_choice("method", method, METHODS)
        if method in CLASSICAL:
            return [CLASSICAL[method](s.train.X, *check_survival(s.train.y), taus) for s in splits]
        if method == "naive":
            method, loss = "mlp", "naive"
        elif method.endswith("-plain"):
            method, loss = method.removesuffix("-plain"), "plain"
    samples = [weigh(split, loss) for split in splits]
    if method in ("km", "linear"):
        return [(_constants if method == "km" else _linear)(sample, taus) for sample in samples]
    seeds = [split.seed for split in splits]
    return fit_networks(method, defaults_for(method), samples, seeds, taus, device)


def fit_networks(
    backbone: str | Backbone,
    chosen: Hyperparameters,
    samples: list[Weighted],
    seeds: list[int],
    levels: Array,
    device: str,
) -> list[Predictor]:
    """Train one network per sample."""
    units = [Units.of(*sample.train, sample.horizon) for sample in samples]
    fits = train(
        chosen.builder(samples[0].train[0].shape[1], levels, backbone),
        batch_loss(horizon_loss, levels, slope=SLOPE_BEYOND),
        [
            Replication(
                unit.tensors(*sample.train),
                unit.tensors(*sample.validation),
                seed=seed,
                start=unit.start(*sample.train[1:], levels),
            )
            for unit, sample, seed in zip(units, samples, seeds, strict=True)
        ],
        chosen.training,
        validation_loss=batch_loss(horizon_loss, levels, slope=0),
        device=device,
    )
    return [
        partial(unit.quantiles, fit.model.double()) for unit, fit in zip(units, fits, strict=True)
    ]


def _constants(sample: Weighted, levels: Array) -> Predictor:
    constants = weighted_quantiles(*sample.train[1:], levels)
    return lambda X: np.tile(constants, (len(X), 1))


def _linear(sample: Weighted, levels: Array) -> Predictor:
    X, time, weights = (column[sample.train[2] > 0] for column in sample.train)
    log_quantiles = fit_linear_quantiles(X, np.log(time), levels, weights)
    return lambda rows: np.exp(log_quantiles(rows)).clip(0, sample.horizon)


def measure(split: Split, quantiles: Array, design: Design | None = None) -> pd.DataFrame:
    """Score predictions at ``PAPER_LEVELS`` for a split's test rows.

    Parameters
    ----------
    split : Split
        Its training rows fix the censoring curve and the horizon.
    quantiles : ndarray of shape (n, 5)
        The predictions for ``split.test.X``, in units of time.
    design : Design, optional
        The truth, if the rows were simulated.

    Returns
    -------
    DataFrame
        With columns ``metric``, ``tau`` and ``value``. The metrics are
        ``paper_score``, ``paper_coverage`` (of the 80% interval), ``horizon_score``,
        ``concordance`` (of the 0.25 quantile), ``crossing``, and ``calibration`` per level.
        Given the design, also ``error`` and ``bias``: the mean absolute and the mean difference
        from the true log quantiles, both capped at the horizon.
    """
    y, y_train, taus = split.test.y, split.train.y, np.array(PAPER_LEVELS)
    u = Censoring(*check_survival(y_train)).default_horizon
    finite = np.minimum(quantiles, np.finfo(float).max)
    scores = {
        "paper_score": metrics.paper_score(y, quantiles, taus, y_train=y_train),
        "paper_coverage": metrics.paper_coverage(y, quantiles[:, [0, -1]], y_train=y_train),
        "horizon_score": metrics.horizon_score(y, quantiles, taus, y_train=y_train),
        "concordance": metrics.concordance(y, quantiles[:, 1]),
        "crossing": crossing_rate(np.log(finite)),
    }
    if design is not None:
        truth = design.quantiles(split.test.X, taus)
        errors = np.log(np.minimum(quantiles, u) / np.minimum(truth, u))
        scores |= {"error": np.abs(errors).mean(), "bias": errors.mean()}
    below = metrics.calibration(y, quantiles, y_train=y_train)
    rows = [(name, np.nan, value) for name, value in scores.items()]
    rows += [("calibration", *pair) for pair in zip(taus, below, strict=True) if pair[1] >= 0]
    return pd.DataFrame(rows, columns=["metric", "tau", "value"])
