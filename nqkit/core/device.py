"""Where tensors live, and how torch's random numbers are seeded there."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from nqkit.errors import UserError

CPU = torch.device("cpu")


def choose_device(device: str | torch.device = "auto") -> torch.device:
    """Return the device of that name, if this machine has it.

    ``"auto"`` is CUDA where there is one, else the CPU. Apple's ``"mps"`` is used only on
    request, because it has been reported to train to other results than the CPU.
    """
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    unknown = UserError(f"Unknown device {device!r}. Use 'auto', 'cpu', 'cuda', 'cuda:N' or 'mps'.")
    try:
        chosen = torch.device(device)
    except (RuntimeError, TypeError):
        raise unknown from None
    counts = {
        "cpu": 1,
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": int(torch.backends.mps.is_available()),
    }
    if chosen.type not in counts:
        raise unknown
    if (chosen.index or 0) >= counts[chosen.type]:
        raise UserError(
            f"Device '{chosen}' was asked for, but PyTorch finds no such GPU here. "
            "Use 'auto' or 'cpu', or run `nqkit doctor`."
        )
    return chosen


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed torch inside the block, and give the caller's random state back afterwards."""
    on_cuda = device.type == "cuda"
    with (
        torch.random.fork_rng(devices=[device] if on_cuda else []),
        torch.cuda.device(device if on_cuda else -1),
    ):
        # torch.manual_seed would also reseed the GPUs whose state we did not save.
        torch.default_generator.manual_seed(seed)
        if on_cuda:
            torch.cuda.manual_seed(seed)
        yield
