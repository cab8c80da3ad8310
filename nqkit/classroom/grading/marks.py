"""One submission's marks, and the files that report a class's."""

import csv
import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nqkit.classroom.grading.attempt import Verdict
from nqkit.classroom.grading.notebooks import Cell, Exercise
from nqkit.files import as_text_cell, write_atomically


@dataclass
class Marks:
    """``written`` maps each handed-out cell for words to what the student wrote there."""

    file: str
    set_name: str = ""
    verdicts: dict[Exercise, Verdict] = field(default_factory=dict)
    written: dict[Cell, str] = field(default_factory=dict)
    problem: str = ""

    def points(self) -> dict[str, float]:
        """By exercise."""
        return {each.name: each.points * verdict.passed for each, verdict in self.verdicts.items()}

    def row(self) -> dict[str, Any]:
        """The line in ``grades.csv``."""
        return {
            "student": self.file[: -len(".ipynb")],
            "set": self.set_name,
            "total": sum(self.points().values()),
            "possible": sum(exercise.points for exercise in self.verdicts),
            "problem": self.problem,
        } | self.points()

    def summary(self) -> str:
        """One line."""
        return self.problem or "{total:g} of {possible:g} points".format(**self.row())

    def feedback(self) -> str:
        """What the student gets to read."""
        parts = [f"{self.file}: {self.summary()}"]
        for exercise, verdict in () if self.problem else self.verdicts.items():
            earned = exercise.points * verdict.passed
            parts.append(f"{exercise.name}: {earned:g} of {exercise.points:g}\n{verdict.message}")
        if self.written:
            points = sum(cell.points for cell in self.written)
            parts.append(f"The written answers, worth {points:g} more points, are marked apart.")
        return "\n\n".join(parts) + "\n"


def save(out: Path, finished: list[Marks]) -> None:
    """Write the newest feedback, and the tables of all submissions so far."""
    newest = finished[-1]
    feedback = newest.feedback().encode(errors="replace")
    write_atomically(out / "feedback" / f"{newest.file[: -len('.ipynb')]}.txt", feedback)
    _write_csv(out / "grades.csv", [marks.row() for marks in finished])
    written = [(marks, *each) for marks in finished for each in marks.written.items()]
    answers = [
        {key: marks.row()[key] for key in ("student", "set")}
        | {"question": cell.name.removeprefix("answer-"), "possible": cell.points}
        | {"points": "", "answer": text}
        for marks, cell, text in sorted(written, key=lambda w: (w[0].set_name, w[1].number))
    ]
    if answers:
        _write_csv(out / "written.csv", answers)


def _write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    for row in rows:
        writer.writerow(
            {k: as_text_cell(v) if isinstance(v, str) else f"{v:g}" for k, v in row.items()}
        )
    # Without the BOM, Excel garbles accents.
    write_atomically(path, text.getvalue().encode("utf-8-sig", errors="replace"))
