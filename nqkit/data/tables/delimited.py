"""Rows from CSV and TSV files."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from nqkit.data.tables.rows import Row, not_blank, tidy
from nqkit.errors import UserError

SEPARATORS = (",", ";", "\t", "|")
_SAMPLE_ROWS = 200
_EXCEL_HINT = re.compile(r'"?sep=(.)"?(?=[\r\n])')


def decode(content: bytes, encoding: str | None) -> str:
    """UTF-8, or UTF-16 with its mark. The old Windows encodings cannot be told apart."""
    marked = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode(encoding or ("utf-16" if marked else "utf-8"))
    except LookupError:
        raise UserError(f"there is no encoding {encoding!r}. Try 'utf-8' or 'cp1252'.") from None
    except UnicodeDecodeError as error:
        line = len(content[: error.start + 1].splitlines())
        near = content[max(0, error.start - 15) : error.start + 15].decode("cp1252", "replace")
        raise UserError(
            f"line {line} is not in the encoding {error.encoding}. If {near!r} reads right, pass "
            "encoding='cp1252' (Western Windows). Else try 'cp1250', 'cp1251' or 'gbk', or save "
            "the file as CSV UTF-8."
        ) from None
    if "\0" in text:
        raise UserError("this is no text in a known encoding. Save it as CSV UTF-8 or as xlsx.")
    return text.removeprefix("\ufeff").removesuffix("\x1a")


def read_rows(text: str, sep: str | None) -> tuple[list[Row], str]:
    """The rows that are not blank, and the separator."""
    if hint := _EXCEL_HINT.match(text):
        text, sep = text[hint.end() :], sep or hint[1]
    if sep is not None and (not isinstance(sep, str) or len(sep) != 1 or sep in '"\r\n'):
        raise UserError(f"sep must be one character, such as ';'; got {sep!r}.")
    sep = sep or _separator(text)
    rows = not_blank(_parse(text, sep))
    # A stray quote swallows the lines after it. Real line breaks in a cell pass the strict rules.
    if any("\n" in str(cell) for row in rows for cell in row.cells):
        rows = not_blank(_parse(text, sep, strict=True))
    return rows, sep


def _parse(text: str, sep: str, strict: bool = False) -> Iterator[Row]:
    lines = io.StringIO(text, newline=None)
    reader, line = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            yield Row(line, list(map(tidy, cells)))
            line = reader.line_num + 1
    except csv.Error:
        raise UserError(f'a quote (") from line {line} on is not closed. Mend it.') from None


def _separator(text: str) -> str:
    """The one that cuts the most lines into equally many cells."""
    regular = {}
    for sep in SEPARATORS:
        try:
            sample = not_blank(islice(_parse(text, sep), _SAMPLE_ROWS))
        except UserError:
            continue
        widths = Counter(len(row.cells) for row in sample if len(row.cells) > 1)
        if 2 * widths.total() >= len(sample) > 0:
            regular[sep] = max(widths.values())
    best = [sep for sep in regular if regular[sep] == max(regular.values())]
    if len(best) > 1:
        raise UserError(f"both {best[0]!r} and {best[1]!r} could separate the cells. Pass sep=.")
    if best:
        return best[0]
    lines = [line.split() for line in text[:10_000].splitlines() if line.strip()]
    if len(lines) > 1 and all(len(words) > 1 for words in lines):
        raise UserError("spaces may separate the cells. If so pass sep=' ', and else sep=','.")
    return ","
