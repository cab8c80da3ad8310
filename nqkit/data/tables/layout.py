"""Finding the table among the rows: titles above it, its header, and notes below it."""

import re
from collections import Counter
from dataclasses import dataclass

from nqkit.data.tables.numbers import looks_numeric
from nqkit.data.tables.rows import Row, Value
from nqkit.errors import UserError

_SUMMARY = re.compile(
    r"(grand |sub-?)?(totals?|totaal|totale|sum|summe|gesamt|mean|average|合计|合計)\b.{0,12}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    """The columns by name, each row's line in the file, and the titles that were left out."""

    columns: dict[str, list[Value]]
    lines: list[int]
    titles: list[Row]


def find_table(rows: list[Row], header: int | None, footer: int | None, ragged: bool) -> Layout:
    """``header`` and ``footer`` are as in ``read_table``. Only a workbook is ``ragged``."""
    rows = rows[: max(0, len(rows) - (footer or 0))]
    if not rows:
        raise UserError("the file holds no rows.")
    start = _header_place(rows) if header is None else sum(row.line < header for row in rows)
    if header and (start == len(rows) or rows[start].line != header):
        raise UserError(f"line {header} is empty, so it cannot be the header. Lines count from 1.")
    head, body = (Row(0, []), rows) if header == 0 else (rows[start], rows[start + 1 :])
    if not body:
        raise UserError(f"there are no rows below the header in line {head.line}.")
    places = sorted({place for row in (head, *body) for place in row.filled()})
    if footer is None:
        _refuse_a_footer(body, len(places))
    names = [_name(head, body, place, place == places[0]) for place in places]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"line {head.line} names two columns {repeated[0]!r}. Rename one.")
    for row in body:
        if not ragged and len(row.cells) <= places[-1]:
            raise UserError(
                f"line {row.line} has {len(row.cells)} cell(s), where the table has "
                f"{places[-1] + 1}. Mend it; footer=N leaves out the last N rows."
            )
        row.cells.extend([""] * (places[-1] + 1 - len(row.cells)))
    columns = {n: [row.cells[p] for row in body] for n, p in zip(names, places, strict=True)}
    return Layout(columns, [row.line for row in body], rows[:start])


def _header_place(rows: list[Row]) -> int:
    """The first row that is no title. A title fills one cell, or few and stands apart."""
    counts = sorted(len(row.filled()) for row in rows[:200])
    full = counts[len(counts) * 9 // 10]

    def is_title(i: int) -> bool:
        filled = rows[i].filled()
        below = rows[i : i + 12]
        block = next((row for row in below if len(row.filled()) >= full), rows[i])
        apart = block.line - rows[i].line > below.index(block)
        unnamed_index = filled == rows[min(i + 1, len(rows) - 1)].filled()[1:]
        few = len(filled) <= full / 2 or (apart and len(filled) == 2 < full)
        return few and not unnamed_index

    place = next((i for i in range(len(rows)) if not is_title(i)), 0)
    row = rows[place]
    if numbers := list(filter(looks_numeric, row.cells)):
        raise UserError(
            f"line {row.line} should name the columns, but holds {numbers[0]!r}. Pass the "
            "header's line as header=, or header=0 if there is none. For a single column with "
            "decimal commas, pass sep=';'."
        )
    return place


def _name(head: Row, body: list[Row], place: int, first: bool) -> str:
    name = " ".join(str(head.cells[place]).split()) if place < len(head.cells) else ""
    # R and pandas leave the column of row names without one.
    if not name and head.line and not first:
        row = next(row for row in body if place in row.filled())
        raise UserError(
            f"line {row.line} has {row.cells[place]!r} in column {place + 1}, which has no name in "
            f"line {head.line}. Name it, quote text that holds the separator, or pass header=LINE."
        )
    return name or f"column {place + 1}"


def _refuse_a_footer(body: list[Row], width: int) -> None:
    last = body[-1]
    first = last.cells[last.filled()[0]]
    is_note = len(last.filled()) == 1 and last.filled() <= body[0].filled()[:1] and width > 1
    is_new = not any(first in row.cells for row in body[:-1])
    if is_new and not looks_numeric(first) and (is_note or _SUMMARY.fullmatch(str(first))):
        raise UserError(
            f"line {last.line}, {first!r}, looks like a total or a note. Pass footer=N to leave "
            "out the last N rows, or footer=0 to keep it."
        )
