"""What ``CNQRegressor`` makes of its outcomes, strata and horizon before it trains."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from nqkit.core.estimators import MIN_ROWS
from nqkit.core.validation import Array
from nqkit.errors import UserError
from nqkit.survival.outcomes import Events, check_survival
from nqkit.survival.weights import Censoring

# With a mean weight below this, the events-only loss misses enough survivors to matter.
_LEAST_MEAN_WEIGHT = 0.95


def times_and_events(y: Any, rows: int) -> tuple[Array, Events]:
    """The two columns of y. One column alone is times, with a warning."""
    if y is None:
        raise UserError("This requires y to be passed, but the target y is None: give two columns.")
    if not isinstance(y, pd.DataFrame | np.ndarray):
        y = np.asarray(y)
    if y.shape[1:] == (1,):
        warnings.warn("y has no column of events, so nobody counts as censored.", stacklevel=3)
        y = np.column_stack([y, np.ones(len(y))])
    return check_survival(y, rows)


def stratum_column(model: Any) -> int | None:
    """The position in X of the column that the model's ``strata`` names."""
    if model.strata is None:
        return None
    names = list(getattr(model, "feature_names_in_", []))
    named = isinstance(model.strata, str) and model.strata in names
    column = names.index(model.strata) if named else model.strata
    if not isinstance(column, Integral) or not 0 <= int(column) < model.n_features_in_:
        raise UserError(
            f"strata must be a column of X: a position from 0 to {model.n_features_in_ - 1}, "
            f"or a name in a DataFrame; got {model.strata!r}."
        )
    return int(column)


def check_strata(strata: np.ndarray | None) -> np.ndarray | None:
    """Refuse a tiny stratum, which would pull everyone's horizon in."""
    if strata is not None and (least := np.unique(strata, return_counts=True)[1].min()) < MIN_ROWS:
        raise UserError(
            f"A stratum has only {least} row(s), and needs {MIN_ROWS}. "
            "Group the strata column into a few large classes."
        )
    return strata


def weigh(
    censoring: Censoring, time: Array, event: Events, strata: Any, horizon: Any
) -> tuple[float | None, Array, Array]:
    """The horizon as a time or None, the times stopped at it, and each subject's weight."""
    if horizon is None:
        weights = censoring.weights(time, event, strata)
        if weights.mean() < _LEAST_MEAN_WEIGHT:
            warnings.warn(
                f"About {1 - weights.mean():.0%} of subjects outlive the follow-up. The loss "
                "with horizon=None ignores them, so every quantile will be too low. "
                "Use horizon='auto'.",
                stacklevel=3,
            )
        return None, time, weights
    if isinstance(horizon, str | bool) and horizon != "auto":
        raise UserError(f"horizon must be 'auto', a time or None; got {horizon!r}.")
    u = censoring.default_horizon if horizon == "auto" else horizon
    capped, weights = censoring.weigh(time, event, u, strata)
    if not (event & (time <= u)).any():
        warnings.warn(
            f"No event comes before the horizon, {u:g}, so every quantile is beyond it. The "
            f"first is at {time[event].min():g}. Is the horizon in the units of time?",
            stacklevel=3,
        )
    return float(u), capped, weights
