"""Fitting outcome networks to snapshots of a city, many fits at a time, in any units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from nqkit.core import Replication, Training, train
from nqkit.core.scaling import Scaling
from nqkit.core.validation import Array, check_count
from nqkit.errors import UserError
from nqkit.interference.logs import Log
from nqkit.interference.losses import squared_error
from nqkit.interference.networks import MakePhi, OutcomeNetwork, pairs

SNAPSHOTS_PER_BATCH = 16
REGIONS_PER_PIECE = 2**13  # Working in pieces bounds the memory.


@dataclass(frozen=True)
class Inputs:
    """How states become a network's inputs. It is learned from the training days alone.

    Attributes
    ----------
    typical : ndarray of shape (R, p) or (R, 0)
        With region effects, each region's mean state, which is added to its features.
    """

    scaling: Scaling
    typical: Array

    @classmethod
    def of(cls, states: Array, region_effects: bool) -> "Inputs":
        """From states (..., R, p)."""
        scaling = Scaling.standard(states.reshape(-1, states.shape[-1]))
        typical = scaling.apply(states).reshape(-1, *states.shape[-2:]).mean(axis=0)
        return cls(scaling, typical if region_effects else typical[:, :0])

    @property
    def region_effects(self) -> bool:
        """Whether regions may differ in ways that their states do not show."""
        return self.typical.shape[1] > 0

    def __call__(self, states: Array) -> Tensor:
        typical = np.broadcast_to(self.typical, (*states.shape[:-1], self.typical.shape[1]))
        features = np.concatenate([self.scaling.apply(states), typical], axis=-1, dtype=np.float32)
        return torch.from_numpy(features)


@dataclass(frozen=True)
class OutcomeModel:
    """A fitted network with its units. Arrays are states (..., R, p) and actions (..., R)."""

    network: Any
    inputs: Inputs
    centre: Array
    spread: float

    def predict(self, states: Array, actions: Array) -> Array:
        """Each region's expected outcome, of shape (..., R)."""
        return self.centre + self.spread * self._run(self.network, states, actions)

    def summary(self, states: Array, actions: Array) -> Array:
        """m, of shape (..., R, q)."""
        return self._run(lambda x, a: self.network.summary(pairs(x, a)), states, actions)

    def shifts(self, states: Array) -> Array:
        """What treating a region adds to its phi, of shape (..., R, q)."""

        def shift(x: Tensor, a: Tensor) -> Tensor:
            return self.network.phi(pairs(x, a + 1)) - self.network.phi(pairs(x, a))

        return self._run(shift, states, np.zeros(states.shape[:-1]))

    @torch.no_grad()
    def _run(self, function: Callable[..., Tensor], states: Array, actions: Array) -> Array:
        states, actions = (np.asarray(array, dtype=np.float64) for array in (states, actions))
        city = len(self.centre), len(self.inputs.scaling.centre)
        if states.shape[-2:] != city or actions.shape != states.shape[:-1]:
            raise UserError(
                f"The model takes states (..., {city[0]}, {city[1]}) and actions (..., {city[0]}); "
                f"got {states.shape} and {actions.shape}."
            )
        x = self.inputs(states.reshape(-1, *city))
        a = torch.tensor(actions.reshape(-1, city[0]), dtype=torch.float32)
        size = max(1, REGIONS_PER_PIECE // city[0])
        result = torch.cat(list(map(function, x.split(size), a.split(size)))).double().numpy()
        return result.reshape(*actions.shape, *result.shape[2:])


class Problem(NamedTuple):
    """One regression on n snapshots: states (n, R, p), actions and targets (n, R)."""

    inputs: Inputs
    states: Array
    actions: Array
    targets: Array
    seed: int


def regress(
    make_network: Callable[[], nn.Module],
    problems: Sequence[Problem],
    steps: int,
    device: str | torch.device,
    starts: Sequence[OutcomeModel] | None = None,
) -> list[OutcomeModel]:
    """Take about ``steps`` steps of AdamW on each problem, from scratch or from its start."""
    replications, units = [], []
    for i, (inputs, states, actions, targets, seed) in enumerate(problems):
        centre = targets.mean(axis=0)
        centre = centre if inputs.region_effects else np.full_like(centre, centre.mean())
        spread = float((targets - centre).std())
        a, y = (torch.tensor(v).float() for v in (actions, (targets - centre) / (spread or 1)))
        start = _copier(starts[i].network) if starts else None
        replications.append(Replication((inputs(states), a, y), seed=seed, start=start))
        units.append((inputs, centre, spread))
    snapshots = max(len(problem.states) for problem in problems)
    # Few steps on a large log would take batches that fill the memory.
    fewest = -(-snapshots * problems[0].actions.shape[1] // REGIONS_PER_PIECE)
    batches = min(-(-snapshots // SNAPSHOTS_PER_BATCH), max(steps, fewest))
    training = Training(
        learning_rate=0.01,
        weight_decay=0.1,
        batch_size=-(-snapshots // batches),
        max_epochs=-(-steps // batches),
        averaging=1 - 1 / max(2, steps / 8),
    )
    fits = train(make_network, squared_error, replications, training, device=device)
    return [OutcomeModel(fit.model, *rest) for fit, rest in zip(fits, units, strict=True)]


def _copier(source: nn.Module) -> Callable[[nn.Module], object]:
    return lambda network: network.load_state_dict(source.state_dict())


def builder(
    log: Log, model: str | MakePhi, region_effects: bool, hops: int = 1, pooled: bool = False
) -> Callable[[], nn.Module]:
    """A function that makes the untrained network for this log."""
    features = log.states.shape[-1] * (2 if region_effects else 1)
    return lambda: OutcomeNetwork(
        log.graph, features, model, embedding=region_effects, hops=hops, pooled=pooled
    )


def fit_outcome(
    log: Log,
    model: str | MakePhi = "pie",
    *,
    region_effects: bool = False,
    hops: int = 1,
    pooled: bool = False,
    steps: int = 400,
    seed: int = 0,
    device: str | torch.device = "auto",
) -> OutcomeModel:
    """Regress the outcomes of all days and steps on the states and actions, to look at the fit.

    ``evaluate_policy`` does not need this: it makes its own fits.

    Parameters
    ----------
    log : Log
        Every step of every day is one snapshot. None is held out.
    model : str or callable
        How neighbours count, as for ``OutcomeNetwork``.
    region_effects : bool
        Whether regions may differ in ways that their states do not show.
    steps : int
        About how many optimiser steps to take.
    hops, pooled, seed, device
        As for ``evaluate_policy``.

    Returns
    -------
    OutcomeModel
        Its ``predict(states, actions)`` gives the expected outcomes (..., R) in the log's units,
        and its ``summary(states, actions)`` gives m, of shape (..., R, q).
    """
    check_count("steps", steps)
    check_count("seed", seed, minimum=0)
    states = log.states.reshape(-1, *log.states.shape[-2:])
    actions, outcomes = (array.reshape(len(states), -1) for array in (log.actions, log.outcomes))
    problem = Problem(Inputs.of(states, region_effects), states, actions, outcomes, seed)
    make_network = builder(log, model, region_effects, hops, pooled)
    return regress(make_network, [problem], steps, device)[0]
