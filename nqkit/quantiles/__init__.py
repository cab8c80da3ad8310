"""Non-crossing quantile regression: part 1 of the talk."""

from nqkit.quantiles.heads import (
    dqr_head,
    nc_qr_head,
    nq_head,
    nq_relu_head,
    softplus_head,
    sorted_head,
)
from nqkit.quantiles.intervals import conformal_margin
from nqkit.quantiles.losses import check_loss, dqrp_loss
from nqkit.quantiles.metrics import (
    coverage,
    crossing_rate,
    l1_error,
    pinball_loss,
    pinball_scorer,
    squared_l2_error,
)
from nqkit.quantiles.networks import DEFAULT_LEVELS, QuantileNetwork, QuantileProcess, predict
from nqkit.quantiles.regressor import NQRegressor
from nqkit.quantiles.risk import excess_risk, tail_mean
from nqkit.quantiles.simulations import simulation
from nqkit.quantiles.study import draw_replication, fit_method, measure, protocol_settings
from nqkit.quantiles.targets import holder_model, support_model

__all__ = [
    "DEFAULT_LEVELS",
    "NQRegressor",
    "QuantileNetwork",
    "QuantileProcess",
    "check_loss",
    "conformal_margin",
    "coverage",
    "crossing_rate",
    "dqr_head",
    "dqrp_loss",
    "draw_replication",
    "excess_risk",
    "fit_method",
    "holder_model",
    "l1_error",
    "measure",
    "nc_qr_head",
    "nq_head",
    "nq_relu_head",
    "pinball_loss",
    "pinball_scorer",
    "predict",
    "protocol_settings",
    "simulation",
    "softplus_head",
    "sorted_head",
    "squared_l2_error",
    "support_model",
    "tail_mean",
]
