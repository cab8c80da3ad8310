"""Other people's data, which the project never ships: downloads and loaders."""

from nqkit.data.uci import load_uci

__all__ = ["load_uci"]
