"""Cox and accelerated failure time (AFT) models, as predictors of quantiles."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.preprocessing import SplineTransformer

from nqkit.core.scaling import Scaling
from nqkit.core.validation import Array
from nqkit.errors import UserError
from nqkit.survival.cox import Cox
from nqkit.survival.outcomes import Events

MODELS = {
    "cox": "CoxPHFitter",
    "weibull-aft": "WeibullAFTFitter",
    "lognormal-aft": "LogNormalAFTFitter",
}
PENALTY = 1e-3
KNOTS = 12


def fit_lifelines(
    name: str, X: Array, time: Array, event: Events, levels: Array
) -> Callable[[Array], Array]:
    """Fit one of ``MODELS``, and return a function from rows (m, p) to quantiles (m, K).

    A Cox quantile is infinite where the fitted survival curve never falls that far.
    """
    import lifelines
    from lifelines.exceptions import ConvergenceError, ConvergenceWarning

    scaling = Scaling.standard(X)

    def table(rows: Array) -> pd.DataFrame:
        return pd.DataFrame(scaling.apply(rows)[:, scaling.spread > 0]).add_prefix("x")

    model = getattr(lifelines, MODELS[name])(penalizer=PENALTY)
    # With full Newton steps Cox diverges on FLCHAIN, and lifelines would only warn.
    options = {"step_size": 0.25} if name == "cox" else None
    with warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        try:
            model.fit(table(X).assign(time=time, event=event), "time", "event", fit_options=options)
        except (ConvergenceError, ConvergenceWarning) as error:
            cause = str(error).strip().splitlines()[0]
            raise UserError(f"The {name} model did not converge: {cause}") from error

    def cox_quantiles(rows: Array) -> Array:
        # Solves H(t) exp(x'b) = -log(1 - tau). predict_percentile builds every whole curve first.
        hazard = model.baseline_cumulative_hazard_.iloc[:, 0]
        needed = -np.log1p(-levels) / model.predict_partial_hazard(table(rows)).to_numpy()[:, None]
        return np.append(hazard.index, np.inf)[np.searchsorted(hazard, needed)]

    def aft_quantiles(rows: Array) -> Array:
        # lifelines takes the probability of surviving.
        return np.column_stack([model.predict_percentile(table(rows), p=1 - t) for t in levels])

    return cox_quantiles if name == "cox" else aft_quantiles


def fit_spline_cox(X: Array, time: Array, event: Events, levels: Array) -> Callable[[Array], Array]:
    """Cox with a cubic spline in each column, and knots at its quantiles. Lecture 06b builds it.

    Each column also stays in as it is, so a strong ridge penalty leaves nearly a linear model.
    A column with at most six values gets no spline.
    """
    scaling, splines = Scaling.standard(X), {}
    for j, column in enumerate(X.T):
        if len(np.unique(column)) > 6:
            knots = np.unique(np.quantile(column, np.linspace(0, 1, KNOTS)))
            splines[j] = SplineTransformer(knots=knots[:, None]).fit(column[:, None])

    def basis(rows: Array) -> Array:
        bends = [spline.transform(rows[:, [j]]) for j, spline in splines.items()]
        return np.hstack([scaling.apply(rows), *bends])

    centre = basis(X).mean(axis=0)
    model = Cox.fit(basis(X) - centre, time, event, least=0.01)  # A sharp bend needs large betas.
    return lambda rows: np.exp(model.log_quantiles(basis(rows) - centre, levels))
