"""The three studies of ``quantile-rates``. Each function takes the summary of one method."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from nqkit.plots.comparisons import mean_lines
from nqkit.plots.style import TRUTH, WIDTH


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(WIDTH if count > 1 else 6.5, 3.6), layout="constrained")
    axes = list(figure.subplots(1, count, sharey=True, squeeze=False)[0])
    axes[0].set_ylabel("excess risk")
    return figure, axes


def _log_log(ax: Axes, ticks: pd.Series, xlabel: str, title: str) -> None:
    ax.set(xscale="log", yscale="log", xlabel=xlabel, title=title)
    ax.set_xticks(ticks.unique(), [f"{tick:.0f}" for tick in ticks.unique()])
    ax.xaxis.set_minor_locator(NullLocator())


def capacity_figure(summary: pd.DataFrame) -> Figure:
    """Excess risk and its two parts against the width, one panel per sample size."""
    names = {"approximation": "approximation", "stochastic": "stochastic", "excess_risk": "total"}
    rows = summary[summary["dataset"] == "capacity"]
    rows = pd.concat(
        rows[rows["metric"] == metric].assign(part=name) for metric, name in names.items()
    )
    figure, axes = _panels(rows["n"].nunique())
    for ax, (n, panel) in zip(axes, rows.groupby("n"), strict=True):
        # Only the total gets a band: those of its parts can reach 0, which a log axis lacks.
        mean_lines(
            ax, panel.assign(sd=panel["sd"].where(panel["part"] == "total")), "width", by="part"
        )
        _log_log(ax, panel["width"], "total width", f"N = {n:.0f}")
    totals = rows.loc[rows["part"] == "total", "mean"]
    axes[0].set_ylim(totals.min() / 30, totals.max() * 2)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def rates_figure(summary: pd.DataFrame) -> Figure:
    """Excess risk against N, with the theory's slope drawn from each curve's first point."""
    rows = summary[summary["dataset"].str.startswith("holder")]
    rows = rows.assign(target=[f"β = {beta:g}" for beta in rows["beta"]])
    figure, axes = _panels(rows["d"].nunique())
    for ax, (d, panel) in zip(axes, rows.sort_values("n").groupby("d"), strict=True):
        mean_lines(ax, panel.sort_values("beta"), "n", by="target")
        for i, (beta, curve) in enumerate(panel.groupby("beta")):
            n, first = curve["n"], curve.iloc[0]
            theory = first["mean"] * (n / first["n"]) ** (-2 * beta / (d + 2 * beta))
            ax.plot(n, theory, label=None if i else "the theory's slope", **TRUTH)
        _log_log(ax, panel["n"], "training rows N", f"d = {d:.0f}")
        ax.legend(loc="lower left")
    return figure


def support_figure(summary: pd.DataFrame) -> Figure:
    """Excess risk against the ambient dimension, for X in the cube and near a surface."""
    names = {"cube": "X fills the cube", "manifold": "X lies near a surface"}
    rows = summary[summary["dataset"].isin(list(names))]
    figure, [ax] = _panels(1)
    mean_lines(ax, rows.assign(support=rows["dataset"].map(names)), "d", by="support")
    _log_log(ax, rows["d"], "number of covariates d", f"N = {rows['n'].iloc[0]:.0f}")
    ax.legend()
    return figure
