"""The report of ``rl-minatar``."""

from nqkit.experiments.reports.rl_agents import sections

__all__ = ["sections"]
