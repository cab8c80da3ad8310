"""The report of ``kernel-rl``."""

from nqkit.experiments.reports.rl_agents import sections

__all__ = ["sections"]
