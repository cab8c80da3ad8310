"""Early stopping for each replication of a stack."""

import torch
from torch import Tensor

from nqkit.core.replication import Training, Weights


class EarlyStopping:
    """Tracks which replications still train, and the weights that each will return.

    All state is tensors that change in place, so that a CUDA graph can replay ``update``
    and the host need not wait for the device after every epoch.
    """

    def __init__(self, settings: Training, losses: Tensor, weights: Weights) -> None:
        self._settings = settings
        self.kept = {name: tensor.clone() for name, tensor in weights.items()}
        self.best = losses.clone()
        self.active = losses.isfinite()
        self.epochs = torch.zeros_like(losses, dtype=torch.long)
        self.waited = torch.zeros_like(self.epochs)

    def update(self, losses: Tensor, weights: Weights) -> None:
        """Take in one epoch's validation losses, of shape (R,)."""
        settings = self._settings
        self.epochs += self.active
        self.active &= losses.isfinite()
        improved = self.active & (losses < self.best)
        self.best.copy_(torch.where(improved, losses, self.best))
        self._keep(improved if settings.keep == "best" else self.active, weights)
        self.waited += 1
        self.waited.masked_fill_(improved | (self.epochs <= settings.grace_epochs), 0)
        self.active &= (self.waited < settings.patience) & (self.epochs < settings.max_epochs)

    def _keep(self, chosen: Tensor, weights: Weights) -> None:
        if chosen.is_cpu and not chosen.any():
            return
        for name, kept in self.kept.items():
            mask = chosen.view(-1, *[1] * (kept.ndim - 1))
            torch.where(mask, weights[name], kept, out=kept)

    def tensors(self) -> list[Tensor]:
        """All of its state."""
        return [*self.kept.values(), self.best, self.active, self.epochs, self.waited]

    def select(self, rows: list[int]) -> None:
        """Forget every replication but these."""
        self.kept = {name: tensor[rows] for name, tensor in self.kept.items()}
        self.best, self.active = self.best[rows], self.active[rows]
        self.epochs, self.waited = self.epochs[rows], self.waited[rows]
