"""Checks for exercise set 04."""

from collections.abc import Iterator
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nqkit import rl
from nqkit.checks.agent_build import agent
from nqkit.checks.base import Check
from nqkit.checks.values import Case, Function, random_tensor
from nqkit.core.validation import Array

__all__ = ["agent", "back_up", "frozen_targets", "objective", "step_discounts", "td_loss"]


def _mixture_cases() -> Iterator[Case]:
    def case(weights: object, means: object, variances: object, gamma: float) -> Case:
        parts = {"weights": weights, "means": means, "variances": variances}
        return {k: np.array(v, dtype=float) for k, v in parts.items()} | {"gamma": gamma}

    yield case([1], [3], [0.25], 0.9)
    yield case([0.25, 0.75], [-1, 2.7], [0.25, 0.4525], 0.9)
    yield case([0.2, 0.3, 0.5], [1, -2, 4], [1, 2, 0.5], 0.5)


def _back_up(
    weights: Array,
    means: Array,
    variances: Array,
    gamma: float,
    *,
    survive: float = 0.75,
    mean_power: int = 1,
    variance_power: int = 2,
    noise: float = 0.25,
    fall_mean: float = -1,
    fall_noise: float = 0.25,
    fall_at: int = 0,
) -> tuple[Array, ...]:
    onward = survive * weights, gamma**mean_power * means, noise + gamma**variance_power * variances
    fall = 0.25, fall_mean, fall_noise
    places = 0 if fall_at == 0 else len(weights)
    return tuple(np.insert(rest, places, own) for own, rest in zip(fall, onward, strict=True))


back_up = Check(
    title="Exercise 2 (one backup)",
    reference=_back_up,
    cases=_mixture_cases,
    mistakes={
        "the weights add up to 1.25. The next state is reached with chance 0.75 only.": (
            partial(_back_up, survive=1)
        ),
        "the means are not discounted.": partial(_back_up, mean_power=0),
        "the variance of gamma Z is gamma squared times that of Z.": (
            partial(_back_up, variance_power=1)
        ),
        "the variances are not discounted.": partial(_back_up, variance_power=0),
        "moving on has mean reward 0, but that reward has noise too.": partial(_back_up, noise=0),
        "0.5 is the noise's standard deviation. Add its variance.": partial(_back_up, noise=0.5),
        "the fall's reward comes at once, and is not discounted.": (
            lambda w, means, v, gamma: _back_up(w, means, v, gamma, fall_mean=-gamma)
        ),
        "0.5 is the noise's standard deviation. Its variance is 0.25, in the fall too.": (
            partial(_back_up, noise=0.5, fall_noise=0.5)
        ),
        "put the fall first.": partial(_back_up, fall_at=-1),
    },
)


def _target_cases() -> Iterator[Case]:
    def case(rewards: Tensor, terminated: list[bool], ahead: Tensor, gamma: float) -> Case:
        ends = torch.tensor(terminated)
        return {"rewards": rewards, "terminated": ends, "ahead": ahead, "gamma": gamma}

    two_actions = torch.tensor([[[0.0, 2.0, 10.0], [2.0, 3.0, 4.0]]])
    yield case(torch.ones(1), [False], two_actions, 0.5)
    yield case(torch.ones(1), [True], two_actions, 0.5)
    for rows, actions, count in ((3, 2, 3), (8, 4, 5)):
        ahead = (3 * random_tensor(rows, actions, count, seed=rows)).sort().values
        yield case(random_tensor(rows, seed=1), [i % 3 == 1 for i in range(rows)], ahead, 0.9)


def _greedy(ahead: Tensor, merit: Function = lambda z: z.mean(-1)) -> Tensor:
    return ahead[torch.arange(len(ahead)), merit(ahead).argmax(-1)]


def _targets_with(select: Function = _greedy, goes_on: Function = torch.logical_not) -> Function:
    return lambda r, terminated, ahead, gamma: rl.bellman_targets(
        r, gamma * goes_on(terminated), select(ahead)
    )


