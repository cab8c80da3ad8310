"""The ledger: every published claim, beside the stored runs."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import pandas as pd

from nqkit.core.validation import check_choice
from nqkit.experiments.engine.catalogue import PARTS, load_experiment
from nqkit.experiments.engine.claim import Claim, Study, Verdict, judge, read_trial
from nqkit.experiments.engine.estimates import Estimate, cells_of
from nqkit.experiments.engine.settings import Settings
from nqkit.experiments.engine.summaries import stored_run

# A run's record, as in run.json, and its summary.
Finished = tuple[Mapping[str, Any], pd.DataFrame]


def claims(*parts: str) -> pd.DataFrame:
    """Every empirical claim of the talk and the poster, with the verdict of the stored runs.

    Nothing is trained. ``course/reproduce.md`` states the rule behind the verdicts.

    Parameters
    ----------
    *parts : str
        Any of ``"quantiles"``, ``"rl"``, ``"survival"``, ``"interference"``, ``"images"`` and
        ``"kernels"``. By default all.

    Returns
    -------
    DataFrame
        A row for each claim, under a short key. ``part``, ``claim`` and ``source`` say what is
        claimed and where. ``quantity`` names the figure, of which there are the ``published``
        value, ``ours`` and our standard error ``se``; NaN where there is none. ``size`` is what
        was run, ``verdict`` and ``reason`` the outcome, and ``command`` repeats our run.

    Examples
    --------
    >>> from nqkit import experiments
    >>> experiments.claims("quantiles").loc["wave-error", ["verdict", "source"]].tolist()
    ['reproduced', 'Table 2']
    """
    lines = ledger(parts)
    return pd.DataFrame([line.row() for line in lines], [line.claim.key for line in lines])


@dataclass(frozen=True)
class Line:
    """A claim, and what the stored runs say about it."""

    part: str
    claim: Claim
    runs: Mapping[Study, Finished]
    ours: Estimate | None

    @property
    def verdict(self) -> Verdict:
        """Computed anew from the stored figure."""
        return judge(self.claim, self.ours)

    @property
    def size(self) -> str:
        """What was run, in words."""
        return "; ".join(s.size.format(**run["settings"]) for s, (run, _) in self.runs.items())

    @property
    def hardware(self) -> str:
        """Where the stored runs ran."""
        return "; ".join(dict.fromkeys(run["device"] for run, _ in self.runs.values()))

    @property
    def command(self) -> str:
        """Runs what the stored figure rests on. Rows of one study share a folder."""
        commands = (_command(study, needed_settings(study, [self])) for study in self.runs)
        return " && ".join(commands) if self.ours else self.claim.command

    def row(self) -> dict[str, Any]:
        """As ``claims`` lists it."""
        claim, nothing = self.claim, Estimate(float("nan"))
        return {
            "part": self.part,
            "claim": claim.text,
            "source": claim.source,
            "quantity": claim.quantity,
            "published": (claim.published or nothing).value,
            "ours": (self.ours or nothing).value,
            "se": (self.ours or nothing).se,
            "size": self.size,
            "verdict": self.verdict.name,
            "reason": f"{self.verdict.reason} {claim.note}".strip(),
            "command": self.command,
        }

    def yours(self, runs: Mapping[Study, Finished]) -> tuple[Estimate, str] | None:
        """The figure in a user's runs, with its verdict if they are as large as the stored ones."""
        if not self.ours or not all(study in runs for study in self.runs):
            return None
        if not (found := self.claim.figure(_joined(runs[study] for study in self.runs))):
            return None
        if all(_covers(runs[s][0]["settings"], needed_settings(s, [self])) for s in self.runs):
            return found, f"at full size: {judge(self.claim, found).name}"
        return found, f"trial: {read_trial(self.claim, found, self.ours)}"


def ledger(parts: Iterable[str] = ()) -> list[Line]:
    """The lines of these parts, or of all, in the order of the sources."""
    chosen, lines = set(parts) or set(PARTS), []
    for part in chosen:
        check_choice("part", part, PARTS)
    for part in filter(chosen.__contains__, PARTS):
        listed: list[Claim] = import_module(f"nqkit.experiments.{part}.claims").CLAIMS
        studies = {study for claim in listed for study in claim.studies}
        stored = {study: stored_run(study.experiment, study.label) for study in studies}
        for claim in listed:
            runs = {study: stored[study] for study in claim.studies}
            lines.append(Line(part, claim, runs, claim.figure(_joined(runs.values()))))
    return lines


def needed_settings(study: Study, lines: Iterable[Line]) -> Settings:
    """The stored run's settings, with only the datasets and methods that these lines rest on."""
    using = [line for line in lines if study in line.runs and line.ours]
    record, summary = using[0].runs[study]
    cells = cells_of(summary) & {cell for line in using if line.ours for cell in line.ours.cells}
    changes = dict(record["settings"])
    for key, needed in zip(("datasets", "methods"), zip(*cells, strict=True), strict=True):
        changes[key] = [name for name in changes[key] if name in needed]
    return load_experiment(study.experiment).full.changed(changes)


def _joined(runs: Iterable[Finished]) -> pd.DataFrame | None:
    summaries = [summary for _, summary in runs]
    return pd.concat(summaries, ignore_index=True) if summaries else None


def _command(study: Study, settings: Settings) -> str:
    preset = load_experiment(study.experiment).full.record()
    words = ["nqkit", "run", study.experiment, "--scale", "full", "--out", f"runs/{study}"]
    for key, value in settings.record().items():
        if value != preset[key]:
            listed = value if isinstance(value, list) else [value]
            words += ["--set", f"{key}={','.join(map(str, listed))}"]
    return shlex.join(words)


def _covers(theirs: Mapping[str, Any], needed: Settings) -> bool:
    """Whether a run with their settings holds all that one with the needed settings does."""
    for key, value in needed.record().items():
        if key == "replications":
            enough = theirs.get(key, 0) >= value
        elif isinstance(value, list):
            enough = set(theirs.get(key, ())) >= set(value)
        else:
            enough = key in ("seed", "cell_size") or theirs.get(key) == value
        if not enough:
            return False
    return True
