"""One update of an agent: targets from a frozen copy, then a step of Adam."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from nqkit.core import graphs
from nqkit.rl.agents import Agent, pick
from nqkit.rl.replay import Batch

# One batch of observations, the actions taken there, and their targets.
Lesson = tuple[Tensor, ...]


class Learner:
    """Holds the agent, its frozen copy and its optimiser."""

    def __init__(self, agent: Agent, device: torch.device) -> None:
        self.agent, self._device = agent.to(device), device
        self.frozen = deepcopy(self.agent).requires_grad_(False)
        self._optimizer = torch.optim.Adam(
            self.agent.parameters(),
            lr=agent.recipe.learning_rate,
            eps=0.01 / agent.recipe.batch_size,
            fused=True,
            capturable=device.type == "cuda",
        )
        self._run_step: Callable[..., None] | None = None

    @torch.no_grad()
    def lessons(self, transitions: Batch) -> list[Lesson]:
        """Work out the targets of many transitions at once, and cut them into batches."""
        s, a, rewards, discounts, s_next = (tensor.to(self._device) for tensor in transitions)
        agent, ahead = self.agent, self.frozen(s_next)
        judged = agent(s_next) if agent.recipe.double_q else ahead
        y = agent.targets(rewards, discounts, pick(ahead, agent.values(judged).argmax(dim=-1)))
        return list(zip(*(x.split(agent.recipe.batch_size) for x in (s, a, y)), strict=True))

    def update(self, lesson: Lesson) -> None:
        """Take one step. On a GPU it is replayed as a CUDA graph, if the agent allows."""
        if self._run_step is None:
            on_gpu = self._device.type == "cuda"
            record = on_gpu and graphs.can_record(lambda: self._loss(*lesson).backward())
            self._run_step = graphs.Replay(self._step) if record else self._step
        self._run_step(*lesson)

    def _loss(self, observations: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
        return self.agent.loss(pick(self.agent(observations), actions), targets)

    def _step(self, *lesson: Tensor) -> None:
        self._optimizer.zero_grad()
        self._loss(*lesson).backward()
        self._optimizer.step()

    def refresh_frozen_copy(self) -> None:
        """Let the targets catch up with the agent."""
        self.frozen.load_state_dict(self.agent.state_dict())

    def state_dict(self) -> dict[str, Any]:
        """All that the next update depends on."""
        return {
            "agent": self.agent.state_dict(),
            "frozen": self.frozen.state_dict(),
            "moments": self._optimizer.state_dict()["state"],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from a saved state, which may come from another device."""
        self.agent.load_state_dict(state["agent"])
        self.frozen.load_state_dict(state["frozen"])
        # Copied, because the saved tensors are mapped from a file that will be replaced.
        moments = deepcopy(state["moments"])
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})
