"""Methods side by side, from tidy results."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nqkit.core.statistics import standard_errors
from nqkit.plots.style import TRUTH, WIDTH, look, panels


def mean_lines(
    ax: Axes,
    summary: pd.DataFrame,
    x: str,
    *,
    by: str = "method",
    published: pd.DataFrame | None = None,
) -> None:
    """Draw ``mean`` against the column ``x``, with a band of two standard errors.

    The lines are labelled, so that ``ax.legend()`` names them.

    Parameters
    ----------
    ax : Axes
        Where to draw.
    summary : DataFrame
        One row for each value of ``x`` and of ``by``, with the columns ``mean``, ``sd`` and
        ``replications``, as ``summarise`` returns it. So select one metric first.
    x : str
        The column along the horizontal axis.
    by : str
        The column that tells the lines apart. By default ``"method"``, which gives each line its
        method's ``look``.
    published : DataFrame, optional
        Figures to add as dotted lines, with the columns ``method``, ``mean`` and that of ``x``.
    """
    for i, (name, unordered) in enumerate(summary.groupby(by, sort=False)):
        rows = unordered.sort_values(x)
        style: dict[str, Any] = {"label": str(name), "marker": "os^Dv"[i % 5]}
        style = look(str(name))._asdict() if by == "method" else style
        [line] = ax.plot(rows[x], rows["mean"], markersize=4, **style)
        margin = 2 * standard_errors(rows)
        low, high = rows["mean"] - margin, rows["mean"] + margin
        ax.fill_between(rows[x], low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    for name, rows in [] if published is None else published.groupby("method", sort=False):
        style = look(str(name))._asdict()
        style["label"] += ", published"
        ax.plot(rows[x], rows["mean"], ":", markersize=4, mfc="white", linewidth=1.2, **style)


def replication_dots(ax: Axes, results: pd.DataFrame) -> None:
    """Draw a row for each method, with a dot for each replication and a bar at their mean.

    Parameters
    ----------
    ax : Axes
        Where to draw.
    results : DataFrame
        With the columns ``method`` and ``value``, as ``nqkit.experiments.run`` returns it. Every
        row becomes a dot, so select one metric and setting first.
    """
    import seaborn as sns  # It takes a second to load, and most figures do without.

    looks = [look(str(method)) for method in results["method"]]
    labelled = results.assign(method=[style.label for style in looks])
    shared = {"data": labelled.reset_index(drop=True), "x": "value", "y": "method", "ax": ax}
    colours = {style.label: style.color for style in looks}
    sns.swarmplot(**shared, hue="method", palette=colours, legend=False, size=4, warn_thresh=1)
    bar = {"marker": "|", "markersize": 22, "linestyle": "", "color": "0.3"}
    sns.pointplot(**shared, errorbar=None, label="mean", **bar)
    ax.set(ylabel="")
    ax.legend(loc="upper right", markerscale=0.5)


def difference_bars(pairs: pd.DataFrame, conditions: list[str]) -> Figure:
    """Draw each method's paired ``difference`` from ``low`` to ``high``, in a panel a condition."""
    groups, methods = pairs.groupby(conditions, sort=False, dropna=False), pairs["method"].unique()
    columns = min(len(groups), 4)
    lines = -(-len(groups) // columns)
    size = WIDTH, 0.3 + lines * (0.8 + 0.27 * len(methods))
    figure, axes = panels(size, lines, columns, sharey=True)
    varying = [c for c in conditions if c == "dataset" or pairs[c].nunique() > 1]
    for ax, (_, rows) in zip(axes, groups, strict=False):
        for _, row in rows.iterrows():
            height, style = list(methods).index(row["method"]), look(row["method"])
            ax.plot([row["low"], row["high"]], [height] * 2, color=style.color)
            ax.plot(row["difference"], height, color=style.color, marker=style.marker)
        ax.axvline(0, **TRUTH)
        ax.set_title(", ".join(str(rows[c].iloc[0])[-30:] for c in varying))
        ax.xaxis.set_major_locator(MaxNLocator(12 // (columns + 1)))
    for ax in axes[len(groups) :]:
        ax.set_axis_off()
    axes[0].set_yticks(range(len(methods)), [look(method).label for method in methods])
    axes[0].set_ylim(len(methods) - 0.5, -0.5)
    score, reference = pairs["metric"].iloc[0].replace("_", " "), pairs["reference"].iloc[0]
    figure.supxlabel(f"{score}, minus that of {look(reference).label}", size="medium")
    return figure
