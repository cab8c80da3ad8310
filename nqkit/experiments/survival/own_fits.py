"""A user's method on censored rows: a backbone, a model of its own, or a plain regressor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from nqkit.core.validation import Array
from nqkit.errors import UserError
from nqkit.experiments.engine.own_code import is_estimator
from nqkit.experiments.engine.own_models import Predictor, fit_own, fresh, is_model
from nqkit.experiments.engine.wrappers import last_step, parameters
from nqkit.kernels import NeuralKernelCME
from nqkit.quantiles import NQRegressor
from nqkit.survival.fitting import defaults_for
from nqkit.survival.study import PAPER_LEVELS, Rows, Split, fit_networks, weigh


def fit_splits(method: Any, splits: Sequence[Split], loss: str, device: str) -> list[Predictor]:
    """Like the baselines, a model that fits itself sees the training rows alone."""
    levels = np.array(PAPER_LEVELS)
    if is_model(method):
        options: dict[str, Any] = {"device": device, "loss": loss}
        return [fit_censored(method, s.train, levels, seed=s.seed, **options) for s in splits]
    samples, seeds = [weigh(split, loss) for split in splits], [split.seed for split in splits]
    return fit_networks(method, defaults_for(method), samples, seeds, levels, device)


def fit_censored(
    method: Any, rows: Rows, levels: Array, *, seed: int, device: str, loss: str = "horizon"
) -> Predictor:
    """A regressor that knows no censoring learns log time, under the weights of that loss."""
    if not is_estimator(method):
        return fit_own(method, *rows, levels, seed=seed, device=device)
    model = fresh(method, seed, device)
    final = last_step(model)
    if hasattr(final, "predict_quantiles") and not isinstance(final, NQRegressor | NeuralKernelCME):
        if loss == "plain" and "horizon" in parameters(final):
            final.set_params(horizon=None)
        return fit_own(model, *rows, levels, seed=seed, device=device)
    if not has_fit_parameter(final, "sample_weight"):
        raise UserError(
            f"{type(final).__name__} takes no sample_weight, so it cannot allow for censoring."
        )
    sample = weigh(Split(rows, rows, rows, seed), loss)
    X, time, weights = (column[sample.train[2] > 0] for column in sample.train)
    predict = fit_own(model, X, np.log(time), levels, seed=seed, device=device, weights=weights)
    return lambda new: np.exp(predict(new)).clip(0, sample.horizon)
