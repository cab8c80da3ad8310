"""The report of ``interference-one-step``."""

import pandas as pd

from nqkit.experiments.reports.page import Section, spread
from nqkit.experiments.summaries import published
from nqkit.plots.estimates import invariance_figure, policy_errors, tolerance_figure


def sections(summary: pd.DataFrame) -> list[Section]:
    """One section per design and grid, then the tolerance and the gain from invariance."""
    parts, theirs = [], published("interference-one-step")
    designs = summary[summary["dataset"] != "invariance"]
    for (dataset, side), rows in designs.groupby(["dataset", "side"], sort=False):
        shown = rows[rows["metric"].isin(["error", "squared_error", "covered"])]
        table = spread(
            shown[shown["tolerance"] == 0.5], ["method", "estimator"], ["metric", "kappa"]
        )
        text = (
            "The error against the exact value, its square, and how often the 95% interval "
            "covered. Brackets hold one standard error, and bands two. Dotted lines, where there "
            "are any, are read off the authors' figure."
        )
        own = theirs[(theirs["dataset"] == dataset) & (theirs["side"] == side)]
        title = f"{dataset}, {side} x {side}"
        parts.append(Section(title, text, table.sort_index(axis=1), policy_errors(rows, own)))
        pie = rows[rows["method"] == "pie"]
        if pie["tolerance"].nunique() > 1:
            text = "PIE's bias and spread against the tolerance, for the last of the policies."
            parts.append(Section(f"{title}: tolerance", text, figure=tolerance_figure(pie)))
    if len(rows := summary[summary["dataset"] == "invariance"]):
        text = "The squared error of each outcome model on nonlinear-1, against the logged days."
        table = spread(rows.astype({"n": int}), ["method"], ["n"])
        parts.append(Section("What invariance gains", text, table, invariance_figure(rows)))
    return parts
