"""``quantile-rates``: the error decomposition and the convergence rates, measured.

The ``datasets`` name the three studies:

``capacity``
    Excess risk on ``wave`` against the network's width, with no early stopping.
``holder-BETA-dD``, such as ``holder-1.5-d2``
    Excess risk against N, for a target of smoothness BETA in D dimensions.
``manifold`` and ``cube``
    Excess risk against the ambient dimension, for X near a surface or filling the cube.
"""

import re
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from nqkit.core import Fit, Replication, Training, choose_device, train
from nqkit.core.statistics import midpoints
from nqkit.core.validation import Array, check_choice, check_count
from nqkit.errors import UserError
from nqkit.experiments.engine.experiment import Cell, Experiment
from nqkit.experiments.engine.own_code import Own, method_name
from nqkit.experiments.engine.own_models import as_head, is_model
from nqkit.experiments.engine.settings import Settings
from nqkit.experiments.quantiles.own_fits import fit_any
from nqkit.quantiles import (
    QuantileNetwork,
    draw_replication,
    excess_risk,
    fit_method,
    holder_model,
    pinball_loss,
    predict,
    simulation,
    support_model,
)
from nqkit.quantiles.networks import HEADS
from nqkit.quantiles.risk import normal_excess_risk
from nqkit.quantiles.simulations import Simulation

LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)
INTRINSIC_DIMENSION = 2
WIDTH = 64
TEST_SIZE = 20_000
HOLDER_NAME = re.compile(r"holder-(\d*\.?\d*[1-9]\d*(?:\.\d+)?)-d([1-9]\d*)")


@dataclass(frozen=True, kw_only=True)
class RateSettings(Settings):
    """Settings of ``quantile-rates``.

    Attributes
    ----------
    sizes : tuple of int
        The N of the ``holder`` studies.
    widths, capacity_sizes : tuple of int
        The total widths and the N of the ``capacity`` study.
    dimensions, support_size
        The ambient dimensions and the N of the ``manifold`` and ``cube`` studies.
    steps : int
        The most optimiser steps that a fit takes.
    """

    known_methods = HEADS
    own_function = "a head(v, g)"
    axes = ("sizes", "widths", "dimensions")
    sizes: tuple[int, ...]
    widths: tuple[int, ...]
    capacity_sizes: tuple[int, ...]
    dimensions: tuple[int, ...]
    support_size: int
    steps: int

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.datasets:
            if not HOLDER_NAME.fullmatch(str(name)):
                check_choice("dataset", name, ("capacity", "manifold", "cube", "holder-0.5-d1"))
        least = {"sizes": 4, "capacity_sizes": 4, "widths": 2, "dimensions": INTRINSIC_DIMENSION}
        for name, minimum in least.items():
            check_count(name, min(getattr(self, name)), minimum)
        check_count("support_size", self.support_size, 4)
        check_count("steps", self.steps)
        if not cells(self):
            raise UserError(
                "The study 'capacity' varies a network's width, so it takes heads only."
            )


def cells(settings: RateSettings) -> list[Cell]:
    """One cell per point on a curve, method and batch of replications."""
    points: list[dict[str, Any]] = []
    for dataset in settings.datasets:
        if dataset == "capacity":
            points += [{"dataset": dataset, "width": width} for width in settings.widths]
        elif dataset in ("manifold", "cube"):
            n = settings.support_size
            points += [{"dataset": dataset, "n": n, "d": d} for d in settings.dimensions]
        else:
            points += [{"dataset": dataset, "n": n} for n in settings.sizes]
    return [
        point | {"method": method_name(method), "replications": batch}
        for point, method, batch in product(points, settings.methods, settings.batches())
        if not ("width" in point and isinstance(method, Own) and is_model(method.code))
    ]


def run_cell(settings: RateSettings, cell: Cell, device: str) -> pd.DataFrame:
    """Measure one point of one curve."""
    seeds = settings.seeds_of(cell)
    study = _capacity if cell["dataset"] == "capacity" else _early_stopped
    rows = pd.concat(study(settings, cell, seeds, device))
    rows["replication"] = rows.index + cell["replications"][0]
    return rows.assign(dataset=cell["dataset"], method=cell["method"])


def _standardise(x: Any) -> Any:
    """Centre uniform covariates and give them variance 1. Small networks train far better so."""
    return (x - 0.5) * 12**0.5


def _sample(model: Simulation, n: int, seed: int) -> Replication:
    drawn = draw_replication(model, n, seed=seed)
    parts = [(_standardise(x), y) for x, y in (drawn.train, drawn.validation or ())]
    return Replication(*parts, seed=seed)


