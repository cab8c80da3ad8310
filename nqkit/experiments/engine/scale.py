"""How large an exercise's experiment is, and where it runs."""

import os
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from nqkit.core import choose_device
from nqkit.core.validation import check_choice

SCALES = ("quick", "full")


def scale_and_device() -> tuple[str, str]:
    """Read ``NQKIT_SCALE`` (``quick`` unless set) and ``NQKIT_DEVICE`` (``auto`` unless set).

    Returns
    -------
    scale, device : str
        As ``run`` takes them. The device is the one that ``auto`` comes to here.
    """
    scale = os.environ.get("NQKIT_SCALE") or "quick"
    check_choice("NQKIT_SCALE", scale, SCALES)
    return scale, str(choose_device(os.environ.get("NQKIT_DEVICE") or "auto"))


def choose_slice(
    name: str, scale: str, study: str, *, quick: Mapping[str, Any], full: Mapping[str, Any]
) -> SimpleNamespace:
    """Pick an exercise's slice of a study, and say what it is and what it costs before it runs.

    Parameters
    ----------
    name : str
        A full run is saved in ``runs/NAME``.
    scale : {"quick", "full"}
        As ``scale_and_device`` gives it.
    study : str
        The whole study, in a few words.
    quick, full : mapping
        The two slices' sizes, by names of your choice. ``seconds`` is the cost on one slow core.

    Returns
    -------
    SimpleNamespace
        With those sizes as attributes, and ``out`` for ``replicate`` or ``run``. At the quick
        scale that is None, so nothing is kept.

    Examples
    --------
    >>> from nqkit.experiments import choose_slice
    >>> sizes = {"quick": {"samples": 4, "seconds": 9}, "full": {"samples": 20, "seconds": 180}}
    >>> choose_slice("set-01", "full", "100 samples", **sizes).samples
    The full slice: samples = 20. The whole study: 100 samples.
    It takes about 3 minutes on one slow core. It is saved in runs/set-01, and resumes.
    20
    """
    check_choice("scale", scale, SCALES)
    sizes, out = (dict(full), Path("runs", name)) if scale == "full" else (dict(quick), None)
    seconds = sizes.pop("seconds")
    cost = f"{seconds / 60:.0f} minutes" if seconds >= 90 else f"{seconds:.0f} seconds"
    listed = ", ".join(f"{key} = {value}" for key, value in sizes.items())
    kept = f" It is saved in {out.as_posix()}, and resumes." if out else ""
    print(f"The {scale} slice: {listed}. The whole study: {study}.")
    print(f"It takes about {cost} on one slow core.{kept}", flush=True)
    return SimpleNamespace(**sizes, out=out)
