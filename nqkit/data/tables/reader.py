"""The public function, which joins the steps: bytes, rows, layout, columns."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from nqkit.data.tables import delimited, workbook
from nqkit.data.tables.columns import typed_table
from nqkit.data.tables.layout import find_table
from nqkit.data.tables.numbers import MARKS
from nqkit.errors import UserError

_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    header: int | None = None,
    footer: int | None = None,
    decimal: str | None = None,
    missing: Iterable[object] = (),
    text: Iterable[str] = (),
    max_megabytes: float = 50,
) -> pd.DataFrame:
    """Read a CSV, TSV or xlsx file as people save it. Where it is ambiguous, raise.

    Every option is found from the file, and the error names the one to pass if it cannot be.
    Dates stay text. ``table.attrs["titles"]`` holds the lines above the header.

    Parameters
    ----------
    path : str or path
    sheet : str, optional
        Needed if several sheets of a workbook hold something.
    encoding : str, optional
        Needed unless the file is UTF-8 or UTF-16, as in ``"cp1252"``.
    sep : str, optional
        The character between cells.
    header : int, optional
        The line with the columns' names, counted from 1; or 0 if there is none.
    footer : int, optional
        How many rows at the end are totals or notes, and are left out.
    decimal : {".", ","}, optional
    missing : list
        Values that mean missing, such as ``[-999]``, beside blanks and the usual spellings.
    text : list of str
        Columns to keep as text, although they look like numbers, or hold the code ``NA``.
    max_megabytes : float
        A larger file is refused unread. A workbook may unpack to five times this.
    """
    if decimal not in (None, *MARKS):
        raise UserError(f"decimal must be '.' or ','; got {decimal!r}.")
    for name, count in {"header": header, "footer": footer}.items():
        if count is not None and (not isinstance(count, int) or count < 0):
            raise UserError(f"{name} must be a whole number from 0; got {count!r}.")
    try:
        content = _content(Path(path).expanduser(), 1e6 * max_megabytes)
        if is_workbook := content.startswith(_ZIP):
            rows = workbook.read_rows(content, sheet, 1e6 * max_megabytes)
        else:
            rows, sep = delimited.read_rows(delimited.decode(content, encoding), sep)
        layout = find_table(rows, header, footer, ragged=is_workbook)
        table = typed_table(
            layout,
            decimal=decimal,
            comma_separated=sep == ",",
            missing=_texts(missing),
            text=_texts(text),
        )
    except UserError as error:
        raise UserError(f"Cannot read {path}: {error}") from error.__cause__
    table.attrs["titles"] = [" ".join(map(str, row.cells)).strip() for row in layout.titles]
    return table


def _texts(values: Iterable[object]) -> list[str]:
    return [str(values)] if isinstance(values, str | int | float) else list(map(str, values))


def _content(path: Path, max_bytes: float) -> bytes:
    try:
        if (size := path.stat().st_size) > max_bytes:
            raise UserError(
                f"it has {size / 1e6:,.1f} MB, over the limit of {max_bytes / 1e6:g}. Save fewer "
                "rows, or raise max_megabytes."
            )
        with path.open("rb") as file:
            content = file.read(size or int(min(max_bytes, 1e9)))
    except OSError as error:
        raise UserError(f"{error.strerror}. The working folder is {Path.cwd()}.") from None
    if content.startswith(_OLD_OFFICE):
        raise UserError("this is an old .xls file, or has a password. Save it as plain xlsx.")
    return content
