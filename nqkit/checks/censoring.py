"""Checks for exercise set 05."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from nqkit import survival
from nqkit.checks.base import Check
from nqkit.checks.censored_network_build import fit_censored
from nqkit.checks.values import Case, Function
from nqkit.core.validation import Array
from nqkit.quantiles.losses import rho
from nqkit.survival.outcomes import Events

__all__ = ["fit_censored", "horizon_rows", "ipcw_weights", "kaplan_meier", "weighted_loss"]


def _sample(time: object, event: object) -> Case:
    return {"time": np.array(time, dtype=float), "event": np.array(event, dtype=bool)}


def _samples() -> Iterator[Case]:
    yield _sample([1, 2, 3, 4, 5], [1, 0, 1, 0, 1])
    yield _sample([1, 2, 2, 3, 4], [1, 1, 0, 1, 1])
    yield _sample([3, 1, 4, 2], [1, 0, 0, 1])
    yield _sample([1, 1, 2, 2, 3, 3], [1, 1, 0, 0, 1, 0])
    yield _sample([2, 1, 3], [1, 1, 1])
    rng = np.random.default_rng(0)
    yield _sample(rng.integers(1, 9, 40), rng.random(40) < 0.6)


def _curve_cases() -> Iterator[Case]:
    for sample in _samples():
        yield sample | {"grid": np.array([0.5, 1.0, 2.0, 3.5, 4.0, 9.0])}


def _product(
    time: Array,
    event: Events,
    grid: Array,
    *,
    at_risk: Function = np.greater_equal,
    by: Function = np.less_equal,
) -> Array:
    times, e = np.unique(time[event], return_counts=True)
    r = at_risk(time, times[:, None]).sum(axis=1)
    with np.errstate(divide="ignore"):
        return np.where(by(times, grid[:, None]), 1 - e / r, 1).prod(axis=1)


kaplan_meier = Check(
    title="Exercise 2 (Kaplan-Meier)",
    reference=_product,
    cases=_curve_cases,
    mistakes={
        "those who leave at time t are still at risk at t. Count time >= t.": (
            partial(_product, at_risk=np.greater)
        ),
        "this is the curve just before t. S(t) includes the events at t itself.": (
            partial(_product, by=np.less)
        ),
        "you count every time as an event. A censored subject only leaves the risk set.": (
            lambda time, event, grid: _product(time, event | True, grid)
        ),
        "the censored subjects are dropped. They are at risk until they leave.": (
            lambda time, event, grid: _product(time[event], event[event], grid)
        ),
        "this is the curve of the censorings. True marks an event.": (
            lambda time, event, grid: _product(time, ~event, grid)
        ),
        "this is 1 - S, the chance of an event by t.": lambda time, event, grid: (
            1 - _product(time, event, grid)
        ),
        "a subject censored at the time of an event is still at risk for it.": (
            lambda time, event, grid: _product(time - 1e-6 * ~event, event, grid)
        ),
    },
)


def _quotient(event: Events, followed: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return event / followed


def _inverse(event: Events, followed: Array) -> Array:
    return np.where(event, _quotient(event, followed), 0)


def _before(time: Array, event: Events, lag: float = 0.0) -> Array:
    return survival.censoring_curve(time, event).before(time - lag)


ipcw_weights = Check(
    title="Exercise 3 (the weights)",
    reference=survival.ipcw_weights,
    cases=_samples,
    mistakes={
        "at a tie the event comes first, so take the events out of the risk set: r - e.": (
            lambda time, event: _inverse(event, _product(time, ~event, time, by=np.less))
        ),
        "this is the slides' formula, which fails at ties. Use G just before Y, and r - e.": (
            lambda time, event: _inverse(event, _product(time, ~event, time))
        ),
        "this is the slides' formula: wrong at ties, and 0 / 0 at the end. Use G(Y-), and r - e.": (
            lambda time, event: _quotient(event, _product(time, ~event, time))
        ),
        "the product must stop before Y: use <, not <=. That also avoids 0 / 0 at the end.": (
            lambda time, event: _quotient(event, _before(time, event, lag=-1e-6))
        ),
        "the weights are scaled to average 1. Do not: a lower mean is a useful alarm.": (
            lambda time, event: (w := survival.ipcw_weights(time, event)) / w.mean()
        ),
        "G is read at Y. Read it just before: only censorings earlier than Y count.": (
            lambda time, event: _inverse(event, _before(time, event, lag=-1e-6))
        ),
        "censored subjects have a weight too. Theirs is 0.": (
            lambda time, event: 1 / _before(time, event)
        ),
        "you multiply by G. Divide by it: the rarely seen must count for more.": (
            lambda time, event: event * _before(time, event)
        ),
        "you divide by the survival curve of T. It must be that of the censoring time.": (
            lambda time, event: _inverse(event, _product(time, event, time, by=np.less))
        ),
        "these are the jumps of Kaplan-Meier. The weights are n times as large.": (
            lambda time, event: survival.ipcw_weights(time, event) / len(time)
        ),
        "the weights come in order of time. Return them in the order of the subjects.": (
            lambda time, event: survival.ipcw_weights(time, event)[np.argsort(time, kind="stable")]
        ),
    },
)


def _loss_case(rows: int, seed: int) -> Case:
    generator = torch.Generator().manual_seed(seed)
    time, w = 3 * torch.rand(2, rows, generator=generator) + 0.1
    f, levels = torch.randn(rows, 3, generator=generator), torch.tensor([0.1, 0.35, 0.8])
    return {"f": f, "time": time, "w": w * (torch.arange(rows) != 1), "levels": levels}


def _loss_cases() -> Iterator[Case]:
    tensor = torch.tensor
    two = {"f": tensor([[0.0], [0.0]]), "time": tensor([2.0, 1.0]).exp()}
    yield two | {"w": tensor([3.0, 0.0]), "levels": tensor([0.9])}
    yield two | {"w": tensor([0.0, 0.0]), "levels": tensor([0.9])}
    yield from (_loss_case(rows, seed=rows) for rows in (3, 7))


def _terms(f: Tensor, time: Tensor, w: Tensor, levels: Tensor) -> Tensor:
    return w[:, None] * rho(time.log()[:, None] - f, levels)


weighted_loss = Check(
    title="Exercise 4 (the weighted loss)",
    reference=lambda f, time, w, levels: survival.weighted_check_loss(f, time.log(), w, levels),
    cases=_loss_cases,
    gradients=("f",),
    training_case=lambda: _loss_case(256, seed=0),
    mistakes={
        "you divide by the sum of the weights, which can be 0 in a batch. Divide by N.": (
            lambda f, time, w, t: _terms(f, time, w, t).mean(1).sum() / w.sum()
        ),
        "f is on the log scale, so compare it with log(time).": (
            lambda f, time, w, t: _terms(f, time.exp(), w, t).mean()
        ),
        "the weights are missing.": lambda f, time, w, t: _terms(f, time, 0 * w + 1, t).mean(),
        "the residual is reversed. It is log(time) minus f.": (
            lambda f, time, w, t: _terms(f, time, w, 1 - t).mean()
        ),
        "the weights are lined up with the levels. Give them shape (N, 1): w[:, None].": (
            lambda f, time, w, t: (w * _terms(f, time, 0 * w + 1, t)).mean()
        ),
        "you add the terms up. Take the mean over rows and levels.": (
            lambda f, time, w, t: _terms(f, time, w, t).sum()
        ),
        "you sum over the levels. Take the mean over rows and levels.": (
            lambda f, time, w, t: _terms(f, time, w, t).sum(1).mean()
        ),
    },
)


def _horizon_cases() -> Iterator[Case]:
    yield _sample([1, 2, 3, 5, 5], [1, 0, 1, 0, 0]) | {"u": 5.0}
    yield _sample([1, 2, 3, 4, 5, 6], [1, 0, 1, 0, 1, 0]) | {"u": 3.5}
    *_, large = _samples()
    yield large | {"u": 6.0}


def _horizon_with(known: Function, capped: bool = True) -> Function:
    def rows(time: Array, event: Events, u: float) -> tuple[Array, Array]:
        short = np.minimum(time, u)
        followed = survival.censoring_curve(time, event).before(short if capped else time)
        return short, known(time, event, u) / followed

    return rows


horizon_rows = Check(
    title="Exercise 5 (the planted bug)",
    reference=survival.horizon_weights,
    cases=_horizon_cases,
    planted=_horizon_with(lambda time, event, u: event | (time > u)),
    mistakes={
        "now only events count, as in the events-only loss. Reaching u is a known outcome too.": (
            _horizon_with(lambda time, event, u: event)
        ),
        "those who were censored after u reached it too.": (
            _horizon_with(lambda time, event, u: event | (time == u))
        ),
        "now everyone counts. Of a subject censored before u, min(T, u) is unknown.": (
            _horizon_with(lambda time, event, u: event | True)
        ),
        "the events before u lost their weight.": _horizon_with(lambda time, event, u: time >= u),
        "G must be read at the capped time: to be counted, it is enough to reach u.": (
            _horizon_with(lambda time, event, u: event | (time >= u), capped=False)
        ),
    },
)
