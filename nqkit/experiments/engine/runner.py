"""The one runner of all experiments."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from nqkit.core import choose_device
from nqkit.core import progress as bars
from nqkit.core.validation import check_choice, check_count
from nqkit.errors import UserError
from nqkit.experiments.engine import growth, workers
from nqkit.experiments.engine.attempt import STATUS, Outcome, Task, library_version
from nqkit.experiments.engine.catalogue import load_experiment
from nqkit.experiments.engine.folder import UNFINISHED, RunFolder
from nqkit.experiments.engine.paired import paired_differences
from nqkit.experiments.engine.scale import SCALES
from nqkit.experiments.engine.settings import Settings

LEADING_COLUMNS = ["dataset", "method", "replication", "metric", "value"]


def run(
    name: str,
    scale: str = "quick",
    out: str | PathLike[str] | None = None,
    *,
    device: str = "auto",
    jobs: int = 1,
    scheduler: str | None = None,
    progress: bool = True,
    **changes: Any,
) -> pd.DataFrame:
    """Run an experiment, or what is left of it, and return its tidy table.

    Parameters
    ----------
    name : str
        The experiment. ``nqkit run`` lists them.
    scale : {"quick", "full"}
        The preset: a minute or so on two cores, or the published size.
    out : path, optional
        The folder for ``results.csv``, ``summary.csv``, ``run.json`` and ``report.html``.
        Calling again with the same folder resumes. So does a call with more replications,
        methods or datasets, which computes only what is missing. Without it nothing is kept.
    device : str
        ``"auto"``, ``"cpu"`` or ``"cuda"``. Local workers take the GPUs in turn.
    jobs : int
        The most local processes. There are never more than cells or cores.
    scheduler : str, optional
        The address of a Dask scheduler, instead of local processes.
    progress : bool
        Whether to show a progress bar.
    **changes
        Settings that differ from the preset, such as ``replications=20``. ``methods`` may hold
        your own, and ``datasets`` a table such as ``"my.csv:price"``.

    Returns
    -------
    DataFrame
        Columns ``dataset``, ``method``, ``replication``, ``metric``, ``value``, and others.

    Examples
    --------
    >>> from nqkit import experiments
    >>> only = {"datasets": "exp", "methods": "km,truth", "sizes": 200, "replications": 2}
    >>> table = experiments.run("survival-simulation", progress=False, **only)
    >>> errors = table.query("metric == 'error'").groupby("method")["value"].mean()
    >>> errors.idxmin(), float(errors.min())
    ('truth', 0.0)
    """
    experiment = load_experiment(name)
    check_choice("scale", scale, SCALES)
    check_count("jobs", jobs)
    settings = getattr(experiment, scale).changed(changes)
    if scheduler is None:
        choose_device(device)
    elif jobs > 1:
        raise UserError("Use either jobs or a scheduler: a cluster brings its own workers.")
    with ExitStack() as stack:
        client = None if scheduler is None else stack.enter_context(workers.connect(scheduler))
        experiment.prepare(settings)
        accounts = settings.accounts()
        this = stack.enter_context(opened(name, settings, out))
        if progress and accounts:
            print(*accounts, sep="\n")
        compute(name, [this], device=device, jobs=jobs, client=client, progress=progress)
        table = this.finish()
    if skipped := (table["metric"] == "skipped").sum():
        print(f"{skipped} input(s) could not be used. The rows with metric 'skipped' name them.")
    if this.failures:
        raise CellsFailed(this, table, out)
    return table


class Run:
    """An experiment in a folder that we own: what is left to do, and the files at its end."""

    def __init__(self, name: str, settings: Settings, folder: RunFolder, *, kept: bool) -> None:
        self.name, self.settings, self.folder, self.kept = name, settings, folder, kept
        self.experiment = load_experiment(name)
        self.failures: list[tuple[Task, Outcome]] = []
        self.record: dict[str, Any] = {}
        self.summary = pd.DataFrame()
        found, todo = self._plan()
        checkpoints = folder.path.resolve() / "checkpoints" if kept else None
        self.done = len(found)
        self.tasks = [
            Task(name, settings, cell, folder.scratch(cell, library_version()), checkpoints)
            for cell in todo
        ]

    def _plan(self) -> growth.Plan:
        return growth.plan(self.experiment, self.settings, self.folder.saved)

    def notices(self) -> Iterator[str]:
        """What a user should know about the saved cells."""
        used, path = [saved for saved, _ in self._plan().found], self.folder.path
        if older := sum(saved.library != library_version() for saved in used):
            yield (
                f"{older} cell(s) in {path} come from another version of nqkit, and are kept. A "
                "method may have changed since; a new folder would compute all with this version."
            )
        for name in self.folder.unverified:
            yield (
                f"The text of {name!r} is unchanged, so its results are kept. That older folder "
                "cannot tell whether you have edited what it calls; if so, give it a new name."
            )
        if spare := len(self.folder.saved) - len(used):
            yield f"{path} holds {spare} further cell(s) that this run does not use. They stay."

    def take(self, task: Task, outcome: Outcome) -> None:
        """Save a cell, or note why it failed."""
        if outcome.record is None:
            self.failures.append((task, outcome))
        else:
            self.folder.save(task.cell, outcome.record)
            shutil.rmtree(task.scratch, ignore_errors=True)

    def cause(self) -> str:
        """The last line of the first failure."""
        line = self.failures[0][1].error.strip().splitlines()[-1]
        return line.removeprefix("nqkit.errors.UserError: ").rstrip(".")

    def finish(self) -> pd.DataFrame:
        """Write the tables and the report, and return the tidy rows."""
        folder, (found, todo) = self.folder, self._plan()
        (folder.path / "failures.txt").unlink(missing_ok=True)
        if self.failures:
            folder.write(
                "failures.txt", "\n".join(f"{t.cell}\n{o.error}" for t, o in self.failures)
            )
        with suppress(OSError):  # It still holds a cell's checkpoints.
            (folder.path / UNFINISHED).rmdir()
        if not found:
            return pd.DataFrame(columns=LEADING_COLUMNS)
        # In the order of the cells, so that the table is the same whoever finished first.
        records, parts = [], []
        for saved, units in found:
            records.append(folder.load(saved.cell))
            parts.append(growth.rows_of(records[-1], units))
            del records[-1]["columns"]
        table = pd.concat(parts, ignore_index=True)
        table = table[LEADING_COLUMNS + [c for c in table if c not in LEADING_COLUMNS]]
        # A skipped input is named again by each cell that a further method added.
        table = table[~(table.duplicated() & (table["metric"] == "skipped"))].reset_index(drop=True)
        self.summary = self.experiment.summarise(table)
        folder.write_table("results.csv", table)
        folder.write_table("summary.csv", self.summary, digits=5)
        cells = len(self.experiment.cells(self.settings))
        self.record = folder.write_record(records, cells, complete=not todo)
        if self.kept:
            from nqkit.experiments.engine.page import render_report

            pairs = paired_differences(table, self.experiment, self.settings)
            folder.write_table("paired.csv", pairs, digits=5)
            notices = [*self.settings.accounts(), *self.notices()]
            folder.write("report.html", render_report(self.record, self.summary, pairs, notices))
        return table


@contextmanager
def opened(name: str, settings: Settings, out: str | PathLike[str] | None) -> Iterator[Run]:
    """Own a run's folder. With no ``out`` that is a temporary one."""
    with ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out)
        folder = RunFolder(path.expanduser(), name, settings)
        stack.enter_context(folder.owned())
        this = Run(name, settings, folder, kept=out is not None)
        for notice in this.notices():
            print(f"Note: {notice}")
        yield this


