"""What an experiment consists of."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import pandas as pd

from nqkit.experiments.engine.own_code import method_name
from nqkit.experiments.engine.settings import Settings
from nqkit.experiments.engine.summaries import summarise

# One independent piece of work, as plain JSON values.
Cell = dict[str, Any]
SettingsT = TypeVar("SettingsT", bound=Settings)


@dataclass(frozen=True, kw_only=True)
class Experiment(Generic[SettingsT]):
    """Presets, independent cells, and a function from a cell to rows.

    Its report is in its topic's ``reports``, which workers need not load.

    Attributes
    ----------
    quick, full : Settings
        A minute or so on two cores, and the published size.
    cells : callable
        Lists the cells. The settings alone decide them.
    run_cell : callable
        ``run_cell(settings, cell, device)`` returns tidy rows with at least the columns
        ``dataset``, ``method``, ``replication``, ``metric`` and ``value``. If the run is kept, the
        cell's key ``"checkpoints"`` names a folder for files.
    prepare : callable
        Runs once before any cell, so that a missing download is one error and not one per cell.
    methods_of, only : callable
        For cells that serve several methods: those that a cell serves, and the cell that serves
        only some of them.
    score : str
        The metric by which the report compares methods replication by replication, if any.
    overlap : float
        Test rows over training rows, where replications are splits of one table. Else 0.
    packages : tuple of str
        Further packages whose versions ``run.json`` records.
    summarise : callable
        From the table of results to ``summary.csv``, which is all that the report sees.
    """

    quick: SettingsT
    full: SettingsT
    cells: Callable[[SettingsT], list[Cell]]
    run_cell: Callable[[SettingsT, Cell, str], pd.DataFrame]
    prepare: Callable[[SettingsT], object] = lambda settings: None
    methods_of: Callable[[SettingsT, Cell], list[str]] = lambda settings, cell: [cell["method"]]
    only: Callable[[Cell, list[str]], Cell] = lambda cell, methods: cell
    score: str = ""
    overlap: float = 0.0
    packages: tuple[str, ...] = ()
    summarise: Callable[[pd.DataFrame], pd.DataFrame] = summarise


def checkpoint_name(name: str) -> str:
    """A dataset's or method's name as part of a file's."""
    safe = name if name.isidentifier() else quote(name, safe="")
    return safe if len(safe) <= 100 else hashlib.sha256(name.encode()).hexdigest()[:16]


def method_cells(settings: Settings, **axes: Iterable[Any]) -> list[Cell]:
    """One cell per value of each further axis, dataset, method and batch of replications."""
    axes |= {"dataset": settings.datasets, "method": map(method_name, settings.methods)}
    axes |= {"replications": settings.batches()}
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
