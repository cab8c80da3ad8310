"""Return distributions, and the errors of Algorithm 1."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from nqkit.core.statistics import standard_errors
from nqkit.plots.comparisons import mean_lines
from nqkit.plots.style import WIDTH, log_ticks, look, panels

_NOISES = {"t2": "Student's t(2)", "t1.5": "Student's t(1.5)", "skewed": "heavy on\none side"}
_FITTED = {"DQN": "Fitted Q"}  # In Algorithm 1, DQN's network and loss go by this name.
_ERRORS = {
    "n": ("Estimation", "transitions per iteration, N"),
    "M": ("Algorithmic", "iterations, M"),
    "K": ("Approximation", "quantiles, K"),
}


def quantile_steps(ax: Axes, quantiles: ArrayLike, **style: Any) -> list[Line2D]:
    """Draw K outputs against their levels, each as a step of width 1 / K.

    Parameters
    ----------
    ax : Axes
        Where to draw.
    quantiles : array-like of shape (K,)
        Lowest level first. They are not sorted, so a crossing shows as a step down.
    **style
        They go to ``plot``, such as ``color`` and ``label``.

    Returns
    -------
    list of Line2D
        The one line that was drawn.
    """
    Z = np.asarray(quantiles, dtype=float)
    return ax.plot(np.repeat(np.linspace(0, 1, len(Z) + 1), 2)[1:-1], np.repeat(Z, 2), **style)


def three_errors_figure(summary: pd.DataFrame) -> Figure:
    """Draw the regret against N transitions, M iterations and K quantiles.

    Parameters
    ----------
    summary : DataFrame
        Of ``rl-chain``, with the columns ``dataset``, ``method``, ``metric``, ``n``, ``M``, ``K``,
        ``mean``, ``sd`` and ``replications``. The ``regret`` on the dataset ``errors`` is drawn.

    Returns
    -------
    Figure
        A panel for each of the three, with the other two at their largest. Bands are two standard
        errors.
    """
    rows = summary[(summary["dataset"] == "errors") & (summary["metric"] == "regret")]
    largest = rows[list(_ERRORS)] == rows[list(_ERRORS)].max()
    figure, axes = panels((WIDTH, 3), 1, 3, sharey=True)
    for ax, (column, (title, label)) in zip(axes, _ERRORS.items(), strict=True):
        curve = rows[largest.drop(columns=column).all(axis=1)]
        mean_lines(ax, curve, column)
        ax.set(title=f"{title} error", xlabel=label)
        log_ticks(ax, sorted(set(curve[column])), fontsize="small")
    axes[0].set(ylabel="regret", ylim=(0, None))
    axes[0].legend()
    return figure


def tails_figure(summary: pd.DataFrame) -> Figure:
    """Draw each method's regret under each noise in the rewards.

    Parameters
    ----------
    summary : DataFrame
        Of ``rl-chain``, with the columns ``dataset``, ``method``, ``metric``, ``mean``, ``sd`` and
        ``replications``. Every dataset but ``chain`` and ``errors`` is a noise, and its ``regret``
        is drawn.

    Returns
    -------
    Figure
        One panel, with bars of two standard errors.
    """
    rows = summary[~summary["dataset"].isin(["chain", "errors"]) & (summary["metric"] == "regret")]
    noises, groups = pd.Index(rows["dataset"].unique()), rows.groupby("method", sort=False)
    figure, [ax] = panels((7, 3))
    for i, (method, own) in enumerate(groups):
        label, colour, marker = look(str(method))
        places = noises.get_indexer(own["dataset"]) + 0.12 * (i - (len(groups) - 1) / 2)
        margin = 2 * standard_errors(own).fillna(0)
        ax.errorbar(
            places, own["mean"], margin, fmt=marker, color=colour, label=_FITTED.get(label, label)
        )
    ax.set_xticks(range(len(noises)), [_NOISES.get(name, name) for name in noises])
    ax.set(xlabel="noise in the rewards", ylabel="regret", xlim=(-0.5, len(noises) - 0.5))
    ax.set_ylim(bottom=0)
    figure.legend(loc="outside right center")
    return figure
