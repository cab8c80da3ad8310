"""What both file formats are read into: numbered rows of text and numbers."""

import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

# Text, which is empty for a blank cell; or a number that a workbook stored as one.
Value = str | float


class Row(NamedTuple):
    """``line`` counts from 1, as an editor or a spreadsheet does."""

    line: int
    cells: list[Value]

    def filled(self) -> list[int]:
        """The places of the cells that are not blank."""
        return [i for i, cell in enumerate(self.cells) if cell != ""]


def tidy(text: str) -> str:
    """Drop the invisible differences between texts that look the same."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text.replace("\u200b", "").replace("\ufeff", "")).strip()


def not_blank(rows: Iterable[Row]) -> list[Row]:
    """The rows that hold something."""
    return [row for row in rows if row.cells.count("") < len(row.cells)]
