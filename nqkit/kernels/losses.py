r"""The poster's two losses, for the embedding :math:`\mu(x) = \sum_a w_a k_\sigma(\cdot, \eta_a)`.

Both take weights (..., M), locations (M,), outcomes (...) and a bandwidth, and give one loss for
each outcome. Both leave out a term that is free of the weights, so they are mostly negative.
"""

import math
from typing import Any

from torch import Tensor

from nqkit.errors import UserError
from nqkit.kernels.gaussian import as_tensors, density_kernel


def rkhs_loss(weights: Any, locations: Any, y: Any, bandwidth: Any) -> Tensor:
    r""":math:`\ell = -2 \sum_a w_a k_\sigma(y, \eta_a) + w' K_\sigma w`.

    This is the squared distance from :math:`\mu(x)` to :math:`k_\sigma(\cdot, y)` in the
    kernel's own norm, less :math:`k_\sigma(y, y)`.
    """
    return _loss(weights, locations, y, bandwidth, bandwidth)


def squared_loss(weights: Any, locations: Any, y: Any, bandwidth: Any) -> Tensor:
    r""":math:`\ell_{SQ} = -2 \sum_a w_a k_\sigma(y, \eta_a) + w' K_{\sqrt2 \sigma} w \le \ell`.

    Its mean is the integrated squared error of the density, less a constant that is the same for
    every bandwidth. So it can compare bandwidths.
    """
    return _loss(weights, locations, y, bandwidth, math.sqrt(2) * bandwidth)


def _loss(w: Any, eta: Any, y: Any, sigma: Any, gram_sigma: Any) -> Tensor:
    w, eta, y = as_tensors(w, eta, y)
    if eta.ndim != 1 or w.shape[-1:] != eta.shape or w.shape[:-1] not in (y.shape, ()):
        raise UserError(
            "The loss needs weights (n, M), locations (M,) and y (n,); got shapes "
            f"{tuple(w.shape)}, {tuple(eta.shape)} and {tuple(y.shape)}."
        )
    at_y = density_kernel(y[..., None], eta, sigma)[..., 0, :]
    return (w * (w @ density_kernel(eta, eta, gram_sigma) - 2 * at_y)).sum(dim=-1)
