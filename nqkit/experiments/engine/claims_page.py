"""Claims laid out for a page: their figures side by side, and a small plot of each."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from matplotlib.ticker import MaxNLocator

from nqkit.experiments.engine.catalogue import PARTS
from nqkit.experiments.engine.claim import RELATIVE_TOLERANCE, VERDICTS, Study
from nqkit.experiments.engine.estimates import Estimate
from nqkit.experiments.engine.ledger import Finished, Line, needed_settings

PAGES = Environment(loader=PackageLoader("nqkit.experiments.engine", "pages"), autoescape=True)
PAGES.globals |= {"verdicts": VERDICTS, "relative_tolerance": RELATIVE_TOLERANCE}
PLOT_SPAN = 72, 268  # In the units of the plot's viewBox.


def digits(value: float, count: int) -> str:
    """To so many significant digits, and never as a power of ten."""
    if not (value and math.isfinite(value)):
        return f"{value:g}"
    return f"{Decimal(f'{value:.{count - 1}e}'):f}"


def written(estimate: Estimate | None) -> str:
    """The figure, and in brackets its standard error."""
    if estimate is None:
        return "none"
    if estimate.se > 0:
        return f"{digits(estimate.value, 3)} ({digits(estimate.se, 2)})"
    return f"{float(digits(estimate.value, 3)):g}"


def entry(line: Line, runs: Mapping[Study, Finished], missing: str) -> dict[str, Any]:
    """What the template shows of one claim. ``missing`` says why the runs may lack it."""
    yours, reading = line.yours(runs) or (None, missing)
    figures = {"published": line.claim.published, "stored": line.ours, "yours": yours}
    return line.row() | {
        "key": line.claim.key,
        "hardware": line.hardware,
        "figures": {name: written(figure) for name, figure in figures.items()},
        "has_yours": yours is not None,
        "reading": reading,
        "plot": _plot(line, figures),
    }


def tally(lines: Sequence[Line]) -> dict[str, int]:
    """How many have each verdict."""
    counts = Counter(line.verdict.name for line in lines)
    return {name: counts[name] for name in VERDICTS}


def differences(run: Mapping[str, Any], study: Mapping[str, Any]) -> Iterator[str]:
    """In words, each setting in which a run is not the study."""
    for key, theirs in study.items():
        if key != "cell_size" and (ours := run.get(key, theirs)) != theirs:
            if isinstance(ours, list) and set(ours) == set(theirs):
                continue
            yield f"{key}: {plainly(ours)}, where the study has {plainly(theirs)}"


def plainly(value: Any) -> str:
    """A setting as text, without the digests of own methods."""
    values = value if isinstance(value, list) else [value]
    return ", ".join(re.sub(r"#[0-9a-f]{12}$", "", str(each)) for each in values) or "none"


def render_claims(
    lines: list[Line], scale: str, runs: Mapping[Study, Finished], left_out: Mapping[Study, str]
) -> str:
    """The page of ``nqkit reproduce``. It holds no times, so a resumed run gives it too."""
    parts = []
    for part in dict.fromkeys(line.part for line in lines):
        own = [line for line in lines if line.part == part]
        entries = [entry(line, runs, _missing(line, left_out)) for line in own]
        parts.append({"name": part, "title": PARTS[part], "tally": tally(own), "entries": entries})
    smaller = {
        study: list(differences(run["settings"], needed_settings(study, lines).record()))
        for study, (run, _) in runs.items()
    }
    return PAGES.get_template("claims.html").render(
        parts=parts,
        total=tally(lines),
        tested=sum(line.verdict.name not in ("stand-in", "not run") for line in lines),
        missed=[line.claim for line in lines if line.verdict.name == "not reproduced"],
        scale=scale,
        smaller=smaller,
        left_out=left_out,
        devices=sorted({run["device"] for run, _ in runs.values()}),
    )


def _missing(line: Line, left_out: Mapping[Study, str]) -> str:
    if not line.ours:
        return ""
    return "left out of your run" if left_out.keys() & line.runs else "not in the quick run"


def _plot(line: Line, figures: Mapping[str, Estimate | None]) -> dict[str, Any] | None:
    """Where the marks go: a dot and a 95% interval for each figure, and the tolerance."""
    shown = {name: figure for name, figure in figures.items() if figure}
    if not line.ours:
        return None
    spans = {name: _span(e.value, e.margin) for name, e in shown.items()}
    theirs, band = line.claim.published, None
    if theirs and not line.claim.stand_in:
        band = _span(theirs.value, line.claim.tolerance(line.ours))
    # A trial's interval can be so wide that it would squash the rest, so it may run off the axis.
    ends = [end for name in spans.keys() - {"yours"} for end in spans[name]] + [*(band or ())]
    ends += [e.value for e in shown.values()] + [0.0] * (line.claim.kind == "comparison")
    room = 0.12 * (max(ends) - min(ends)) or 0.1 * abs(ends[0]) or 0.01
    limits = min(ends) - room, max(ends) + room

    def place(*values: float) -> list[float]:
        return np.interp(values, limits, PLOT_SPAN).round(1).tolist()

    ticks = np.round(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(*limits), 12) + 0
    return {
        "marks": {name: place(e.value, *spans[name]) for name, e in shown.items()},
        "band": band and place(*band),
        "zero": place(0)[0] if line.claim.kind == "comparison" else None,
        "ticks": {f"{t:g}": place(t)[0] for t in ticks if limits[0] <= t <= limits[1]},
        "span": PLOT_SPAN,
    }


def _span(value: float, margin: float) -> tuple[float, float]:
    return (value, value) if math.isnan(margin) else (value - margin, value + margin)
