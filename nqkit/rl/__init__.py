"""Distributional reinforcement learning: the second half of part 1 of the talk."""

from nqkit.rl.agents import Agent, QuantileAgent
from nqkit.rl.chain import RiskyChain
from nqkit.rl.checkpoints import load_agent
from nqkit.rl.evaluation import evaluate
from nqkit.rl.fitted import fitted_iterations
from nqkit.rl.kernel_agents import C51, MMDQN, AtomAgent, EmbeddingAgent
from nqkit.rl.loop import default_recipe, train
from nqkit.rl.losses import bellman_targets, midpoint_levels, quantile_td_loss
from nqkit.rl.mdp import random_mdp
from nqkit.rl.policies import lower_tail_mean, upper_variance
from nqkit.rl.recipes import Recipe

__all__ = [
    "C51",
    "MMDQN",
    "Agent",
    "AtomAgent",
    "EmbeddingAgent",
    "QuantileAgent",
    "Recipe",
    "RiskyChain",
    "bellman_targets",
    "default_recipe",
    "evaluate",
    "fitted_iterations",
    "load_agent",
    "lower_tail_mean",
    "midpoint_levels",
    "quantile_td_loss",
    "random_mdp",
    "train",
    "upper_variance",
]
