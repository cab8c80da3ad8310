"""The folder of a run: its settings, its finished cells and its results."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from nqkit.errors import UserError
from nqkit.experiments.engine.experiment import Cell, checkpoint_name
from nqkit.experiments.engine.growth import Saved
from nqkit.experiments.engine.own_code import Own
from nqkit.experiments.engine.settings import Settings
from nqkit.files import as_text_cell, write_atomically

FORMAT = 1
LOCK, UNFINISHED = ".lock", ".unfinished"


class RunFolder:
    """Reads and writes one run. Every file appears whole or not at all.

    Attributes
    ----------
    saved : list of Saved
        The finished cells, once the folder is owned.
    unverified : list of str
        The user's methods of which the folder knows the text alone, and not what they call.
    """

    def __init__(self, path: Path, experiment: str, settings: Settings) -> None:
        self.path, self._settings = path, settings
        self.saved: list[Saved] = []
        self.unverified: list[str] = []
        self._header: dict[str, Any] = {
            "format": FORMAT,
            "experiment": experiment,
            "settings": settings.record(),
            "seeds": [settings.seed_of(r) for r in range(settings.replications)],
        }

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Hold the folder against other runs. The system frees the lock if this one is killed."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._earlier_run()
            lock = FileLock(self.path / LOCK).acquire(timeout=0)
        except Timeout:
            raise UserError(
                f"Another run is using {self.path}. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            raise UserError(
                f"Cannot write to {self.path}: {error.strerror}. Choose another --out."
            ) from error
        with lock:
            earlier = self._earlier_run()  # Again: another run may have come and gone meanwhile.
            records = map(self._read, sorted(self.path.glob("cells/*.json")))
            self.saved = [Saved.of(record) for record in records if record]
            if own := self._own_methods(earlier):
                self._header["own_methods"] = own
            if any(earlier.get(key) != value for key, value in self._header.items()):
                self.write_json("run.json", self._header | {"complete": False})
            yield

    def _earlier_run(self) -> dict[str, Any]:
        """The folder's ``run.json``, if these settings can resume or grow that run."""
        file = self.path / "run.json"
        others = any(not entry.name.startswith(".") for entry in self.path.iterdir())
        if not file.exists():
            if others:
                raise UserError(f"{self.path} holds other files. Choose a new or empty --out.")
            return {}
        try:
            stored = json.loads(file.read_text(encoding="utf-8"))
            if stored["format"] != FORMAT:
                raise UserError(
                    f"{self.path} has format {stored['format']}, and this nqkit reads {FORMAT}. "
                    "Upgrade nqkit, or choose another --out."
                )
            theirs = {"experiment": stored["experiment"], **stored["settings"]}
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError):
            raise UserError(f"{file} is not the record of a run. Choose another --out.") from None
        ours = {"experiment": self._header["experiment"], **self._header["settings"]}
        growing = ("replications", "datasets", "methods", *self._settings.axes)
        for key in theirs | ours:
            if key not in growing and theirs.get(key) != ours.get(key):
                raise UserError(
                    f"{self.path} holds a run with {key} = {theirs.get(key)}, not {ours.get(key)}. "
                    f"A run can grow only in {', '.join(growing)}. Repeat its other settings, or "
                    "choose another --out."
                )
        return stored

    def _own_methods(self, earlier: dict[str, Any]) -> dict[str, str]:
        """The digest of each own method that ever ran here. An edited one is refused."""
        listed = (
            method.partition("@") for method in earlier.get("settings", {}).get("methods", ())
        )
        first_release = {name: at + digest for name, at, digest in listed if at}
        known = earlier.get("own_methods", first_release).copy()
        for method in (m for m in self._settings.methods if isinstance(m, Own)):
            before, ran = known.get(method.name), self._has_results(method.name)
            if ran and before == f"@{method.text_digest()}":
                self.unverified.append(method.name)
            elif ran and before != method.digest:
                raise UserError(
                    f"{self.path} holds results of another {method.name!r}: it has been edited "
                    "since, or something that it uses has, or Python's version has changed. "
                    "Rename it to keep both, or start afresh with another --out."
                )
            known[method.name] = method.digest
        return known

    def _has_results(self, method: str) -> bool:
        started = self.path.glob(f"checkpoints/*-{checkpoint_name(method)}-*.pt")
        return any(method in saved.methods for saved in self.saved) or any(started)

    def _cell_file(self, cell: Cell) -> str:
        return f"cells/{_digest(cell)}.json"

    def scratch(self, cell: Cell, library: str) -> Path:
        """Where an unfinished cell keeps its progress. Edited code gets another place."""
        own = self._header.get("own_methods", {}).get(cell.get("method"))
        return self.path.resolve() / UNFINISHED / _digest([cell, own, library])

    def _read(self, file: Path) -> dict[str, Any] | None:
        """A damaged cell counts as not done."""
        try:
            record = json.loads(file.read_text(encoding="utf-8"))
        except ValueError:
            return None
        whole = isinstance(record, dict) and {"cell", "columns", "versions"} <= record.keys()
        return record if whole and file == self.path / self._cell_file(record["cell"]) else None

    def load(self, cell: Cell) -> dict[str, Any]:
        """The record of a finished cell."""
        return json.loads((self.path / self._cell_file(cell)).read_text(encoding="utf-8"))

    def save(self, cell: Cell, record: dict[str, Any]) -> None:
        """Keep a finished cell."""
        text = json.dumps({"cell": cell} | record)
        self.write(self._cell_file(cell), text)
        self.saved.append(Saved.of(json.loads(text)))

    def write(self, name: str, text: str) -> None:
        """Write a file of the run."""
        write_or_explain(self.path / name, text, self.path)

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        """Write a JSON file with one line per key."""
        lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items()]
        self.write(name, "{\n" + ",\n".join(lines) + "\n}\n")

    def write_table(self, name: str, table: pd.DataFrame, digits: int | None = None) -> None:
        """Write a CSV file, rounded to that many significant digits if given."""
        style = f"%.{digits}g" if digits else None
        safe = table.map(as_text_cell)
        self.write(name, safe.to_csv(index=False, lineterminator="\n", float_format=style))

    def write_record(
        self, records: list[dict[str, Any]], cells: int, *, complete: bool
    ) -> dict[str, Any]:
        """Write ``run.json`` for these finished cells, and return it."""
        versions: dict[str, set[str]] = {}
        for record in records:
            for package, number in record["versions"].items():
                versions.setdefault(package, set()).add(number)
        run = self._header | {
            "complete": complete,
            "cells": cells,
            "versions": {package: ", ".join(sorted(seen)) for package, seen in versions.items()},
            "device": "; ".join(sorted({record["device"] for record in records})),
            "seconds": round(sum(record["seconds"] for record in records), 1),
            "cpu_seconds": round(sum(record["cpu_seconds"] for record in records), 1),
        }
        self.write_json("run.json", run)
        return run


def write_or_explain(file: Path, text: str, folder: Path) -> None:
    """Write a file, or say in one line how to go on when the disk is full."""
    try:
        write_atomically(file, text)
    except OSError as error:
        raise UserError(
            f"Cannot write to {folder}: {error.strerror}. Free some space, then repeat the "
            "command: the cells that were saved are kept, and the run resumes."
        ) from error


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
