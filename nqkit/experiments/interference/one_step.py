"""``interference-one-step``: three outcome models and three estimators, against the exact value.

The ``datasets`` are the authors' three designs, and ``invariance``: the outcome model's own
error on ``nonlinear-1`` against the number of days, beside that of the method ``ordinary``.
"""

from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from nqkit.core.validation import check_count, check_share
from nqkit.errors import UserError
from nqkit.experiments.engine.experiment import Cell, Experiment
from nqkit.experiments.engine.own_code import method_name
from nqkit.experiments.interference.methods import LogSettings, estimate_rows
from nqkit.interference import Design, Log
from nqkit.interference.designs import DESIGNS
from nqkit.interference.networks import MODELS, OrdinaryNetwork
from nqkit.interference.one_step import cross_fit
from nqkit.interference.regression import Inputs, OutcomeModel, Problem, builder, regress

TOLERANCE = 0.5
TEST_DAYS = 1000


@dataclass(frozen=True, kw_only=True)
class OneStepSettings(LogSettings):
    """Settings of ``interference-one-step``.

    Attributes
    ----------
    sides : tuple of int
        Of the square grid.
    kappas : tuple of float
        The policies. All are evaluated at the default tolerance.
    tolerances : tuple of float
        Further tolerances, for the last of the policies.
    sizes : tuple of int
        The numbers of days in the ``invariance`` study, which runs on the first of the grids.
    """

    known_datasets = (*DESIGNS, "invariance")
    known_methods = (*MODELS, "ordinary")
    axes = ("sides", "sizes")
    cell_size: int = 20
    sides: tuple[int, ...]
    kappas: tuple[float, ...]
    tolerances: tuple[float, ...]
    sizes: tuple[int, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("sides", min(self.sides))
        check_count("sizes", min(self.sizes))
        for kappa in self.kappas:
            check_share("Each kappa", kappa)
        if not all(0 <= tolerance < np.inf for tolerance in self.tolerances):
            raise UserError("tolerances must be finite and 0 or more. 100 lets every pattern pass.")
        if not cells(self):
            raise UserError("The method 'ordinary' runs only on the dataset 'invariance'.")


def cells(settings: OneStepSettings) -> list[Cell]:
    """One cell per design and grid, or per number of days; and per method and batch."""
    found = []
    for dataset, method in product(settings.datasets, map(method_name, settings.methods)):
        if dataset == "invariance":
            points = [{"side": settings.sides[0], "n": n} for n in settings.sizes]
        else:
            points = [{"side": side} for side in settings.sides if method != "ordinary"]
        for point, batch in product(points, settings.batches()):
            found.append({"dataset": dataset, "method": method, "replications": batch} | point)
    return found


def run_cell(settings: OneStepSettings, cell: Cell, device: str) -> pd.DataFrame:
    """Fit one method to a batch of logs."""
    seeds = settings.seeds_of(cell)
    study = _invariance if cell["dataset"] == "invariance" else _estimates
    rows = study(settings, cell, settings.method_of(cell), seeds, device)
    rows["replication"] += cell["replications"][0]
    return rows.assign(dataset=cell["dataset"], method=cell["method"], side=cell["side"])


def _estimates(
    settings: OneStepSettings, cell: Cell, method: Any, seeds: list[int], device: str
) -> pd.DataFrame:
    design = Design(cell["dataset"], cell["side"])
    logs = [design.sample(settings.days, seed=seed) for seed in seeds]
    fits = cross_fit(logs, seeds, method, steps=settings.steps, device=device)
    points = [(kappa, TOLERANCE) for kappa in settings.kappas]
    points += [(settings.kappas[-1], t) for t in settings.tolerances if t != TOLERANCE]
    rows = []
    for (r, fit), (kappa, tolerance) in product(enumerate(fits), points):
        result = fit.evaluate(fit.log.target_actions(design.policy(kappa)), tolerance)
        columns = {"replication": r, "kappa": kappa, "tolerance": tolerance}
        rows += estimate_rows(result, design.value(kappa), **columns)
    return pd.DataFrame(rows)


def _invariance(
    settings: OneStepSettings, cell: Cell, method: Any, seeds: list[int], device: str
) -> pd.DataFrame:
    """Each fit gets the best of three lengths of training, judged on further noisy days."""
    design, n = Design("nonlinear-1", cell["side"]), cell["n"]
    logs = [design.sample(n + 2 * TEST_DAYS, seed=seed) for seed in seeds]
    problems = [
        Problem(Inputs.of(X[:n], False), X[:n], log.actions[:n], log.outcomes[:n], seed)
        for log, seed in zip(logs, seeds, strict=True)
        for X in [log.states]
    ]
    ordinary = partial(OrdinaryNetwork, design.graph, 2)
    make = ordinary if method == "ordinary" else builder(logs[0], method, False)
    lengths = max(1, settings.steps // 4), settings.steps, 4 * settings.steps
    candidates = zip(*(regress(make, problems, steps, device) for steps in lengths), strict=True)

    def errors(log: Log, model: OutcomeModel) -> tuple[float, float]:
        X, A = log.states[n:], log.actions[n:]
        f = model.predict(X, A)
        noisy, exact = np.square(f - log.outcomes[n:]), np.square(f - design.mean_outcome(X, A))
        return noisy[:TEST_DAYS].mean(), exact[TEST_DAYS:].mean()

    values = [
        min(errors(log, m) for m in own)[1] for log, own in zip(logs, candidates, strict=True)
    ]
    columns = {"replication": range(len(seeds)), "metric": "outcome_error", "n": n}
    return pd.DataFrame(columns | {"value": values})


EXPERIMENT = Experiment(
    quick=OneStepSettings(
        datasets=("nonlinear-1",),
        methods=tuple(MODELS),
        replications=5,
        days=100,
        sides=(5,),
        kappas=(0.2, 0.4, 0.6, 0.8),
        tolerances=(0.1, 0.25, 1.0, 2.0),
        sizes=(16, 64),
    ),
    full=OneStepSettings(
        datasets=(*DESIGNS, "invariance"),
        methods=(*MODELS, "ordinary"),
        replications=40,
        days=100,
        sides=(5, 10),
        kappas=(0.2, 0.4, 0.6, 0.8),
        tolerances=(0.03, 0.1, 0.25, 1.0, 2.0, 10.0),
        sizes=(16, 32, 64, 128, 256, 512, 1024),
    ),
    cells=cells,
    run_cell=run_cell,
)
