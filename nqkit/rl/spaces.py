"""What an agent sees and what it can do."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces as gym_spaces

from nqkit.errors import UserError


@dataclass(frozen=True)
class Spaces:
    """An environment's observation and action spaces, if an agent can handle them.

    Arrays reach the network as they are. Anything else is flattened, discrete parts to one-hot.
    """

    observation: Any
    action: Any

    def __post_init__(self) -> None:
        if not isinstance(self.action, gym_spaces.Discrete):
            kind = "continuous" if isinstance(self.action, gym_spaces.Box) else "composite"
            raise UserError(
                f"These agents choose among finitely many actions, but this environment's are "
                f"{kind}: {self.action}. Wrap it in gymnasium.wrappers.DiscretizeAction, or "
                "choose one with a Discrete action space."
            )
        if not self.observation.is_np_flattenable:
            raise UserError(f"Observations must have a fixed size; got {self.observation}.")

    @property
    def actions(self) -> int:
        """The number of actions."""
        return int(self.action.n)

    @property
    def first_action(self) -> int:
        """The environment's number for the first action."""
        return int(self.action.start)

    @property
    def is_box(self) -> bool:
        """Whether observations are arrays already."""
        return isinstance(self.observation, gym_spaces.Box)

    @property
    def inputs(self) -> Any:
        """The box in which the network's inputs lie."""
        return self.observation if self.is_box else gym_spaces.flatten_space(self.observation)

    def encode(self, observation: Any) -> np.ndarray:
        """One observation, as the network takes it."""
        if not self.is_box:
            return self._flatten(observation)
        try:
            array = np.array(observation, dtype=np.float32)
        except (TypeError, ValueError):
            hint = "reset() returns the observation and an info dict: pass the first."
            raise self._wrong(f"{type(observation).__name__}. {hint}") from None
        if array.shape != self.observation.shape:
            raise self._wrong(f"shape {array.shape}.")
        if not np.isfinite(array).all():
            raise self._wrong("NaN or infinite values.")
        return array

    def _flatten(self, observation: Any) -> np.ndarray:
        space = self.observation
        # Only here: a dict of arrays fails contains() for a mere difference of float types.
        if isinstance(space, gym_spaces.Discrete) and not space.contains(observation):
            raise self._wrong(f"{observation!r}.")
        try:
            return np.asarray(gym_spaces.flatten(space, observation)).reshape(
                gym_spaces.flatdim(space)
            )
        except (IndexError, KeyError, TypeError, ValueError):
            raise self._wrong(f"{observation!r}.") from None

    def _wrong(self, got: str) -> UserError:
        return UserError(f"Expected one observation from {self.observation}; got {got}")
