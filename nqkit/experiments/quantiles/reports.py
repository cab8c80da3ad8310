"""The reports on quantile networks: one function for each module of experiments."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from nqkit.experiments.engine.page import Section, spread
from nqkit.experiments.engine.summaries import published
from nqkit.experiments.quantiles.slopes import fitted_slopes
from nqkit.plots.benchmarks import uci_figure
from nqkit.plots.comparisons import mean_lines
from nqkit.plots.rates import capacity_figure, rates_figure, support_figure
from nqkit.plots.style import WIDTH, look

_OVERVIEWS = {
    "mean_L1": ("L1 error", "The mean distance to the true quantiles, averaged over 19 levels."),
    "mean_L2sq": ("Squared L2 error", "The mean squared distance, averaged over the levels."),
    "crossing": ("Crossing", "The share of test points with two quantiles out of order."),
    "collapsed": ("Collapsed runs", "The share of fits whose curves all coincide."),
    "diverged": ("Diverged runs", "The share of fits whose loss became NaN or infinite."),
    "epochs": ("Epochs", "How long training ran before it stopped."),
}


def tables(summary: pd.DataFrame) -> list[Section]:
    """Overviews of all models, then each published table beside ours, cell by cell."""
    parts = []
    for metric, (title, text) in _OVERVIEWS.items():
        rows = summary[summary["metric"] == metric]
        if metric != "diverged" or rows["mean"].any():
            both = pd.concat([rows, _published_means(rows)]) if "L" in metric else rows
            table = spread(both, ["protocol", "n", "dataset"], ["method"])
            parts.append(Section(title, f"{text} Brackets hold standard errors.", table))
    keys = ["dataset", "n", "metric"]
    for (*values, source), theirs in published("quantile-tables").groupby([*keys, "source"]):
        ours = summary[(summary[keys] == values).all(axis=1)]
        if not ours.empty:
            title = f"{source}: {values[0]}, {values[2]}"
            parts.append(_beside(title, ours, theirs[theirs["method"].isin(ours["method"])]))
    return parts


def _published_means(ours: pd.DataFrame) -> pd.DataFrame:
    """The talk's errors for the same cells, averaged over the levels."""
    theirs = published("quantile-tables").assign(metric=lambda rows: "mean_" + rows["metric"])
    keys = ["dataset", "method", "metric", "n"]
    means = theirs.groupby(keys)[["mean", "sd", "replications"]].mean().reset_index()
    return ours[keys].drop_duplicates().merge(means).assign(protocol="published")


def _beside(title: str, ours: pd.DataFrame, theirs: pd.DataFrame) -> Section:
    figure = Figure(figsize=(WIDTH + 2, 4), layout="constrained")
    protocols = ours.groupby("protocol", sort=False)
    axes = figure.subplots(1, len(protocols), sharey=True, squeeze=False)[0]
    for ax, (protocol, rows) in zip(axes, protocols, strict=True):
        mean_lines(ax, rows, "tau", published=theirs)
        ax.set(title=f"The {protocol}' protocol", xlabel="level τ")
    axes[0].set(ylabel=f"{ours['metric'].iloc[0]} error", yscale="log")
    axes[0].yaxis.set_major_formatter("{x:g}")
    axes[0].yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes[0].yaxis.set_minor_formatter("")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
    both = pd.concat([ours.assign(run="ours, " + ours["protocol"]), theirs.assign(run="published")])
    order = {method: i for i, method in enumerate(ours["method"].unique())}
    both = both.sort_values("method", key=lambda methods: methods.map(order), kind="stable")
    text = (
        "Error by level at N = 512: ours with bands of two standard errors, and the published "
        "means dotted. Brackets hold standard errors, so a tenth of the talk's standard "
        "deviations. An empty published cell is unreadable or doubtful on the slide."
    )
    return Section(title, text, spread(both, ["tau", "run"], ["method"]).sort_index(), figure)


def rates(summary: pd.DataFrame) -> list[Section]:
    """Up to three sections per method, one for each study that was run."""
    parts = []
    for method, rows in summary.groupby("method", sort=False):
        label, dataset = look(str(method)).label, rows["dataset"]
        if (dataset == "capacity").any():
            capacity = rows[dataset == "capacity"].astype({"width": int})
            text = (
                "Excess risk on the wave model with no early stopping. The approximation error "
                "is what remains after training on the exact risk; the stochastic error is the "
                "rest. Bands are two standard errors, and brackets one."
            )
            table = spread(capacity, ["n", "metric"], ["width"])
            parts.append(Section(f"{label}: network size", text, table, capacity_figure(rows)))
        if dataset.str.startswith("holder").any():
            text = (
                "Excess risk against N for targets of smoothness beta in d dimensions, and the "
                "fitted slope beside -2 beta / (d + 2 beta). The theory is about large N and an "
                "exact minimiser, so the two need not agree."
            )
            table = fitted_slopes(rows).drop(columns="method").set_index("dataset").round(3)
            parts.append(Section(f"{label}: sample size", text, table, rates_figure(rows)))
        if (support := dataset.isin(["manifold", "cube"])).any():
            text = (
                "The same random functions of d covariates, with X filling the cube or lying "
                "near a two-dimensional surface. Brackets hold standard errors."
            )
            table = spread(rows[support].astype({"d": int}), ["dataset"], ["d"])
            parts.append(Section(f"{label}: dimension", text, table, support_figure(rows)))
    return parts


_METRICS = {
    "check_loss": ("Check loss", "Over 19 levels, in the units of y. Lower is better."),
    "coverage": ("Coverage", "The share of test outcomes inside the 80% interval."),
    "width": ("Width", "The mean width of the 80% interval, in the units of y."),
    "crossing": ("Crossing", "The share of test rows with two quantiles out of order."),
    "seconds": ("Seconds", "Fitting and predicting, per split. It depends on the machine's load."),
}


def uci(summary: pd.DataFrame) -> list[Section]:
    """An overview, then one table per metric."""
    text = (
        "Check loss, coverage and crossing on the test rows, averaged over the splits. "
        "The course's methods keep their defaults. Bars span two standard errors, and "
        "brackets below hold one; they are too small, since the splits share rows."
    )
    return [Section("Overview", text, figure=uci_figure(summary))] + [
        Section(*words, spread(summary[summary["metric"] == metric], ["dataset"], ["method"]))
        for metric, words in _METRICS.items()
    ]
