"""``CNQRegressor``: quantiles of a censored survival time, as a scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nqkit.core import Fit, Replication
from nqkit.core.encoding import as_labels, as_table
from nqkit.core.estimators import (
    TableEstimator,
    by_rows,
    draw_seed,
    fit_or_raise,
    hold_out,
    mean_history,
    refuse_overflow,
)
from nqkit.core.layers import Average
from nqkit.core.validation import Array, check_count, check_levels, check_points, check_share
from nqkit.errors import UserError
from nqkit.quantiles import DEFAULT_LEVELS
from nqkit.quantiles.intervals import central_interval, interpolate
from nqkit.survival.cox import Cox
from nqkit.survival.curves import Clock, survival_function, trace_a_curve
from nqkit.survival.fitting import NEAR_HORIZON, Hyperparameters, Units, batch_loss, defaults_for
from nqkit.survival.losses import SLOPE_BEYOND, horizon_loss
from nqkit.survival.metrics import weighted_score
from nqkit.survival.networks import Backbone
from nqkit.survival.outcomes import Events, check_some_event
from nqkit.survival.preparation import check_strata, stratum_column, times_and_events, weigh
from nqkit.survival.shrinkage import (
    FEWEST_EVENTS,
    choose_shrinkage,
    held_out_predictions,
    member_rows,
)
from nqkit.survival.weights import Censoring

_MANY_TOKENS = 100


@dataclass(kw_only=True, eq=False, repr=False)
class CNQRegressor(TableEstimator):
    r"""Quantiles of a right-censored survival time, which never cross.

    .. math:: \min_f \; \frac1N \sum_i w_i^* \frac1K \sum_k \rho_{\tau_k}(\log Y_i^* - f_k(X_i)),
              \qquad \hat Q_{\tau_k}(x) = \min\bigl(e^{f_k(x)}, u\bigr)

    A network gives ordered quantiles :math:`f_k` of log time, and :math:`\rho` is the check
    function. Each recorded time Y is stopped at a horizon u, as :math:`Y^* = \min(Y, u)`. The
    weight :math:`w^*` is 0 for a subject censored before u, and else one over the chance of being
    followed until :math:`Y^*`. In training, the part of an output beyond log u is shrunk, so that
    fits reach the horizon. Lecture 05 derives the loss, and lecture 06 the networks.

    Several networks are trained, the members. Their mean log quantiles are then shrunk toward a
    penalised Cox model's, as far as held-out rows advise: a small cohort cannot teach a network.
    Last, time is stretched so that the training rows' mean survival curve is Kaplan-Meier's, if
    the levels lie at most 0.1 apart.

    Censoring must be independent of the event time and of X, within each stratum if there are
    strata. X and time are scaled inside. The fitted model lives on the CPU.

    Parameters
    ----------
    levels : sequence of float
        Strictly increasing, inside (0, 1). By default 0.05, 0.10, ..., 0.95.
    backbone : str or callable
        ``"mlp"``, ``"transformer"``, ``"kan"``, ``"transkan"``, or your own
        ``backbone(inputs, width)``, which builds a module from (..., inputs) to (..., width).
    horizon : "auto", float or None
        The time u up to which quantiles are estimated; later ones are reported as u. ``"auto"``
        is the first time at which under 10% would still be followed, or else the last time.
        ``None`` is the events-only loss, whose quantiles are all too low if follow-up ends with
        subjects alive.
    strata : int or str, optional
        The position or name of a column of X. Each of its values gets its own censoring curve.
    members : int
        How many networks to average. Each holds out another share of the rows. 1 is fastest.
    shrinkage : "auto" or float
        The Cox model's share, up to 1. Give 0 for the networks alone, with no stretching of time
        either. ``"auto"`` does that with ``horizon=None``, which shows the events-only loss.
    preprocess : "auto" or None
        ``"auto"`` takes text, categories, dates and missing values in X, and draws far-out
        values in. ``None`` takes numbers, and only standardises them.
    width, depth : int, optional
        The width and the number of the backbone's layers. Here and in the next three entries,
        ``None`` takes the backbone's default.
    dropout, learning_rate : float, optional
        The share of activations dropped in training, and AdamW's step size.
    batch_size : int, optional
        Rows per step.
    max_epochs, patience : int, optional
        Training stops after ``patience`` epochs with no better validation loss, and after
        ``max_epochs`` at the latest, with a warning if that loss was still falling.
    validation_fraction : float
        The share of rows held out for early stopping.
    device : str
        Where to train: ``"auto"``, ``"cpu"`` or ``"cuda"``.
    random_state : int, RandomState or None
        Fixes the split, the starting weights and the batches.

    Attributes
    ----------
    levels_ : ndarray of shape (K,)
        The level of each column of ``predict_quantiles``.
    horizon_ : float or None
        The horizon that was used, in the units of time.
    shrinkage_ : float
        The Cox model's share. Near 1, the networks found nothing that it misses.
    network_ : nn.Module
        Maps scaled X to scaled log quantiles, before shrinking.
    validation_loss_ : ndarray
        The members' mean, in scaled units, before training and after each epoch.
    n_iter_ : int
        The epochs of the member that trained longest.

    See Also
    --------
    nqkit.survival.horizon_weights : The times and weights in the loss.

    References
    ----------
    Huang, Qu, Hua, Shen, Tang and Zhu (2026), *Non-Crossing Deep Quantile Regression for
    Distributional Survival Prediction*, arXiv:2608.16864.

    Examples
    --------
    Nobody is seen after time 5. The true 0.9 quantile is 9.1 at x = 0.25, and 2.9 at x = 0.75.

    >>> import nqkit
    >>> X, y = nqkit.survival.simulation("cut").sample(1000, seed=0)
    >>> model = nqkit.CNQRegressor(levels=(0.1, 0.9), max_epochs=20, device="cpu", random_state=0)
    >>> model.fit(X, y).beyond_horizon([[0.25], [0.75]]).tolist()
    [[False, True], [False, False]]
    """

    levels: Sequence[float] = DEFAULT_LEVELS
    backbone: str | Backbone = "mlp"
    horizon: float | str | None = "auto"
    strata: int | str | None = None
    members: int = 5
    shrinkage: float | str = "auto"
    preprocess: str | None = "auto"
    width: int | None = None
    depth: int | None = None
    dropout: float | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    max_epochs: int | None = None
    patience: int | None = None
    validation_fraction: float = 0.2
    device: str = "auto"
    random_state: int | np.random.RandomState | None = None

    _cox = None
    _clock = None
    _horizon_varies = False

    def fit(self, X: ArrayLike, y: Any) -> Self:
        """Estimate the censoring curve, and train the networks with the weights that it gives.

        Parameters
        ----------
        X : array-like of shape (n, p)
            The covariates, with at least 10 rows.
        y : array-like of shape (n, 2)
            A positive time, and 1 for an event. It may be an array, a DataFrame, or a structured
            array as scikit-survival makes it.

        Returns
        -------
        CNQRegressor
            This estimator, fitted.
        """
        self.__dict__.pop("network_", None)
        levels = check_levels(self.levels)
        rows = self._learn_columns(X)
        time, event = times_and_events(y, len(rows))
        check_some_event(event)

        # 1. Kaplan-Meier for the censoring times gives the horizon, and each subject's weight.
        self._stratum_column = stratum_column(self)
        strata = check_strata(self._strata(X))
        self._censoring = Censoring(time, event, strata)
        horizon, capped, weights = weigh(self._censoring, time, event, strata, self.horizon)

        # 2. Each member minimises the weighted check loss on log time.
        units = Units.of(rows, capped, weights, horizon)
        self._units = replace(units, x=self._input_scaling(rows))
        seed, chosen = draw_seed(self.random_state), self._hyperparameters(rows.shape[1])
        fits = fit_or_raise(
            chosen.builder(rows.shape[1], levels, self.backbone),
            batch_loss(horizon_loss, levels, slope=SLOPE_BEYOND),
            self._members(rows, capped, weights, levels, seed),
            chosen.training,
            validation_loss=batch_loss(horizon_loss, levels, slope=0),
            device=self.device,
        )
        self.levels_, self.horizon_, self.validation_loss_ = levels, horizon, mean_history(fits)

        # 3. Held-out rows decide how far to shrink their mean toward a Cox model.
        self._cox = Cox.fit(self._units.x.apply(rows), time, event)
        self.shrinkage_ = self._shrinkage(fits, (rows, time, event), capped, weights, seed)
        self.n_iter_ = len(self.validation_loss_) - 1
        self.network_ = Average([fit.model for fit in fits]).double()

        # 4. Time is stretched alike for everyone, until the mean curve is Kaplan-Meier's.
        died, self._clock = weights * (event & (time == capped)), None
        if horizon is not None and self.shrinkage != 0 and died.any() and trace_a_curve(levels):
            self._clock = Clock.of(self._corners(rows), levels, time, died, horizon)
        return self

    def predict_quantiles(self, X: ArrayLike) -> Array:
        """The quantiles of the survival time at ``levels``.

        See ``beyond_horizon`` for those that mean only "this late, or later".

        Parameters
        ----------
        X : array-like of shape (n, p)
            Rows with the columns that ``fit`` saw, in the same order.

        Returns
        -------
        ndarray of shape (n, K)
            In units of time, and at most ``horizon_``.
        """
        return by_rows(self._quantiles, self._new_rows(X))

    def predict(self, X: ArrayLike) -> Array:
        """The median survival time, interpolated if 0.5 lies between two fitted levels.

        Parameters
        ----------
        X : array-like of shape (n, p)
            Rows with the columns that ``fit`` saw, in the same order.

        Returns
        -------
        ndarray of shape (n,)
            In units of time, and at most ``horizon_``.
        """
        return interpolate(self.predict_quantiles(X), self.levels_, 0.5)

    def beyond_horizon(self, X: ArrayLike) -> NDArray[np.bool_]:
        """Mark the quantiles that the data cannot reveal. It needs a fit with a horizon.

        Parameters
        ----------
        X : array-like of shape (n, p)
            Rows with the columns that ``fit`` saw, in the same order.

        Returns
        -------
        ndarray of bool, of shape (n, K)
            True from 0.95 of ``horizon_`` on, since fits often stop just short of it.
        """
        quantiles = self.predict_quantiles(X)
        self._require_horizon()
        return self._flags(quantiles)

    def predict_interval(self, X: ArrayLike, coverage: float = 0.8) -> Array:
        """Central prediction intervals for the survival time. They are not conformal.

        Parameters
        ----------
        X : array-like of shape (n, p)
            Rows with the columns that ``fit`` saw, in the same order.
        coverage : float
            The probability c of holding the time. The fitted levels must reach from (1 - c) / 2 to
            (1 + c) / 2.

        Returns
        -------
        ndarray of shape (n, 2)
            In units of time. An end that rests on a quantile ``beyond_horizon`` is ``inf``, which
            means "not reached during follow-up". That holds for a lower end too.
        """
        quantiles = self.predict_quantiles(X)
        beyond = self._flags(quantiles).astype(np.float64)
        ends, doubts = (central_interval(q, self.levels_, coverage) for q in (quantiles, beyond))
        return np.where(doubts > 1e-6, np.inf, ends)

    def predict_survival(self, X: ArrayLike, times: ArrayLike) -> Array:
        """The chance of being free of the event at each time, S(t | x) = P(T > t | x).

        The curve runs straight from one fitted quantile to the next, so it needs many levels.

        Parameters
        ----------
        X : array-like of shape (n, p)
            Rows with the columns that ``fit`` saw, in the same order.
        times : array-like of shape (T,)
            From 0 to ``horizon_``, in any order.

        Returns
        -------
        ndarray of shape (n, T)
            Probabilities, which never rise with time.
        """
        rows = self._new_rows(X)
        points = check_points("times", times, len(rows))
        if outside := points[points != points.clip(0, self.horizon_)].tolist():
            raise UserError(
                f"times must lie between 0 and the horizon, {self.horizon_ or np.inf:g}, beyond "
                f"which the data say nothing; got {outside[0]:g}."
            )
        return by_rows(lambda part: self._survival(part, points), rows)

    def restricted_mean(self, X: ArrayLike) -> Array:
        """The expected time free of the event up to the horizon u, E[min(T, u) | x].

        It is the area under ``predict_survival``. Unlike the median it is never hidden by
        censoring, so it is the number to rank subjects by.

        Parameters
        ----------
        X : array-like of shape (n, p)
            Rows with the columns that ``fit`` saw, in the same order.

        Returns
        -------
        ndarray of shape (n,)
            In units of time.
        """
        rows, times = self._new_rows(X), np.linspace(0, self._require_horizon(), 200)
        if self._clock is not None:
            times = np.union1d(times, self._clock.real_times)
        return by_rows(lambda part: np.trapezoid(self._survival(part, times), times), rows)

    def score(self, X: ArrayLike, y: Any) -> float:
        """Minus the horizon score, with the training rows' censoring curve. Higher is better.

        A fit with ``horizon=None`` is scored at the horizon that ``"auto"`` would have chosen.

        Parameters
        ----------
        X, y : array-like of shapes (n, p) and (n, 2)
            Held-out covariates, and their times and events as for ``fit``.

        Returns
        -------
        float
            At most 0, in units of log time.
        """
        rows = self._new_rows(X)
        if self._horizon_varies:
            warnings.warn(
                "Scores at different horizons cannot be compared: the shortest always wins. Fix "
                "horizon in CNQRegressor(...), and leave it out of the search.",
                stacklevel=2,
            )
        u = self.horizon_ or self._censoring.default_horizon
        time, event = times_and_events(y, len(rows))
        time, weights = self._censoring.weigh(time, event, u, self._strata(X))
        return -weighted_score(time, weights, self._quantiles(rows), self.levels_, u)

    def set_params(self, **params: Any) -> Self:
        # A search sets its candidates this way, and score must then warn.
        self._horizon_varies |= "horizon" in params and params["horizon"] is not self.horizon
        return super().set_params(**params)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags

    def _members(
        self, X: Array, time: Array, w: Array, levels: Array, seed: int
    ) -> list[Replication]:
        # Rows of weight 0 have done their work in the censoring curve, and add nothing to the loss.
        counted = self._units.tensors(*(column[w > 0] for column in (X, time, w)))
        check_count("The number of events and of subjects at the horizon", len(counted[0]), 2)
        members = hold_out(counted, self.validation_fraction, seed, self.members)
        return [replace(member, start=self._units.start(time, w, levels)) for member in members]

    def _shrinkage(
        self, fits: list[Fit], data: tuple[Array, Array, Events], time: Array, w: Array, seed: int
    ) -> float:
        if self.shrinkage != "auto":
            check_share("shrinkage, unless it is 'auto',", self.shrinkage)
            return float(self.shrinkage)
        if self.horizon_ is None or self._cox is None:
            return 0.0
        if (data[2] & (data[1] <= self.horizon_)).sum() < FEWEST_EVENTS:
            return 1.0
        held_out = member_rows(w > 0, self.validation_fraction, seed, self.members)
        own, linear = held_out_predictions(
            [fit.model for fit in fits],
            held_out,
            self._units,
            data,
            self._cox.penalty,
            self.levels_,
        )
        rows = np.concatenate(held_out)
        return choose_shrinkage(own, linear, time[rows], w[rows], self.levels_, self.horizon_)

    def _strata(self, X: ArrayLike) -> np.ndarray | None:
        if self._stratum_column is None:
            return None
        column = as_table(X).iloc[:, self._stratum_column]
        if self._encoding is None:
            return column.to_numpy(np.float64)
        return as_labels(column)

    def _hyperparameters(self, columns: int) -> Hyperparameters:
        def given(*names: str) -> dict[str, Any]:
            return {name: value for name in names if (value := getattr(self, name)) is not None}

        default = defaults_for(self.backbone)
        if self.backbone in ("transformer", "transkan") and columns > _MANY_TOKENS:
            warnings.warn(
                f"Attention compares every pair of the {columns} columns, which is very slow "
                f"beyond {_MANY_TOKENS}. Use backbone='mlp', or fewer columns.",
                stacklevel=3,
            )
        changes = given("learning_rate", "batch_size", "max_epochs", "patience")
        training = replace(default.training, **changes)
        return replace(default, training=training, **given("width", "depth", "dropout"))

    def _require_horizon(self) -> float:
        if self.horizon_ is None:
            raise UserError("A fit with horizon=None has no horizon. Use horizon='auto'.")
        return self.horizon_

    def _flags(self, quantiles: Array) -> NDArray[np.bool_]:
        return quantiles >= NEAR_HORIZON * (self.horizon_ or np.inf)

    def _blend(self, rows: Array) -> tuple[Array, Array, float]:
        """Quantiles before the cap, the Cox model's own, and its share. Old pickles have none."""
        own = self._units.log_quantiles(self.network_, rows)
        if self._cox is None:
            linear, share = own, 0.0
        else:
            linear = self._cox.log_quantiles(self._units.x.apply(rows), self.levels_)
            share = self.shrinkage_
        with np.errstate(over="ignore"):
            return np.exp((1 - share) * own + share * linear), np.exp(linear), share

    def _quantiles(self, rows: Array) -> Array:
        times = self._clock.to_real(self._corners(rows)) if self._clock else self._blend(rows)[0]
        return refuse_overflow(times.clip(0, self.horizon_))

    def _survival(self, rows: Array, times: Array) -> Array:
        own_times = self._clock.to_model(times) if self._clock else times
        return survival_function(self._corners(rows), self.levels_, own_times)

    def _corners(self, rows: Array) -> Array:
        """The quantiles, with those beyond the horizon placed so that a curve can aim at them.

        A network stops at about the horizon, and says nothing of how far beyond it they lie.
        """
        quantiles, linear, share = self._blend(rows)
        later = np.maximum(quantiles / NEAR_HORIZON ** (1 - share), linear)
        return refuse_overflow(np.where(self._flags(quantiles), later, quantiles).clip(0, 1e300))
