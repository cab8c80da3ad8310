"""Days of one step: an outcome model and matching weights, each from the other days."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from nqkit.core.validation import Array
from nqkit.interference.logs import Log
from nqkit.interference.matching import matching_weights
from nqkit.interference.networks import MakePhi
from nqkit.interference.regression import Inputs, OutcomeModel, Problem, builder, regress
from nqkit.interference.scores import Fold, Pieces, PolicyValue, combine, split_days


class CrossFit(NamedTuple):
    """A log with one outcome model for each fold. It serves any policy and any tolerance."""

    log: Log
    folds: list[Fold]
    models: list[OutcomeModel]
    seed: int
    hops: int = 1
    pooled: bool = False

    def evaluate(self, target: Array, tolerance: float, **options: Any) -> PolicyValue:
        """The estimates for the policy with these actions. ``options`` go to ``combine``."""
        log, parts, chances = self.log, [], []
        for (train, test), model in zip(self.folds, self.models, strict=True):
            X, A, Y = log.states[test], log.actions[test], log.outcomes[test]
            # phi can be rescaled at will, so distances are measured against m's own spread.
            m = model.summary(log.states[train], log.actions[train])
            shifts = model.shifts(X) / (np.sqrt(m.var(axis=(0, 1)).sum()) or 1)
            rows = shifts, A, target[test], log.propensity[test]
            w, chance = matching_weights(
                log.graph, *rows, tolerance, seed=self.seed, hops=self.hops, pooled=self.pooled
            )
            direct, residuals = model.predict(X, target[test]), Y - model.predict(X, A)
            parts.append(Pieces(test, direct, w[:, None], Y[:, None], residuals[:, None]))
            chances.append(chance)
        result = combine(parts, np.ones(1), **options)
        overlap = result.overlap | {"pass_share": float(np.concatenate(chances).mean())}
        return replace(result, weights=result.weights[:, 0], overlap=overlap)


def cross_fit(
    logs: Sequence[Log],
    seeds: Sequence[int],
    model: str | MakePhi,
    *,
    folds: int = 2,
    region_effects: bool = False,
    hops: int = 1,
    pooled: bool = False,
    steps: int = 400,
    device: str | torch.device = "auto",
) -> list[CrossFit]:
    """Fit every fold of several logs of one city, as one stack."""
    splits = [split_days(log.days, folds, seed) for log, seed in zip(logs, seeds, strict=True)]
    problems = []
    for log, seed, split in zip(logs, seeds, splits, strict=True):
        for k, (train, _) in enumerate(split):
            rows = log.states[train], log.actions[train], log.outcomes[train]
            problems.append(Problem(Inputs.of(rows[0], region_effects), *rows, folds * seed + k))
    make_network = builder(logs[0], model, region_effects, hops, pooled)
    models = regress(make_network, problems, steps, device)
    return [
        CrossFit(log, splits[i], models[i * folds : (i + 1) * folds], seeds[i], hops, pooled)
        for i, log in enumerate(logs)
    ]
