"""The reports on censored survival: one function for each module of experiments."""

import pandas as pd

from nqkit.experiments.engine.page import Section, spread
from nqkit.experiments.engine.summaries import published
from nqkit.plots.survival import cohort_curves, score_panels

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


_TWO_LOSSES = Section(
    "Two losses, and two scores",
    'A method marked "events only" is trained as published: only subjects with an event count, '
    "weighted for censoring. Compare these with the published figures, on the paper score. The "
    "unmarked networks use the course's own horizon loss, in which subjects who outlive the "
    "follow-up count too. Each loss tends to win on its own score. Where follow-up ends before "
    "everyone's event, the events-only loss learns times that are too short, and the paper score "
    "rewards that. So to choose a method, believe the horizon score.",
)


def _two_losses(summary: pd.DataFrame) -> list[Section]:
    return [_TWO_LOSSES] * bool(summary["method"].str.endswith("-plain").any())


def _scores(summary: pd.DataFrame, figures: pd.DataFrame, size: str = "") -> list[Section]:
    """One section per metric, with the published figures for the same datasets beside ours."""
    figures = figures[figures["dataset"].isin(summary["dataset"])]
    sections = []
    for metric, text in (_CHARTED | _TABLED).items():
        ours, theirs = (table[table["metric"] == metric] for table in (summary, figures))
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


def simulation(summary: pd.DataFrame) -> list[Section]:
    """Every score, at each training size."""
    theirs = published("survival-simulation")
    return _two_losses(summary) + [
        section
        for n, rows in summary.groupby("n")
        for section in _scores(rows, theirs[theirs["n"] == n], f", N = {n}")
    ]


def cohorts(summary: pd.DataFrame) -> list[Section]:
    """The cohorts' curves if ``km`` was run, then every score."""
    scores = [*_two_losses(summary), *_scores(summary, published("survival-cohorts"))]
    described = summary.loc[summary["metric"] == "survival", "dataset"]
    if described.empty:
        return scores
    text = (
        "Kaplan-Meier curves with 95% bands, shaded beyond the default horizon. The standard "
        "errors below are too small, since the splits share rows."
    )
    curves = cohort_curves(summary[summary["dataset"].isin(described)])
    return [Section("The cohorts", text, figure=curves), *scores]