def compute(
    label: str, runs: Sequence[Run], *, device: str, jobs: int, progress: bool, client: Any = None
) -> None:
    """Compute and save what these runs lack, on one set of workers."""
    owners = {task.scratch: run for run in runs for task in run.tasks}
    tasks, done = [task for run in runs for task in run.tasks], sum(run.done for run in runs)
    homes = {scratch.parent for scratch in owners}
    for home in homes:
        for stale in home.glob(f"*/{STATUS}"):
            stale.unlink()
        with suppress(OSError):  # The first cell to be saved will say so.
            home.mkdir(exist_ok=True)

    def status() -> str:
        with suppress(OSError):  # A cell has just ended.
            files = sorted(file for home in homes for file in home.glob(f"*/{STATUS}"))
            return "; ".join(filter(None, (file.read_text("utf-8") for file in files[:4])))
        return ""

    outcomes = (
        workers.locally(tasks, workers.worker_devices(device, jobs))
        if client is None
        else workers.on_cluster(tasks, device, client)
    )
    # To stdout: graders such as nbgrader take anything on stderr for a failure.
    options = {"delay": 0, "leave": True, "initial": done, "unit": "cell", "file": sys.stdout}
    bar = bars.progress(label, done + len(tasks), status, disable=not progress, **options)
    with closing(outcomes), bar as advance:
        for task, outcome in outcomes:
            run = owners[task.scratch]
            run.take(task, outcome)
            if outcome.record is None:
                (task.scratch / STATUS).unlink(missing_ok=True)
                if progress:
                    print(f"\n{len(run.failures)} cell(s) of {run.name} failed so far.")
            advance(1)


class CellsFailed(UserError):
    """Some cells failed. ``results`` holds the rows of all the others."""

    def __init__(self, run: Run, results: pd.DataFrame, out: object | None) -> None:
        self.results = results
        rest = (
            "The other cells' rows are in this error's `results`."
            if out is None
            else f"Any others are saved. See failures.txt in {out}, mend the cause, and run again."
        )
        count = len(run.failures)
        super().__init__(f"{count} cell(s) failed, the first with: {run.cause()}. {rest}")
