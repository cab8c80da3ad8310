"""What a published claim consists of, and the rule that gives its verdict."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from nqkit.experiments.engine.estimates import Estimate, NotInRun

# The sources leave details of their set-ups open, so we never ask for closer agreement than this.
RELATIVE_TOLERANCE = 0.05
VERDICTS = {
    "reproduced": "Our figure is within the tolerance of the published one.",
    "better than published": "The authors' own method does better here than they report.",
    "direction only": (
        "The claimed difference or trend is clearly there. Its size differs from the published "
        "one, or none is published."
    ),
    "not reproduced": (
        "Our figure misses the published one, or the claimed difference is not clearly there."
    ),
    "stand-in": (
        "We ran something similar, on other data or at a smaller budget. Whichever way it falls, "
        "it neither reproduces nor refutes the claim."
    ),
    "not run": "The claim is out of reach, and the row says why.",
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    """A stored run, and how ``nqkit reproduce`` repeats the part of it that claims rest on.

    Attributes
    ----------
    experiment, label : str
        The stored run is in ``results/EXPERIMENT/LABEL``.
    size : str
        In words. Braces name the run's settings.
    quick, full : mapping
        Changes to the stored run's settings. With no ``quick``, a short run would show nothing.
    minutes : pair of float
        Roughly what those two cost on one core.
    download : str
        What it fetches, if anything.
    """

    experiment: str
    label: str
    size: str
    minutes: tuple[float, float]
    quick: Mapping[str, Any] | None = None
    full: Mapping[str, Any] = field(default_factory=dict)
    download: str = ""

    def __str__(self) -> str:
        return f"{self.experiment}-{self.label}"


@dataclass(frozen=True)
class Claim:
    """One statement of the sources.

    Attributes
    ----------
    key, text, source : str
        A short name, the statement in our words, and where it stands.
    quantity : str
        What the figure is.
    measure : callable
        From the joined summaries of the ``studies`` to that figure.
    kind : {"value", "error", "comparison"}
        An error is a value of the authors' own method, of which less is better. A comparison is
        a difference or trend, signed so that the claim says it is above 0.
    reading : float
        How far off the published figure may be, if it was read from a plot.
    stand_in, out_of_reach : str
        Why what we ran is not the published experiment; or why we ran nothing.
    command : str
        What would run a claim that is out of reach, if anything would.
    """

    key: str
    text: str
    source: str
    quantity: str = ""
    measure: Callable[[pd.DataFrame], Estimate] | None = None
    studies: tuple[Study, ...] = ()
    published: Estimate | None = None
    kind: str = "comparison"
    reading: float = 0.0
    stand_in: str = ""
    out_of_reach: str = ""
    note: str = ""
    command: str = ""

    def figure(self, summary: pd.DataFrame | None) -> Estimate | None:
        """The claim's figure in this summary, if its rows are there."""
        try:
            found = self.measure(summary) if self.measure and summary is not None else None
        except NotInRun:
            return None
        return found if found and math.isfinite(found.value) else None

    @property
    def claims_a_sign(self) -> bool:
        """A published difference that is within its own margin claims none."""
        theirs = self.published
        return self.kind == "comparison" and not (theirs and abs(theirs.value) <= theirs.margin)

    def tolerance(self, ours: Estimate) -> float:
        """How far ours may lie from the published figure."""
        theirs = self.published or Estimate(0)
        chance = _joint_margin(ours, theirs)
        return max(chance, RELATIVE_TOLERANCE * abs(theirs.value)) + self.reading


class Verdict(NamedTuple):
    """One of ``VERDICTS``, and a sentence or two on why."""

    name: str
    reason: str


def judge(claim: Claim, ours: Estimate | None) -> Verdict:
    """The verdict of a run of the study's size."""
    if ours is None:
        return Verdict("not run", claim.out_of_reach or "No run holds its rows.")
    if claim.stand_in:
        falls = f" {_direction(ours)}" if claim.kind == "comparison" else ""
        return Verdict("stand-in", claim.stand_in + falls)
    if claim.claims_a_sign and ours.sign <= 0:
        return Verdict("not reproduced", _direction(ours))
    if claim.published is None:
        return Verdict("direction only", f"{_direction(ours)} No size is published.")
    miss, tolerance = ours.value - claim.published.value, claim.tolerance(ours)
    if abs(miss) <= tolerance:
        near = f"is within the tolerance of {tolerance:.2g}" if miss else "is the published figure"
        return Verdict("reproduced", f"Ours {near}.")
    side = "above" if miss > 0 else "below"
    shown = ".3g" if f"{abs(miss):.2g}" == f"{tolerance:.2g}" else ".2g"
    reason = (
        f"Ours is {abs(miss):{shown}} {side} the published figure; the tolerance is "
        f"{tolerance:{shown}}."
    )
    if claim.claims_a_sign:
        return Verdict("direction only", f"{_direction(ours)} {reason}")
    better = claim.kind == ("error" if miss < 0 else "comparison")
    return Verdict("better than published" if better else "not reproduced", reason)


def read_trial(claim: Claim, yours: Estimate, stored: Estimate) -> str:
    """What a run that is smaller than the study can say. That is never a verdict."""
    if math.isnan(yours.margin):
        return "one run: too few to tell"
    if claim.claims_a_sign and not yours.value:
        return "no difference shows, but too few runs to tell"
    if claim.claims_a_sign:
        way = "the claimed way" if yours.value > 0 else "the other way"
        return f"goes {way}" if yours.sign else f"leans {way}, but too few runs to tell"
    allowed = max(_joint_margin(yours, stored), RELATIVE_TOLERANCE * abs(stored.value))
    near = abs(yours.value - stored.value) <= allowed
    return f"{'consistent with' if near else 'differs from'} the stored figure"


def _joint_margin(*estimates: Estimate) -> float:
    return math.hypot(*(each.margin for each in estimates if not math.isnan(each.margin)))


def _direction(ours: Estimate) -> str:
    if math.isnan(ours.margin):
        return "One run is too few to be sure of the direction."
    ways = ("not clearly different from 0", "above 0, as claimed", "below 0, against the claim")
    return f"Our figure is {'clearly ' * abs(ours.sign)}{ways[ours.sign]}."
