"""``survival-simulation``: censored networks and baselines, where the true quantiles are known."""

from dataclasses import dataclass
from itertools import product

import pandas as pd

from nqkit.core.validation import check_count
from nqkit.experiments.experiment import Cell, Experiment
from nqkit.experiments.own_code import find_method, method_name
from nqkit.experiments.settings import OwnMethodSettings
from nqkit.survival.simulations import DESIGNS
from nqkit.survival.study import METHODS, TRUTH, draw_split, score_method


@dataclass(frozen=True, kw_only=True)
class SimulationSettings(OwnMethodSettings):
    """Settings of ``survival-simulation``.

    Attributes
    ----------
    methods : tuple
        Names of methods, ``"truth"``, and backbones of your own: functions
        ``backbone(inputs, width)`` or ``"FILE.py:backbone"``.
    sizes : tuple of int
        Training sizes N.
    test_size : int
        Fresh test rows per replication.
    """

    known_methods = (*METHODS, TRUTH)
    sizes: tuple[int, ...]
    test_size: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("datasets", DESIGNS)
        check_count("sizes", min(self.sizes), minimum=40)
        check_count("test_size", self.test_size, minimum=40)


def cells(settings: SimulationSettings) -> list[Cell]:
    """One cell per size, design, method and batch of replications."""
    names = map(method_name, settings.methods)
    grid = product(settings.sizes, settings.datasets, names, settings.batches())
    return [
        {"n": n, "dataset": dataset, "method": name, "replications": batch}
        for n, dataset, name, batch in grid
    ]


def run_cell(settings: SimulationSettings, cell: Cell, device: str) -> pd.DataFrame:
    """Fit one method to a batch of samples, and measure it on fresh rows."""
    design, numbers = DESIGNS[cell["dataset"]], range(*cell["replications"])
    splits = [
        draw_split(design, cell["n"], seed=settings.seed_of(r), test_size=settings.test_size)
        for r in numbers
    ]
    rows = score_method(find_method(settings.methods, cell["method"]), splits, device, design)
    rows["replication"] += numbers.start
    return rows.assign(dataset=cell["dataset"], method=cell["method"], n=cell["n"])


EXPERIMENT = Experiment(
    quick=SimulationSettings(
        datasets=("exp", "cut"),
        methods=("mlp", "mlp-plain", "naive", "cox", TRUTH),
        replications=3,
        sizes=(1500,),
        test_size=2000,
    ),
    full=SimulationSettings(
        datasets=tuple(DESIGNS),
        methods=(*METHODS, TRUTH),
        replications=25,
        sizes=(150, 750, 1500),
        test_size=5000,
    ),
    cells=cells,
    run_cell=run_cell,
)
