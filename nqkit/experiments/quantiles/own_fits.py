"""A user's method in the simulation studies, whose measures expect trained networks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from nqkit.core import Fit, Replication
from nqkit.experiments.engine.own_models import Predictor, as_head, fit_own, is_model
from nqkit.quantiles import fit_method


class _AsNetwork(nn.Module):
    def __init__(self, predict: Predictor) -> None:
        super().__init__()
        self.predict = predict
        self.anchor = nn.Parameter(torch.zeros(()))  # Callers ask a network for its device.

    def forward(self, x: Tensor) -> Tensor:
        return torch.tensor(self.predict(x.cpu().double().numpy())).to(x)


def fit_any(
    method: Any, samples: Sequence[Replication], levels: ArrayLike, *, device: str, **options: Any
) -> list[Fit]:
    """Like ``fit_method``. A model that fits itself gets the validation rows to train on too."""
    if not is_model(method):
        return fit_method(as_head(method), samples, levels, device=device, **options)
    fits = []
    for sample in samples:
        parts = zip(sample.train, sample.validation or (), strict=True)
        X, y = (torch.cat(pair).double().numpy() for pair in parts)
        predict = fit_own(method, X, y, np.array(levels), seed=sample.seed, device=device)
        fits.append(Fit(_AsNetwork(predict), np.zeros(1), {}))
    return fits
