"""Epsilon-greedy play."""

import numpy as np

from nqkit.rl.agents import Agent


class Explorer:
    """Acts in several copies of an environment: mostly as the agent would, sometimes at random.

    Each copy keeps its draw, greedy or one random action, for ``hold`` steps on average. Where
    only a sustained push gets anywhere, as in MountainCar, fresh draws would cancel out.
    """

    def __init__(self, copies: int, hold: int, rng: np.random.Generator) -> None:
        self._hold, self._rng = hold, rng
        self._luck, self._action = rng.random((2, copies))

    def act(
        self, agent: Agent, observations: np.ndarray, epsilon: float, step: int | None = None
    ) -> np.ndarray:
        """One action per copy. Given the ``step``, greedy ones count the agent's bonus."""
        redraw, luck, action = self._rng.random((3, len(observations)))
        self._luck = np.where(redraw < 1 / self._hold, luck, self._luck)
        self._action = np.where(redraw < 1 / self._hold, action, self._action)
        at_random = self._luck < epsilon
        random_actions = (self._action * agent.spaces.actions).astype(np.int64)
        if at_random.all():
            return random_actions
        return np.where(at_random, random_actions, agent.choose(observations, bonus_at=step))
