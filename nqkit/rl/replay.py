"""The replay memory. It keeps each observation once, and of stacked frames only the newest."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nqkit.rl.environments import Step


class Batch(NamedTuple):
    """Transitions. A target is ``rewards + discounts * (the return from next_observations)``."""

    observations: Tensor
    actions: Tensor
    rewards: Tensor
    discounts: Tensor
    next_observations: Tensor


class ReplayMemory:
    """A ring with one row per time and one column per copy of the environment.

    Row t holds the observation at time t and what was done there. The next observation is in
    row t + 1. An episode's last observation has a row of its own, which is not ``real``.

    Parameters
    ----------
    size : int
        The number of steps to keep.
    copies : int
    box : gymnasium.spaces.Box
        Gives the shape and type of an observation.
    frame_stack : int
        If above 1, observations are that many frames, with zeros before the episode's start.
    """

    def __init__(self, size: int, copies: int, box: Any, frame_stack: int = 1) -> None:
        self._rows = max(4, -(-size // copies)) + frame_stack
        self._copies, self._stack = copies, frame_stack
        ring = (self._rows, copies)
        self.frames = np.zeros(ring + box.shape[frame_stack > 1 :], dtype=box.dtype)
        self.ages = np.zeros(ring, dtype=np.int32)  # Steps since the episode began.
        self.actions = np.zeros(ring, dtype=np.int64)
        self.rewards = np.zeros(ring, dtype=np.float32)
        self.terminated = np.zeros(ring, dtype=bool)
        self.real = np.zeros(ring, dtype=bool)
        self._now = -1

    def start(self, observations: np.ndarray) -> None:
        """Begin new episodes in all copies. Unfinished ones count as cut off by a time limit."""
        self._advance(observations, 0)

    def add(self, step: Step) -> None:
        """Record what was done at the latest observations, and what followed."""
        row = self._now % self._rows
        self.actions[row], self.rewards[row] = step.actions, step.rewards
        self.terminated[row], self.real[row] = step.terminated, step.real
        self._advance(step.next_observations, (self.ages[row] + 1) * step.real)

    def _advance(self, observations: np.ndarray, ages: np.ndarray | int) -> None:
        self._now += 1
        row = self._now % self._rows
        self.frames[row] = observations[:, -1] if self._stack > 1 else observations
        self.ages[row], self.real[row] = ages, False

    def sample(self, size: int, discount: float, lookahead: int, rng: np.random.Generator) -> Batch:
        """Draw real transitions uniformly, each followed for up to ``lookahead`` steps."""
        # The oldest rows have lost the earlier frames of their stacks.
        oldest = max(0, self._now - self._rows + self._stack)
        slots = np.empty(0, dtype=np.int64)
        while len(slots) < size:
            drawn = rng.integers(oldest * self._copies, self._now * self._copies, 2 * size)
            slots = np.concatenate([slots, drawn[self.real.take(drawn % self.real.size)]])
        first, copy = np.divmod(slots[:size], self._copies)
        first %= self._rows

        row, rewards, discounts = first, np.zeros(size, np.float32), np.ones(size, np.float32)
        for _ in range(lookahead):
            moves = self.real[row, copy]  # Stays False once an episode's last row is reached.
            rewards += moves * discounts * self.rewards[row, copy]
            discounts *= np.where(moves, discount * ~self.terminated[row, copy], 1)
            row = (row + moves) % self._rows
        before, after = self._observations(first, copy), self._observations(row, copy)
        arrays = before, self.actions[first, copy], rewards, discounts, after
        return Batch(*map(torch.from_numpy, arrays))

    def _observations(self, row: np.ndarray, copy: np.ndarray) -> np.ndarray:
        if self._stack == 1:
            return self.frames[row, copy]
        back = np.arange(self._stack)[::-1]
        stacks = self.frames[(row[:, None] - back) % self._rows, copy[:, None]]
        stacks[back > self.ages[row, copy][:, None]] = 0
        return stacks

    def _arrays(self) -> dict[str, np.ndarray]:
        return {name: a for name, a in vars(self).items() if isinstance(a, np.ndarray)}

    def state_dict(self) -> dict[str, Any]:
        """The rows in use, as tensors that share their memory."""
        used = {name: torch.from_numpy(a[: self._now + 1]) for name, a in self._arrays().items()}
        return used | {"now": self._now}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Take over the contents of a memory of the same size."""
        self._now = state["now"]
        for name, array in self._arrays().items():
            array[: self._now + 1] = state[name].numpy()
