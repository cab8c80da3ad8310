"""Replications of a function that a student wrote in a notebook, saved one by one."""

import json
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path

import pandas as pd

from nqkit.core.progress import each
from nqkit.experiments.engine.fingerprint import fingerprint
from nqkit.files import write_atomically


def replicate(
    function: Callable[[int], pd.DataFrame],
    seeds: Iterable[int],
    out: str | PathLike[str] | None = None,
) -> pd.DataFrame:
    """Call a function once for each seed, and join the tables that it returns.

    Parameters
    ----------
    function : callable
        From a seed to a DataFrame of numbers and text.
    seeds : iterable of int
        One a replication.
    out : path, optional
        A folder in which each replication is saved as it ends, so that the same call resumes. If
        you edit the function, or a function, class or value of yours that it uses, the run
        starts afresh in another subfolder.

    Returns
    -------
    DataFrame
        All rows, with their seed in the column ``replication``.
    """
    folder = None if out is None else Path(out).expanduser() / fingerprint(function)
    tables = []
    for seed in each("Replications", list(seeds)):
        file = folder and folder / f"{seed}.json"
        if file and file.exists():
            table = pd.DataFrame(json.loads(file.read_bytes()))
        else:
            table = pd.DataFrame(function(seed))
            if file:
                write_atomically(file, json.dumps(table.to_dict("list")))
        tables.append(table.assign(replication=seed))
    return pd.concat(tables, ignore_index=True)
