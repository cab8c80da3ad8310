"""Building blocks for networks."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


class ReQU(nn.Module):
    """The rectified quadratic unit, max(z, 0)^2. Unlike ReLU it has a continuous derivative."""

    def forward(self, z: Tensor) -> Tensor:
        return torch.relu(z).square()


def mlp(
    inputs: int,
    hidden: Sequence[int],
    outputs: int,
    *,
    activation: Callable[[], nn.Module] = nn.ReLU,
) -> nn.Sequential:
    """Build a fully connected network from shape (..., inputs) to (..., outputs).

    ``hidden`` lists the widths of the hidden layers. The last layer has no activation.
    """
    widths = [inputs, *hidden]
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        layers += [nn.Linear(before, after), activation()]
    return nn.Sequential(*layers, nn.Linear(widths[-1], outputs))
