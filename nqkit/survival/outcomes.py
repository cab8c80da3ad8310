"""Reading censored outcomes, and refusing those that would be misread."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from nqkit.core.validation import Array
from nqkit.errors import UserError

Events = NDArray[np.bool_]


def check_times(time: ArrayLike, event: ArrayLike) -> tuple[Array, Events]:
    """Return times (n,) of at least 0, and events (n,) as booleans."""
    times, codes = _numbers("time", time), _numbers("event", event)
    if len(times) != len(codes) or not len(times):
        raise UserError(
            f"time and event need one value per subject; got {len(times)} and {len(codes)}."
        )
    if not _only(codes, 0, 1):
        raise UserError(_wrong_codes(times, codes))
    if negative := int((times < 0).sum()):
        raise UserError(f"{negative} time(s) are negative. Times count from entry into the study.")
    return times, codes == 1


def check_survival(y: Any, rows: int | None = None) -> tuple[Array, Events]:
    """Split y into positive times and events.

    y has two columns, time and event. In a structured array, as scikit-survival makes it,
    the boolean field is the event, wherever it stands.
    """
    time, event = check_times(*_columns(y))
    if rows not in (None, len(time)):
        raise UserError(f"X has {rows} rows, but y has {len(time)}.")
    if zeros := int((time == 0).sum()):
        raise UserError(
            f"{zeros} time(s) are zero, and the model works on log time. Drop those rows, "
            "or give them a positive time that you can justify, such as half a day."
        )
    return time, event


def check_some_event(event: Events) -> None:
    """Require an event, without which nothing can be learned."""
    if not event.any():
        raise UserError(
            "y holds no events: every subject is censored. Code an event as 1 or True, "
            "and censoring as 0 or False."
        )


def _columns(y: Any) -> list[Any]:
    if isinstance(y, np.ndarray) and y.dtype.names:
        columns = sorted((y[name] for name in y.dtype.names), key=lambda c: c.dtype == bool)
        got = f"the fields {y.dtype.names}"
    else:
        table = y if isinstance(y, pd.DataFrame) else np.asarray(y)
        got = "None" if y is None else f"shape {table.shape}"
        columns = [c for _, c in pd.DataFrame(table).items()] if table.ndim == 2 else []
    if len(columns) != 2:
        raise UserError(
            f"y must have two columns, time and event, as from np.column_stack([time, event]); "
            f"got {got}."
        )
    return columns


def _numbers(name: str, values: Any) -> Array:
    if np.ndim(values) != 1:
        raise UserError(f"{name} must have shape (subjects,); got {np.shape(values)}.")
    column = pd.Series(values)
    if column.dtype.kind in "mM":
        raise UserError(
            f"{name} holds dates or durations. Convert it to numbers, as with `.dt.days`."
        )
    if missing := int(column.isna().sum()):
        raise UserError(f"{name} is missing (NaN) in {missing} row(s). Drop or fill them.")
    try:
        numbers = column.to_numpy(dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise UserError(f"{name} must hold numbers, with events as 0 and 1: {error}.") from None
    if not np.isfinite(numbers).all():
        raise UserError(f"{name} holds infinite values. Censor those subjects when last seen.")
    return numbers


def _only(values: Array, *codes: int) -> bool:
    return bool(np.isin(values, codes).all())


def _wrong_codes(time: Array, event: Array) -> str:
    if _only(event, 1, 2) and not _only(time, 0, 1):
        return "event is coded 1 and 2, as in R. Use `event == 2`, so that 1 is an event."
    if _only(time, 0, 1) or _only(time, 1, 2):
        return "time and event look swapped. Put the time first, and the event (0 or 1) second."
    others = np.setdiff1d(event, [0, 1])[:3].tolist()
    return (
        f"event must be 1 (event) or 0 (censored); got other codes, such as {others}. "
        "Competing risks are not supported."
    )