def _training(n: int, steps: int) -> Training:
    batch_size = min(n, 256)
    steps_per_epoch = -(-n // batch_size)
    return Training(
        learning_rate=0.005,
        batch_size=batch_size,
        max_epochs=max(1, steps // steps_per_epoch),
        patience=max(1, steps // steps_per_epoch // 5),
        averaging=0.98,
    )


def _excess(fit: Fit, model: Simulation, seed: int) -> float:
    X = model.covariates(TEST_SIZE, seed=np.random.default_rng([seed, 4]))
    return excess_risk(predict(fit.model, _standardise(X)), X, model, LEVELS)


def _early_stopped(
    settings: RateSettings, cell: Cell, seeds: list[int], device: str
) -> list[pd.DataFrame]:
    if name := HOLDER_NAME.fullmatch(cell["dataset"]):
        models = [holder_model(float(name[1]), int(name[2]))] * len(seeds)
        columns = {"beta": float(name[1]), "d": int(name[2])}
    else:
        intrinsic = INTRINSIC_DIMENSION if cell["dataset"] == "manifold" else None
        models = [support_model(cell["d"], intrinsic, seed=seed) for seed in seeds]
        columns = {"d": cell["d"]}
    n = cell["n"]
    fits = fit_any(
        settings.method_of(cell),
        [_sample(model, n, seed) for model, seed in zip(models, seeds, strict=True)],
        LEVELS,
        settings=_training(n, settings.steps),
        hidden=(WIDTH,) * 3,
        device=device,
    )
    values = list(map(_excess, fits, models, seeds))
    return [pd.DataFrame({"metric": "excess_risk", "value": values, "n": n} | columns)]


def _capacity(
    settings: RateSettings, cell: Cell, seeds: list[int], device: str
) -> list[pd.DataFrame]:
    model, hidden = simulation("wave"), (cell["width"],) * 3
    head = as_head(settings.method_of(cell))
    floor = _approximation(model, head, hidden, seeds, settings.steps, device)
    tables = []
    for n in settings.capacity_sizes:
        samples = [replace(_sample(model, n, seed), validation=None) for seed in seeds]
        training = _training(n, settings.steps)
        fits = fit_method(head, samples, LEVELS, settings=training, hidden=hidden, device=device)
        total = np.array([_excess(fit, model, seed) for fit, seed in zip(fits, seeds, strict=True)])
        metrics = {
            "excess_risk": total,
            "approximation": floor,
            "stochastic": total - floor,
            "training_excess": [
                _training_excess(*pair, model) for pair in zip(fits, samples, strict=True)
            ],
        }
        size = sum(parameter.numel() for parameter in fits[0].model.parameters())
        columns = {"n": n, "width": cell["width"], "parameters": size}
        tables += [pd.DataFrame({"metric": k, "value": v} | columns) for k, v in metrics.items()]
    return tables


def _training_excess(fit: Fit, sample: Replication, model: Simulation) -> float:
    """The slides' R_N: the fit's loss on its own sample, less that of the true quantiles."""
    x, y = (tensor.numpy() for tensor in sample.train)
    truth = model.quantiles(x / 12**0.5 + 0.5, LEVELS)
    return pinball_loss(y, predict(fit.model, x), LEVELS) - pinball_loss(y, truth, LEVELS)


def _approximation(
    model: Simulation, head: Any, hidden: tuple[int, ...], seeds: list[int], steps: int, device: str
) -> Array:
    """Train on the exact risk, as if N were infinite. What remains is the architecture's fault.

    The optimiser's shortfall is in it too, so this bounds the best of the class from above.
    """
    X = midpoints(1024)[:, None]
    arrays = _standardise(X), model.location(X), model.scale(X)
    grid = tuple(torch.tensor(array, dtype=torch.float32) for array in arrays)
    levels = torch.tensor(LEVELS, device=choose_device(device))

    def exact_loss(network: Any, x: Tensor, mean: Tensor, sd: Tensor) -> Tensor:
        return normal_excess_risk(network(x), mean, sd, levels)

    fits = train(
        lambda: QuantileNetwork(1, LEVELS, head=head, hidden=hidden),
        exact_loss,
        [Replication(grid, seed=seed) for seed in seeds],
        _training(len(X), steps),
        device=device,
    )
    return np.array([_excess(fit, model, seed) for fit, seed in zip(fits, seeds, strict=True)])


_HOLDER = tuple(f"holder-{beta}-d{d}" for d in (1, 2) for beta in (0.5, 1.5, 2.5))

EXPERIMENT = Experiment(
    quick=RateSettings(
        datasets=("capacity", "holder-1.5-d1", "manifold", "cube"),
        methods=("nq",),
        replications=2,
        sizes=(64, 256, 1024),
        widths=(4, 32),
        capacity_sizes=(128,),
        dimensions=(2, 16),
        support_size=256,
        steps=400,
    ),
    full=RateSettings(
        datasets=("capacity", *_HOLDER, "manifold", "cube"),
        methods=("nq",),
        replications=20,
        sizes=(128, 256, 512, 1024, 2048, 4096, 8192),
        widths=(4, 8, 16, 32, 64, 128),
        capacity_sizes=(128, 512, 2048),
        dimensions=(2, 4, 8, 16, 32, 64),
        support_size=1024,
        steps=3000,
    ),
    cells=cells,
    run_cell=run_cell,
)
