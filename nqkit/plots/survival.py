"""Survival results. Each function takes the summary of a survival experiment."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nqkit.core.statistics import standard_errors
from nqkit.data.cohorts import COHORTS
from nqkit.plots.style import TRUTH, WIDTH, look, panels


def cohort_curves(summary: pd.DataFrame) -> Figure:
    """Draw each cohort's Kaplan-Meier curve with its 95% band, shaded beyond the default horizon.

    Parameters
    ----------
    summary : DataFrame
        Of ``survival-cohorts``, with the columns ``dataset``, ``method``, ``metric``, ``time`` and
        ``mean``. The method ``km`` is drawn, from its metrics ``survival``, ``survival_low``,
        ``survival_high``, ``horizon`` and ``subjects``.

    Returns
    -------
    Figure
        A panel for each cohort, in its own unit of time.
    """
    cohorts = summary[summary["method"] == "km"].groupby("dataset", sort=False)
    figure, axes = panels((WIDTH, 2.7), 1, len(cohorts), sharey=True)
    colour = look("mlp").color
    for ax, (name, rows) in zip(axes, cohorts, strict=True):
        curve = rows.pivot_table("mean", "time", "metric")
        totals = rows[rows["time"].isna()].groupby("metric")["mean"].first()
        band = curve["survival_low"], curve["survival_high"]
        ax.fill_between(curve.index, *band, color=colour, alpha=0.3, linewidth=0)
        ax.plot(curve["survival"], color=colour, linewidth=1.1)
        ax.axvspan(totals["horizon"], curve.index[-1], color="0.9", zorder=0)
        title, unit = (
            (str(name).upper(), COHORTS[str(name)][1]) if name in COHORTS else (name, "time")
        )
        title = f"{title}\nn = {totals['subjects']:,.0f}"
        ax.set(title=title, xlabel=unit, xlim=(0, curve.index[-1]), ylim=(0, 1))
        ax.xaxis.set_major_locator(MaxNLocator(3))
    axes[0].set_ylabel("share without the event")
    return figure


def score_panels(
    summary: pd.DataFrame,
    metric: str,
    *,
    methods: Sequence[str] | None = None,
    published: pd.DataFrame | None = None,
) -> Figure:
    """Draw each method's mean score, with two standard errors either side.

    The method ``truth`` is drawn as a dashed line.

    Parameters
    ----------
    summary : DataFrame
        Of ``survival-cohorts``, or of ``survival-simulation`` at one training size, with the
        columns ``dataset``, ``method``, ``metric``, ``mean``, ``sd`` and ``replications``.
    metric : str
        One for which lower is better, such as ``"horizon_score"``.
    methods : sequence of str, optional
        Those to show, from the top down. By default all that have this metric.
    published : DataFrame, optional
        Figures to add as hollow markers, with the columns ``dataset``, ``method``, ``metric`` and
        ``mean``.

    Returns
    -------
    Figure
        A panel for each dataset, with a row for each method.
    """
    rows = summary[summary["metric"] == metric]
    names = list(methods or [name for name in rows["method"].unique() if name != "truth"])
    datasets = list(rows["dataset"].unique())
    columns = len(datasets) if len(datasets) <= 5 else 3
    lines = -(-len(datasets) // columns)
    size = (WIDTH, 0.4 + lines * (0.7 + 0.25 * len(names)))
    figure, axes = panels(size, lines, columns, sharey=True)
    for ax, dataset in zip(axes, datasets, strict=False):
        ours = rows[rows["dataset"] == dataset].set_index("method")
        theirs = {} if published is None else _means(published, dataset, metric)
        for height, name in enumerate(names):
            _, colour, marker = look(name)
            if name in ours.index:
                mean, margin = ours["mean"][name], 2 * standard_errors(ours).fillna(0)[name]
                ax.errorbar(mean, height, xerr=margin, color=colour, marker=marker, linewidth=1.1)
            if name in theirs:
                ax.plot(theirs[name], height - 0.3, "v", color="black", mfc="white", markersize=5)
            if height % 2 == 0:
                ax.axhspan(height - 0.5, height + 0.5, color="0.92", zorder=0)
        if "truth" in ours.index:
            ax.axvline(ours.loc["truth", "mean"], **TRUTH)
        ax.set_title(dataset.upper() if dataset in COHORTS else dataset)
        ax.xaxis.set_major_locator(MaxNLocator(3 if columns > 3 else 6, steps=[1, 2, 4, 5, 10]))
        ax.tick_params(axis="x", labelsize=9)
        ax.margins(x=0.1)
    for ax in axes[len(datasets) :]:
        ax.set_axis_off()
    axes[0].set_yticks(range(len(names)), [look(name).label for name in names])
    axes[0].set_ylim(len(names) - 0.5, -0.6)
    key = "" if published is None else ";  ▽ published"
    figure.supxlabel(f"{metric.replace('_', ' ')} (lower is better){key}", size="medium")
    return figure


def _means(table: pd.DataFrame, dataset: str, metric: str) -> dict[str, float]:
    rows = table[(table["dataset"] == dataset) & (table["metric"] == metric)]
    return dict(zip(rows["method"], rows["mean"], strict=True))
