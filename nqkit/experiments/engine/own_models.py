"""What the experiments on tables make of a user's method: a predictor of quantiles, or a head."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.model_selection import KFold

from nqkit.core.device import seeded
from nqkit.core.validation import Array
from nqkit.errors import UserError
from nqkit.experiments.engine.own_code import is_estimator, is_head, maker_of, takes
from nqkit.experiments.engine.wrappers import (
    inner_method,
    is_search,
    last_step,
    layers,
    parameters,
    weight_keyword,
)

Predictor = Callable[[Array], Array]
SEEDS = 2**32  # scikit-learn takes none beyond.
RESIDUAL_FOLDS = 5


def is_model(method: Any) -> bool:
    """Whether it fits itself, as an estimator or a ``fit(X, y)`` does, and a head does not."""
    return is_estimator(method) or takes(method, "X", "y")


def as_head(method: Any) -> Any:
    """A class stands for an instance of it. Names and functions stay as they are."""
    if not inspect.isclass(maker_of(method)):
        return method
    with seeded(0):
        return method()


def fit_own(
    method: Any,
    X: Array,
    y: Array,
    levels: Array,
    *,
    seed: int,
    device: str,
    weights: Array | None = None,
) -> Predictor:
    """Fit a model, and return a function from rows (m, d) to their quantiles (m, K)."""
    with seeded(seed):
        if not is_estimator(method):
            predict = _fit_function(method, X.copy(), y.copy(), levels)
        else:
            model = fresh(method, seed, device)
            predict = _fit_estimator(model, X, y, levels, weights, seed % SEEDS)

    def checked(rows: Array) -> Array:
        with seeded(seed + 2):
            quantiles = np.asarray(predict(rows), dtype=np.float64)
        if quantiles.shape != (len(rows), len(levels)) or np.isnan(quantiles).any():
            raise UserError(
                f"Your method must predict quantiles of shape {(len(rows), len(levels))}, with no "
                f"NaN; got shape {quantiles.shape}, with {np.isnan(quantiles).sum()} NaN."
            )
        return quantiles

    return checked


def fresh(method: Any, seed: int, device: str) -> Any:
    """An unfitted copy. Where it leaves a seed or a device open, it gets the replication's."""
    model = clone(method() if isinstance(method, type | partial) else method, safe=False)
    if isinstance(last_step(model), ClassifierMixin):
        raise UserError(f"{type(last_step(model)).__name__} is a classifier. Pass a regressor.")
    open_choices = {("random_state", None): seed % SEEDS, ("device", "auto"): device}
    for key, value in parameters(model).items():
        if isinstance(value, str | None) and (key.split("__")[-1], value) in open_choices:
            model.set_params(**{key: open_choices[key.split("__")[-1], value]})
    return model


def treatment(method: Any, otherwise: str) -> str:
    """In words, what is made of a method. ``otherwise`` is what a plain function is taken for."""
    if not is_model(method):
        hint = " For a function that fits a model, name the arguments X and y."
        slip = takes(method, "x", "y") and "fit" not in otherwise
        return f"{'a head(v, g)' if is_head(method) else otherwise}." + hint * slip
    if not is_estimator(method):
        gives = "quantiles" if takes(method, "X", "y", "levels") else "samples"
        return f"a function that fits a model, and returns a function from X to {gives}."
    final = last_step(fresh(method, 0, "auto"))
    if hasattr(final, "predict_quantiles"):
        return "a model of several quantiles."
    if _level_parameter(final):
        return "a model of one quantile, so it is fitted once for each level."
    return "a model of the mean, so its quantiles are its prediction plus those of its errors."


def _fit_function(fit: Any, X: Array, y: Array, levels: Array) -> Predictor:
    at_levels = takes(fit, "X", "y", "levels")
    made = fit(X, y, levels.copy()) if at_levels else fit(X, y)
    if not callable(made):
        raise UserError("fit(X, y) must return a function sample(X), and not the model itself.")

    def from_samples(rows: Array) -> Array:
        samples = np.asarray(made(rows))
        if samples.ndim != 2:
            raise UserError(f"sample(X) must give shape (rows, samples); got {samples.shape}.")
        return np.quantile(samples, levels, axis=1, method="inverted_cdf").T

    return made if at_levels else from_samples


def _fit_estimator(
    model: Any, X: Array, y: Array, levels: Array, weights: Array | None, seed: int
) -> Predictor:
    final = last_step(model)

    def fitted(rows: Any = slice(None), **changes: Any) -> Any:
        copy = clone(model, safe=False)
        for key, value in changes.items():
            _set(last_step(copy), key, value)
            for search in filter(is_search, layers(copy)):
                if search.scoring is None and key != "levels":  # R squared would tune for the mean.
                    search.scoring = make_scorer(
                        mean_pinball_loss, alpha=value, greater_is_better=False
                    )
        weighted = {} if weights is None else {weight_keyword(copy): weights[rows]}
        copy.fit(X[rows], y[rows], **weighted)
        return copy

    if hasattr(final, "predict_quantiles"):
        return inner_method(fitted(levels=tuple(levels.tolist())), "predict_quantiles")
    if name := _level_parameter(final):
        models = [fitted(**{name: float(level)}) for level in levels]
        return lambda rows: np.column_stack([each.predict(rows) for each in models])
    # A model of the mean: shift it by the quantiles of its errors on rows that it has not seen.
    residuals, whole = np.empty(len(y)), fitted()
    for train, held in KFold(RESIDUAL_FOLDS, shuffle=True, random_state=seed).split(X):
        residuals[held] = y[held] - fitted(train).predict(X[held])
    shifts = np.quantile(residuals, levels, weights=weights, method="inverted_cdf")
    return lambda rows: whole.predict(rows).reshape(-1, 1) + shifts


def _set(model: Any, name: str, value: Any) -> None:
    if name in parameters(model):
        model.set_params(**{name: value})
    else:
        setattr(model, name, value)


def _level_parameter(model: Any) -> str | None:
    """The name under which a model of one quantile takes its level."""
    given = parameters(model)
    loss = given.get("loss", given.get("objective", "quantile"))
    if "quantile" in given and loss == "quantile" and given.get("strategy") in (None, "quantile"):
        return "quantile"
    return "alpha" if "quantile" in (given.get("loss"), given.get("objective")) else None
