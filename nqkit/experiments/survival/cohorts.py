"""``survival-cohorts``: four backbones, two losses and the baselines, on five real cohorts."""

import numpy as np
import pandas as pd

from nqkit.data.cohorts import COHORTS, Cohort, load_cohort
from nqkit.experiments.engine.experiment import Cell, Experiment, method_cells
from nqkit.experiments.engine.own_models import SEEDS
from nqkit.experiments.survival.scoring import score_method
from nqkit.experiments.table_datasets import OnTables
from nqkit.survival import default_horizon, ipcw_weights, weighted_quantiles
from nqkit.survival.study import METHODS, split_cohort

CURVE_POINTS = 41


class CohortSettings(OnTables):
    """Replication k is a random split. ``methods`` may hold your own backbones and estimators."""

    known_datasets = COHORTS
    known_methods = METHODS
    own_function = "a backbone(inputs, width)"
    censored = True


def load(settings: CohortSettings, dataset: str) -> Cohort:
    """A cohort of the course's, or the user's."""
    if not settings.is_own(dataset):
        return load_cohort(dataset)
    X, y, _ = settings.own_table(dataset)
    return Cohort(pd.DataFrame(X), pd.DataFrame({"time": y[:, 0], "event": y[:, 1] == 1}), "", 0)


def prepare(settings: CohortSettings) -> None:
    """Download or read now, so that a bad file is one error and not one per cell."""
    for dataset in settings.datasets:
        cohort = load(settings, dataset)
        split_cohort(cohort.X, cohort.y, seed=0)


def run_cell(settings: CohortSettings, cell: Cell, device: str) -> pd.DataFrame:
    """Fit one method to a batch of splits. The first cell of ``km`` also describes the cohort."""
    cohort = load(settings, cell["dataset"])
    splits = [split_cohort(cohort.X, cohort.y, seed=s % SEEDS) for s in settings.seeds_of(cell)]
    rows = score_method(settings, cell, splits, device)
    if cell["method"] == "km" and cell["replications"][0] == 0:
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
        methods=(
            "mlp",
            "kan",
            "mlp-plain",
            "kan-plain",
            "transkan-plain",
            "km",
            "km-plain",
            "naive",
            "cox",
        ),
        replications=3,
    ),
    full=CohortSettings(datasets=tuple(COHORTS), methods=METHODS, replications=25),
    cells=method_cells,
    run_cell=run_cell,
    prepare=prepare,
    score="horizon_score",
    overlap=0.2 / 0.8,
)
