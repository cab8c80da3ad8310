"""The sections of the reports of ``kernel-toys`` and ``kernel-uci``."""

import pandas as pd

from nqkit.experiments.reports.page import Section, spread
from nqkit.plots.densities import budget_labels, density_scores

_TEXT = (
    "Lower is better, and brackets hold standard errors. QICE judges calibration alone: read it "
    "beside its floor, CRPS, RMSE and the predictor that ignores x. A budget is the training "
    "that a method's authors gave it, counted in rows visited. Bandwidths are in SDs of y."
)


def score_sections(summary: pd.DataFrame, published: pd.DataFrame) -> list[Section]:
    """One section per dataset and size, with the published figures under ours."""
    sections = []
    for key, rows in summary.groupby([c for c in ("dataset", "n") if c in summary], sort=False):
        theirs = published[published["dataset"] == key[0]]
        ours = rows.assign(source="ours", method=rows["method"].map(budget_labels(rows)))
        table = spread(pd.concat([ours, theirs]), ["source", "method"], ["metric"])
        title = ", n = ".join(map(str, key))
        sections.append(Section(title, _TEXT, table, density_scores(rows, theirs)))
    return sections
