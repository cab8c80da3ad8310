"""Estimates of a policy's value, from the summaries of the experiments on interference."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nqkit.plots.comparisons import mean_lines
from nqkit.plots.style import TRUTH, WIDTH, look

ESTIMATORS = {"vb": "VB", "is": "IS", "dr": "DR"}


def policy_errors(summary: pd.DataFrame, published: pd.DataFrame | None = None) -> Figure:
    """Mean squared error against the policy's kappa, for one design and grid."""
    rows = summary[(summary["metric"] == "squared_error") & (summary["tolerance"] == 0.5)]
    figure = Figure(figsize=(WIDTH, 3.3), layout="constrained")
    axes = figure.subplots(1, 3, sharey=True)
    for ax, (estimator, title) in zip(axes, ESTIMATORS.items(), strict=True):
        theirs = None if published is None else published[published["estimator"] == estimator]
        mean_lines(ax, rows[rows["estimator"] == estimator], "kappa", published=theirs)
        ax.set(title=title, xlabel="policy κ", xticks=rows["kappa"].unique())
    axes[0].set(ylabel="mean squared error", ylim=(0, None))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure


def tolerance_figure(summary: pd.DataFrame) -> Figure:
    """Bias, spread and effective size against the tolerance, for one design, grid and method."""
    rows = summary[summary["kappa"] == summary.groupby("kappa")["tolerance"].nunique().idxmax()]
    rows = rows.sort_values("tolerance")
    figure = Figure(figsize=(WIDTH, 2.9), layout="constrained")
    axes = figure.subplots(1, 3, sharex=True)
    axes[1].sharey(axes[0])
    for ax, estimator in zip(axes, ("is", "dr"), strict=False):
        own = rows[(rows["metric"] == "error") & (rows["estimator"] == estimator)]
        ax.plot(own["tolerance"], own["mean"].abs(), "o-", color="#6A3D9A", label="|bias|")
        ax.plot(own["tolerance"], own["sd"], "s-", color="#E69F00", label="standard deviation")
        ax.set(title=ESTIMATORS[estimator], ylabel="error")
    sizes = rows[rows["metric"] == "effective_size"]
    axes[2].semilogy(sizes["tolerance"], sizes["mean"], "^-", color="0.3")
    axes[2].set(title="The weights", ylabel="effective number of rows")
    for ax in axes:
        ax.set(xscale="log", xlabel="tolerance τ")
        ax.xaxis.set_major_formatter("{x:g}")
    axes[0].set_ylim(bottom=0)
    axes[1].legend()
    return figure


def invariance_figure(summary: pd.DataFrame) -> Figure:
    """Each outcome model's error against the number of logged days."""
    rows = summary[summary["dataset"] == "invariance"]
    figure = Figure(figsize=(7.5, 3.1), layout="constrained")
    ax = figure.subplots()
    mean_lines(ax, rows, "n")
    ax.set(xscale="log", yscale="log", xlabel="logged days", ylabel="squared error of f")
    ax.set_xticks(sizes := rows["n"].unique(), [f"{n:g}" for n in sizes])
    ax.tick_params(which="minor", bottom=False, labelbottom=False)
    figure.legend(loc="outside right center")
    return figure


def error_panels(summary: pd.DataFrame) -> Figure:
    """A panel per city and policy: each estimator's mean error, and one standard deviation."""
    rows = summary[summary["metric"] == "error"]
    panels, methods = rows.groupby(["dataset", "policy"], sort=False), rows["method"].unique()
    columns = min(len(panels), 3)
    lines = -(-len(panels) // columns)
    figure = Figure(figsize=(min(WIDTH, 3 + 3 * columns), 0.5 + 2.3 * lines), layout="constrained")
    axes = figure.subplots(lines, columns, squeeze=False).ravel()
    places, handles = pd.Index(list(ESTIMATORS)), {}
    for (ax, (key, panel)), (i, method) in product(
        zip(axes, panels, strict=False), enumerate(methods)
    ):
        own, (label, colour, marker) = panel[panel["method"] == method], look(method)
        heights = places.get_indexer(own["estimator"]) + 0.2 * (i - (len(methods) - 1) / 2)
        spread = np.nan_to_num(own["sd"])
        handles[label] = ax.errorbar(own["mean"], heights, xerr=spread, fmt=marker, color=colour)
        ax.set(title=", ".join(key), xlabel="estimate − truth", ylim=(2.5, -0.5))
    for ax in axes[: len(panels)]:
        ax.axvline(0, **TRUTH)
        ax.set_yticks(range(3), ESTIMATORS.values())
    for ax in axes[len(panels) :]:
        ax.remove()
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=len(methods))
    return figure
