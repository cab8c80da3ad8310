"""The report of ``image-mnist``."""

import pandas as pd

from nqkit.experiments.reports.page import Section, spread
from nqkit.plots.images import digit_effects, digit_learning_curves
from nqkit.plots.style import look


def sections(summary: pd.DataFrame) -> list[Section]:
    """The three effects, the learning curves, and every accuracy."""
    scores = summary[summary["metric"] == "accuracy"]
    text = (
        f"Accuracy after {scores['epoch'].max():.0f} epochs on {scores['n'].max():,} images, with "
        "bands of two standard errors. The grey line is guessing. The talk shows these effects "
        "in its Figs. 3 to 5, but its text has no values to compare with."
    )
    parts = [Section("Size, count and spread", text, figure=digit_effects(summary))]
    for method in scores["method"].unique():
        for against, words in {"epoch": "epochs", "n": "training images"}.items():
            if scores[against].nunique() > 1:
                title = f"{look(method).label}, against {words}"
                text = "A gap that closes is one of learning speed. The size study has noise 0.5."
                figure = digit_learning_curves(summary, method, against)
                parts.append(Section(title, text, figure=figure))
    index = ["dataset", "n", "size", "count", "spread", "noise"]
    table = spread(scores.astype({"epoch": int}), index, ["method", "epoch"])
    return [*parts, Section("Accuracy", "Brackets hold standard errors.", table)]
