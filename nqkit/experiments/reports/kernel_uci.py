"""The report of ``kernel-uci``."""

import pandas as pd

from nqkit.experiments.reports.density_scores import score_sections
from nqkit.experiments.reports.page import Section
from nqkit.experiments.summaries import published


def sections(summary: pd.DataFrame) -> list[Section]:
    """Every score, for each dataset."""
    return score_sections(summary, published("kernel-uci"))
