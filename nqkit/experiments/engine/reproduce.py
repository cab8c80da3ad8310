"""``nqkit reproduce``: run what the published claims need, and write one page of verdicts."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, repeat
from pathlib import Path

from joblib import cpu_count

from nqkit.core import choose_device
from nqkit.errors import UserError
from nqkit.experiments.engine import runner
from nqkit.experiments.engine.catalogue import PARTS, load_experiment
from nqkit.experiments.engine.claim import VERDICTS, Study
from nqkit.experiments.engine.claims_page import render_claims, written
from nqkit.experiments.engine.folder import write_or_explain
from nqkit.experiments.engine.ledger import Finished, Line, ledger, needed_settings
from nqkit.experiments.engine.settings import Settings

PAGE = "index.html"
MOST_JOBS_BY_DEFAULT = 4  # Each takes up to 1 GB.


def listing(parts: Sequence[str]) -> Iterator[str]:
    """The stored verdicts, as lines of text."""
    lines, indent = ledger(parts), " " * 25
    for part in dict.fromkeys(line.part for line in lines):
        yield f"{PARTS[part]} ({part})"
        for line in (line for line in lines if line.part == part):
            claim, reason = line.claim, line.verdict.reason
            texts = [f"{claim.text} [{claim.source}; {claim.key}]"]
            if line.ours:
                theirs = f"published {written(claim.published)}, " * bool(claim.published)
                figures = f"{theirs}ours {written(line.ours)}"
                texts += [f"{claim.quantity}:", figures]
            texts += [reason] * bool(claim.stand_in or not line.ours)
            starts = chain([f"  {line.verdict.name:<23}"], repeat(indent))
            for start, text in zip(starts, texts, strict=False):
                yield textwrap.fill(text, 100, initial_indent=start, subsequent_indent=indent)
        yield ""
    counts = Counter(line.verdict.name for line in lines)
    yield f"{len(lines)} claims: {', '.join(f'{counts[name]} {name}' for name in VERDICTS)}."
    yield "Brackets hold standard errors. Name a part, such as survival, for a shorter list."
    yield "Without --list, a quick trial runs here: 4 minutes for all parts, on two fast cores."


def planned(lines: list[Line], scale: str) -> dict[Study, Settings | None]:
    """Each study that these lines rest on, with its settings if it runs at this scale."""
    plan: dict[Study, Settings | None] = {}
    for study in dict.fromkeys(study for line in lines for study in line.runs):
        changes = study.quick if scale == "quick" else study.full
        plan[study] = None if changes is None else needed_settings(study, lines).changed(changes)
    return plan


def reproduce(
    parts: Sequence[str], scale: str, out: Path, *, device: str, jobs: int | None
) -> None:
    """Say the cost, run or resume each study in a folder of its own, and write the page."""
    lines, jobs = ledger(parts), jobs or min(cpu_count(), MOST_JOBS_BY_DEFAULT)
    choose_device(device)
    plan, out = planned(lines, scale), out.expanduser()
    print(*_cost(plan, scale, min(jobs, cpu_count())), sep="\n", flush=True)
    too_long = "It is too large for the quick scale: --scale full runs it."
    left_out = {study: too_long for study, settings in plan.items() if settings is None}
    finished: dict[Study, Finished] = {}
    with ExitStack() as stack:
        runs = {}
        for study, settings in plan.items():
            if settings is None:
                continue
            try:
                load_experiment(study.experiment).prepare(settings)
            except UserError as error:
                left_out[study] = str(error)
                print(f"Leaving out {study}. {error}", flush=True)
            else:
                opened = runner.opened(study.experiment, settings, out / str(study))
                runs[study] = stack.enter_context(opened)
        runner.compute("reproduce", list(runs.values()), device=device, jobs=jobs, progress=True)
        print("Writing the reports ...", flush=True)
        for study, run in runs.items():
            if not run.finish().empty:
                finished[study] = run.record, run.summary
            if run.failures:
                left_out[study] = f"{len(run.failures)} cell(s) failed, with: {run.cause()}."
        write_or_explain(out / PAGE, render_claims(lines, scale, finished, left_out), out)
    if failed := [str(study) for study, run in runs.items() if run.failures]:
        raise UserError(
            f"Cells failed in {', '.join(failed)}; see failures.txt there, and run again to "
            f"retry. {out / PAGE} has all the rest."
        )
    if left_out:
        print(f"Not run here: {', '.join(map(str, left_out))}. The page says why.")


def _cost(plan: dict[Study, Settings | None], scale: str, cores: int) -> Iterator[str]:
    minutes = {study: study.minutes[scale == "full"] for study in plan if plan[study]}
    yield f"At the {scale} scale the claims need these runs. The minutes are for one slow core."
    for study, cost in minutes.items():
        yield f"  {study!s:<36}{cost:>6g} min  {study.download}".rstrip()
    total = sum(minutes.values()) / cores
    span = f"{total / 60:.1f} hours" if total > 90 else f"{max(total, 1):.0f} minute(s)"
    yield f"In all about {span} on {cores} core(s), less whatever is saved already."
    yield "You can stop at any time: the same command resumes."
