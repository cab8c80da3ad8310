"""The settings that every experiment has, and how ``--set KEY=VALUE`` changes them."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

from nqkit.core.validation import WIDEST_LAYER, check_choice, check_count
from nqkit.errors import UserError
from nqkit.experiments.engine import own_code
from nqkit.experiments.engine.own_models import treatment

MAX_REPLICATIONS = 100_000
MOST_CELLS, MOST_ROWS_IN_A_CELL = 200_000, 10**8
# Beyond these a run would only fail, or fill the memory, much later.
LARGEST = {
    "replications": MAX_REPLICATIONS,
    "seed": 10**13,
    "steps": 10**10,
    "widths": WIDEST_LAYER,
    "sides": 1000,
    **dict.fromkeys(("sizes", "capacity_sizes", "support_size", "test_size"), 10**7),
    **dict.fromkeys(("days", "epochs", "iterations", "test_episodes"), 10**6),
    **dict.fromkeys(("dimensions", "quantiles"), 10**4),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Together these fix every number in a run's table.

    Attributes
    ----------
    datasets, methods : tuple
        What to compare, and on what.
    replications : int
        How often to repeat each comparison.
    seed : int
        Runs with different seeds share no replication.
    cell_size : int
        Replications per cell. A cell is trained as one job and saved as one file.
    known_datasets, known_methods : collection of str
        The names that an experiment takes. If it lists no datasets, it vets them itself.
    own_function : str
        In an experiment that also takes estimators, what a user's plain function is taken for.
    axes : tuple of str
        Further lists whose values each get cells of their own, so that a run can grow in them.
    """

    known_datasets: ClassVar[Collection[str]] = ()
    known_methods: ClassVar[Collection[str]] = ()
    own_function: ClassVar[str] = ""
    axes: ClassVar[tuple[str, ...]] = ()
    datasets: tuple[str, ...]
    methods: tuple[Any, ...]
    replications: int
    seed: int = 0
    cell_size: int = 100

    def __post_init__(self) -> None:
        methods = own_code.load_methods(self.methods, self.known_methods)
        object.__setattr__(self, "methods", methods)
        if not all(isinstance(dataset, str) for dataset in self.datasets):
            raise UserError("datasets takes names. Save a table as a file, and name FILE:OUTCOME.")
        check_count("replications", self.replications)
        check_count("seed", self.seed, minimum=0)
        check_count("cell_size", self.cell_size)
        for name, value in self.record().items():
            if isinstance(value, list) and (not value or len(set(value)) < len(value)):
                raise UserError(f"{name} must list at least one value, and none twice.")
        self._refuse_absurd_sizes()
        self.check_datasets()

    def _refuse_absurd_sizes(self) -> None:
        values = {k: v if isinstance(v, list) else [v] for k, v in self.record().items()}
        for name in values.keys() & LARGEST:
            if (value := max(values[name])) > LARGEST[name]:
                raise UserError(f"{name} can be at most {LARGEST[name]:,}; got {value:,}.")
        lists = math.prod(len(values[name]) for name in ("datasets", "methods", *self.axes))
        if (cells := lists * math.ceil(self.replications / self.cell_size)) > MOST_CELLS:
            raise UserError(
                f"These settings make up to {cells:,} cells, and a run can have {MOST_CELLS:,}. "
                "Lower replications, or raise cell_size."
            )
        for name in values.keys() & {"sizes", "capacity_sizes", "support_size", "days"}:
            if max(values[name]) * min(self.cell_size, self.replications) > MOST_ROWS_IN_A_CELL:
                raise UserError(
                    f"{name} times cell_size can be at most {MOST_ROWS_IN_A_CELL:,}, to fit in "
                    "memory. Lower one of them."
                )

    def check_datasets(self) -> None:
        """Require known datasets."""
        if self.known_datasets and any(":" in dataset for dataset in self.datasets):
            raise UserError(
                "A table of your own needs quantile-uci, kernel-uci or survival-cohorts."
            )
        if self.known_datasets:
            self.require("datasets", self.known_datasets)

    def accounts(self) -> list[str]:
        """What is made of the user's methods and files, for them to check."""
        own = [m for m in self.methods if isinstance(m, own_code.Own) and self.own_function]
        return [f"{m.name} is taken for {treatment(m.code, self.own_function)}" for m in own]

    def stamped(self, cell: dict[str, Any]) -> dict[str, Any]:
        """The cell, and under ``"files"`` a digest of any files of the user's that it reads.

        A saved cell counts as done only while that digest holds.
        """
        return cell

    def require(self, name: str, choices: Iterable[str]) -> None:
        """Check that the list setting ``name`` holds only these choices."""
        for value in getattr(self, name):
            check_choice(name.removesuffix("s"), value, choices)

    def seed_of(self, replication: int) -> int:
        """The seed of one replication. Methods share it, so they see the same samples."""
        return self.seed * MAX_REPLICATIONS + replication

    def seeds_of(self, cell: Mapping[str, Any]) -> list[int]:
        """The seeds of a cell's replications."""
        return [self.seed_of(r) for r in range(*cell["replications"])]

    def method_of(self, cell: Mapping[str, Any]) -> Any:
        """The method that a cell names: that name, or the user's code."""
        own = {m.name: m.code for m in self.methods if isinstance(m, own_code.Own)}
        return own.get(cell["method"], cell["method"])

    def batches(self) -> list[tuple[int, int]]:
        """The first replication of each cell, and the one after its last."""
        starts = range(0, self.replications, self.cell_size)
        return [(start, min(start + self.cell_size, self.replications)) for start in starts]

    def record(self) -> dict[str, Any]:
        """The settings as plain JSON values."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {
            name: [str(v) if isinstance(v, own_code.Own) else v for v in value]
            if isinstance(value, tuple)
            else value
            for name, value in values.items()
        }

    def check_names(self, names: Iterable[str]) -> None:
        """Check that these settings exist."""
        for name in names:
            check_choice("setting", name, (field.name for field in fields(self)))

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with these changes. Text is read as on the command line: ``"512,2048"``."""
        self.check_names(changes)
        return replace(self, **{k: like(getattr(self, k), k, v) for k, v in changes.items()})


def like(present: Any, name: str, value: Any) -> Any:
    """Give ``value`` the type of the setting's present value."""
    if isinstance(present, tuple):
        if isinstance(value, str):
            value = [part.strip() for part in value.split(",") if part.strip()]
        single = not isinstance(value, Iterable) or own_code.is_estimator(value)
        items = [value] if single else value.items() if isinstance(value, Mapping) else value
        return tuple(like(present[0], name, item) for item in items)
    if isinstance(present, bool):
        check_choice(f"value of {name}", str(value).lower(), ("true", "false"))
        return str(value).lower() == "true"
    if not isinstance(present, int | float):
        return value.strip() if isinstance(value, str) else value
    try:
        return type(present)(str(value))  # By way of text, so that 2.5 is not cut down to 2.
    except ValueError:
        kind = "whole numbers" if isinstance(present, int) else "numbers"
        raise UserError(f"{name} takes {kind}; got {value!r}.") from None
