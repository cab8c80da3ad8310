"""Methods on real tables. The function takes the summary of ``quantile-uci``."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nqkit.core.statistics import standard_errors
from nqkit.plots.style import TRUTH, WIDTH, log_ticks, look, panels


def uci_figure(summary: pd.DataFrame) -> Figure:
    """Draw each method's check loss, coverage and crossing on the real tables.

    The check loss is drawn as a multiple of the best method's on that table. Bars are two
    standard errors, if the summary has ``sd`` and ``replications``.

    Parameters
    ----------
    summary : DataFrame
        Of ``quantile-uci``, with the columns ``dataset``, ``method``, ``metric`` and ``mean``, and
        the metrics ``check_loss``, ``coverage`` (of the 80% interval) and ``crossing``.

    Returns
    -------
    Figure
        A panel for each metric, with a row for each table.
    """
    datasets, methods = list(summary["dataset"].unique()), list(summary["method"].unique())
    figure, axes = panels(
        (WIDTH, 1.3 + len(methods) * (0.05 + 0.09 * len(datasets))), 1, 3, sharey=True
    )
    for ax, metric in zip(axes, ["check_loss", "coverage", "crossing"], strict=True):
        rows = summary[summary["metric"] == metric]
        rows = rows.assign(margin=2 * standard_errors(rows) if "sd" in rows else 0)
        means, margins = (
            rows.pivot_table(column, "dataset", "method").reindex(index=datasets, columns=methods)
            for column in ("mean", "margin")
        )
        if metric == "check_loss":
            means, margins = (table.div(means.min(axis=1), axis=0) for table in (means, margins))
        for i, method in enumerate(methods):
            heights = np.arange(len(datasets)) + 0.7 / len(methods) * (i - (len(methods) - 1) / 2)
            style = look(method)._asdict() | {"linestyle": "", "elinewidth": 1}
            ax.errorbar(means[method], heights, xerr=margins[method].fillna(0), **style)
        for row in range(0, len(datasets), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="0.92", zorder=0)
    axes[0].set(xscale="log", xlabel="check loss ÷ the best", ylim=(len(datasets) - 0.5, -0.5))
    ticks = [tick for tick in (1, 2, 5, 10, 20, 50) if tick <= max(2, axes[0].get_xlim()[1])]
    log_ticks(axes[0], ticks)
    axes[0].set_yticks(range(len(datasets)), datasets)
    axes[1].axvline(0.8, **TRUTH)
    axes[1].set_xlabel("coverage of the 80% interval")
    axes[2].set(xlabel="share of rows with a crossing", xlim=(-0.05, 1.05))
    columns = 4 if max(len(look(method).label) for method in methods) < 20 else 3
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=columns)
    return figure
