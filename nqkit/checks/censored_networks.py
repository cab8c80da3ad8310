"""Checks for exercise set 06."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nqkit import survival
from nqkit.checks.base import Check
from nqkit.checks.transformer_build import summary_transformer
from nqkit.checks.values import Case, Function, random_tensor
from nqkit.core.validation import Array
from nqkit.quantiles.metrics import pinball_losses

__all__ = ["attention", "capped_score", "kan_edge", "summary_transformer"]


def _attention_cases() -> Iterator[Case]:
    q, k = torch.tensor([[1.0], [0.0]]), torch.tensor([[1.0], [3.0]]).log()
    yield {"q": q, "k": k, "v": torch.tensor([[4.0], [8.0]])}
    for shape in [(3, 3), (3, 4), (2, 5, 4)]:
        yield {name: random_tensor(*shape, seed=seed) for seed, name in enumerate("qkv")}


def _scores(q: Tensor, k: Tensor) -> Tensor:
    return q @ k.mT / q.shape[-1] ** 0.5


attention = Check(
    title="Exercise 2 (attention)",
    reference=lambda q, k, v: F.scaled_dot_product_attention(q, k, v),
    cases=_attention_cases,
    gradients=("q", "k", "v"),
    mistakes={
        "the scores are not divided by the square root of d.": (
            lambda q, k, v: (q @ k.mT).softmax(-1) @ v
        ),
        "you divide by d. Divide by its square root.": (
            lambda q, k, v: (q @ k.mT / q.shape[-1]).softmax(-1) @ v
        ),
        "you scale by the number of tokens. d is the last dimension.": (
            lambda q, k, v: (q @ k.mT / q.shape[-2] ** 0.5).softmax(-1) @ v
        ),
        "the softmax runs over the queries. Each row must sum to 1: use dim=-1.": (
            lambda q, k, v: _scores(q, k).softmax(-2) @ v
        ),
        "queries and keys are swapped. Row i holds q_i against every key.": (
            lambda q, k, v: _scores(k, q).softmax(-1) @ v
        ),
        "the softmax is missing.": lambda q, k, v: _scores(q, k) @ v,
        "these are the attention weights. Use them to average the values.": (
            lambda q, k, v: _scores(q, k).softmax(-1)
        ),
    },
)


def _edge_case(x: tuple[int, ...], edges: tuple[int, ...]) -> Case:
    weights = {"w_b": random_tensor(*edges, seed=1), "w_s": random_tensor(*edges, seed=2)}
    return {"x": random_tensor(*x, seed=0)} | weights | {"a": random_tensor(*edges, 8, seed=3)}


def _edge_cases() -> Iterator[Case]:
    zero, one = torch.tensor(0.0), torch.tensor(1.0)
    yield {"x": torch.tensor([-0.2, 0.2, 0.6]), "w_b": zero, "w_s": 6 * one, "a": torch.eye(8)[3]}
    yield {"x": torch.tensor([-3.0, 0.0, 3.0]), "w_b": 2 * one, "w_s": one, "a": torch.ones(8)}
    yield _edge_case((8,), ())
    yield _edge_case((5, 1, 3), (2, 3))


def _bump(z: Tensor) -> Tensor:
    return (F.relu(2 - z.abs()) ** 3 - 4 * F.relu(1 - z.abs()) ** 3) / 6


def _edge_with(
    bump: Function = _bump, first: float = -1.4, h: float = 0.4, base: Function = F.silu
) -> Function:
    def edge(x: Tensor, w_b: Tensor, w_s: Tensor, a: Tensor) -> Tensor:
        centres = first + 0.4 * torch.arange(8)
        return w_b * base(x) + w_s * (a * bump((x[..., None] - centres) / h)).sum(-1)

    return edge


kan_edge = Check(
    title="Exercise 3 (a KAN edge)",
    reference=lambda x, w_b, w_s, a: (
        w_b * F.silu(x) + w_s * (a * survival.bspline_basis(x)).sum(-1)
    ),
    cases=_edge_cases,
    gradients=("x", "w_b", "w_s", "a"),
    training_case=lambda: _edge_case((2048,), ()),
    mistakes={
        "your first centre is at -1. It belongs one cell further left, at -1.4.": _edge_with(
            first=-1
        ),
        "the distance to a centre must be counted in cells: divide it by h.": _edge_with(h=1),
        "the bump is not divided by 6.": _edge_with(lambda z: 6 * _bump(z)),
        "the absolute value is missing, so the bump is one-sided.": (
            _edge_with(lambda z: (F.relu(2 - z) ** 3 - 4 * F.relu(1 - z) ** 3) / 6)
        ),
        "the positive parts are missing. Apply F.relu before each cube.": (
            _edge_with(lambda z: ((2 - z.abs()) ** 3 - 4 * (1 - z.abs()) ** 3) / 6)
        ),
        "the SiLU term is missing, so the edge is 0 far from the grid.": (
            _edge_with(base=torch.zeros_like)
        ),
        "w_s is missing. It multiplies the sum of the bumps.": (
            lambda x, w_b, w_s, a: _edge_with()(x, w_b, torch.ones_like(w_s), a)
        ),
        "SiLU is x times the sigmoid of x: use F.silu.": _edge_with(base=torch.sigmoid),
    },
)


def _score_cases() -> Iterator[Case]:
    time, w, median = np.exp([0.0, 2.0]), np.array([1.0, 3.0]), np.array([0.5])
    for second in (np.inf, np.exp(3), np.exp(1)):
        q = np.array([[np.exp(1)], [second]])
        yield {"time": time, "w": w, "q": q, "levels": median, "u": float(time[1])}
    rng = np.random.default_rng(0)
    time, q = rng.exponential(size=9).clip(0, 2), np.sort(rng.exponential(size=(9, 2)) * [1, 3])
    q[[2, 5], 1] = np.inf
    yield {"time": time, "w": rng.random(9), "q": q, "levels": np.array([0.2, 0.7]), "u": 2.0}


def _score_with(fill: Function, kept: Function = lambda q, u: np.s_[:]) -> Function:
    def score(time: Array, w: Array, q: Array, levels: Array, u: float) -> float:
        rows = kept(q, u)
        losses = pinball_losses(np.log(time[rows]), np.log(fill(q, u)[rows]), levels)
        return float(np.average(losses, weights=w[rows]))

    return score


def _finite_rows(q: Array, u: float) -> np.ndarray:
    return np.flatnonzero(np.isfinite(q).all(axis=1))


capped_score = Check(
    title="Exercise 4 (the planted bug)",
    reference=_score_with(np.minimum),
    cases=_score_cases,
    planted=_score_with(lambda q, u: q, _finite_rows),
    mistakes={
        "only infinite predictions are capped. Every one beyond u says the same: 'u or later'.": (
            _score_with(lambda q, u: np.where(np.isinf(q), u, q))
        ),
        "predictions are capped, but the rows with infinite ones are still dropped.": (
            _score_with(np.minimum, _finite_rows)
        ),
        "rows are still dropped. Score every patient, or methods sit different exams.": (
            _score_with(lambda q, u: q, lambda q, u: (q <= u).all(axis=1))
        ),
        "all rows count now, but an infinite prediction has an infinite loss. Cap it at u.": (
            _score_with(lambda q, u: q)
        ),
    },
)
