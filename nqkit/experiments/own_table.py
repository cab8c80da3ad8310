"""The course's methods behind one call, for comparing them on a table of your own."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.ensemble import HistGradientBoostingRegressor

from nqkit.core.validation import Array, check_choice, check_levels, check_outcomes, check_table
from nqkit.experiments.engine.own_models import fit_own, is_model
from nqkit.experiments.kernels.fitting import fit_method
from nqkit.experiments.survival.own_fits import fit_censored
from nqkit.kernels import NeuralKernelCME
from nqkit.quantiles import NQRegressor
from nqkit.quantiles.linear import fit_linear_quantiles
from nqkit.survival import CNQRegressor
from nqkit.survival import study as censored
from nqkit.survival.networks import BACKBONES
from nqkit.survival.outcomes import check_survival

METHODS = ("marginal", "linear", "boosting", "nq", "cme-joint", "cme-iterative", "mdn", "flow")
CENSORED_METHODS = ("km", "linear", *censored.CLASSICAL, *BACKBONES)


def fit_and_predict(
    method: Any,
    X: ArrayLike,
    y: Any,
    X_new: ArrayLike,
    levels: ArrayLike,
    *,
    seed: int = 0,
    device: str = "auto",
) -> Array:
    """Fit a method with its defaults, and return its quantiles (m, K) at X_new.

    Parameters
    ----------
    method : str, estimator or callable
        For a plain outcome: ``marginal``, ``linear``, ``boosting``, ``nq``, ``cme-joint``,
        ``cme-iterative``, ``mdn`` or ``flow``. For a censored one: ``km``, ``linear``, ``cox``,
        ``weibull-aft``, ``lognormal-aft``, ``mlp``, ``transformer``, ``kan`` or ``transkan``.
        Or a scikit-learn estimator, or a function ``fit(X, y)``, as the experiments take them.
    X : array of shape (n, d)
        The training covariates, as numbers with no NaN.
    y : array of shape (n,) or (n, 2)
        The outcomes. Two columns are a censored time and its event.
    X_new : array of shape (m, d)
        Where to predict.
    levels : array of shape (K,)
        The quantile levels.
    seed : int
        Fixes the fit.
    device : str
        Where a network trains: ``"auto"``, ``"cpu"`` or ``"cuda"``.

    Returns
    -------
    ndarray of shape (m, K)
        In the units of y.

    Examples
    --------
    >>> from nqkit.experiments import fit_and_predict
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 5, 7]
    >>> fit_and_predict("linear", X, y, [[10]], levels=[0.5]).round(3).tolist()
    [[21.0]]
    """
    rows, taus = check_table("X", X), check_levels(levels)
    new = check_table("X_new", X_new, rows.shape[1])
    options: dict[str, Any] = {"levels": tuple(taus), "random_state": seed, "device": device}
    if np.shape(y)[1:] == (2,):
        everything = censored.Rows(rows, np.column_stack(check_survival(y, len(rows))))
        if is_model(method):
            return fit_censored(method, everything, taus, seed=seed, device=device)(new)
        check_choice("method", method, CENSORED_METHODS)
        if method in BACKBONES:
            return CNQRegressor(backbone=method, **options).fit(rows, y).predict_quantiles(new)
        # These methods need no rows for validation or testing.
        split = censored.Split(everything, everything, everything, seed)
        return censored.fit_method(method, [split], taus)[0](new)
    outcomes = check_outcomes(y, len(rows))
    if is_model(method):
        return fit_own(method, rows, outcomes, taus, seed=seed, device=device)(new)
    check_choice("method", method, METHODS)
    if method == "linear":
        return fit_linear_quantiles(rows, outcomes, taus)(new)
    if method == "boosting":
        models = (
            HistGradientBoostingRegressor(loss="quantile", quantile=tau, random_state=seed)
            for tau in taus
        )
        return np.column_stack([model.fit(rows, outcomes).predict(new) for model in models])
    if method == "nq":
        return NQRegressor(**options).fit(rows, outcomes).predict_quantiles(new)
    if method.startswith("cme"):
        model = NeuralKernelCME(bandwidth=method.removeprefix("cme-"), **options)
        return model.fit(rows, outcomes).predict_quantiles(new)
    fitted = fit_method(method, rows, outcomes, dataset="own", seed=seed, device=device)
    return np.quantile(fitted.sample(new), taus, axis=1).T
