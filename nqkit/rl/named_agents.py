"""The agents by name, and building one."""

from collections.abc import Callable
from functools import partial

import numpy as np
from torch import nn

from nqkit.core.validation import check_choice
from nqkit.errors import UserError
from nqkit.rl.agents import DQN, Agent, QuantileAgent
from nqkit.rl.kernel_agents import C51, MMDQN, EmbeddingAgent
from nqkit.rl.recipes import Recipe
from nqkit.rl.spaces import Spaces

MakeAgent = Callable[[Spaces, Recipe], Agent]

AGENTS: dict[str, MakeAgent] = {
    "nq": partial(QuantileAgent, head="nq"),
    "nq-relu": partial(QuantileAgent, head="nq-relu"),
    "qr": partial(QuantileAgent, head="dqr"),
    "nc-qr": partial(QuantileAgent, head="nc-qr"),
    "dqn": DQN,
    "c51": C51,
    "mmdqn": MMDQN,
    "cme": EmbeddingAgent,
    "cme-fuse": partial(EmbeddingAgent, bandwidth="fuse"),
}


def make_agent(agent: str | MakeAgent, spaces: Spaces, recipe: Recipe) -> Agent:
    """Build an untrained agent, by name or from a function or class ``agent(spaces, recipe)``."""
    if isinstance(agent, nn.Module):
        raise UserError("Pass the agent's class, or a function that makes one; not an instance.")
    if not callable(agent):
        check_choice("agent", agent, AGENTS)
    made = (agent if callable(agent) else AGENTS[agent])(spaces, recipe)
    if not isinstance(made, Agent):
        raise UserError(
            f"agent(spaces, recipe) must return an nqkit.rl.Agent; got {type(made).__name__}."
        )
    if recipe.bonus:  # Fail now, not after the warm-up.
        made.choose(np.zeros((1, *spaces.inputs.shape), dtype=np.float32), bonus_at=1)
    return made.eval()
