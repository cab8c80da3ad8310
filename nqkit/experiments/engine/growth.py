"""Which saved rows serve a run's settings, and which cells are still to be computed."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby, product
from typing import Any, NamedTuple

import pandas as pd

from nqkit.experiments.engine.experiment import Cell, Experiment
from nqkit.experiments.engine.own_code import method_name
from nqkit.experiments.engine.settings import Settings

# The method of a row that speaks for all methods, such as that of a photo which was skipped.
EVERY_METHOD = "all"
Unit = tuple[str, int]  # A method and a replication.


class Saved(NamedTuple):
    """A finished cell, the methods that its rows name, and the nqkit that computed it."""

    cell: Cell
    methods: frozenset[str]
    library: str

    @classmethod
    def of(cls, record: dict[str, Any]) -> "Saved":
        """From the content of a cell's file."""
        methods = frozenset(record["columns"].get("method", ())) - {EVERY_METHOD}
        return cls(record["cell"], methods, record["versions"]["nqkit"])


class Plan(NamedTuple):
    """The saved cells to use, each with the units to take from it, and the cells to compute."""

    found: list[tuple[Saved, set[Unit]]]
    todo: list[Cell]


def plan(experiment: Experiment[Any], settings: Settings, saved: Iterable[Saved]) -> Plan:
    """Cut each of the settings' cells down to the methods and replications that are missing."""
    have: dict[tuple[str, str, int], Saved] = {}
    names = list(map(method_name, settings.methods))
    for each in saved:
        cell = each.cell
        if cell["dataset"] in settings.datasets and cell == _as_json(settings.stamped(cell)):
            for unit in product(each.methods or names, range(*cell["replications"])):
                have.setdefault((_place(cell), *unit), each)
    found: dict[int, tuple[Saved, set[Unit]]] = {}
    todo = []
    for cell in experiment.cells(settings):
        methods, place = experiment.methods_of(settings, cell), _place(cell)
        missing: dict[int, list[str]] = {}
        for method, r in product(methods, range(*cell["replications"])):
            if source := have.get((place, method, r)):
                found.setdefault(id(source), (source, set()))[1].add((method, r))
            else:
                missing[r] = [*missing.get(r, []), method]
        for span, lacking in _spans(missing):
            part = cell if lacking == methods else experiment.only(cell, lacking)
            todo.append(settings.stamped(part | {"replications": span}))
    return Plan(list(found.values()), todo)


def rows_of(record: dict[str, Any], units: set[Unit]) -> pd.DataFrame:
    """The rows of a finished cell that belong to these units."""
    rows = pd.DataFrame(record["columns"])
    if rows.empty:
        return rows
    wanted = units | {(EVERY_METHOD, r) for _, r in units}
    kept = [unit in wanted for unit in zip(rows["method"], rows["replication"], strict=True)]
    return rows[kept].dropna(axis=1, how="all")


def _spans(missing: dict[int, list[str]]) -> Iterator[tuple[tuple[int, int], list[str]]]:
    """Each stretch of consecutive replications that lack the same methods."""
    numbered = enumerate(sorted(missing))
    for (_, lacking), stretch in groupby(numbered, lambda x: (x[1] - x[0], missing[x[1]])):
        numbers = [r for _, r in stretch]
        yield (numbers[0], numbers[-1] + 1), lacking


def _place(cell: Cell) -> str:
    ignored = ("method", "methods", "replications", "files")
    return json.dumps({k: v for k, v in cell.items() if k not in ignored}, sort_keys=True)


def _as_json(cell: Cell) -> Cell:
    return json.loads(json.dumps(cell))