frozen_targets = Check(
    title="Exercise 3 (the targets)",
    reference=_targets_with(),
    cases=_target_cases,
    training_case=lambda: {
        "rewards": torch.zeros(256),
        "terminated": torch.zeros(256, dtype=torch.bool),
        "ahead": random_tensor(256, 2, 8, seed=0),
        "gamma": 0.9,
    },
    mistakes={
        "you take the best action at each level. No policy achieves that: pick one, by its mean.": (
            _targets_with(lambda ahead: ahead.amax(dim=1))
        ),
        "the action is picked by its top quantile. Pick it by the mean of all K.": (
            _targets_with(partial(_greedy, merit=lambda z: z.amax(-1)))
        ),
        "the action is picked by its median. Pick it by the mean of all K.": (
            _targets_with(partial(_greedy, merit=lambda z: z.median(-1).values))
        ),
        "you average over the actions. Take the greedy one.": _targets_with(lambda z: z.mean(1)),
        "the result is one mean for each row. Keep all K quantiles of the greedy action.": (
            lambda r, end, ahead, gamma: _targets_with()(r, end, ahead, gamma).mean(-1)
        ),
        "after a termination nothing follows: the target is the reward alone.": (
            _targets_with(goes_on=torch.ones_like)
        ),
        "the flag is reversed. Keep the next return where the episode did NOT terminate.": (
            _targets_with(goes_on=lambda terminated: terminated)
        ),
        "a termination wipes out the reward too. It removes only what comes after.": (
            lambda r, end, ahead, gamma: _targets_with()(r * ~end, end, ahead, gamma)
        ),
        "the next return is not discounted.": (
            lambda r, end, ahead, gamma: _targets_with()(r, end, ahead, 1.0)
        ),
        "the rewards and flags are lined up with the levels. Give them shape (B, 1): [:, None].": (
            lambda r, end, ahead, gamma: r + gamma * ~end * _greedy(ahead)
        ),
    },
)


def _loss_case(rows: int, count: int, targets: int, kappa: float) -> Case:
    Z, y = random_tensor(rows, count, seed=rows), 2 * random_tensor(rows, targets, seed=rows + 1)
    return {"Z": Z, "y": y, "kappa": kappa}


def _loss_cases() -> Iterator[Case]:
    small = {"Z": torch.tensor([[0.0, 1.0]]), "y": torch.tensor([[0.5, 2.0, -1.0]])}
    yield from (small | {"kappa": kappa} for kappa in (0.0, 1.0))
    # With B = K = J, a tau on the wrong axis raises no error.
    yield from (_loss_case(*case) for case in ((4, 4, 4, 1.0), (3, 5, 4, 0.0), (5, 3, 6, 0.5)))


def _huber_over_kappa(u: Tensor, kappa: float) -> Tensor:
    return F.smooth_l1_loss(u, torch.zeros_like(u), reduction="none", beta=kappa)


def _loss_with(
    tau: Function = lambda K: rl.midpoint_levels(K)[:, None],
    size: Function = _huber_over_kappa,
    total: Function = lambda terms: terms.mean(2).sum(1).mean(),
) -> Function:
    def loss(Z: Tensor, y: Tensor, kappa: float) -> Tensor:
        u = y[:, None, :] - Z[:, :, None]
        return total((tau(Z.shape[1]) - (u < 0).float()).abs() * size(u, kappa))

    return loss


td_loss = Check(
    title="Exercise 4 (the loss)",
    reference=rl.quantile_td_loss,
    cases=_loss_cases,
    gradients=("Z",),
    unstable="torch.where differentiates both branches, and one divides by 0. Use `if kappa == 0`.",
    training_case=lambda: _loss_case(256, 8, 8, 1.0),
    mistakes={
        "tau runs along the targets. It belongs to the predictions, the axis of k.": (
            _loss_with(tau=rl.midpoint_levels)
        ),
        "tau runs along the batch. It belongs to the predictions, the axis of k.": (
            _loss_with(tau=lambda K: rl.midpoint_levels(K)[:, None, None])
        ),
        "the residual or the indicator is reversed: u = y - Z, and the indicator is u < 0.": (
            _loss_with(tau=lambda K: 1 - rl.midpoint_levels(K)[:, None])
        ),
        "the levels are k / (K + 1). Here they are the midpoints (2k - 1) / 2K.": (
            _loss_with(tau=lambda K: torch.arange(1, K + 1)[:, None] / (K + 1))
        ),
        "k runs from 1 to K, but arange starts at 0.": (
            _loss_with(tau=lambda K: rl.midpoint_levels(K)[:, None] - 1 / K)
        ),
        "the absolute value around tau - 1{u < 0} is missing.": (
            _loss_with(size=lambda u, kappa: _huber_over_kappa(u, kappa) * u.sign())
        ),
        "the levels are k / K. They must be the midpoints (2k - 1) / 2K.": (
            _loss_with(tau=lambda K: torch.arange(1, K + 1)[:, None] / K)
        ),
        "you average over the levels. Sum over k, and average over j and the batch.": (
            _loss_with(total=torch.mean)
        ),
        "you sum over the targets and average over the levels. It is the other way round.": (
            _loss_with(total=lambda terms: terms.sum(2).mean())
        ),
        "you sum over the targets too. Sum over k only.": (
            _loss_with(total=lambda terms: terms.sum((1, 2)).mean())
        ),
        "kappa is ignored: this is the check loss for every kappa.": (
            _loss_with(size=lambda u, kappa: u.abs())
        ),
        "h is kappa times too large. Its quadratic part is u^2 / (2 kappa).": (
            _loss_with(size=lambda u, kappa: _huber_over_kappa(u, kappa) * (kappa or 1))
        ),
        "at kappa = 0 you divide 0 by 0. Give that case a branch of its own: |u|.": (
            _loss_with(size=lambda u, kappa: _huber_over_kappa(u, kappa) * kappa / kappa)
        ),
        "target k goes to level k only. Every level must meet every target: shape (B, K, J).": (
            lambda Z, y, kappa: (
                (
                    (rl.midpoint_levels(Z.shape[1]) - (y < Z).float()).abs()
                    * _huber_over_kappa(y - Z, kappa)
                )
                .sum(1)
                .mean()
            )
        ),
    },
)


