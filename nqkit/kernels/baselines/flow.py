"""A conditional neural spline flow (Durkan and others, 2019), from the library zuko."""

from collections.abc import Sequence

import zuko
from torch import Tensor, nn


class SplineFlow(nn.Module):
    """Monotone rational-quadratic splines, set by x, that take y to a standard normal."""

    def __init__(self, inputs: int, hidden: Sequence[int], layers: int) -> None:
        super().__init__()
        self.flow = zuko.flows.NSF(1, inputs, transforms=layers, hidden_features=hidden)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        """The negative log-likelihood."""
        return -self.flow(x).log_prob(y[:, None]).mean()

    def sample(self, x: Tensor, n_samples: int) -> Tensor:
        """Send normal draws backward through the splines."""
        return self.flow(x).sample((n_samples,))[..., 0].T
