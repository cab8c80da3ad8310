"""Numbers as people write them, with a decimal point or a decimal comma."""

import re

from nqkit.data.tables.rows import Value

MARKS = {".": ",", ",": "."}  # Each decimal mark, and the one that then groups thousands.
_SPACERS = " '\u2019\u00a0\u202f"
_PATTERNS = {
    mark: re.compile(
        rf"[+\-−]?(?=[{mark}]?\d)([1-9]\d{{0,2}}([{other}{_SPACERS}]\d{{3}})+|\d*)([{mark}]\d*)?"
        r"([eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in MARKS.items()
}
_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(other + _SPACERS))
    for mark, other in MARKS.items()
}
_SYMBOLS = "%$€£¥<>=() \u00a0\u202f"


def parse(value: Value, mark: str) -> float | None:
    """The number, if the value is one when ``mark`` is the decimal mark."""
    if not isinstance(value, str):
        return value
    return float(value.translate(_PLAIN[mark])) if _PATTERNS[mark].fullmatch(value) else None


def looks_numeric(value: Value) -> bool:
    """Whether a reader would take it for a number, even with a currency or a percent sign."""
    if not isinstance(value, str):
        return True
    bare = value.strip(_SYMBOLS + "-")
    return any(pattern.fullmatch(bare) for pattern in _PATTERNS.values())
