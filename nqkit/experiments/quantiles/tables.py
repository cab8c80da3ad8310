"""``quantile-tables``: the talk's simulation study."""

from dataclasses import dataclass

import pandas as pd

from nqkit.core.validation import DEFAULT_LEVELS, check_count
from nqkit.experiments.engine.experiment import Cell, Experiment, method_cells
from nqkit.experiments.engine.settings import Settings
from nqkit.experiments.quantiles.own_fits import fit_any
from nqkit.quantiles.simulations import STUDY_MODELS, simulation
from nqkit.quantiles.study import (
    METHODS,
    PROTOCOLS,
    draw_replication,
    measure,
    protocol_settings,
    sort_outputs,
)


@dataclass(frozen=True, kw_only=True)
class TableSettings(Settings):
    """Settings of ``quantile-tables``.

    Attributes
    ----------
    methods : tuple
        Names of methods, and your own heads ``head(v, g)`` and estimators.
    sizes : tuple of int
        Training sizes N. Early stopping uses a further N / 4 rows.
    protocols : tuple of str
        ``"slides"``, ``"authors"`` or both; see ``nqkit.quantiles.protocol_settings``.
    test_size : int
        Fresh test points per replication.
    """

    known_datasets = STUDY_MODELS
    known_methods = METHODS
    own_function = "a head(v, g)"
    axes = ("sizes", "protocols")
    sizes: tuple[int, ...]
    protocols: tuple[str, ...]
    test_size: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("protocols", PROTOCOLS)
        check_count("test_size", self.test_size)
        for n in self.sizes:
            check_count("sizes", n, minimum=4)


def cells(settings: TableSettings) -> list[Cell]:
    """One cell per protocol, size, model, method and batch of replications."""
    every = method_cells(settings, protocol=settings.protocols, n=settings.sizes)
    # DQR's cells serve sorted DQR too, which is the same fit.
    return [c for c in every if c["method"] != "dqr-sorted" or "dqr" not in settings.methods]


def methods_of(settings: TableSettings, cell: Cell) -> list[str]:
    """Those that a cell gives rows for."""
    both = cell["method"] == "dqr" and "dqr-sorted" in settings.methods
    return ["dqr", "dqr-sorted"] if both else [cell["method"]]


def run_cell(settings: TableSettings, cell: Cell, device: str) -> pd.DataFrame:
    """Fit one method to a batch of samples, and measure it on fresh points."""
    name, n, model = cell["method"], cell["n"], simulation(cell["dataset"])
    method = settings.method_of(cell)
    seeds = settings.seeds_of(cell)
    samples = [draw_replication(model, n, seed=seed) for seed in seeds]
    training = protocol_settings(cell["protocol"], n, method)
    fitted = {name: fit_any(method, samples, DEFAULT_LEVELS, settings=training, device=device)}
    if name == "dqr" and "dqr-sorted" in settings.methods:
        fitted["dqr-sorted"] = [sort_outputs(fit) for fit in fitted["dqr"]]
    rows = pd.concat(
        measure(fits, model, seeds=seeds, test_size=settings.test_size, device=device).assign(
            method=label
        )
        for label, fits in fitted.items()
    )
    rows["replication"] -= settings.seed_of(0)
    return rows.assign(dataset=cell["dataset"], n=n, protocol=cell["protocol"])


EXPERIMENT = Experiment(
    quick=TableSettings(
        datasets=("linear",),
        methods=("nq", "dqr", "dqr-sorted", "dqr-softplus", "nc-qr", "dqrp"),
        replications=4,
        sizes=(512,),
        protocols=("slides",),
        test_size=10_000,
    ),
    full=TableSettings(
        datasets=tuple(STUDY_MODELS),
        methods=("nq", "nq-relu", "dqr", "dqr-sorted", "dqr-softplus", "nc-qr", "dqrp"),
        replications=100,
        sizes=(512, 2048),
        protocols=PROTOCOLS,
        test_size=100_000,
    ),
    cells=cells,
    run_cell=run_cell,
    methods_of=methods_of,
    only=lambda cell, methods: cell | {"method": methods[0]},
    score="mean_L1",
)
