"""The report of ``interference-rideshare``."""

import pandas as pd

from nqkit.experiments.reports.page import Section, spread
from nqkit.plots.estimates import error_panels


def sections(summary: pd.DataFrame) -> list[Section]:
    """One section per city."""
    parts = []
    for dataset, rows in summary.groupby("dataset", sort=False):
        truths = rows[rows["metric"] == "truth"].groupby("policy", sort=False)["mean"].first()
        text = (
            "Values are discounted means per region and step. The true ones: "
            + "; ".join(f"{policy} {truth:.4g}" for policy, truth in truths.items())
            + ". Bars are one standard deviation, and brackets one standard error. The simulator "
            "is ours, so there are no published figures to compare with."
        )
        shown = rows[rows["metric"].isin(["error", "squared_error", "covered"])]
        table = spread(shown, ["policy", "method", "estimator"], ["metric"])
        parts.append(Section(str(dataset), text, table, error_panels(rows)))
    return parts
