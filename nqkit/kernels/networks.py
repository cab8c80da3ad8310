"""The neural-kernel embedding as a module: a network for the weights, and a bandwidth."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nqkit.core import mlp
from nqkit.kernels.losses import rkhs_loss, squared_loss

STRATEGIES = ("joint", "iterative")
# If outcomes sit on the locations, as whole numbers can, both losses fall without end as the
# bandwidth goes to 0. So it stays above this share of the locations' spacing.
NARROWEST = 0.2
# Weights are about 1 / M, far less than a layer puts out. Unshrunk, Adam's steps drown them.
GAIN = 0.03


class Embedding(nn.Module):
    r""":math:`\mu(x) = \sum_a f_a(x; \theta)\, k_\sigma(\cdot, \eta_a)`. Calling it gives a loss.

    Parameters
    ----------
    network : nn.Module
        f, from (..., d) to (..., M).
    locations : Tensor of shape (M,)
        eta, evenly spaced.
    bandwidth : "joint", "iterative" or float
        How sigma is learned, starting near 1; or its fixed value.
    """

    locations: Tensor

    def __init__(self, network: nn.Module, locations: Tensor, bandwidth: str | float) -> None:
        super().__init__()
        self.network, self.strategy = network, bandwidth
        self.register_buffer("locations", locations)
        self.rho = nn.Parameter(torch.tensor(math.log(math.e - 1)))

    def bandwidth(self) -> Tensor:
        """Sigma."""
        if not isinstance(self.strategy, str):
            return torch.full_like(self.rho, self.strategy)
        spacing = self.locations[1] - self.locations[0]
        return NARROWEST * spacing + F.softplus(self.rho)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        w, eta, sigma = self.network(x), self.locations, self.bandwidth()
        if not self.training:  # Early stopping must compare across bandwidths.
            return squared_loss(w, eta, y, sigma).mean()
        if self.strategy == "iterative":
            for_weights = rkhs_loss(w, eta, y, sigma.detach())
            return (for_weights + squared_loss(w.detach(), eta, y, sigma)).mean()
        return rkhs_loss(w, eta, y, sigma).mean()


class WeightNetwork(nn.Module):
    """M weights of any sign, with a positive sum, which start out equal.

    Predictions divide by that sum, so a plain linear output could leave them undefined.
    """

    def __init__(self, inputs: int, hidden: Sequence[int], count: int) -> None:
        super().__init__()
        self.layers = mlp(inputs, hidden, 1 + count)
        for parameter in self.layers[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        total, shares = self.parts(x)
        return total * shares

    def parts(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The weights' sum (..., 1), and the weights divided by it (..., M)."""
        raw = GAIN * self.layers(x)
        free = raw[..., 1:]
        return 2 * raw[..., :1].sigmoid(), free - free.mean(-1, keepdim=True) + 1 / free.shape[-1]
