"""Experiments that rebuild the published results, and the results that ship with the course.

``engine/`` runs any experiment, and each topic's folder holds its experiments and their reports.
Names load on first use, so that listing the experiments does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nqkit.experiments.engine.ledger import claims
    from nqkit.experiments.engine.replicate import replicate
    from nqkit.experiments.engine.runner import run
    from nqkit.experiments.engine.scale import choose_slice, scale_and_device
    from nqkit.experiments.engine.summaries import describe_stored, published, stored, summarise
    from nqkit.experiments.own_table import fit_and_predict
    from nqkit.experiments.quantiles.slopes import fitted_slopes

__all__ = [
    "choose_slice",
    "claims",
    "describe_stored",
    "fit_and_predict",
    "fitted_slopes",
    "published",
    "replicate",
    "run",
    "scale_and_device",
    "stored",
    "summarise",
]

_HOMES = {
    "choose_slice": "engine.scale",
    "claims": "engine.ledger",
    "fit_and_predict": "own_table",
    "fitted_slopes": "quantiles.slopes",
    "replicate": "engine.replicate",
    "run": "engine.runner",
    "scale_and_device": "engine.scale",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'nqkit.experiments' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'engine.summaries')}"), name)


def __dir__() -> list[str]:
    return __all__
