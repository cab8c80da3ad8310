"""``rl-chain``: Algorithm 1 where the truth is known exactly.

The ``datasets`` name the studies:

``chain``
    Each method's quantiles on the risky chain, against the exact ones.
``errors``
    Regret on random processes with skewed rewards, as one of N, M and K is lowered.
``normal``, ``t2``, ``t1.5`` and ``skewed``
    Each method's regret on random processes with that noise in the rewards.
"""

from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from nqkit import rl
from nqkit.core.validation import check_count
from nqkit.experiments.engine.experiment import Cell, Experiment
from nqkit.experiments.engine.own_code import method_name
from nqkit.experiments.engine.settings import Settings
from nqkit.experiments.rl.control import as_agent
from nqkit.quantiles import crossing_rate
from nqkit.rl.mdp import NOISES, FiniteMDP
from nqkit.rl.named_agents import AGENTS

HUBER = "nq-huber"  # NQ-Net at kappa = 1. All others use the slides' loss, kappa = 0.
CHAIN = {"samples": 2000, "iterations": 20, "quantiles": 32}
RANDOM_PROCESS = {"samples": 2000, "iterations": 30, "quantiles": 16}


@dataclass(frozen=True, kw_only=True)
class ChainSettings(Settings):
    """Settings of ``rl-chain``. ``methods`` may hold agents of your own.

    Attributes
    ----------
    sizes, iterations, quantiles : tuple of int
        The N, M and K of the ``errors`` study. Each varies with the other two at their largest.
    """

    known_datasets = ("chain", "errors", *NOISES)
    known_methods = (*AGENTS, HUBER)
    axes = ("sizes", "iterations", "quantiles")
    cell_size: int = 5
    sizes: tuple[int, ...]
    iterations: tuple[int, ...]
    quantiles: tuple[int, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("sizes", "iterations", "quantiles"):
            check_count(name, min(getattr(self, name)))


def cells(settings: ChainSettings) -> list[Cell]:
    """One cell per study, choice of N, M and K, method and batch of replications."""
    ranges = dict(
        zip(CHAIN, (settings.sizes, settings.iterations, settings.quantiles), strict=True)
    )
    largest = {name: max(values) for name, values in ranges.items()}
    lowered = [largest | {name: v} for name in ranges for v in ranges[name] if v < largest[name]]
    choices = {"chain": [CHAIN], "errors": [largest, *lowered]}
    return [
        {"dataset": dataset, "method": method, "replications": batch, "sizes": sizes}
        for dataset in settings.datasets
        for sizes, method, batch in product(
            choices.get(dataset, [RANDOM_PROCESS]),
            map(method_name, settings.methods),
            settings.batches(),
        )
    ]


def run_cell(settings: ChainSettings, cell: Cell, device: str) -> pd.DataFrame:
    """Run Algorithm 1 once per replication. Each has its own random process."""
    method, sizes, rows = as_agent(settings.method_of(cell)), cell["sizes"], []
    options: dict[str, Any] = {"agent": "nq", "kappa": 1} if method == HUBER else {"agent": method}
    for replication in range(*cell["replications"]):
        seed = settings.seed_of(replication)
        noise = "skewed" if cell["dataset"] == "errors" else cell["dataset"]
        make: Any = partial(rl.random_mdp, noise, seed=seed)
        make = partial(rl.RiskyChain, start=None) if cell["dataset"] == "chain" else make
        agent = rl.fitted_iterations(make, seed=seed, device=device, **sizes, **options)[-1]
        for metric, value in _measure(agent, make()).items():
            rows.append({"replication": replication, "metric": metric, "value": value})
    columns = {"n": sizes["samples"], "M": sizes["iterations"], "K": sizes["quantiles"]}
    return pd.DataFrame(rows).assign(dataset=cell["dataset"], method=cell["method"], **columns)


def _measure(agent: rl.Agent, process: FiniteMDP) -> dict[str, float]:
    states, best = range(process.states), process.optimal_policy()
    q = np.array([agent.q_values(s) for s in states])
    metrics = {
        "regret": process.regret(q.argmax(axis=1)),
        "q_error": np.abs(q - process.q_values(best)).mean(),
        "optimal": np.array_equal(q.argmax(axis=1), best),
    }
    if isinstance(process, rl.RiskyChain) and isinstance(agent, rl.QuantileAgent):
        Z = np.concatenate([agent.quantiles(s) for s in states])
        exact = process.exact_quantiles(Z.shape[-1]).reshape(Z.shape)
        metrics |= {"error": np.abs(Z - exact).mean(), "crossing": crossing_rate(Z)}
    return {name: float(value) for name, value in metrics.items()}


EXPERIMENT = Experiment(
    quick=ChainSettings(
        datasets=("chain", "t1.5"),
        methods=("nq", "dqn"),
        replications=1,
        sizes=(125, 2000),
        iterations=(2, 16),
        quantiles=(1, 16),
    ),
    full=ChainSettings(
        datasets=("chain", "errors", *NOISES),
        methods=("nq", "nq-relu", "qr", "nc-qr", HUBER, "dqn"),
        replications=20,
        sizes=(125, 250, 500, 1000, 2000, 4000),
        iterations=(1, 2, 4, 8, 16, 32),
        quantiles=(1, 2, 4, 8, 16, 32),
    ),
    cells=cells,
    run_cell=run_cell,
    score="regret",
    packages=("gymnasium",),
)
