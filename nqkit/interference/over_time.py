"""Days of many steps: fitted Q evaluation, and ratios in place of matching weights."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from nqkit.core.progress import each
from nqkit.core.validation import Array
from nqkit.interference.logs import Log
from nqkit.interference.networks import MakePhi
from nqkit.interference.ratios import RandomFeatures, as_weights, balance, mean_features, ratio
from nqkit.interference.regression import Inputs, OutcomeModel, Problem, builder, regress
from nqkit.interference.scores import Fold, Pieces, PolicyValue, combine, split_days

MOST_SWEEPS = 50
_REMARK = "This interval leaves out the model's bias, which over time is often the larger error."
Index = int | slice


class _Part:
    """One fold of one log."""

    def __init__(self, log: Log, target: Array, fold: Fold, effects: bool, seed: int) -> None:
        self.log, self.target, self.train, self.test = log, target, fold.train, fold.test
        self.inputs, self.rng = (
            Inputs.of(log.states[self.train], effects),
            np.random.default_rng(seed),
        )

    def logged(self, days: np.ndarray, t: Index) -> tuple[Array, Array]:
        return self.log.states[days, t], self.log.actions[days, t]

    def planned(self, days: np.ndarray, t: Index) -> tuple[Array, Array]:
        return self.log.states[days, t], self.target[days, t]

    def backed_up(
        self, days: np.ndarray, t: Index, later: Index, Q: OutcomeModel | None, gamma: float
    ) -> Array:
        """Y + gamma Q(the next state, the policy's actions there)."""
        Y = self.log.outcomes[days, t]
        return Y if Q is None else Y + gamma * Q.predict(*self.planned(days, later))

    def problem(self, t: Index, later: Index, Q: OutcomeModel | None, gamma: float) -> Problem:
        X, A = self.logged(self.train, t)
        y, regions = self.backed_up(self.train, t, later, Q, gamma), self.log.graph.regions
        rows = X.reshape(-1, *X.shape[-2:]), A.reshape(-1, regions), y.reshape(-1, regions)
        return Problem(self.inputs, *rows, int(self.rng.integers(2**31)))

    def weights(self, values: Array) -> Array:
        """With region effects Z tells the regions apart, so each has a ratio of its own."""
        return as_weights(values, self.log.graph.regions if self.inputs.region_effects else 1)

    def situations(self, Q: OutcomeModel, states: Array, actions: Array) -> Array:
        """Z = (x, a, m), with the summary that Q has learned, as one row a region and step."""
        width = self.inputs(states[0]).shape[-1] + 1 + Q.summary(states[0], actions[0]).shape[-1]
        Z = np.empty((*actions.shape, width), np.float32)  # The network gives no more digits.
        for days in np.array_split(np.arange(len(Z)), min(len(Z), 1 + Z.size // 2**20)):
            X, A = states[days], actions[days]
            Z[days] = np.concatenate([self.inputs(X).numpy(), A[..., None], Q.summary(X, A)], -1)
        return Z.reshape(-1, width)


def evaluate_over_time(
    logs: Sequence[Log],
    targets: Sequence[Array],
    seeds: Sequence[int],
    model: str | MakePhi,
    *,
    gamma: float = 0.9,
    horizon: str = "finite",
    folds: int = 2,
    region_effects: bool = True,
    hops: int = 1,
    pooled: bool = False,
    steps: int = 400,
    device: str | torch.device = "auto",
    **options: Any,
) -> list[PolicyValue]:
    """Evaluate one policy on several logs of one city. ``options`` go to ``combine``."""
    parts = [
        _Part(log, target, fold, region_effects, folds * seed + k)
        for log, target, seed in zip(logs, targets, seeds, strict=True)
        for k, fold in enumerate(split_days(log.days, folds, seed))
    ]
    make_network = builder(logs[0], model, region_effects, hops, pooled)
    T = logs[0].actions.shape[1]
    if horizon == "finite":
        shares = gamma ** np.arange(T) / np.sum(gamma ** np.arange(T))
        fitted = _fitted_q(
            make_network, parts, [(t, t + 1) for t in range(T)][::-1], gamma, steps, device
        )
        pieces = [
            _finite_horizon(part, [Q[i] for Q in fitted[::-1]], gamma)
            for i, part in enumerate(each("Ratios", parts))
        ]
    else:
        shares = np.full(T - 1, 1 / (T - 1))
        count = min(MOST_SWEEPS, math.ceil(math.log(0.01) / math.log(max(gamma, 0.01))))
        last = _fitted_q(make_network, parts, [(NOW, NEXT)] * count, gamma, steps, device)[-1]
        pieces = [_infinite_horizon(p, last[i], gamma) for i, p in enumerate(each("Ratios", parts))]
    by_log = [pieces[i : i + folds] for i in range(0, len(parts), folds)]
    return [combine(own, shares, gamma=gamma, remark=_REMARK, **options) for own in by_log]


# Pairs of steps within a day. A day's last step has no successor.
NOW, NEXT = slice(None, -1), slice(1, None)


def _fitted_q(
    make_network: Callable[[], nn.Module],
    parts: list[_Part],
    schedule: Sequence[tuple[Index, Index]],
    gamma: float,
    steps: int,
    device: str | torch.device,
) -> list[list[OutcomeModel]]:
    """Fitted Q evaluation: each regression supplies the targets, and the start, of the next."""
    fitted: list[list[OutcomeModel]] = []
    for t, later in each("Fitted Q evaluation", schedule):
        before = fitted[-1] if fitted else None
        problems = [
            p.problem(t, later, before[i] if before else None, gamma) for i, p in enumerate(parts)
        ]
        effort = max(1, steps // 4) if before else steps
        fitted.append(regress(make_network, problems, effort, device, before))
    return fitted


def _finite_horizon(part: _Part, Q: list[OutcomeModel], gamma: float) -> Pieces:
    r"""The pieces for a day that ends: one Q and one ratio for each step, found going forward.

    .. math:: E_n[\omega_t\, h(Z_t)] = E_n[\omega_{t-1}\, h(Z_t^\pi)], \qquad \omega_{-1} = 1

    This must hold for each random feature h. :math:`Z^\pi` has the policy's actions.
    """
    train, test, T = part.train, part.test, len(Q)
    omega, weights, residuals = np.ones(part.log.outcomes[train, 0].size), [], []
    for t in range(T):
        Z = part.situations(Q[t], *part.logged(train, t))
        h = RandomFeatures.of(Z, part.rng)
        # Weighted by omega_t, the log must look like the policy's step after omega_(t - 1).
        wanted = mean_features(h, part.situations(Q[t], *part.planned(train, t)), omega)
        beta = balance(h, Z, wanted)
        omega = part.weights(ratio(h, Z, beta))
        held_out = ratio(h, part.situations(Q[t], *part.logged(test, t)), beta)
        weights.append(part.weights(held_out).reshape(len(test), -1))
        ahead = part.backed_up(test, t, t + 1, Q[t + 1] if t + 1 < T else None, gamma)
        residuals.append(ahead - Q[t].predict(*part.logged(test, t)))
    direct = Q[0].predict(*part.planned(test, 0)) / np.sum(gamma ** np.arange(T))
    return Pieces(
        test, direct, np.stack(weights, 1), part.log.outcomes[test], np.stack(residuals, 1)
    )


def _infinite_horizon(part: _Part, Q: OutcomeModel, gamma: float) -> Pieces:
    r"""The pieces for an endless horizon: one Q and one occupancy ratio serve every step.

    .. math:: E_n[\omega(Z) (h(Z) - \gamma h(Z'^\pi))] = (1 - \gamma) E\, h(Z_0^\pi)

    This must hold for each random feature h, which makes ``minimax_loss`` about 0.
    """

    def residuals(days: np.ndarray) -> Array:
        return part.backed_up(days, NOW, NEXT, Q, gamma) - Q.predict(*part.logged(days, NOW))

    train, test = part.train, part.test
    # Q's level is what converges slowest, as gamma^sweeps. Its limit can be solved for.
    shortfall = residuals(train).mean(axis=(0, 1) if part.inputs.region_effects else None)
    Q = replace(Q, centre=Q.centre + shortfall / (1 - gamma))

    h, beta = _occupancy_ratio(part, Q, gamma)
    Y = part.log.outcomes[test, NOW]
    weights = part.weights(ratio(h, part.situations(Q, *part.logged(test, NOW)), beta))
    direct = (1 - gamma) * Q.predict(*part.planned(test, 0))
    return Pieces(test, direct, weights.reshape(Y.shape), Y, residuals(test))


def _occupancy_ratio(part: _Part, Q: OutcomeModel, gamma: float) -> tuple[RandomFeatures, Array]:
    Z = part.situations(Q, *part.logged(part.train, NOW))
    h = RandomFeatures.of(Z, part.rng)
    Z_start = part.situations(Q, *part.planned(part.train, 0))
    Z_next = part.situations(Q, *part.planned(part.train, NEXT))
    start = mean_features(h, Z_start, np.ones(len(Z_start)))
    return h, balance(h, Z, (1 - gamma) * start, Z_next, gamma)
