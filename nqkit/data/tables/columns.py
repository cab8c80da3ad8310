"""Giving each column its type: numbers, booleans or text."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from nqkit.data.tables.layout import Layout
from nqkit.data.tables.numbers import MARKS, looks_numeric, parse
from nqkit.data.tables.rows import Value
from nqkit.errors import UserError

MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n", "?", "."}
# In a column of text, these can be real answers.
MISSING_AMONG_NUMBERS = MISSING | {"none", "missing", "unknown", "-", "--", "–", "—"}
# As numbers, postcodes would lose their zeros, and long ids their last digits.
_IDENTIFIER = re.compile(r"0\d+|\d{16,}")
_BOOLEANS = {"true": True, "false": False}


class _Column:
    """Works on the distinct values, and knows which decimal marks make numbers of them all."""

    def __init__(self, name: str, layout: Layout, missing: Collection[str], as_text: bool) -> None:
        self.name, self._cells, self._lines = name, layout.columns[name], layout.lines
        self._missing, self._as_text = missing, as_text
        self._values = self._without(MISSING_AMONG_NUMBERS)
        self.readings: dict[str, list[float | None]] = {}
        texts = [value for value in self._values if isinstance(value, str)]
        if as_text or (self._values and not self._mostly_numbers()):
            return
        for mark in MARKS:
            if None not in (numbers := [parse(value, mark) for value in self._values]):
                self.readings[mark] = numbers
        if any(map(_IDENTIFIER.fullmatch, texts)) and all(map(str.isalnum, texts)):
            self.readings = {}
        elif not self.readings:
            raise self._not_numbers()

    def _without(self, spellings: set[str]) -> list[Value]:
        return [
            value
            for value in dict.fromkeys(self._cells)
            if str(value).lower() not in spellings and str(value) not in self._missing
        ]

    def _mostly_numbers(self) -> bool:
        numeric = set(filter(looks_numeric, self._values))
        present = set(self._values)
        return 2 * sum(c in numeric for c in self._cells) >= sum(c in present for c in self._cells)

    def _fault(self, value: Value, text: str) -> UserError:
        line = self._lines[self._cells.index(value)]
        return UserError(f"line {line} has {value!r} in the column {self.name!r}, {text}")

    def _not_numbers(self, mark: str | None = None) -> UserError:
        marks = [mark] if mark else MARKS
        misfits = min(([v for v in self._values if parse(v, m) is None] for m in marks), key=len)
        return self._fault(
            misfits[0],
            "where a plain number should be. Mend it, list it in missing=[...], or keep the "
            f"column as text with text=[{self.name!r}].",
        )

    def numbers(self, mark: str | None, is_given: bool) -> Any:
        """Read by ``mark`` if it is given, or if the column alone leaves a doubt."""
        if is_given and mark not in self.readings:
            raise self._not_numbers(mark)
        reading = self.readings.get(mark or "", next(iter(self.readings.values())))
        for other in () if mark else self.readings.values():
            for value, one, two in zip(self._values, reading, other, strict=True):
                if one != two:
                    cure = "Pass decimal='.' or decimal=','."
                    raise self._fault(value, f"which may be {one:g} or {two:g}. {cure}")
        known = dict(zip(self._values, reading, strict=True))
        numbers = np.array([known.get(cell) for cell in self._cells], dtype=np.float64)
        whole = (numbers == numbers.round()).all() and np.abs(numbers).max() < 2**53
        written_whole = not any(re.search(r"[.,]0$", str(value)) for value in self._values)
        return numbers.astype(np.int64) if whole and written_whole else numbers

    def text(self) -> Any:
        """Booleans if all are true or false, and else strings."""
        values = {value: str(value) for value in self._without(MISSING)}
        codes = all(re.fullmatch("[A-Z]{2}", text) for text in values.values())
        if "NA" not in self._missing and "NA" in self._cells and values and codes:
            if not self._as_text:
                cure = f"Pass missing=['NA'] if it is missing, and text=[{self.name!r}] if not."
                raise self._fault("NA", f"which may be a code like the others. {cure}")
            values["NA"] = "NA"
        if values and all(text.lower() in _BOOLEANS for text in values.values()):
            truths = {value: _BOOLEANS[text.lower()] for value, text in values.items()}
            column = pd.array([truths.get(cell) for cell in self._cells], dtype="boolean")
            return column if column.isna().any() else column.to_numpy(dtype=bool)
        return pd.Series([values.get(cell, np.nan) for cell in self._cells])


def typed_table(
    layout: Layout,
    *,
    decimal: str | None,
    comma_separated: bool,
    missing: Collection[str],
    text: Collection[str],
) -> pd.DataFrame:
    """A doubtful ``1,234`` is read as the other columns write their numbers."""
    if unknown := [name for name in text if name not in layout.columns]:
        raise UserError(f"text= names {unknown[0]!r}, but the columns are {list(layout.columns)}.")
    columns = [_Column(name, layout, missing, name in text) for name in layout.columns]
    seen = {mark for column in columns if len(column.readings) == 1 for mark in column.readings}
    has_commas = any(
        "," in str(cell) for c in columns if c.readings for cell in layout.columns[c.name]
    )
    if comma_separated and not has_commas:
        seen = {"."}
    mark = decimal or (seen.pop() if len(seen) == 1 else None)
    return pd.DataFrame(
        {c.name: c.numbers(mark, bool(decimal)) if c.readings else c.text() for c in columns}
    )