def _objective_case(rows: int, seed: int) -> Case:
    trained, fixed = (2 * random_tensor(2, 3, 2, 4, seed=seed)).sort().values
    trained = trained.clone().requires_grad_()

    def network(states: Tensor) -> Tensor:
        """a table of quantiles (3 states, 2 actions, K = 4)"""
        return trained.to(states.device)[states]

    def frozen(states: Tensor) -> Tensor:
        """another such table"""
        return fixed.to(states.device)[states]

    i = torch.arange(rows)
    columns = {"s": i % 3, "a": (i + 1) // 2 % 2, "r": random_tensor(rows, seed=seed + 1)}
    columns |= {"terminated": i % 4 == 3, "s_next": (i + 1) % 3}
    return {"network": network, "frozen": frozen} | columns | {"gamma": 0.5}


def _objective(
    network: Function,
    frozen: Function,
    s: Tensor,
    a: Tensor,
    r: Tensor,
    terminated: Tensor,
    s_next: Tensor,
    gamma: float,
    *,
    loss: Function = lambda Z, y: rl.quantile_td_loss(Z, y, 0),
) -> Tensor:
    y = frozen_targets.reference(r, terminated, frozen(s_next), gamma)
    return loss(network(s)[torch.arange(len(a)), a], y)


def _objective_with(**swaps: Function) -> Function:
    """The objective with some arguments replaced. Each swap is a function of all of them."""

    def wrong(*values: Any) -> Tensor:
        given = dict(zip(_objective_case(1, 0), values, strict=True))
        return _objective(**given | {name: swap(given) for name, swap in swaps.items()})

    return wrong


objective = Check(
    title="Exercise 5 (the objective)",
    reference=_objective,
    cases=lambda: (_objective_case(rows, seed=rows) for rows in (2, 7, 12)),
    mistakes={
        "the targets come from the network in training. They must come from `frozen`.": (
            _objective_with(frozen=itemgetter("network"))
        ),
        "the two networks are swapped: `frozen` gives the targets, and `network` is fitted.": (
            _objective_with(frozen=itemgetter("network"), network=itemgetter("frozen"))
        ),
        "the targets are computed at s. They belong to s_next.": (
            _objective_with(s_next=itemgetter("s"))
        ),
        "you fit the greedy action. The reward belongs to the action that was taken, a.": (
            _objective_with(a=lambda given: given["network"](given["s"]).mean(-1).argmax(-1))
        ),
        "use the gamma that is passed in, not 0.9.": _objective_with(gamma=lambda given: 0.9),
        "Algorithm 1 has kappa = 0.": partial(
            _objective, loss=partial(rl.quantile_td_loss, kappa=1)
        ),
        "the loss takes the predictions first, and then the targets.": (
            partial(_objective, loss=lambda Z, y: rl.quantile_td_loss(y, Z, 0))
        ),
    },
)


def _episode_cases() -> Iterator[Case]:
    def case(terminated: list[int], truncated: list[int]) -> Case:
        flags = {"terminated": terminated, "truncated": truncated}
        return {name: np.array(flag, dtype=bool) for name, flag in flags.items()} | {"gamma": 0.5}

    yield case([0, 0, 1], [0, 0, 0])
    yield case([0, 0, 0], [0, 0, 1])
    yield case([0, 1, 0, 0, 0, 1], [0, 0, 0, 1, 0, 1])


def _discounts_with(ends: Function) -> Function:
    return lambda terminated, truncated, gamma: gamma * ~ends(terminated, truncated)


step_discounts = Check(
    title="Exercise 6 (the planted bug)",
    reference=_discounts_with(lambda terminated, truncated: terminated),
    cases=_episode_cases,
    planted=_discounts_with(np.logical_or),
    mistakes={
        "it is the other way round: a termination ends the return, and a time limit does not.": (
            _discounts_with(lambda terminated, truncated: truncated)
        ),
        "now nothing ends the return. A termination still must.": (
            _discounts_with(lambda terminated, truncated: terminated & False)
        ),
        "an episode can terminate on its very last allowed step. That is still a termination.": (
            _discounts_with(lambda terminated, truncated: terminated & ~truncated)
        ),
        "now a termination counts only at the time limit. It counts at any step.": (
            _discounts_with(np.logical_and)
        ),
    },
)
