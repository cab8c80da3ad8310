"""``interference-rideshare``: the estimators over time, against values found by playing.

The ``datasets`` are the cities ``grid`` and ``chicago``, and ``tabular``: three regions with an
infinite horizon, an exact value, a policy of their own, and the further method ``table``. The
methods of ``WIDER`` give PIE more to see than one ring of neighbours.
"""

import re
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from nqkit import interference
from nqkit.errors import UserError
from nqkit.experiments.engine.experiment import Cell, Experiment
from nqkit.experiments.engine.own_code import method_name
from nqkit.experiments.interference.methods import LogSettings, estimate_rows
from nqkit.interference.cities import CITIES, City
from nqkit.interference.logs import Log, Policy
from nqkit.interference.networks import MODELS
from nqkit.interference.over_time import evaluate_over_time

POLICY_NAME = re.compile(r"(supply|demand|busiest)-(\d+)")
TRUTH_SEED = 2**62  # Far from those of the logs.
WIDER: dict[str, dict[str, Any]] = {
    "pie-two-rings": {"hops": 2},
    "pie-pooled": {"pooled": True},
    "pie-numbered": {"hops": 2},  # And each region's number joins its state.
}


@dataclass(frozen=True, kw_only=True)
class RideSettings(LogSettings):
    """Settings of ``interference-rideshare``.

    Attributes
    ----------
    policies : tuple of str
        ``supply-K`` and ``demand-K`` subsidise the K regions that lead in it at each step, and
        ``busiest-K`` always those of the highest mean demand.
    """

    known_datasets = (*CITIES, "tabular")
    known_methods = (*MODELS, "table", *WIDER)
    axes = ("policies",)
    cell_size: int = 5
    policies: tuple[str, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.policies:
            if not POLICY_NAME.fullmatch(str(name)):
                raise UserError(f"Unknown policy {name!r}. Write supply-5, demand-5 or busiest-5.")
        if not cells(self):
            raise UserError("The method 'table' runs only on the dataset 'tabular'.")


def cells(settings: RideSettings) -> list[Cell]:
    """One cell per city, policy, method and batch of logs."""
    return [
        {"dataset": dataset, "policy": policy, "method": method, "replications": batch}
        for dataset in settings.datasets
        for policy in (["top-1"] if dataset == "tabular" else settings.policies)
        for method, batch in product(map(method_name, settings.methods), settings.batches())
        if method != "table" or dataset == "tabular"
    ]


def _policy(name: str, city: City) -> Policy:
    kind, _, k = name.partition("-")
    busiest = interference.top_k(int(k))(city.rates.mean(axis=0)[:, None])  # Also checks k.
    if kind == "busiest":
        return interference.fixed_regions(np.flatnonzero(busiest))
    return interference.top_k(int(k), feature=["demand", "supply"].index(kind))


def _numbered(log: Log) -> Log:
    numbers = np.broadcast_to(np.arange(log.graph.regions), log.actions.shape)
    states = np.concatenate([log.states, numbers[..., None]], axis=-1)
    return Log(states, log.actions, log.outcomes, log.graph, log.propensity)


def prepare(settings: RideSettings) -> None:
    """Download, and check each k against each city."""
    for dataset in set(settings.datasets) & set(CITIES):
        city = interference.city(dataset)
        for name in settings.policies:
            _policy(name, city)


def run_cell(settings: RideSettings, cell: Cell, device: str) -> pd.DataFrame:
    """Evaluate one policy with one method, on a batch of logs."""
    numbers, method = range(*cell["replications"]), settings.method_of(cell)
    seeds, tabular = settings.seeds_of(cell), cell["dataset"] == "tabular"
    if tabular:
        case = interference.ThreeRegions()
        policy, truth, sample = case.policy, case.value(), case.sample
    else:
        city = interference.city(cell["dataset"])
        policy = _policy(cell["policy"], city)
        truth, sample = city.value(policy, seed=TRUTH_SEED), city.log  # type: ignore[assignment]
    logs = [sample(settings.days, seed=seed) for seed in seeds]
    if method == "table":
        results = [case.estimate(log, seed=seed) for log, seed in zip(logs, seeds, strict=True)]
    else:
        targets = [log.target_actions(policy) for log in logs]
        options: dict[str, Any] = {"horizon": "infinite" if tabular else "finite"}
        options["steps"] = settings.steps
        if method == "pie-numbered":
            logs = [_numbered(log) for log in logs]
        if isinstance(method, str) and method in WIDER:
            method, options = "pie", options | WIDER[method]
        results = evaluate_over_time(logs, targets, seeds, method, device=device, **options)
    pairs = zip(numbers, results, strict=True)
    rows = [row for r, result in pairs for row in estimate_rows(result, truth, replication=r)]
    return pd.DataFrame(rows).assign(**{key: cell[key] for key in ("dataset", "method", "policy")})


EXPERIMENT = Experiment(
    quick=RideSettings(
        datasets=("grid",), methods=tuple(MODELS), replications=2, days=200, policies=("supply-5",)
    ),
    full=RideSettings(
        datasets=(*CITIES, "tabular"),
        methods=(*MODELS, "table", *WIDER),
        replications=20,
        days=200,
        policies=("supply-5", "supply-10", "busiest-10"),
    ),
    cells=cells,
    run_cell=run_cell,
    prepare=prepare,
)
