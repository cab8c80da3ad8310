"""Kolmogorov-Arnold layers: a learned curve on every edge, and only sums at the nodes."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nqkit.core.validation import check_count


def bspline_basis(x: Tensor, cells: int = 5) -> Tensor:
    r"""The cubic B-splines on [-1, 1] cut into equal cells: shape (...) to (..., cells + 3).

    .. math:: B_m(x) = \frac{(2 - a)_+^3 - 4 (1 - a)_+^3}{6}, \qquad a = |x - c_m| / h

    The cells have width h, and the bumps have centres :math:`c_m = -1 + h (m - 1)`, from m = 0.
    They sum to 1 on [-1, 1], and all vanish beyond 1 + 3h.
    """
    check_count("cells", cells)
    m = torch.arange(cells + 3, dtype=x.dtype, device=x.device)
    a = (((x + 1) * (cells / 2) + 1)[..., None] - m).abs()
    return (F.relu(2 - a) ** 3 - 4 * F.relu(1 - a) ** 3) / 6


class KANLayer(nn.Module):
    r"""Maps (..., inputs) to (..., outputs): output j is :math:`\sum_i \phi_{ji}(x_i)`.

    .. math:: \phi(x) = w_b \, \mathrm{SiLU}(x) + w_s \sum_m a_m B_m(x)

    Every edge has its own :math:`w_b`, :math:`w_s` and :math:`a_m`. Far from the grid only
    the SiLU term acts, so inputs should be standardised.
    """

    def __init__(self, inputs: int, outputs: int, *, cells: int = 5) -> None:
        super().__init__()
        for name, count in {"inputs": inputs, "outputs": outputs, "cells": cells}.items():
            check_count(name, count)
        self.cells = cells
        # Each edge starts nearly as a plain SiLU, and grows bumps where the data ask for them.
        self.w_b = nn.Parameter(torch.empty(outputs, inputs).uniform_(-1, 1) / inputs**0.5)
        self.w_s = nn.Parameter(torch.ones(outputs, inputs) / inputs**0.5)
        self.a = nn.Parameter(0.1 * torch.randn(outputs, inputs, cells + 3))

    def forward(self, x: Tensor) -> Tensor:
        bumps = bspline_basis(x, self.cells).flatten(-2)
        heights = (self.w_s[..., None] * self.a).flatten(-2)
        return F.linear(F.silu(x), self.w_b) + F.linear(bumps, heights)
