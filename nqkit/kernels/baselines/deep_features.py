"""The deep feature approach: the classical CME with a network's features in place of k_X."""

import numpy as np
import torch
from torch import Tensor, nn

from nqkit.kernels.gaussian import gaussian_kernel
from nqkit.kernels.herding import CANDIDATES, herd_embeddings

FEATURES, RIDGE = 50, 0.1


class DeepFeatures(nn.Module):
    """Ridge regression of k(., y) on 50 features, trained batch by batch. The bandwidth is fixed.

    After training, ``regress`` solves it once more on all rows.
    """

    bandwidth: Tensor

    def __init__(self, network: nn.Module, bandwidth: float = 1.0) -> None:
        super().__init__()
        self.features = nn.Sequential(network, nn.ReLU())
        self.register_buffer("bandwidth", torch.tensor(bandwidth))

    @staticmethod
    def _solve(P: Tensor, right: Tensor) -> Tensor:
        ridge = RIDGE * torch.eye(P.shape[1], dtype=P.dtype, device=P.device)
        return torch.linalg.solve(P.T @ P + ridge, right)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        r"""The residual, less a constant: :math:`-tr(K_Y P (P'P + \lambda I)^{-1} P') / B`."""
        P, K = self.features(x), gaussian_kernel(y, y, self.bandwidth)
        explained = self._solve(P.double(), (P.T @ K @ P).double())
        return -explained.diagonal().sum().to(P) / len(y)

    def regress(self, x: Tensor, y: Tensor) -> None:
        """Find each feature's embedding at the herding candidates."""
        P, self._candidates = (
            self.features(x).double(),
            np.linspace(y.min().item(), y.max().item(), CANDIDATES),
        )
        moments = sum(
            rows.T @ gaussian_kernel(outcomes.double(), self._candidates, self.bandwidth)
            for rows, outcomes in zip(P.split(4096), y.split(4096), strict=True)
        )
        self._embeddings = self._solve(P, torch.as_tensor(moments))

    def sample(self, x: Tensor, n_samples: int) -> Tensor:
        """Herd. As in the authors' code, the weights are not made to add up to 1."""
        embeddings = (self.features(x).double() @ self._embeddings).cpu().numpy()
        herded = herd_embeddings(embeddings, self._candidates, self.bandwidth.item(), n_samples)
        return torch.from_numpy(herded)
