"""Quantiles of censored survival times: part 2 of the talk, and lectures 05 to 06b.

A censored subject's event time is unknown, so weights let the others stand in for it in the check
loss. Lecture 05 derives the weights, and the horizon up to which they work. Lecture 06 builds the
networks, and 06b scores them. Read the files in this order:

1. ``weights.py``: the censoring curve, inverse probability weights, and the horizon.
2. ``losses.py``: the weighted check loss on log time, and the form of it that is trained on.
3. ``networks.py``: the non-crossing head, on one of four backbones.
4. ``attention.py``: the transformer backbone, with a token for each feature.
5. ``kan.py``: B-splines, and the Kolmogorov-Arnold layer made of them.
6. ``metrics.py``: the paper's score, the horizon score, calibration and concordance.
7. ``simulations.py``: censored data whose true quantiles are known.
8. ``baselines.py``: quantiles from Cox and accelerated failure time models.
9. ``regressor.py``: ``CNQRegressor``, which joins these parts behind scikit-learn's interface.
10. ``cox.py`` and ``shrinkage.py``: the Cox model that it is shrunk toward, and by how much.
11. ``curves.py``: survival curves from quantiles, which agree with Kaplan-Meier on average.
12. ``study.py``: splitting, fitting and scoring, to compare methods.
13. ``fitting.py``: each backbone's default settings, scaling and starting values.
14. ``outcomes.py`` and ``preparation.py``: reading times, events, strata and the horizon.
"""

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
