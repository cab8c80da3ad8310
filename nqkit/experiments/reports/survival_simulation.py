"""The report of ``survival-simulation``."""

import pandas as pd

from nqkit.experiments.reports.page import Section
from nqkit.experiments.reports.survival_scores import score_sections
from nqkit.experiments.summaries import published


def sections(summary: pd.DataFrame) -> list[Section]:
    """Every score, at each training size."""
    theirs = published("survival-simulation")
    return [
        section
        for n, rows in summary.groupby("n")
        for section in score_sections(rows, theirs[theirs["n"] == n], f", N = {n}")
    ]
