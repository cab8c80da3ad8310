"""The front door: the value of a policy, from a log of another."""

from numbers import Real
from typing import Any

import torch

from nqkit.core.validation import check_choice, check_count, check_fraction, check_share
from nqkit.errors import UserError
from nqkit.interference.logs import Log, Policy
from nqkit.interference.networks import MakePhi
from nqkit.interference.one_step import cross_fit
from nqkit.interference.over_time import evaluate_over_time
from nqkit.interference.scores import ESTIMATORS, PolicyValue, warn_of_thin_overlap


def evaluate_policy(
    log: Log,
    policy: Policy,
    model: str | MakePhi = "pie",
    estimator: str = "dr",
    *,
    gamma: float = 0.9,
    horizon: str = "finite",
    coverage: float = 0.95,
    tolerance: float = 0.5,
    normalise: bool = False,
    folds: int = 2,
    region_effects: bool | None = None,
    steps: int = 400,
    seed: int = 0,
    device: str | torch.device = "auto",
) -> PolicyValue:
    r"""Estimate the mean outcome per region and step that a policy would bring.

    .. math:: J = \sum_t \gamma^t \frac{1}{R} \sum_i E\, Y_{it} \Big/ \sum_t \gamma^t

    Parameters
    ----------
    log : Log
    policy : callable
        From the whole city's states (..., R, p) to its actions (..., R).
    model : str or callable
        How neighbours count: ``"none"``, ``"mean-field"``, ``"pie"``, or your own
        ``phi(inputs)`` as for ``OutcomeNetwork``.
    estimator : {"vb", "is", "dr"}
        Value-based, importance sampling, or doubly robust. The result lists all three.
    gamma : float
        The discount, if the log has a time axis.
    horizon : {"finite", "infinite"}
        Whether the sum ends with the day. An infinite one needs rules that do not change
        with the step.
    coverage : float
        Of the interval.
    tolerance : float
        For one step: how far a logged summary may lie from the policy's, in units of the
        summaries' spread. Less gives less bias and more variance.
    normalise : bool
        Whether to divide by the sum of the weights, not by the number of rows. That suits
        ``"is"`` on outcomes far from 0.
    folds : int
        Each day is scored by fits to the other folds. With 1, by a fit to all days.
    region_effects : bool, optional
        Whether regions may differ in ways that their states do not show. The default is True
        if the log has a time axis.
    steps : int
        Optimiser steps of the first regression. Each later one takes a quarter as many.
    seed, device

    Returns
    -------
    PolicyValue
    """
    if not isinstance(log, Log):
        raise UserError("Pass Log(states, actions, outcomes, adjacency, propensity) first.")
    check_choice("estimator", estimator, ESTIMATORS)
    check_choice("horizon", horizon, ("finite", "infinite"))
    check_share("gamma", gamma)
    check_fraction("coverage", coverage)
    check_count("steps", steps)
    if not isinstance(tolerance, Real) or not float(tolerance) >= 0:
        raise UserError(f"tolerance must be 0 or more; got {tolerance!r}.")
    if horizon == "infinite" and (gamma == 1 or (log.steps or 1) < 2):
        raise UserError("An infinite horizon needs gamma below 1, and days of at least 2 steps.")
    target = log.target_actions(policy)
    effects = log.steps is not None if region_effects is None else region_effects
    fitting: dict[str, Any] = {"folds": folds, "region_effects": effects, "steps": steps}
    report: dict[str, Any] = {"estimator": estimator, "coverage": coverage, "normalise": normalise}
    if log.steps is None:
        [fit] = cross_fit([log], [seed], model, device=device, **fitting)
        result = fit.evaluate(target, tolerance, **report)
    else:
        timing: dict[str, Any] = {"gamma": gamma, "horizon": horizon, "device": device}
        [result] = evaluate_over_time([log], [target], [seed], model, **timing, **fitting, **report)
    if estimator != "vb":
        warn_of_thin_overlap(result)
    return result
