"""Other people's data, which the project never ships: downloads and loaders."""

from nqkit.data.chicago import load_chicago
from nqkit.data.cohorts import load_cohort
from nqkit.data.uci import load_uci

__all__ = ["load_chicago", "load_cohort", "load_uci"]
