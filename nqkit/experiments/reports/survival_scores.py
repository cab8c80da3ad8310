"""The sections that both survival reports have."""

import pandas as pd

from nqkit.experiments.reports.page import Section, spread
from nqkit.plots.survival import score_panels

_CHARTED = {
    "error": "Mean absolute difference from the true log quantiles, both capped at the horizon.",
    "horizon_score": "The weighted check loss on log time, up to the horizon. Lower is better.",
    "paper_score": (
        "The paper's weighted check loss on log time. It counts events only, so where follow-up "
        "ends early it rewards predictions that are too low."
    ),
}
_TABLED = {
    "bias": "Mean signed difference from the true log quantiles, both capped at the horizon.",
    "paper_coverage": "The weighted share of events inside the 80% interval.",
    "concordance": "Harrell's C of the 0.25 quantile. It judges ranking only.",
    "crossing": "The share of test rows with two quantiles out of order.",
    "calibration": "P(T <= predicted quantile), among predictions below 0.95 of the horizon.",
}


def score_sections(summary: pd.DataFrame, published: pd.DataFrame, size: str = "") -> list[Section]:
    """One section per metric, with the published figures for the same datasets beside ours."""
    published = published[published["dataset"].isin(summary["dataset"])]
    sections = []
    for metric, text in (_CHARTED | _TABLED).items():
        ours, theirs = (table[table["metric"] == metric] for table in (summary, published))
        if ours.empty:
            continue
        figure = None
        if metric in _CHARTED:
            figure = score_panels(ours, metric, published=None if theirs.empty else theirs)
        if theirs.empty:
            index = ["method", "tau"] if metric == "calibration" else ["method"]
            table = spread(ours, index, ["dataset"])
        else:
            text += f" Published: {theirs['source'].iloc[0]} of arXiv:2608.16864v1."
            both = pd.concat([ours.assign(source="ours"), theirs.assign(source="published")])
            table = spread(both, ["method"], ["dataset", "source"]).sort_index(axis=1)
        title = metric.replace("_", " ").capitalize() + size
        sections.append(Section(title, f"{text} Brackets hold standard errors.", table, figure))
    return sections
