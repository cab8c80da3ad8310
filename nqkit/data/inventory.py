"""Any download by its name in ``registry.select``: a file, the pets, or a network's weights."""

from pathlib import Path

from nqkit.data.download import fetch, local_copy
from nqkit.data.pets import fetch_pets, local_pets
from nqkit.data.registry import WEIGHTS
from nqkit.data.weights import fetch_weights, local_weights


def is_here(name: str) -> bool:
    """Whether it can be had without the network."""
    if name in WEIGHTS:
        return local_weights(name) is not None
    return (local_pets() if name == "pets" else local_copy(name)) is not None


def obtain(name: str) -> Path:
    """Its file or folder, downloaded if need be."""
    if name in WEIGHTS:
        return fetch_weights(name)
    return fetch_pets() if name == "pets" else fetch(name)
