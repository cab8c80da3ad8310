"""The report of the experiments that train agents from a replay memory."""

import pandas as pd

from nqkit.experiments.reports.page import Section
from nqkit.plots.agents import advantage_chart, advantages, learning_curves
from nqkit.plots.style import look


def sections(summary: pd.DataFrame) -> list[Section]:
    """Scores, learning curves and, if its two methods were run, the talk's advantage chart."""
    scores = summary[summary["metric"] == "score"]
    named = scores.assign(method=[look(method).label for method in scores["method"]])
    table = named.groupby(["dataset", "method"], sort=False)["mean"].agg(
        median="median",
        mean="mean",
        se="sem",
        runs=lambda runs: "; ".join(f"{score:.1f}" for score in runs),
    )
    parts = [
        Section(
            "Scores",
            "Each run's best checkpoint, scored on episodes that played no part in choosing it.",
            table.round(1),
        ),
        Section(
            "Learning curves",
            "Greedy scores during training. Thin lines are single runs, and the thick one is "
            "their mean, with a band of two standard errors.",
            figure=learning_curves(summary),
        ),
    ]
    methods = set(scores["method"])
    ours = next((method for method in ("nq-relu", "nq") if method in methods), None)
    if ours and "nc-qr" in methods:
        text = (
            "Bars are the talk's advantage, which compares the highest points of two curves. "
            "Markers are single runs on fresh episodes, against the mean of NC-QR-DQN's. Both "
            "divide by the baseline's absolute value, and are missing where that is 0."
        )
        percent = advantages(summary, ours, "nc-qr").round(1).to_frame("advantage, %")
        title = f"{look(ours).label} against NC-QR-DQN"
        parts.append(Section(title, text, percent, advantage_chart(summary, ours)))
    return parts
