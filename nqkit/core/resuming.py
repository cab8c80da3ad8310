"""Checkpoints of the trainer, so that a long fit survives a kill."""

import hashlib
import pickle
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from nqkit.errors import UserError
from nqkit.files import remove_drafts, replacing

SECONDS_BETWEEN_SAVES = 30.0
_folder: ContextVar[Path | None] = ContextVar("folder", default=None)


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    """In this block long fits save their state there, and the same fits later go on from it."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


class Checkpoint:
    """The file of one stack's training, named by all that the training starts from."""

    def __init__(self, folder: Path, settings: object, tensors: list[Tensor]) -> None:
        digest = hashlib.sha256(repr(settings).encode())
        for tensor in tensors:
            digest.update(tensor.detach().cpu().numpy().tobytes())
        self.path = folder / f"{digest.hexdigest()[:16]}.pt"
        self._saved = time.monotonic()

    def load(self) -> dict[str, Any] | None:
        """The saved state, on the CPU. A damaged file counts as none."""
        try:
            return torch.load(self.path, map_location="cpu", weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
            return None

    def is_due(self, *, finished: bool) -> bool:
        """At the end sooner, because one cell may be many fits of middling length."""
        waited = time.monotonic() - self._saved
        return waited >= SECONDS_BETWEEN_SAVES / (10 if finished else 1)

    def save(self, state: dict[str, Any]) -> None:
        """Replace the file, or leave it as it was."""
        try:
            remove_drafts(self.path)
            with replacing(self.path) as file:
                torch.save(state, file)
        except (OSError, RuntimeError) as error:
            raise UserError(f"Cannot write the checkpoint {self.path}: {error}.") from error
        self._saved = time.monotonic()


def checkpoint_folder() -> Path | None:
    """That of the ``resumable`` block around this call, if there is one."""
    return _folder.get()
