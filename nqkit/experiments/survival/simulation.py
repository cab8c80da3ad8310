"""``survival-simulation``: censored networks and baselines, where the true quantiles are known."""

from dataclasses import dataclass

import pandas as pd

from nqkit.core.validation import check_count
from nqkit.experiments.engine.experiment import Cell, Experiment, method_cells
from nqkit.experiments.engine.settings import Settings
from nqkit.experiments.survival.scoring import TRUTH, score_method
from nqkit.survival.simulations import DESIGNS
from nqkit.survival.study import METHODS, draw_split


@dataclass(frozen=True, kw_only=True)
class SimulationSettings(Settings):
    """Settings of ``survival-simulation``.

    Attributes
    ----------
    methods : tuple
        Names of methods, ``"truth"``, and your own backbones and estimators.
    sizes : tuple of int
        Training sizes N.
    test_size : int
        Fresh test rows per replication.
    """

    known_datasets = DESIGNS
    known_methods = (*METHODS, TRUTH)
    own_function = "a backbone(inputs, width)"
    axes = ("sizes",)
    sizes: tuple[int, ...]
    test_size: int

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("sizes", min(self.sizes), minimum=40)
        check_count("test_size", self.test_size, minimum=40)


def run_cell(settings: SimulationSettings, cell: Cell, device: str) -> pd.DataFrame:
    """Fit one method to a batch of samples, and measure it on fresh rows."""
    design, sizes = DESIGNS[cell["dataset"]], {"n": cell["n"], "test_size": settings.test_size}
    splits = [draw_split(design, seed=seed, **sizes) for seed in settings.seeds_of(cell)]
    rows = score_method(settings, cell, splits, device, design)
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
    cells=lambda settings: method_cells(settings, n=settings.sizes),
    run_cell=run_cell,
    score="horizon_score",
)
