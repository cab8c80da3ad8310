"""Checks of arguments, with errors that name the argument."""

from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nqkit.errors import UserError

Array = NDArray[np.float64]
DEFAULT_LEVELS = tuple(k / 20 for k in range(1, 20))


def check_levels(levels: ArrayLike) -> Array:
    """Return quantile levels as an array, if they lie inside (0, 1) and strictly increase."""
    try:
        taus = np.atleast_1d(np.array(levels, dtype=np.float64))
    except (TypeError, ValueError):
        raise UserError(
            f"levels must be numbers such as (0.1, 0.5, 0.9); got {levels!r}."
        ) from None
    if taus.ndim != 1 or taus.size == 0:
        raise UserError(f"levels must be a flat list of at least one number; got {levels!r}.")
    if not np.all((taus > 0) & (taus < 1)):
        raise UserError(
            f"levels must lie strictly between 0 and 1 (write 90% as 0.9); got {taus.tolist()}."
        )
    if np.any(np.diff(taus) <= 0):
        raise UserError(f"levels must be strictly increasing, with no repeat; got {taus.tolist()}.")
    return taus


def check_count(name: str, value: object, minimum: int = 1) -> None:
    """Require a whole number of at least ``minimum``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise UserError(f"{name} must be a whole number of at least {minimum}; got {value!r}.")


def check_fraction(name: str, value: object) -> None:
    """Require a number strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise UserError(f"{name} must lie strictly between 0 and 1; got {value!r}.")


def check_share(name: str, value: object) -> None:
    """Require a number from 0 to 1, ends included."""
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise UserError(f"{name} must lie between 0 and 1; got {value!r}.")


def check_positive(name: str, value: object, *, or_zero: bool = False) -> None:
    """Require a finite number above zero."""
    if or_zero and value == 0:
        return
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise UserError(f"{name} must be a positive number; got {value!r}.")


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Require one of ``choices``, and list them otherwise."""
    valid = list(choices)
    if not isinstance(value, str) or value not in valid:
        raise UserError(f"Unknown {name} {value!r}. Choose from: {', '.join(valid)}.")


def check_widths(hidden: object) -> None:
    """Require a sequence of layer widths."""
    if not isinstance(hidden, tuple | list):
        raise UserError(f"hidden must list the layers' widths, such as (64, 64); got {hidden!r}.")
    for width in hidden:
        check_count("Each width in hidden", width)


def check_table(name: str, values: ArrayLike, columns: int | None = None) -> Array:
    """Return a two-dimensional array without NaN, with that many columns if given."""
    table = np.asarray(values, dtype=np.float64)
    if table.ndim != 2 or table.size == 0 or columns not in (None, table.shape[1]):
        raise UserError(f"{name} must have shape (rows, {columns or 'levels'}); got {table.shape}.")
    if np.isnan(table).any():
        raise UserError(f"{name} holds NaN.")
    return table


def check_outcomes(y: ArrayLike, rows: int) -> Array:
    """Return one finite outcome per row."""
    outcomes = np.asarray(y, dtype=np.float64)
    if outcomes.shape != (rows,):
        raise UserError(f"y must have shape ({rows},), one value a row; got {outcomes.shape}.")
    if not np.isfinite(outcomes).all():
        raise UserError("y contains NaN or infinite values.")
    return outcomes
