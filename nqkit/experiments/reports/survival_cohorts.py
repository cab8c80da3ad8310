"""The report of ``survival-cohorts``."""

import pandas as pd

from nqkit.experiments.reports.page import Section
from nqkit.experiments.reports.survival_scores import score_sections
from nqkit.experiments.summaries import published
from nqkit.plots.survival import cohort_curves


def sections(summary: pd.DataFrame) -> list[Section]:
    """The cohorts' curves if ``km`` was run, then every score."""
    scores = score_sections(summary, published("survival-cohorts"))
    described = summary.loc[summary["metric"] == "survival", "dataset"]
    if described.empty:
        return scores
    text = (
        "Kaplan-Meier curves with 95% bands, shaded beyond the default horizon. The standard "
        "errors below are too small, since the splits share rows."
    )
    curves = cohort_curves(summary[summary["dataset"].isin(described)])
    return [Section("The cohorts", text, figure=curves), *scores]
