"""What both survival experiments do in a cell: fit one method to some splits, and score it."""

from functools import partial

import pandas as pd

from nqkit.experiments.engine.experiment import Cell
from nqkit.experiments.engine.own_code import PLAIN
from nqkit.experiments.engine.settings import Settings
from nqkit.experiments.survival.own_fits import fit_splits
from nqkit.survival.simulations import Design
from nqkit.survival.study import PAPER_LEVELS, Predictor, Split, fit_method, measure

TRUTH = "truth"  # In a simulation, the true quantiles are scored like a method.


def score_method(
    settings: Settings, cell: Cell, splits: list[Split], device: str, design: Design | None = None
) -> pd.DataFrame:
    """The rows of ``measure`` for each of the cell's replications."""
    if design is not None and cell["method"] == TRUTH:
        predictors: list[Predictor] = [partial(design.quantiles, levels=PAPER_LEVELS)] * len(splits)
    elif isinstance(method := settings.method_of(cell), str):
        predictors = fit_method(method, splits, device=device)
    else:
        loss = "plain" if cell["method"].endswith(PLAIN) else "horizon"
        predictors = fit_splits(method, splits, loss, device)
    return pd.concat(
        measure(split, predict(split.test.X), design).assign(replication=r)
        for r, split, predict in zip(range(*cell["replications"]), splits, predictors, strict=True)
    )
