"""Checks for the exercises, one module a set: ``from nqkit.checks import quantile_crossing``."""

from nqkit.checks.base import CheckFailed, NotAttempted

__all__ = ["CheckFailed", "NotAttempted"]
