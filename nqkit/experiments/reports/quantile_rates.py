"""The report of ``quantile-rates``."""

import pandas as pd

from nqkit.experiments.reports.page import Section, spread
from nqkit.experiments.slopes import fitted_slopes
from nqkit.plots.rates import capacity_figure, rates_figure, support_figure
from nqkit.plots.style import look


def sections(summary: pd.DataFrame) -> list[Section]:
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
