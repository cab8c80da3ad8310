"""A lecturer's own checks: functions ``test_*``, whose arguments name the answers they get."""

import inspect
import runpy
from collections.abc import Callable
from numbers import Real
from pathlib import Path

from nqkit.classroom.grading.notebooks import Exercise, exercise_sets
from nqkit.errors import UserError


def load_tests(file: Path) -> dict[str, Callable[..., object]]:
    """Run the file, and return its tests by name."""
    try:
        names = runpy.run_path(str(file))
    except Exception as error:
        raise UserError(f"{file} failed to run: {type(error).__name__}: {error}") from error
    return {name: f for name, f in names.items() if name.startswith("test_") and callable(f)}


def private_exercises(file: Path) -> dict[str, list[Exercise]]:
    """For each set, the tests in the file that ask for its answers."""
    if not (tests := load_tests(file)):
        raise UserError(f"{file} has no function whose name starts with test_.")
    by_set: dict[str, list[Exercise]] = {}
    for name, test in tests.items():
        parameters = dict(inspect.signature(test).parameters)
        points = parameters.pop("points").default if "points" in parameters else 1
        if not isinstance(points, Real) or not 0 <= float(points) < float("inf"):
            raise UserError(f"In {file}, {name} must give its points as in points=2.")
        homes = [
            each.name
            for each in exercise_sets().values()
            if parameters and set(parameters) <= {e.answers[0] for e in each.exercises}
        ]
        if not homes:
            raise UserError(
                f"In {file}, the arguments of {name} must name answers of one exercise set, as in "
                f"{name}(nq_head, points=2); got ({', '.join(parameters)})."
            )
        for home in homes:
            exercise = Exercise(name, tuple(parameters), float(points), file.resolve())
            by_set.setdefault(home, []).append(exercise)
    return by_set
