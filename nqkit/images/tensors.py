"""Taking pixels, masks and intensities as tensors, arrays or lists."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from nqkit.errors import UserError


def as_grid(name: str, values: Any) -> Tensor:
    """Finite floats with at least two axes. Tensors keep their device and their precision."""
    if not torch.is_tensor(values):
        try:
            array = np.asarray(values)
            kind = np.float32 if array.dtype == np.float32 else np.float64
            values = torch.from_numpy(np.array(array, dtype=kind))
        except (TypeError, ValueError):
            raise UserError(f"{name} must be an array of numbers.") from None
    if values.ndim < 2 or 0 in values.shape[-2:]:
        raise UserError(f"{name} must have shape (..., rows, columns); got {tuple(values.shape)}.")
    if not values.isfinite().all():
        raise UserError(f"{name} holds NaN or infinite values.")
    return values if values.is_floating_point() else values.float()


def as_mask(name: str, values: Any) -> Tensor:
    """Booleans, from booleans or from 0 and one other value."""
    grid = as_grid(name, values)
    mask = grid != 0
    if mask.any() and (grid[mask] != grid.max()).any():
        raise UserError(
            f"{name} must hold True and False, but has several values other than 0. "
            "Say what counts as object, as in `pixels > 0` or `trimap != 2`."
        )
    return mask
