"""One figure read off a summary, with its standard error and the rows that it came from."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from nqkit.core.statistics import standard_errors


class NotInRun(LookupError):
    """The summary lacks rows that a figure needs."""


@dataclass(frozen=True)
class Estimate:
    """``se`` is NaN where there is one run, or none is known. ``cells`` are (dataset, method)."""

    value: float
    se: float = math.nan
    runs: int = 1
    cells: frozenset[tuple[str, str]] = frozenset()

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval, by Student's t."""
        return float(stats.t.ppf(0.975, self.runs - 1) * self.se)

    @property
    def sign(self) -> int:
        """1 or -1 if the interval lies on that side of 0, and else 0."""
        return int(np.sign(self.value)) if abs(self.value) > self.margin else 0

    def __neg__(self) -> "Estimate":
        return replace(self, value=-self.value)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """As if the two were independent. Shared samples make the true error smaller."""
        se, runs = math.hypot(self.se, other.se), min(self.runs, other.runs)
        return Estimate(self.value - other.value, se, runs, self.cells | other.cells)


def select(summary: pd.DataFrame, **where: Any) -> pd.DataFrame:
    """The rows with these values. Of a tuple, every value must be there, in every combination.

    A column that the table lacks is not asked, so one selection serves a published table too.
    """
    wanted = {k: v if isinstance(v, tuple) else (v,) for k, v in where.items() if k in summary}
    rows = summary[np.all([summary[k].isin(v) for k, v in wanted.items()], axis=0)]
    if len(rows.drop_duplicates(list(wanted))) < math.prod(map(len, wanted.values())):
        raise NotInRun(where)
    return rows


def cells_of(rows: pd.DataFrame) -> frozenset[tuple[str, str]]:
    """The datasets and methods that these rows belong to."""
    return frozenset(zip(rows["dataset"], rows["method"], strict=True))


def mean_of(summary: pd.DataFrame, /, **where: Any) -> Estimate:
    """The mean of the selected rows, with equal weight for each dataset and method.

    Rows of one dataset share their samples, so averaging them is not taken to lessen the error.
    """
    rows = select(summary, **where)
    errors = standard_errors(rows) if "sd" in rows else math.nan
    each = rows.assign(se=errors).groupby(["dataset", "method"])[["mean", "se"]].mean()
    each = each.groupby("dataset").mean()
    se = float(np.linalg.norm(each["se"])) / len(each)
    return Estimate(float(each["mean"].mean()), se, int(rows["replications"].min()), cells_of(rows))


def gap(summary: pd.DataFrame, /, column: str, first: Any, second: Any, **where: Any) -> Estimate:
    """The mean at the first value of the column, minus that at the second."""
    one, other = (mean_of(summary, **where, **{column: value}) for value in (first, second))
    return one - other


def rise(summary: pd.DataFrame, column: str, **where: Any) -> Estimate:
    """The mean at the column's largest value, minus that at its smallest."""
    values = select(summary, **where)[column]
    if values.nunique() < 2:
        raise NotInRun(where)
    return gap(summary, column, values.max(), values.min(), **where)


def fall(summary: pd.DataFrame, column: str, **where: Any) -> Estimate:
    """The mean at the column's smallest value, minus that at its largest."""
    return -rise(summary, column, **where)
