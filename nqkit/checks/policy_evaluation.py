"""Checks for exercise set 08."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from nqkit import interference
from nqkit.checks.base import Check
from nqkit.checks.fitted_q_build import endless_q
from nqkit.checks.values import Case, Function
from nqkit.core.validation import Array

__all__ = ["endless_q", "fqe_step", "imbalance", "top_k", "transitions"]


def _top_k_cases() -> Iterator[Case]:
    yield {"supply": np.array([2.0, 9, 4, 7]), "k": 2}
    yield {"supply": np.array([[5.0, 8, 5, 5], [1, 0, 3, 2]]), "k": 2}
    yield from ({"supply": np.array([[2.0, 9, 4]]), "k": k} for k in (0, 3))
    yield {"supply": 1.0 * np.random.default_rng(0).integers(4, size=(2, 3, 40)), "k": 13}


def _top_k(supply: Array, k: int) -> np.ndarray:
    return np.asarray(interference.top_k(k)(supply[..., None]))


def _mark(supply: Array, chosen: np.ndarray) -> np.ndarray:
    actions = np.zeros(supply.shape, dtype=int)
    np.put_along_axis(actions, chosen, 1, axis=-1)
    return actions


top_k = Check(
    title="Exercise 2 (top k)",
    reference=_top_k,
    cases=_top_k_cases,
    mistakes={
        "these are the k smallest. Sort -supply.": lambda supply, k: _top_k(-supply, k),
        "among equals you take the last. Sort -supply, rather than reversing a rising sort.": (
            lambda supply, k: _top_k(supply[..., ::-1], k)[..., ::-1]
        ),
        "[-k:] takes everything when k is 0, and the last among equals. Sort -supply.": (
            lambda supply, k: _mark(supply, supply.argsort(kind="stable")[..., -k:])
        ),
        "ties come out in any order. Pass kind='stable' to argsort.": (
            lambda supply, k: _mark(supply, np.argsort(-supply)[..., :k])
        ),
        "a threshold treats more than k regions when there are ties. Use their ranks.": (
            lambda supply, k: supply >= np.sort(supply)[..., -k, None]
        ),
        "argsort says who is at each rank. For each region's rank, argsort once more.": (
            lambda supply, k: np.argsort(-supply, kind="stable") < k
        ),
        "the ranking runs across days. Each city is ranked on its own, along the last axis.": (
            lambda supply, k: _top_k(supply.ravel(), k).reshape(supply.shape)
        ),
    },
)


def _fqe_cases() -> Iterator[Case]:
    steps = {"cells": np.array([0, 0, 1]), "Y": np.array([1.0, 3, 5])}
    yield {"Q": np.array([10.0, 20])} | steps | {"next_cells": np.array([0, 1, 0]), "gamma": 0.5}
    yield {"Q": np.array([1.0, 2, 7])} | steps | {"next_cells": np.array([2, 1, 0]), "gamma": 0.5}
    rng = np.random.default_rng(0)
    cells, later = rng.integers(5, size=(2, 30))
    steps = {"cells": cells, "Y": rng.normal(size=30)}
    yield {"Q": rng.normal(size=6)} | steps | {"next_cells": later, "gamma": 0.9}


def _fqe(
    Q: Array,
    cells: np.ndarray,
    Y: Array,
    next_cells: np.ndarray,
    gamma: float,
    *,
    summary: Function = np.mean,
    unseen: Function = lambda old: old,
) -> Array:
    y = Y + gamma * Q[next_cells]
    return np.array([summary(y[cells == c]) if c in cells else unseen(q) for c, q in enumerate(Q)])


def _fqe_in_place(Q: Array, cells: np.ndarray, Y: Array, later: np.ndarray, gamma: float) -> Array:
    for c in range(len(Q)):
        Q[c] = _fqe(Q, cells, Y, later, gamma)[c]
    return Q


fqe_step = Check(
    title="Exercise 3 (a step of FQE)",
    reference=_fqe,
    cases=_fqe_cases,
    mistakes={
        "you add each cell's targets up. Average them.": partial(_fqe, summary=np.sum),
        "Q[cells] = targets keeps only the last target of each cell. Average them.": (
            partial(_fqe, summary=lambda y: y[-1])
        ),
        "a cell without data gives 0 / 0. It keeps its old value.": (
            partial(_fqe, unseen=lambda old: np.nan)
        ),
        "a cell without data is set to 0. It keeps its old value.": (
            partial(_fqe, unseen=lambda old: 0)
        ),
        "the target looks up Q at the present cell. It needs the next one.": (
            lambda Q, cells, Y, next_cells, gamma: _fqe(Q, cells, Y, cells, gamma)
        ),
        "some targets use cells that are already updated. Make all targets from the old table.": (
            _fqe_in_place
        ),
        "the next value is not discounted.": (
            lambda Q, cells, Y, next_cells, gamma: _fqe(Q, cells, Y, next_cells, 1)
        ),
        "the target takes the best cell. That is control; here the policy is given.": (
            lambda Q, cells, Y, next_cells, gamma: _fqe(Q, cells, Y, 0 * cells + Q.argmax(), gamma)
        ),
    },
)


def _imbalance_cases() -> Iterator[Case]:
    small = {"H": np.eye(2), "H_next": np.eye(2)[[1, 1]], "H_start": np.eye(2)[[0]]}
    yield {"omega": np.array([0.5, 1.5])} | small | {"gamma": 0.8}
    rng = np.random.default_rng(0)
    large = {"H": (7, 3), "H_next": (7, 3), "H_start": (4, 3)}
    features = {name: rng.normal(size=shape) for name, shape in large.items()}
    yield {"omega": rng.exponential(size=7)} | features | {"gamma": 0.9}


def _imbalance(omega: Array, H: Array, H_next: Array, H_start: Array, gamma: float) -> Array:
    return omega @ (gamma * H_next - H) / len(H) + (1 - gamma) * H_start.mean(axis=0)


imbalance = Check(
    title="Exercise 4 (the imbalance)",
    reference=_imbalance,
    cases=_imbalance_cases,
    mistakes={
        "the term for the start of the day is missing.": (
            lambda w, H, later, start, gamma: _imbalance(w, H, later, 0 * start, gamma)
        ),
        "the start needs the factor 1 - gamma.": (
            lambda w, H, later, start, gamma: _imbalance(w, H, later, start / (1 - gamma), gamma)
        ),
        "the first term is a sum over the rows. It must be their mean.": (
            lambda w, H, later, start, gamma: _imbalance(w * len(w), H, later, start, gamma)
        ),
        "omega multiplies both terms of the difference.": (
            lambda w, H, later, start, gamma: _imbalance(w, H, later / w[:, None], start, gamma)
        ),
        "you divide by the sum of omega. Divide by the number of rows.": (
            lambda w, H, later, start, gamma: _imbalance(w / w.mean(), H, later, start, gamma)
        ),
        "the sign is reversed.": lambda w, H, later, start, gamma: (
            -_imbalance(w, H, later, start, gamma)
        ),
    },
)


def _transition_cases() -> Iterator[Case]:
    for days, steps in ((2, 3), (3, 4)):
        logged = np.arange(days * steps).reshape(days, steps)
        yield {"logged": logged, "planned": logged + 100}


def _paired(now: Function, later: Function) -> Function:
    return lambda logged, planned: (now(logged).ravel(), later(planned).ravel())


transitions = Check(
    title="Exercise 5 (the planted bug)",
    reference=_paired(lambda a: a[:, :-1], lambda a: a[:, 1:]),
    cases=_transition_cases,
    planted=_paired(lambda a: a.ravel()[:-1], lambda a: a.ravel()[1:]),
    mistakes={
        "now each day is paired with the next day. Slice the steps, axis 1.": (
            _paired(lambda a: a[:-1], lambda a: a[1:])
        ),
        "now a day's last step leads back to its first. It leads nowhere: leave it out.": (
            _paired(lambda a: a, lambda a: np.roll(a, -1, axis=1))
        ),
        "both cells are from the same step. The second is one step later.": (
            _paired(lambda a: a[:, :-1], lambda a: a[:, :-1])
        ),
        "the next cell has the logged actions. It needs the policy's: `planned`.": (
            lambda logged, planned: (logged[:, :-1].ravel(), logged[:, 1:].ravel())
        ),
    },
)
