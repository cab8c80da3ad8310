"""``quantile-uci``: NQRegressor beside two standard tools, on real tables."""

import time
from typing import Any

import numpy as np
import pandas as pd

from nqkit.core.validation import Array
from nqkit.data.uci import UCI_TABLES
from nqkit.experiments.engine.experiment import Cell, Experiment
from nqkit.experiments.engine.own_models import SEEDS, as_head, is_model
from nqkit.experiments.own_table import fit_and_predict
from nqkit.experiments.table_datasets import OnTables
from nqkit.experiments.uci_cells import OVERLAP, fetch_tables, load_table, split_cells
from nqkit.quantiles import DEFAULT_LEVELS, NQRegressor, coverage, crossing_rate, pinball_loss
from nqkit.quantiles.intervals import central_interval

METHODS = ("nq", "nq-conformal", "linear", "boosting")
LEVELS = np.array(DEFAULT_LEVELS)
COVERAGE = 0.8
CALIBRATION_SHARE = 0.2


class UCISettings(OnTables):
    """Replication k is standard split k. A table with fewer splits runs those that it has."""

    known_datasets = UCI_TABLES
    known_methods = METHODS
    own_function = "a head(v, g)"


def _predict(
    method: Any, X: Array, y: Array, X_test: Array, seed: int, device: str
) -> tuple[Array, Array]:
    """Quantiles and intervals at the test rows. Every method keeps its defaults."""
    if method in ("linear", "boosting") or is_model(method):
        quantiles = fit_and_predict(method, X, y, X_test, LEVELS, seed=seed, device=device)
        return quantiles, central_interval(quantiles, LEVELS, COVERAGE)
    model = NQRegressor(
        head=as_head(method) if callable(method) else "nq", device=device, random_state=seed
    )
    if method == "nq-conformal":
        # A split lists its rows in random order, so the first ones are a fair sample.
        held = round(CALIBRATION_SHARE * len(y))
        model.fit(X[held:], y[held:]).calibrate(X[:held], y[:held])
    else:
        model.fit(X, y)
    return model.predict_quantiles(X_test), model.predict_interval(X_test, COVERAGE)


def run_cell(settings: UCISettings, cell: Cell, device: str) -> pd.DataFrame:
    """Fit on each split's training rows, and score on its test rows in the units of y."""
    table, rows = load_table(settings, cell["dataset"]), []
    for k in range(*cell["replications"]):
        train, test = table.split(k)
        start = time.perf_counter()
        quantiles, intervals = _predict(
            settings.method_of(cell),
            table.X[train],
            table.y[train],
            table.X[test],
            settings.seed_of(k) % SEEDS,
            device,
        )
        scores = {
            "seconds": time.perf_counter() - start,
            "check_loss": pinball_loss(table.y[test], quantiles, LEVELS),
            "coverage": coverage(table.y[test], intervals),
            "width": float(np.diff(intervals).mean()),
            "crossing": crossing_rate(quantiles),
        }
        rows += [{"replication": k, "metric": name, "value": v} for name, v in scores.items()]
    return pd.DataFrame(rows).assign(dataset=cell["dataset"], method=cell["method"])


EXPERIMENT = Experiment(
    quick=UCISettings(datasets=("yacht",), methods=METHODS, replications=2, cell_size=1),
    full=UCISettings(datasets=tuple(UCI_TABLES), methods=METHODS, replications=20, cell_size=1),
    cells=split_cells,
    run_cell=run_cell,
    prepare=fetch_tables,
    score="check_loss",
    overlap=OVERLAP,
)
