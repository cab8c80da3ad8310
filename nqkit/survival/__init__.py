"""Quantiles of censored survival times: part 2 of the talk."""

from nqkit.survival.kan import KANLayer, bspline_basis
from nqkit.survival.losses import weighted_check_loss
from nqkit.survival.metrics import (
    calibration,
    concordance,
    horizon_score,
    paper_coverage,
    paper_score,
)
from nqkit.survival.networks import CNQNetwork
from nqkit.survival.regressor import CNQRegressor
from nqkit.survival.simulations import simulation
from nqkit.survival.study import PAPER_LEVELS, draw_split, fit_method, measure, split_cohort
from nqkit.survival.weights import (
    censoring_curve,
    default_horizon,
    effective_size,
    horizon_weights,
    ipcw_weights,
    weighted_quantiles,
)

__all__ = [
    "PAPER_LEVELS",
    "CNQNetwork",
    "CNQRegressor",
    "KANLayer",
    "bspline_basis",
    "calibration",
    "censoring_curve",
    "concordance",
    "default_horizon",
    "draw_split",
    "effective_size",
    "fit_method",
    "horizon_score",
    "horizon_weights",
    "ipcw_weights",
    "measure",
    "paper_coverage",
    "paper_score",
    "simulation",
    "split_cohort",
    "weighted_check_loss",
    "weighted_quantiles",
]
