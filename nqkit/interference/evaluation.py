"""The front door: the value of a policy, from a log of another."""

from numbers import Real
from typing import Any

import torch

from nqkit.core.progress import progress
from nqkit.core.validation import check_choice, check_count, check_flag, check_fraction, check_share
from nqkit.errors import UserError
from nqkit.interference.logs import Log, Policy
from nqkit.interference.networks import MakePhi
from nqkit.interference.one_step import cross_fit
from nqkit.interference.over_time import evaluate_over_time
from nqkit.interference.overlap import (
    warn_of_extrapolation,
    warn_of_slim_chances,
    warn_of_thin_weights,
)
from nqkit.interference.scores import ESTIMATORS, PolicyValue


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
    hops: int = 1,
    pooled: bool = False,
    steps: int = 400,
    seed: int = 0,
    device: str | torch.device = "auto",
) -> PolicyValue:
    r"""Estimate the mean outcome per region and step that a policy would bring.

    .. math:: J = \sum_t \gamma^t \frac{1}{R} \sum_i E_\pi Y_{it} \Big/ \sum_t \gamma^t

    :math:`Y_{it}` is the outcome of region i, one of R, at step t, counted from 0. :math:`\gamma`
    is the discount, and :math:`E_\pi` says that the policy has acted all day. Days of one step take
    an outcome model and matching weights, which lecture 07 derives. Longer days take fitted Q
    evaluation and occupancy ratios, which lectures 08 and 08b derive. The interval measures the
    luck of the days, and covers no bias of the model.

    Parameters
    ----------
    log : Log
        Independent days, on which the actions were drawn at random.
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
    hops : int
        How many rings of regions the summary covers, each with a mean of its own. Ring 1 is the
        neighbours, and ring 2 their other neighbours.
    pooled : bool
        Whether the summary also holds the mean over the whole city.
    steps : int
        Optimiser steps of the first regression. Each later one takes a quarter as many.
    seed : int
        Fixes the folds, the fits and the weights.
    device : str
        Where to train: ``"auto"``, ``"cpu"`` or ``"cuda"``.

    Returns
    -------
    PolicyValue
        The chosen estimator's ``value`` and ``interval``, in the units of the outcome. It also has
        ``estimates``, a table of all estimators; ``daily``, their scores by day; the ``weights``;
        and ``overlap``, which says how many rows those weights are worth. Subtract one
        result from another for the difference of two policies.

    References
    ----------
    Zhu, *Deep Learning in Advanced Statistical Problems* (talk), part 3.

    Dai, Wang, Zhou, Luo, Qin, Shi and Zhu (2024), *Causal Deepsets for Off-policy Evaluation under
    Spatial or Spatio-temporal Interferences*, arXiv:2407.17910.

    Examples
    --------
    Twenty optimiser steps show the call. A good estimate needs the default, and more days.

    >>> import nqkit
    >>> design = nqkit.interference.Design("nonlinear-1", side=3)
    >>> log, policy = design.sample(days=40), design.policy()
    >>> result = nqkit.interference.evaluate_policy(log, policy, "pie", steps=20, device="cpu")
    >>> result.interval[0] < result.value < result.interval[1]
    True
    >>> result.estimates.index.tolist(), result.weights.shape
    (['vb', 'is', 'dr'], (40, 9))
    """
    if not isinstance(log, Log):
        raise UserError("Pass Log(states, actions, outcomes, adjacency, propensity) first.")
    check_choice("estimator", estimator, ESTIMATORS)
    check_choice("horizon", horizon, ("finite", "infinite"))
    check_share("gamma", gamma)
    check_fraction("coverage", coverage)
    check_count("steps", steps)
    check_flag("normalise", normalise)
    check_flag("region_effects", region_effects or False)
    if not isinstance(tolerance, Real) or not float(tolerance) >= 0:
        raise UserError(f"tolerance must be 0 or more; got {tolerance!r}.")
    if horizon == "infinite" and (gamma == 1 or (log.steps or 1) < 2):
        raise UserError("An infinite horizon needs gamma below 1, and days of at least 2 steps.")
    target = log.target_actions(policy)
    effects = log.steps is not None if region_effects is None else region_effects
    fitting: dict[str, Any] = {"folds": folds, "region_effects": effects, "steps": steps}
    fitting |= {"hops": hops, "pooled": pooled}
    report: dict[str, Any] = {"estimator": estimator, "coverage": coverage, "normalise": normalise}
    if log.steps is None:
        with progress("Evaluating", 2, unit="stage") as advance:
            [fit] = cross_fit([log], [seed], model, device=device, **fitting)
            advance(1)
            result = fit.evaluate(target, tolerance, **report)
    else:
        timing: dict[str, Any] = {"gamma": gamma, "horizon": horizon, "device": device}
        [result] = evaluate_over_time([log], [target], [seed], model, **timing, **fitting, **report)
    if not warn_of_slim_chances(log, target) and log.steps is not None:
        warn_of_extrapolation(log, target, neighbours_count=model != "none")
    if estimator != "vb":
        warn_of_thin_weights(result.overlap["effective_size"])
    return result
