"""The Gaussian kernel on the real line, with peak 1 or with area 1."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from nqkit.core.statistics import median_distance
from nqkit.core.validation import check_positive
from nqkit.errors import UserError

MEDIAN_ROWS = 1000
# exp(-40) is as good as 0, and smaller numbers turn subnormal, which slows a CPU tenfold.
_LOWEST_EXPONENT = -40


def as_tensors(*values: Any) -> list[Tensor]:
    """Lists and arrays become tensors like the first tensor among them, or else of float64."""
    first = next((v for v in values if torch.is_tensor(v) and v.is_floating_point()), None)
    like = torch.zeros((), dtype=torch.float64) if first is None else first
    return [(v if torch.is_tensor(v) else torch.tensor(np.array(v))).to(like) for v in values]


def gaussian_kernel(a: Any, b: Any, bandwidth: Any) -> Tensor:
    r"""The matrix :math:`\exp(-(a_i - b_j)^2 / 2\sigma^2)`: (..., A) and (..., B) to (..., A, B).

    The bandwidth is a number, or a tensor that broadcasts against that matrix.
    """
    if not torch.is_tensor(bandwidth):
        check_positive("bandwidth", bandwidth)
    a, b = as_tensors(a, b)
    if not (a.ndim and b.ndim):
        raise UserError("A kernel takes two lists of points. Write one point as [y].")
    exponent = (a[..., :, None] - b[..., None, :]).square() * (-0.5 / bandwidth**2)
    return exponent.clamp(min=_LOWEST_EXPONENT).exp()


def density_kernel(a: Any, b: Any, bandwidth: Any) -> Tensor:
    r"""The poster's :math:`k_\sigma`: the Gaussian kernel divided by :math:`\sqrt{2\pi}\sigma`."""
    return gaussian_kernel(a, b, bandwidth) / (math.sqrt(2 * math.pi) * bandwidth)


def median_heuristic(values: ArrayLike) -> float:
    """The usual bandwidth: the median distance between two rows of (n,) or (n, d) that differ.

    It uses at most 1,000 evenly spaced rows. If these are all equal, it is 1.
    """
    rows = np.asarray(values, dtype=np.float64)
    if rows.ndim not in (1, 2) or not rows.size or not np.isfinite(rows).all():
        raise UserError("The median heuristic needs finite numbers, of shape (n,) or (n, d).")
    return median_distance(rows.reshape(len(rows), -1)[:: math.ceil(len(rows) / MEDIAN_ROWS)])
