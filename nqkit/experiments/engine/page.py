"""A run's report, as one self-contained HTML page."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.text import Text

from nqkit.core.statistics import standard_errors
from nqkit.experiments.engine import claims_page
from nqkit.experiments.engine.catalogue import CATALOGUE, load_experiment, load_report
from nqkit.experiments.engine.claims_page import digits
from nqkit.experiments.engine.estimates import Estimate
from nqkit.experiments.engine.ledger import ledger
from nqkit.plots.comparisons import difference_bars
from nqkit.plots.style import look, own_looks, styled, to_png


@dataclass(frozen=True)
class Section:
    """One part of a report. ``text`` is plain text, and also describes the figure."""

    title: str
    text: str
    table: pd.DataFrame | None = None
    figure: Figure | None = None


def render_report(
    run: Mapping[str, Any],
    summary: pd.DataFrame,
    pairs: pd.DataFrame | None = None,
    notices: Sequence[str] = (),
) -> str:
    """Lay out the verdict, the paired differences, and the experiment's own sections."""
    name = run["experiment"]
    lines = [
        line
        for line in ledger([CATALOGUE[name].home.partition(".")[0]])
        if any(study.experiment == name for study in line.runs)
        or line.claim.command.split()[2:3] == [name]
    ]
    runs = {study: (run, summary) for line in lines for study in line.runs}
    study = load_experiment(name).full.record()
    known, methods = load_experiment(name).quick, summary["method"].unique()
    own_data = all(":" in dataset for dataset in summary["dataset"].unique())
    with styled(), own_looks([m for m in methods if m not in known.known_methods]):
        paired = [] if pairs is None or pairs.empty else [_paired(name, pairs)]
        return claims_page.PAGES.get_template("report.html").render(
            run=run,
            own_data=own_data,
            entries=[claims_page.entry(line, runs, "not in this run") for line in lines],
            tally=claims_page.tally(lines),
            differences=list(claims_page.differences(run["settings"], study)),
            notices=notices,
            sections=[*paired, *load_report(name)(summary)],
            plainly=claims_page.plainly,
            png=_png,
            html=lambda table: table.to_html(escape=True, na_rep="", border=0),
        )


def _png(figure: Figure) -> str:
    for text in figure.findobj(Text):
        if "\\mathdefault" not in text.get_text():  # Dollars in a user's names are no formula.
            text.set_parse_math(False)
    return base64.b64encode(to_png(figure)).decode()


def _paired(name: str, pairs: pd.DataFrame) -> Section:
    experiment, reference = load_experiment(name), look(pairs["reference"].iloc[0]).label
    score = experiment.score.replace("_", " ")
    better = "higher" if experiment.score == "score" else "lower"
    text = (
        f"Each method's {score} minus that of {reference}, replication by replication, with 95% "
        f"intervals. A {better} {score} is better. Where an interval holds 0, this run cannot "
        "tell the two apart; more replications go into the same folder."
    )
    if experiment.overlap:
        text += " The splits share rows, so the errors have Nadeau and Bengio's correction."
    conditions = list(pairs.columns[: pairs.columns.get_loc("method")].drop("metric"))
    shown = pairs[["difference", "se", "low", "high"]].map(lambda x: digits(x, 3), "ignore")
    table = shown.assign(
        **{"lower in": pairs["lower_in"].astype(str) + " of " + pairs["replications"].astype(str)}
    )
    index = pairs[conditions].assign(method=[look(m).label for m in pairs["method"]])
    figure = (
        difference_bars(pairs, conditions)
        if len(pairs[conditions].drop_duplicates()) <= 8
        else None
    )
    title = f"Paired differences from {reference}"
    return Section(title, text, table.set_axis(pd.MultiIndex.from_frame(index)), figure)


def with_errors(rows: pd.DataFrame) -> "pd.Series[str]":
    """Each row of a summary as text: its mean, and in brackets the standard error."""
    pairs = zip(rows["mean"], standard_errors(rows), strict=True)
    cells = [claims_page.written(Estimate(mean, error)) for mean, error in pairs]
    return pd.Series(cells, index=rows.index, dtype=object)


def spread(rows: pd.DataFrame, index: list[str], columns: list[str]) -> pd.DataFrame:
    """A table of ``with_errors``, with rows and columns in the order in which they come."""
    named = rows.assign(cell=with_errors(rows), method=[look(m).label for m in rows["method"]])
    return named.pivot_table("cell", index, columns, aggfunc="first", sort=False)
