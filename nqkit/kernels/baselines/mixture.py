"""A mixture density network (Bishop, 1994)."""

import math

import torch
from torch import Tensor, nn

COMPONENTS = 10
OUTPUTS = 3 * COMPONENTS
# A component that sits on a repeated outcome would shrink without end.
_NARROWEST = 1e-3


class MixtureDensity(nn.Module):
    """Ten Gaussians, whose logits, means and log SDs a network (B, d) to (B, 30) gives."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def _parts(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, means, log_sds = self.network(x).chunk(3, dim=-1)
        return logits.log_softmax(dim=-1), means, _NARROWEST + log_sds.clamp(-20, 5).exp()

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        """The negative log-likelihood."""
        log_chances, means, sds = self._parts(x)
        log_normal = (
            -((y[:, None] - means) / sds).square() / 2 - (math.sqrt(2 * math.pi) * sds).log()
        )
        return -(log_chances + log_normal).logsumexp(dim=-1).mean()

    def sample(self, x: Tensor, n_samples: int) -> Tensor:
        """Pick a component, then draw from it."""
        log_chances, means, sds = self._parts(x)
        chosen = torch.multinomial(log_chances.exp(), n_samples, replacement=True)
        return torch.normal(means.gather(1, chosen), sds.gather(1, chosen))
