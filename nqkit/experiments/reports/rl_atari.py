"""The report of ``rl-atari``."""

import pandas as pd

from nqkit.experiments.reports import rl_agents
from nqkit.experiments.reports.page import Section


def sections(summary: pd.DataFrame) -> list[Section]:
    """How the run relates to the talk's, and then the report of any agents."""
    frames = 4 * summary["step"].max()
    text = (
        f"These runs are {frames:,.0f} frames long, and the talk's are 200,000,000. Its six "
        "games are not known for certain, and we have none of its scores to set beside these."
    )
    return [Section("Size", text), *rl_agents.sections(summary)]
