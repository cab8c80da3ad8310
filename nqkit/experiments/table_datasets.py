"""A user's file as a dataset: ``"my.csv:price"``, or ``"my.csv:time+event"`` if it is censored."""

import hashlib
import warnings
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from nqkit.core.encoding import Encoding
from nqkit.core.estimators import outcomes_for
from nqkit.core.validation import Array, check_choice
from nqkit.data.tables import read_table
from nqkit.errors import UserError
from nqkit.experiments.engine.settings import Settings
from nqkit.survival.outcomes import check_survival

FEWEST_ROWS = 30


class OwnTable(NamedTuple):
    """Covariates X (n, d) as numbers, outcomes y (n,) or (n, 2), and what was made of the file."""

    X: Array
    y: Array
    account: str


class OnTables(Settings):
    """Settings whose ``datasets`` may be files. ``censored`` says which outcomes they need."""

    censored: ClassVar[bool] = False

    def check_datasets(self) -> None:
        form = "FILE:TIME+EVENT" if self.censored else "FILE:OUTCOME"
        for dataset in self.datasets:
            if not self.is_own(dataset):
                check_choice("dataset", dataset, (*self.known_datasets, form))

    def accounts(self) -> list[str]:
        own = filter(self.is_own, self.datasets)
        return [*(self.own_table(dataset).account for dataset in own), *super().accounts()]

    def is_own(self, dataset: object) -> bool:
        """Whether it names a file."""
        return isinstance(dataset, str) and ":" in dataset

    def stamped(self, cell: dict[str, Any]) -> dict[str, Any]:
        if not self.is_own(cell["dataset"]):
            return cell
        return cell | {"files": _digest(*_state(_locate(cell["dataset"])[0]))}

    def own_table(self, dataset: str) -> OwnTable:
        """Read the file, or remember it if it has not changed."""
        path, outcome = _locate(dataset)
        return _load(*_state(path), outcome, self.censored)


def _locate(dataset: str) -> tuple[Path, str]:
    """A path can hold a colon, and so can the name of a column."""
    cuts = [i for i, character in enumerate(dataset) if character == ":"]
    for cut in reversed(cuts):
        if (path := Path(dataset[:cut]).expanduser()).is_file():
            return path, dataset[cut + 1 :].strip()
    raise UserError(f"There is no file {Path(dataset[: cuts[-1]]).absolute()}.")


def _state(path: Path) -> tuple[Path, tuple[int, int]]:
    return path.resolve(), (path.stat().st_size, path.stat().st_mtime_ns)


@lru_cache
def _digest(path: Path, state: tuple[int, int]) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


@lru_cache(maxsize=4)
def _load(path: Path, state: tuple[int, int], outcome: str, censored: bool) -> OwnTable:
    try:
        table = read_table(path)
    except UserError as error:
        raise UserError(
            f"{error} An experiment passes no options: read the file with nqkit.read_table, and "
            "save it with to_csv(index=False)."
        ) from error
    names = _outcome_columns(path, table, outcome, censored)
    usable = table[names].notna().all(axis=1) & ~(censored & table[names[0]].eq(0))
    kept = table[usable]
    covariates = kept.drop(columns=names).apply(_with_dates)
    if len(kept) < FEWEST_ROWS or covariates.empty:
        raise UserError(
            f"{path.name} needs {FEWEST_ROWS} rows with an outcome, and a covariate. It has "
            f"{len(kept)} such row(s), and {covariates.shape[1]} other column(s)."
        )
    with warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always", UserWarning)
        try:
            # On all rows, so that every split has the same columns. It never sees the outcome.
            X = (encoding := Encoding(covariates))(covariates)
            y = np.c_[check_survival(kept[names])] if censored else outcomes_for(X, kept[names[0]])
        except UserError as error:
            cure = " Mend that in the file, where an event is 1 and censoring 0." * censored
            raise UserError(f"{path.name}:{outcome}: {error}{cure}") from error
    if np.ptp(y) == 0:
        raise UserError(f"{path.name}:{outcome} is the same in every row.")
    listed = ", ".join(
        f"{name} ({column.nunique()} categories)" if categorical else name
        for (name, column), categorical in zip(
            covariates.items(), encoding.categorical, strict=True
        )
    )
    account = f"{path.name}: {len(y):,} rows; predicting {outcome} from {listed}."
    if dropped := len(table) - len(kept):
        account += f" Left out: {dropped} row(s) with no outcome{' or a time of 0' * censored}."
    for name, column in covariates.select_dtypes("number").items():
        if column.is_unique and (column.diff().dropna() == 1).mean() > 0.9:
            account += f" Column {name!r} looks like a row number. If it is one, remove it."
    return OwnTable(X, y, " ".join([account, *(str(remark.message) for remark in remarks)]))


def _with_dates(column: pd.Series) -> pd.Series:
    """Only dates that start with the year are beyond doubt. Other text is categories."""
    text = column.dropna().astype(str)
    if len(text) and text.str.match(r"\d{4}-\d\d-\d\d").all():
        with suppress(ValueError):
            return pd.to_datetime(column, format="ISO8601", utc=True)
    return column


def _outcome_columns(path: Path, table: pd.DataFrame, outcome: str, censored: bool) -> list[str]:
    cuts = (i for i, character in enumerate(outcome) if character == "+")
    pairs = [[outcome[:i].strip(), outcome[i + 1 :].strip()] for i in cuts]
    pairs = [pair for pair in pairs if set(pair) <= set(table) and pair[0] != pair[1]]
    if pairs if censored else outcome in table:
        return pairs[0] if censored else [outcome]
    if pairs:
        raise UserError("A time with its event needs the experiment survival-cohorts.")
    wanted = "two columns, as in FILE:TIME+EVENT" if censored else "a column"
    raise UserError(f"{outcome!r} must name {wanted}. {path.name} has: {', '.join(table)}.")
