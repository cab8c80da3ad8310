"""The report of ``quantile-tables``."""

import pandas as pd
from matplotlib.figure import Figure

from nqkit.experiments.reports.page import Section, spread
from nqkit.experiments.summaries import published
from nqkit.plots.comparisons import mean_lines
from nqkit.plots.style import WIDTH

_OVERVIEWS = {
    "mean_L1": ("L1 error", "The mean distance to the true quantiles, averaged over 19 levels."),
    "mean_L2sq": ("Squared L2 error", "The mean squared distance, averaged over the levels."),
    "crossing": ("Crossing", "The share of test points with two quantiles out of order."),
    "collapsed": ("Collapsed runs", "The share of fits whose curves all coincide."),
    "diverged": ("Diverged runs", "The share of fits whose loss became NaN or infinite."),
    "epochs": ("Epochs", "How long training ran before it stopped."),
}


def sections(summary: pd.DataFrame) -> list[Section]:
    """Overviews of all models, then each published table beside ours, cell by cell."""
    parts = []
    for metric, (title, text) in _OVERVIEWS.items():
        rows = summary[summary["metric"] == metric]
        if metric != "diverged" or rows["mean"].any():
            table = spread(rows, ["protocol", "n", "dataset"], ["method"])
            parts.append(Section(title, f"{text} Brackets hold standard errors.", table))
    keys = ["dataset", "n", "metric"]
    for (*values, source), theirs in published("quantile-tables").groupby([*keys, "source"]):
        ours = summary[(summary[keys] == values).all(axis=1)]
        if not ours.empty:
            title = f"{source}: {values[0]}, {values[2]}"
            parts.append(_beside(title, ours, theirs[theirs["method"].isin(ours["method"])]))
    return parts


def _beside(title: str, ours: pd.DataFrame, theirs: pd.DataFrame) -> Section:
    figure = Figure(figsize=(WIDTH + 2, 4), layout="constrained")
    protocols = ours.groupby("protocol", sort=False)
    axes = figure.subplots(1, len(protocols), sharey=True, squeeze=False)[0]
    for ax, (protocol, rows) in zip(axes, protocols, strict=True):
        mean_lines(ax, rows, "tau", published=theirs)
        ax.set(title=f"The {protocol}' protocol", xlabel="level τ")
    axes[0].set(ylabel=f"{ours['metric'].iloc[0]} error", ylim=0)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
    both = pd.concat([ours.assign(run="ours, " + ours["protocol"]), theirs.assign(run="published")])
    order = {method: i for i, method in enumerate(ours["method"].unique())}
    both = both.sort_values("method", key=lambda methods: methods.map(order), kind="stable")
    text = (
        "Error by level at N = 512: ours with bands of two standard errors, and the published "
        "means dotted. Brackets hold standard errors, so a tenth of the talk's standard "
        "deviations. An empty published cell is unreadable or doubtful on the slide."
    )
    return Section(title, text, spread(both, ["tau"], ["method", "run"]), figure)
