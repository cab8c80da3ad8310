"""Agents side by side, from the summary of ``rl-control``, ``rl-minatar`` or ``rl-atari``."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from nqkit.plots.style import WIDTH, look, panels


def seed_curves(ax: Axes, curves: pd.DataFrame, method: str) -> None:
    """Draw each ``seed``'s ``mean`` against ``step``, their mean, and two standard errors."""
    runs, style = curves.pivot_table("mean", "step", "seed"), look(method)
    mean, margin = runs.mean(axis=1), 2 * runs.sem(axis=1).fillna(0)
    ax.plot(runs.index, runs, color=style.color, linewidth=0.6, alpha=0.55)
    ax.plot(runs.index, mean, markersize=4, markevery=max(1, len(runs) // 5), **style._asdict())
    low = (mean - margin).clip(runs.min(axis=None))
    high = (mean + margin).clip(None, runs.max(axis=None))
    ax.fill_between(runs.index, low, high, color=style.color, alpha=0.2, linewidth=0)
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.xaxis.set_major_locator(MaxNLocator(3))


def learning_curves(summary: pd.DataFrame) -> Figure:
    """Draw the agents' scores during training, against their steps.

    Thin lines are single runs, and the thick one is their mean, with a band of two standard errors.

    Parameters
    ----------
    summary : DataFrame
        Of ``rl-control``, ``rl-minatar``, ``rl-atari`` or ``kernel-rl``, with the columns
        ``dataset``, ``method``, ``metric``, ``step``, ``seed`` and ``mean``. The metric ``curve``
        is drawn.

    Returns
    -------
    Figure
        Up to two methods share a panel for each dataset. More get a column each.
    """
    curves = summary[summary["metric"] == "curve"]
    datasets, methods = list(curves["dataset"].unique()), list(curves["method"].unique())
    shared = len(methods) <= 2
    columns = min(len(datasets), 3) if shared else len(methods)
    rows = -(-len(datasets) // columns) if shared else len(datasets)
    size = (min(WIDTH, 3.5 + 2.5 * columns), 0.9 + 2.2 * rows if shared else 0.6 + 1.7 * rows)
    figure, axes = panels(size, rows, columns, sharey=False if shared else "row")
    for (i, dataset), (j, method) in product(enumerate(datasets), enumerate(methods)):
        ax = axes[i if shared else i * columns + j]
        own = curves[(curves["dataset"] == dataset) & (curves["method"] == method)]
        if len(own):
            seed_curves(ax, own, method)
        if shared:
            ax.set_title(dataset)
        else:
            ax.set(title="" if i else look(method).label, ylabel="" if j else dataset)
    if shared:
        for ax in axes[len(datasets) :]:
            ax.remove()
        axes[0].legend()
    figure.supxlabel("agent steps", fontsize="medium")
    figure.supylabel("score", fontsize="medium")
    return figure


def advantages(summary: pd.DataFrame, method: str, baseline: str) -> "pd.Series[float]":
    """The talk's Fig. 9, in percent per game: the highest points of the two mean curves.

    We divide by the baseline's absolute value, where the slides' formula would flip the sign
    for negative scores. A baseline of 0 gives NaN.
    """
    curves = summary[summary["metric"] == "curve"]
    means = curves.groupby(["method", "dataset", "step"], sort=False)["mean"].mean()
    best = means.groupby(level=["method", "dataset"], sort=False).max()
    return _percent_above(best[method], best[baseline])


def _percent_above(scores: "pd.Series[float]", baseline: "pd.Series[float]") -> "pd.Series[float]":
    baseline = baseline.reindex(scores.index).replace(0, np.nan)
    return 100 * (scores - baseline) / baseline.abs()


def advantage_chart(
    summary: pd.DataFrame, method: str = "nq-relu", baseline: str = "nc-qr"
) -> Figure:
    """Draw the talk's advantage as bars, and each run's score on fresh episodes as a marker.

    A bar compares the highest points of the two mean learning curves. A marker compares one run
    with the mean of the baseline's runs. Both are in percent of the baseline's absolute value, and
    are missing where that is 0.

    Parameters
    ----------
    summary : DataFrame
        As for ``learning_curves``, with the metrics ``curve`` and ``score``.
    method, baseline : str
        Two of its methods. By default the talk's, ``"nq-relu"`` and ``"nc-qr"``.

    Returns
    -------
    Figure
        With one bar for each dataset.
    """
    bars = advantages(summary, method, baseline)
    scores = summary[summary["metric"] == "score"].set_index("dataset")
    centre = scores[scores["method"] == baseline].groupby("dataset")["mean"].mean()
    figure, [ax] = panels((min(WIDTH, 6 + len(bars)), 3.2))
    ax.bar(range(len(bars)), bars.fillna(0), 0.6, color="0.85", label="best points of the curves")
    for name, shift in ((method, -0.12), (baseline, 0.12)):
        own = scores[(scores["method"] == name) & scores.index.isin(bars.index)]
        label, colour, marker = look(name)
        apart = 0.03 * own.groupby(level=0).cumcount().to_numpy()  # Equal scores stay visible.
        places = bars.index.get_indexer(own.index) + shift + np.sign(shift) * apart
        percent = _percent_above(own["mean"], centre)
        ax.plot(places, percent, marker, color=colour, label=f"{label}, one run")
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set_xticks(range(len(bars)), bars.index)
    ax.set(xlim=(-0.6, len(bars) - 0.4), ylabel=f"% above {look(baseline).label}")
    figure.legend(loc="outside upper center", ncols=3)
    return figure
