"""Methods on real tables. The function takes the summary of ``quantile-uci``."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from nqkit.plots.style import TRUTH, WIDTH, look


def uci_figure(summary: pd.DataFrame) -> Figure:
    """Check loss (as a multiple of the best method's), coverage and crossing, per table."""
    datasets, methods = list(summary["dataset"].unique()), list(summary["method"].unique())
    figure = Figure(figsize=(WIDTH, 1.5 + 0.36 * len(datasets)), layout="constrained")
    axes = figure.subplots(1, 3, sharey=True)
    for ax, metric in zip(axes, ["check_loss", "coverage", "crossing"], strict=True):
        rows = summary[summary["metric"] == metric]
        means = rows.pivot_table("mean", "dataset", "method").reindex(
            index=datasets, columns=methods
        )
        if metric == "check_loss":
            means = means.div(means.min(axis=1), axis=0)
        for i, method in enumerate(methods):
            heights = np.arange(len(datasets)) + 0.17 * (i - (len(methods) - 1) / 2)
            ax.plot(means[method], heights, linestyle="", **look(method)._asdict())
        for row in range(0, len(datasets), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="0.92", zorder=0)
    axes[0].set(xscale="log", xlabel="check loss ÷ the best", ylim=(len(datasets) - 0.5, -0.5))
    ticks = [tick for tick in (1, 2, 5, 10, 20, 50) if tick <= max(2, axes[0].get_xlim()[1])]
    axes[0].set_xticks(ticks, map(str, ticks))
    axes[0].xaxis.set_minor_locator(NullLocator())
    axes[0].set_yticks(range(len(datasets)), datasets)
    axes[1].axvline(0.8, **TRUTH)
    axes[1].set_xlabel("coverage of the 80% interval")
    axes[2].set(xlabel="share of rows with a crossing", xlim=(-0.05, 1.05))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure
