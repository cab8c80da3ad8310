"""``survival-cohorts``: four backbones, two losses and the baselines, on five real cohorts."""

import numpy as np
import pandas as pd

from nqkit.data.cohorts import COHORTS, Cohort, load_cohort
from nqkit.experiments.experiment import Cell, Experiment, method_cells
from nqkit.experiments.own_code import find_method
from nqkit.experiments.settings import OwnMethodSettings
from nqkit.survival import default_horizon, ipcw_weights, weighted_quantiles
from nqkit.survival.study import METHODS, score_method, split_cohort

CURVE_POINTS = 41


class CohortSettings(OwnMethodSettings):
    """Replication k is a random split. ``methods`` may hold backbones of your own."""

    known_methods = METHODS

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("datasets", COHORTS)


def prepare(settings: CohortSettings) -> None:
    """Download now, so that a missing file is one error and not one per cell."""
    for dataset in settings.datasets:
        load_cohort(dataset)


def run_cell(settings: CohortSettings, cell: Cell, device: str) -> pd.DataFrame:
    """Fit one method to a batch of splits. The first cell of ``km`` also describes the cohort."""
    cohort, numbers = load_cohort(cell["dataset"]), range(*cell["replications"])
    splits = [split_cohort(cohort.X, cohort.y, seed=settings.seed_of(r)) for r in numbers]
    rows = score_method(find_method(settings.methods, cell["method"]), splits, device)
    rows["replication"] += numbers.start
    if cell["method"] == "km" and numbers.start == 0:
        rows = pd.concat([rows, _describe(cohort).assign(replication=0)])
    return rows.assign(dataset=cell["dataset"], method=cell["method"])


def _describe(cohort: Cohort) -> pd.DataFrame:
    """The whole cohort's Kaplan-Meier curve and 95% band on a coarse grid, and a few totals."""
    from lifelines import KaplanMeierFitter

    time, event = cohort.y["time"], cohort.y["event"]
    fit, weights = KaplanMeierFitter().fit(time, event), ipcw_weights(time, event)
    grid = np.linspace(0, time.max(), CURVE_POINTS)
    curves = fit.survival_function_.join(fit.confidence_interval_).asof(grid)
    curves.columns, curves.index = ["survival", "survival_low", "survival_high"], grid
    totals = {
        "subjects": len(time),
        "censored": 1 - event.mean(),
        "mean_weight": weights.mean(),
        "horizon": default_horizon(time, event),
        "km_median": fit.median_survival_time_,
        "plain_median": weighted_quantiles(time, weights, 0.5).item(),
    }
    reached = [(name, value) for name, value in totals.items() if np.isfinite(value)]
    along_time = curves.reset_index(names="time").melt("time", var_name="metric")
    return pd.concat([along_time, pd.DataFrame(reached, columns=["metric", "value"])])


EXPERIMENT = Experiment(
    quick=CohortSettings(
        datasets=("gbsg",),
        methods=("mlp", "kan", "mlp-plain", "km", "km-plain", "naive", "cox"),
        replications=3,
    ),
    full=CohortSettings(datasets=tuple(COHORTS), methods=METHODS, replications=25),
    cells=method_cells,
    run_cell=run_cell,
    prepare=prepare,
)
