"""One try at one cell, wherever it runs, and the record of what it cost."""

import hashlib
import platform
import threading
import time
import traceback
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from nqkit.core import choose_device
from nqkit.core.progress import watched
from nqkit.core.resuming import resumable
from nqkit.core.stack import compiling
from nqkit.experiments.engine.catalogue import load_experiment
from nqkit.experiments.engine.experiment import Cell
from nqkit.experiments.engine.settings import Settings

STATUS = "status.txt"
# Seeding torch is process-wide, so a worker with several threads still takes one cell at a time.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Task:
    """A cell, and two absolute paths.

    Attributes
    ----------
    scratch : Path
        The cell's own folder, for its progress and half-trained networks. It goes at the end.
    checkpoints : Path or None
        The folder for what the experiment keeps beside its rows, if the run is kept.
    """

    name: str
    settings: Settings
    cell: Cell
    scratch: Path
    checkpoints: Path | None


@dataclass(frozen=True)
class Outcome:
    """A cell's record (rows, cost and machine), or else the reason why it failed."""

    record: dict[str, Any] | None = None
    error: str = ""


def attempt(task: Task, device: str) -> Outcome:
    """Run one cell. A failure is returned, not raised, so that it costs no other cell."""

    def tell(status: str) -> None:
        with suppress(OSError):  # A cluster's workers need not see the run's folder.
            task.scratch.mkdir(exist_ok=True)
            (task.scratch / STATUS).write_text(status, encoding="utf-8")

    with _ONE_AT_A_TIME, ExitStack() as stack:
        try:
            experiment, chosen = load_experiment(task.name), choose_device(device)
            start, cpu_start, cell = time.perf_counter(), time.process_time(), task.cell
            stack.enter_context(watched(tell))
            if task.checkpoints:
                stack.enter_context(resumable(task.scratch))
                cell = cell | {"checkpoints": str(task.checkpoints)}
            rows = experiment.run_cell(task.settings, cell, str(chosen))
        except Exception:
            return Outcome(error=traceback.format_exc())
        packages = ("torch", "numpy", "scipy", "scikit-learn", *experiment.packages)
        ours = {"python": platform.python_version(), "nqkit": library_version()}
        record = {
            "columns": rows.astype(object).where(rows.notna(), None).to_dict("list"),
            "seconds": time.perf_counter() - start,
            "cpu_seconds": time.process_time() - cpu_start,
            "device": _describe(chosen),
            "versions": ours | {package: version(package) for package in packages},
        }
    return Outcome(record)


@cache
def library_version() -> str:
    """The version, and a digest of the source, which changes more often than the number does."""
    files = sorted(Path(__file__).parents[2].rglob("*.py"))
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    return f"{version('nqkit')}+{hashlib.sha256(source.encode()).hexdigest()[:8]}"


def _describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"cuda: {torch.cuda.get_device_name(device)}"
    chip, cpuinfo = platform.processor() or platform.machine(), Path("/proc/cpuinfo")
    for line in cpuinfo.read_text(encoding="utf-8").splitlines() if cpuinfo.exists() else []:
        if line.startswith("model name"):
            chip = line.partition(":")[2].strip()
    threads = f"{torch.get_num_threads()} thread(s) per job"
    return f"{device.type}: {chip}, {threads}{', compiled' * compiling()}"
