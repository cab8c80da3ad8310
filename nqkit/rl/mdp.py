"""Decision processes small enough to solve exactly, as gymnasium environments."""

from bisect import bisect
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from nqkit.core.validation import Array, check_choice, check_count
from nqkit.errors import UserError

END = -1  # As a successor: the episode terminates.
Noise = Callable[[np.random.Generator, int, int], float]


class FiniteMDP(gym.Env):
    """In state s, action a leads to outcome o with chance ``chances[s, a, o]``.

    Attributes
    ----------
    chances, successors, rewards : ndarray of shape (states, actions, outcomes)
        Each outcome's chance, next state (-1 ends the episode) and mean reward.
    noise : callable
        ``noise(rng, s, a)`` is added to the reward. It has mean 0.
    discount : float
    start : int or None
        The first state. None draws it uniformly.
    """

    def __init__(
        self,
        chances: Array,
        successors: np.ndarray,
        rewards: Array,
        noise: Noise,
        *,
        discount: float,
        start: int | None,
    ) -> None:
        self.chances, self.successors, self.rewards = chances, successors, rewards
        self.noise, self.discount, self.start = noise, discount, start
        self.states, self.actions = chances.shape[:2]
        self.observation_space = gym.spaces.Discrete(self.states)
        self.action_space = gym.spaces.Discrete(self.actions)
        if start is not None and not self.observation_space.contains(start):
            raise UserError(f"start must be a state below {self.states}, or None; got {start!r}.")
        self._thresholds = chances.cumsum(axis=-1)[..., :-1].tolist()
        self._state = END

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = int(
            self.np_random.integers(self.states) if self.start is None else self.start
        )
        return self._state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        s = self._state
        if s == END:
            raise UserError("No episode is running. Call reset() first.")
        if not isinstance(action, int | np.integer) or not 0 <= action < self.actions:
            raise UserError(f"Actions are 0 to {self.actions - 1}; got {action!r}.")
        outcome = s, action, bisect(self._thresholds[s][action], self.np_random.random())
        reward = float(self.rewards[outcome] + self.noise(self.np_random, s, action))
        self._state = int(self.successors[outcome])
        return s if self._state == END else self._state, reward, self._state == END, False, {}

    def q_values(self, policy: ArrayLike) -> Array:
        """The exact Q of a policy, from solving the Bellman equation as a linear system.

        Parameters
        ----------
        policy : array-like of shape (states,)
            One action for each state.

        Returns
        -------
        ndarray of shape (states, actions)
            The expected return of each action, if the policy takes over after it.
        """
        actions, states = np.asarray(policy), np.arange(self.states)
        if actions.shape != states.shape or not np.isin(actions, range(self.actions)).all():
            raise UserError(
                f"A policy lists an action from 0 to {self.actions - 1} for each of the "
                f"{self.states} states; got {policy!r}."
            )
        moves = np.einsum("sao,saot->sat", self.chances, self.successors[..., None] == states)
        rewards, taken = (self.chances * self.rewards).sum(axis=-1), (states, actions.astype(int))
        values = np.linalg.solve(np.eye(self.states) - self.discount * moves[taken], rewards[taken])
        return rewards + self.discount * moves @ values

    def optimal_policy(self) -> np.ndarray:
        """The policy of highest expected return, by policy iteration.

        Returns
        -------
        ndarray of shape (states,)
            The best action in each state.
        """
        policy, states = np.zeros(self.states, dtype=int), np.arange(self.states)
        while True:
            q = self.q_values(policy)
            improves = q.max(axis=1) > q[states, policy] + 1e-12
            if not improves.any():
                return policy
            policy = np.where(improves, q.argmax(axis=1), policy)

    def regret(self, policy: ArrayLike) -> float:
        """J(optimal) - J(policy): how much expected return the policy loses from the start.

        Parameters
        ----------
        policy : array-like of shape (states,)
            One action for each state.

        Returns
        -------
        float
            0 for an optimal policy. If the start is drawn, it is the mean over all states.
        """
        own = np.choose(np.asarray(policy), self.q_values(policy).T)
        lost = self.q_values(self.optimal_policy()).max(axis=1) - own
        return float(lost.mean() if self.start is None else lost[self.start])


NORMAL_IQR = 2 * stats.norm.ppf(0.75)
DEGREES_OF_FREEDOM = {"normal": np.inf, "t2": 2.0, "t1.5": 1.5}
NOISES = (*DEGREES_OF_FREEDOM, "skewed")


def random_mdp(noise: str = "normal", *, seed: int = 0) -> FiniteMDP:
    """A random process with 20 states, 4 actions and discount 0.9, which never ends.

    Each pair has 3 to 5 successors, and a mean reward from Uniform(-1, 1). Lecture 04b measures
    regret under heavy tails on such processes.

    Parameters
    ----------
    noise : {"normal", "t2", "t1.5", "skewed"}
        The law of the rewards' noise, with mean 0 and the standard normal's interquartile
        range. ``"t2"`` and ``"t1.5"`` are Student's t. ``"skewed"`` is Pareto of index 2: for half
        the pairs a rare jackpot, for the others a rare disaster.
    seed : int
        Fixes the process. It is the same whatever the noise.

    Returns
    -------
    FiniteMDP
        A gymnasium environment that starts in a random state. Like ``RiskyChain``, it has exact
        ``q_values``, ``optimal_policy`` and ``regret``.
    """
    check_choice("noise", noise, NOISES)
    check_count("seed", seed, minimum=0)
    rng, shape = np.random.default_rng(seed), (20, 4, 5)
    successors = rng.random((20, 4, 20)).argsort(axis=-1)[..., :5]
    weights = rng.exponential(size=shape) * (np.arange(5) < rng.integers(3, 6, (20, 4, 1)))
    rewards = np.broadcast_to(rng.uniform(-1, 1, (20, 4, 1)), shape)
    signs = rng.choice([-1, 1], (20, 4))
    law = stats.lomax(2) if noise == "skewed" else stats.t(DEGREES_OF_FREEDOM[noise])
    scale = NORMAL_IQR / (law.ppf(0.75) - law.ppf(0.25))

    def draw(rng: np.random.Generator, s: int, a: int) -> float:
        if noise == "skewed":
            return scale * signs[s, a] * (rng.pareto(2) - 1)
        return rng.normal() if noise == "normal" else scale * rng.standard_t(*law.args)

    chances = weights / weights.sum(axis=-1, keepdims=True)
    return FiniteMDP(chances, successors, rewards, draw, discount=0.9, start=None)
