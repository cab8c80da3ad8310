"""The report of ``quantile-uci``."""

import pandas as pd

from nqkit.experiments.reports.page import Section, spread
from nqkit.plots.benchmarks import uci_figure

_METRICS = {
    "check_loss": ("Check loss", "Over 19 levels, in the units of y. Lower is better."),
    "coverage": ("Coverage", "The share of test outcomes inside the 80% interval."),
    "width": ("Width", "The mean width of the 80% interval, in the units of y."),
    "crossing": ("Crossing", "The share of test rows with two quantiles out of order."),
    "seconds": ("Seconds", "Fitting and predicting, per split. It depends on the machine's load."),
}


def sections(summary: pd.DataFrame) -> list[Section]:
    """An overview, then one table per metric."""
    text = (
        "Check loss, coverage and crossing on the test rows, averaged over the standard splits. "
        "Every method keeps its defaults. Brackets below hold standard errors; they are too "
        "small, since the splits share rows. The talk has no figures for these tables."
    )
    return [Section("Overview", text, figure=uci_figure(summary))] + [
        Section(*words, spread(summary[summary["metric"] == metric], ["dataset"], ["method"]))
        for metric, words in _METRICS.items()
    ]
