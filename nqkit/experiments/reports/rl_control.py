"""The report of ``rl-control``."""

from nqkit.experiments.reports.rl_agents import sections

__all__ = ["sections"]
