"""A user's own function, class or estimator as a method of an experiment."""

import hashlib
import importlib.util
import inspect
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.base import clone

from nqkit.core.validation import check_choice
from nqkit.errors import UserError
from nqkit.experiments.engine.fingerprint import changed_parameters, fingerprint

# The survival experiments give a method whose name ends so the events-only loss.
PLAIN = "-plain"


@dataclass(frozen=True)
class Own:
    """A method, the name that stands for it in the results, and a digest of it as it was given."""

    name: str
    code: Any
    digest: str

    def __str__(self) -> str:
        return f"{self.name}#{self.digest}"

    def text_digest(self) -> str:
        """What the first release recorded after an ``@``: a digest of a function's own text."""
        if not inspect.isfunction(self.code):
            return ""
        try:
            text = inspect.getsource(self.code).encode()
        except OSError:  # Typed at a prompt that keeps no source.
            code = self.code.__code__
            constants = [c for c in code.co_consts if not inspect.iscode(c)]
            text = code.co_code + repr((constants, code.co_names)).encode()
        return hashlib.sha256(text).hexdigest()[:12]


def maker_of(method: Any) -> Any:
    """What a ``functools.partial`` wraps. Anything else is itself."""
    return method.func if isinstance(method, partial) else method


def is_estimator(method: Any) -> bool:
    """Whether it is an object with ``fit``, as in scikit-learn, or makes one."""
    return hasattr(maker_of(method), "fit")


def takes(method: Any, *names: str) -> bool:
    """Whether its first arguments have these names."""
    try:
        given = list(inspect.signature(method).parameters)
    except (TypeError, ValueError):
        return False
    return given[: len(names)] == list(names)


def is_head(method: Any) -> bool:
    """Whether it, or an instance of it, is called as ``head(v, g)``."""
    maker = maker_of(method)
    if inspect.isclass(maker):
        return takes(getattr(maker, "forward", maker.__call__), "self", "v", "g")
    return takes(getattr(method, "forward", method), "v", "g")


def method_name(method: str | Own) -> str:
    """The name that stands for a method in the results."""
    return method if isinstance(method, str) else method.name


def load_methods(methods: Sequence[Any], known: Collection[str]) -> tuple[str | Own, ...]:
    """Vet the known names, and make an ``Own`` of everything else."""
    loaded = tuple(map(_load, methods))
    own = [method.name for method in loaded if isinstance(method, Own)]
    if len({*own, *known}) < len(own) + len(known):
        raise UserError(
            f"Each method of your own needs a name of its own; got {own}. "
            "Pass ('a name', method) to choose one."
        )
    for method in loaded:
        if isinstance(method, str):
            check_choice("method", method, (*known, "FILE.py:NAME"))
    return loaded


def _load(method: Any) -> str | Own:
    if isinstance(method, Own) or (isinstance(method, str) and ":" not in method):
        return method
    name = None
    if isinstance(method, str):
        name, method = _from_file(method)
    elif isinstance(method, tuple) and len(method) == 2 and isinstance(method[0], str):
        name, method = method
    if not (callable(method) or is_estimator(method)):
        raise UserError(
            "A method of your own is a function, a class or a scikit-learn estimator; "
            f"got {type(method).__name__}."
        )
    name = (name or _describe(method)).strip()
    if not name or name.startswith("<lambda>"):
        raise UserError(
            "A method of your own needs a name: define it with `def`, or pass ('a name', method)."
        )
    # Only an estimator's settings count, since every fit starts from a fresh copy.
    unfitted = is_estimator(method) and hasattr(method, "get_params") and not callable(method)
    return Own(name, method, fingerprint(clone(method) if unfitted else method))


def _describe(value: Any) -> str:
    """As one would write it, such as ``Ridge(alpha=2)``."""
    if isinstance(value, partial):
        maker, arguments, keywords = value.func, value.args, value.keywords
    elif hasattr(value, "__name__"):
        return value.__name__
    elif hasattr(value, "steps"):
        return " + ".join(_describe(step) for _, step in value.steps)
    elif hasattr(value, "get_params"):
        maker, arguments, keywords = type(value), (), changed_parameters(value)
    elif (
        isinstance(value, str | int | float | tuple | list | dict | None) and len(repr(value)) < 40
    ):
        return repr(value)
    else:
        return type(value).__name__
    listed = [*map(_describe, arguments), *(f"{k}={_describe(v)}" for k, v in keywords.items())]
    return _describe(maker) + f"({', '.join(listed)})" * bool(listed)


def _from_file(address: str) -> tuple[str, Any]:
    """Run a Python file and take something from it, given ``"path/to/file.py:name"``."""
    file, _, name = address.rpartition(":")
    path, variable = Path(file).expanduser(), name.removesuffix(PLAIN)
    # Left out of sys.modules on purpose: its code then travels to workers by value.
    spec = importlib.util.spec_from_file_location("nqkit_own_code", path)
    if spec is None or spec.loader is None or not path.is_file():
        raise UserError(f"There is no Python file {file!r}. Write a method as FILE.py:NAME.")
    module = importlib.util.module_from_spec(spec)
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # It may import its neighbours, as a script can.
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise UserError(f"Running {file} failed: {type(error).__name__}: {error}") from error
    if not hasattr(module, variable):
        raise UserError(f"{file} defines no function, class or estimator {variable!r}.")
    code = getattr(module, variable)
    named = inspect.isfunction(code) and code.__name__.isidentifier() and name == variable
    return code.__name__ if named else name, code
