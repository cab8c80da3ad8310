"""The lectures' widgets. Each function returns one, to be shown as a cell's last line."""

from nqkit.widgets._calibration import calibration
from nqkit.widgets._crossing import crossing
from nqkit.widgets._error_tradeoff import error_tradeoff
from nqkit.widgets._head_builder import head_builder
from nqkit.widgets._km_weighting import km_weighting
from nqkit.widgets._patient_quantiles import patient_quantiles

__all__ = [
    "calibration",
    "crossing",
    "error_tradeoff",
    "head_builder",
    "km_weighting",
    "patient_quantiles",
]
