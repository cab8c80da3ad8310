"""Grading a folder of submissions."""

from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path

from nqkit.classroom.grading.attempt import NOT_ATTEMPTED, Verdict
from nqkit.classroom.grading.limits import Limits, try_within
from nqkit.classroom.grading.marks import Marks, save
from nqkit.classroom.grading.notebooks import (
    Cell,
    Exercise,
    ExerciseSet,
    exercise_sets,
    read_cells,
    recognise,
    set_named,
)
from nqkit.classroom.grading.private import private_exercises
from nqkit.classroom.grading.program import Step, as_steps, versions
from nqkit.errors import UserError, printable

_VERSIONS_TRIED = 3


def find_submissions(folder: Path) -> tuple[list[Path], list[Path]]:
    """The notebooks in a folder and its subfolders, and the other files. Hidden ones are left."""
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}.")
    files = sorted(
        path
        for path in folder.rglob("*")
        if not path.is_dir()
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
    )
    notebooks = [path for path in files if path.suffix.lower() == ".ipynb"]
    if not notebooks:
        raise UserError(f"{folder} holds no .ipynb file. Unpack the submissions into it.")
    return notebooks, [path for path in files if path.suffix.lower() != ".ipynb"]


class Grader:
    """Grades against the installed course, and against the tests in ``checks``.

    Without ``set_name``, each notebook's set is told from its cells.
    """

    def __init__(self, limits: Limits, set_name: str | None, checks: Path | None) -> None:
        self._limits, self._set = limits, set_named(set_name) if set_name else None
        self._private = private_exercises(checks) if checks else {}
        for name, exercises in self._private.items():
            each = exercise_sets()[name]
            for exercise, verdict in self._verdicts(each, exercises, each.solution()).items():
                if not verdict.passed:
                    raise UserError(
                        f"The worked solution of {name} fails {exercise.name} in {checks}, so mend "
                        f"that check: {' '.join(verdict.message.split())}"
                    )

    def grade_all(self, folder: Path, notebooks: list[Path], out: Path) -> Iterator[Marks]:
        """Grade one by one. What is finished is in ``out`` at once."""
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise UserError(f"{out} is not empty, and may hold your own marks. Name another --out.")
        finished = []
        for path in notebooks:
            finished.append(self._grade(path, printable(path.relative_to(folder))))
            try:
                save(out, finished)
            except OSError as error:
                raise UserError(f"Cannot write to {out}: {error.strerror}.") from error
            yield finished[-1]

    def _grade(self, path: Path, name: str) -> Marks:
        try:
            cells = read_cells(path)
            each = self._set or recognise(cells)
        except UserError as error:
            if self._set is None:
                return Marks(name, problem=str(error))
            nothing = dict.fromkeys(self._exercises(self._set), Verdict(False, ""))
            return Marks(name, self._set.name, nothing, problem=str(error))
        written = {question: _written_answer(question, cells, each) for question in each.written}
        return Marks(name, each.name, self._verdicts(each, self._exercises(each), cells), written)

    def _exercises(self, each: ExerciseSet) -> list[Exercise]:
        return [*each.exercises, *self._private.get(each.name, [])]

    def _verdicts(
        self, each: ExerciseSet, exercises: list[Exercise], cells: list[Cell]
    ) -> dict[Exercise, Verdict]:
        own, given = as_steps(cells, "your"), as_steps(each.cells, "the course's")
        return {
            exercise: self._best(exercise, each, versions(exercise.answers, own, given))
            for exercise in exercises
        }

    def _best(self, exercise: Exercise, each: ExerciseSet, tries: Iterator[list[Step]]) -> Verdict:
        """A later experiment, or a stub left below, must not undo a right answer."""
        failures = []
        for steps in islice(tries, _VERSIONS_TRIED):
            verdict = try_within(self._limits, exercise, each.checks_module, steps)
            if verdict.passed:
                return verdict
            failures.append((verdict, steps))
        verdict, steps = min(failures, key=lambda f: f[0].message.startswith(NOT_ATTEMPTED))
        if len(failures) == 1:
            return verdict
        return Verdict(False, f"{verdict.message}\nThat is your code up to {steps[-1].label}.")


def _written_answer(question: Cell, cells: list[Cell], each: ExerciseSet) -> str:
    """The question's cell, and the text cells that the student added below it."""
    given = {part for cell in each.cells for part in (cell.name, cell.source)}
    texts = []
    for i, cell in enumerate(cells):
        if cell.name == question.name:
            added = takewhile(lambda c: not {c.name, c.source} & given, cells[i + 1 :])
            texts += [cell.source, *(c.source for c in added if not c.is_code)]
    if not texts:
        return "(The cell is gone. Look for the answer in the notebook.)"
    answer = "\n\n".join(texts).replace(question.source, "").strip()
    return f"{answer}\n(The picture is in the notebook.)" if "attachment:" in answer else answer
