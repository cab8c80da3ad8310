"""Checks for exercise set 07."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from nqkit.checks.base import Check
from nqkit.checks.doubly_robust_build import doubly_robust
from nqkit.checks.values import Case, Function, random_tensor
from nqkit.core.validation import Array
from nqkit.interference import grid_graph

__all__ = ["doubly_robust", "dr_scores", "interval", "pie_summary", "weight"]


def _summary_cases() -> Iterator[Case]:
    path = torch.tensor([[0.0, 1, 0], [1, 0, 1], [0, 1, 0]])
    yield {"phi": torch.tensor([[[1.0], [10], [3]]]), "adjacency": path}
    with_island = torch.block_diag(path, torch.zeros(1, 1))
    yield {"phi": random_tensor(4, 4, 4, seed=0), "adjacency": with_island}
    grid = torch.tensor(grid_graph(2, 3).adjacency.toarray()).float()
    yield {"phi": random_tensor(2, 6, 3, seed=1), "adjacency": grid}


def _summary(phi: Tensor, adjacency: Tensor) -> Tensor:
    return adjacency @ phi / adjacency.sum(dim=1, keepdim=True).clamp(min=1)


pie_summary = Check(
    title="Exercise 2 (the summary)",
    reference=_summary,
    cases=_summary_cases,
    gradients=("phi",),
    unstable="0 / 0 spoils the gradient even where it is masked. Clamp the degree before dividing.",
    training_case=lambda: {"phi": random_tensor(256, 4, 2, seed=0), "adjacency": 1 - torch.eye(4)},
    mistakes={
        "this is the sum over the neighbours. Divide by their number.": lambda phi, W: W @ phi,
        "a region without neighbours gives 0 / 0. Its summary is 0.": (
            lambda phi, W: W @ phi / W.sum(1, keepdim=True)
        ),
        "a region is not its own neighbour.": lambda phi, W: _summary(phi, W + torch.eye(len(W))),
        "you divide by each neighbour's degree. Divide by the region's own: shape (R, 1).": (
            lambda phi, W: (W / W.sum(0).clamp(min=1)) @ phi
        ),
        "you divide by the number of all regions. Divide by that of the neighbours.": (
            lambda phi, W: W @ phi / len(W)
        ),
        "the degrees are lined up with the last axis. Give them shape (R, 1).": (
            lambda phi, W: W @ phi / W.sum(1).clamp(min=1)
        ),
    },
)


def _weight_cases() -> Iterator[Case]:
    def case(logged: list[int], target: list[int], shifts: object, b: float, tau: float) -> Case:
        arrays = {"logged": np.array(logged), "target": np.array(target)}
        return arrays | {"shifts": np.array(shifts, dtype=float), "b": b, "tolerance": tau}

    equal, distinct = [[1], [1], [1]], [[1], [2], [4]]
    yield case([1, 1, 0, 0], [1, 1, 0, 0], distinct, 0.5, 0.1)
    yield case([1, 0, 1, 0], [1, 1, 0, 0], equal, 0.5, 0.1)
    yield case([1, 1, 0, 0], [1, 1, 0, 0], distinct, 0.5, 0.0)
    yield case([0, 1, 0, 0], [1, 1, 0, 0], equal, 0.5, 0.1)
    yield case([1, 0, 0, 1], [1, 1, 0, 0], distinct, 0.5, 0.5)
    yield case([0, 0, 0, 0], [0, 1, 0, 0], distinct, 0.3, 0.5)
    yield case([1, 1, 1, 0], [1, 1, 0, 0], [[1, 1], [0.9, -0.9], [2, 0]], 0.3, 0.45)


def _weight(
    logged: Array,
    target: Array,
    shifts: Array,
    b: float,
    tolerance: float,
    *,
    size: Function = lambda moves, d: np.linalg.norm(moves, axis=-1) / d,
    own: Function = lambda action, b: b if action else 1 - b,
    coin: float | None = None,
    own_must_match: bool = True,
) -> float:
    d, p = len(shifts), b if coin is None else coin
    patterns = np.array(list(product((0, 1), repeat=d)))
    passes = size((patterns - target[1:]) @ shifts, d) <= tolerance
    chance = np.where(patterns, p, 1 - p).prod(axis=1) @ passes
    matches = passes[(patterns == logged[1:]).all(axis=1)].item()
    return matches * (logged[0] == target[0] or not own_must_match) / (own(target[0], b) * chance)


weight = Check(
    title="Exercise 3 (the weight)",
    reference=_weight,
    cases=_weight_cases,
    mistakes={
        "the chance of the region's own action is missing from the denominator.": (
            partial(_weight, own=lambda action, b: 1)
        ),
        "the own action has chance b only if the target is 1. Otherwise it has 1 - b.": (
            partial(_weight, own=lambda action, b: b)
        ),
        "the own action is counted twice in the denominator.": (
            partial(_weight, own=lambda action, b: (b if action else 1 - b) ** 2)
        ),
        "you count the patterns that pass. They are equally likely only if b is 0.5.": (
            partial(_weight, coin=0.5)
        ),
        "the summary is a mean: divide the move by the number of neighbours.": (
            partial(_weight, size=lambda moves, d: np.linalg.norm(moves, axis=-1))
        ),
        "divide the move by the number of neighbours, which is len(shifts), not len(target).": (
            partial(_weight, size=lambda moves, d: np.linalg.norm(moves, axis=-1) / (d + 1))
        ),
        "a distance of exactly the tolerance passes too: use <=.": (
            lambda logged, target, shifts, b, tolerance: (
                (tolerance > 0) * _weight(logged, target, shifts, b, tolerance)
            )
        ),
        "this is the squared distance. Take its root.": (
            partial(_weight, size=lambda moves, d: np.square(moves / d).sum(axis=-1))
        ),
        "you divide by the chance of the logged pattern. Add up all the patterns that pass.": (
            lambda logged, target, shifts, b, tolerance: (
                (_weight(logged, target, shifts, b, tolerance) > 0)
                / np.where(logged, b, 1 - b).prod()
            )
        ),
        "the distance is Euclidean: np.linalg.norm.": (
            partial(_weight, size=lambda moves, d: np.abs(moves).sum(axis=-1) / d)
        ),
        "the weight is 0 unless the region's own action is the target's too.": (
            partial(_weight, own_must_match=False)
        ),
        "you ask for the target's exact pattern. Any pattern within the tolerance counts.": (
            lambda logged, target, shifts, b, tolerance: (
                (logged == target).all() / np.where(target, b, 1 - b).prod()
            )
        ),
    },
)


def _score_cases() -> Iterator[Case]:
    names = ("f_target", "f_logged", "w", "Y")
    yield dict(zip(names, np.array([[[1.0, 3]], [[2, 0]], [[4, 0]], [[2.5, 7]]]), strict=True))
    for shape in ((3, 3), (5, 4)):
        values = np.random.default_rng(0).exponential(size=(4, *shape))
        yield dict(zip(names, values, strict=True))


def _daily(score: Function) -> Function:
    return lambda *arrays: score(*arrays).mean(axis=1)


def _dr(f_target: Array, f_logged: Array, w: Array, Y: Array) -> Array:
    return f_target + w * (Y - f_logged)


dr_scores = Check(
    title="Exercise 4 (the DR score)",
    reference=_daily(_dr),
    cases=_score_cases,
    mistakes={
        "the residual belongs to the actions that were logged: Y - f_logged.": (
            _daily(lambda target, logged, w, Y: _dr(target, target, w, Y))
        ),
        "the first term is the prediction under the policy: f_target.": (
            _daily(lambda target, logged, w, Y: _dr(logged, logged, w, Y))
        ),
        "the residual is reversed. It is Y minus the prediction.": (
            _daily(lambda target, logged, w, Y: _dr(target, logged, -w, Y))
        ),
        "the weight multiplies the whole residual, not Y alone.": (
            _daily(lambda target, logged, w, Y: target + w * Y - logged)
        ),
        "average over the regions only, and keep one score for each day.": (
            lambda *arrays: _dr(*arrays).mean()
        ),
        "you average over the days. Average over the regions, axis 1.": (
            lambda *arrays: _dr(*arrays).mean(axis=0)
        ),
    },
)


def _interval_cases() -> Iterator[Case]:
    yield {"scores": np.array([[0.0, 0], [1, 1], [4, 6]])}
    rng = np.random.default_rng(0)
    yield {"scores": rng.normal(size=(8, 1)) + rng.normal(size=(8, 5))}


def _interval(units: Array, count: int | None = None, freedom: int | None = None) -> Array:
    quantile = stats.t.ppf(0.975, freedom or len(units) - 1)
    margin = quantile * units.std(ddof=1) / np.sqrt(count or len(units))
    return units.mean() + np.array([-margin, margin])


interval = Check(
    title="Exercise 5 (the planted bug)",
    reference=lambda scores: _interval(scores.mean(axis=1)),
    cases=_interval_cases,
    planted=lambda scores: _interval(scores.ravel()),
    mistakes={
        "now the regions are the units. It is the days that are independent.": (
            lambda scores: _interval(scores.mean(axis=0))
        ),
        "these are the days' sums. The value is a mean per region.": (
            lambda scores: _interval(scores.sum(axis=1))
        ),
        "the spread is that of the days, so divide by the root of their number.": (
            lambda scores: _interval(scores.mean(axis=1), count=scores.size)
        ),
        "the degrees of freedom must count the days too.": (
            lambda scores: _interval(scores.mean(axis=1), freedom=scores.size - 1)
        ),
    },
)
