"""The censored non-crossing quantile (CNQ) network: one of four backbones, and one head."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import stats
from torch import Tensor, nn

from nqkit.core import mlp
from nqkit.core.validation import check_choice, check_count, check_fraction, check_levels
from nqkit.errors import UserError
from nqkit.quantiles.heads import softplus_head
from nqkit.survival.attention import FeatureTransformer
from nqkit.survival.kan import KANLayer

# A backbone of your own: (inputs, width) to a module from (..., inputs) to (..., width).
Backbone = Callable[[int, int], nn.Module]


def _layers(
    layer: Backbone, inputs: int, width: int, depth: int, dropout: float
) -> list[nn.Module]:
    sizes = [inputs, *[width] * (depth - 1)]
    return [part for size in sizes for part in (layer(size, width), nn.Dropout(dropout))]


def _mlp(inputs: int, width: int, depth: int, dropout: float) -> nn.Module:
    def dense(before: int, after: int) -> nn.Module:
        return nn.Sequential(nn.Linear(before, after), nn.ReLU())

    return nn.Sequential(*_layers(dense, inputs, width, depth, dropout))


def _kan(inputs: int, width: int, depth: int, dropout: float) -> nn.Module:
    return nn.Sequential(*_layers(KANLayer, inputs, width, depth, dropout), nn.ReLU())


def _transformer(inputs: int, width: int, depth: int, dropout: float) -> nn.Module:
    return FeatureTransformer(inputs, width, depth, lambda: mlp(width, [2 * width], width), dropout)


def _transkan(inputs: int, width: int, depth: int, dropout: float) -> nn.Module:
    def feed_forward() -> nn.Module:
        return nn.Sequential(KANLayer(width, width), KANLayer(width, width))

    return FeatureTransformer(inputs, width, depth, feed_forward, dropout)


BACKBONES = {"mlp": _mlp, "transformer": _transformer, "kan": _kan, "transkan": _transkan}


class CNQNetwork(nn.Module):
    r"""Maps standardised covariates (..., p) to ordered quantiles (..., K) of log time.

    .. math:: Z = \mathrm{backbone}(x), \qquad f_1 = h(Z), \qquad
              f_{k+1} = f_k + \log\bigl(1 + e^{s_k(Z)}\bigr)

    The base h and the raw gaps :math:`s_k` are linear in the summary Z. Unlike NQ-Net's, the base
    is the lowest quantile. Lecture 05 builds the head, and 06 the backbones.

    Parameters
    ----------
    inputs : int
        The number of covariates, p.
    levels : array-like of shape (K,)
        The level of each output. Untrained outputs lie near the standard normal's quantiles.
    backbone : str or callable
        ``"mlp"``, ``"transformer"``, ``"kan"``, ``"transkan"``, or your own
        ``backbone(inputs, width)``, which builds a module from (..., inputs) to (..., width).
    width, depth : int
        The length of Z and of each token, and the number of layers. A transformer's width must be
        a multiple of 4.
    dropout : float
        The share of activations dropped in training. Your own backbone ignores this and ``depth``.

    References
    ----------
    Huang, Qu, Hua, Shen, Tang and Zhu (2026), *Non-Crossing Deep Quantile Regression for
    Distributional Survival Prediction*, arXiv:2608.16864.
    """

    levels: Tensor

    def __init__(
        self,
        inputs: int,
        levels: ArrayLike,
        *,
        backbone: str | Backbone = "mlp",
        width: int = 32,
        depth: int = 2,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        for name, count in {"inputs": inputs, "width": width, "depth": depth}.items():
            check_count(name, count)
        if dropout != 0:
            check_fraction("dropout", dropout)
        taus = check_levels(levels)
        self.register_buffer("levels", torch.tensor(taus.tolist()))
        if callable(backbone):
            self.backbone = _own(backbone, inputs, width)
        else:
            check_choice("backbone", backbone, BACKBONES)
            self.backbone = BACKBONES[backbone](inputs, width, depth, dropout)
        self.head = nn.Linear(width, len(taus))
        self.head.weight.data *= 0.1
        self.start_at(stats.norm.ppf(taus))

    def start_at(self, quantiles: ArrayLike) -> None:
        """Have the untrained network predict about these quantiles for everyone.

        Parameters
        ----------
        quantiles : array-like of shape (K,)
            In order, and on the scale of the network's outputs.
        """
        f = np.asarray(quantiles, dtype=np.float64)
        # A gap near 0 would pass almost no gradient, so tied quantiles are pulled a little apart.
        gaps = np.maximum(np.diff(f), np.diff(self.levels.numpy()).clip(1e-6) / 2)
        raw_gaps = gaps + np.log(-np.expm1(-gaps))  # Undoes the softplus.
        self.head.bias.data = torch.tensor([f[0], *raw_gaps]).to(self.head.bias)

    def forward(self, x: Tensor) -> Tensor:
        """Run the backbone, and then the head.

        Parameters
        ----------
        x : Tensor of shape (..., p)
            The covariates.

        Returns
        -------
        Tensor of shape (..., K)
            Quantiles that never cross.
        """
        return softplus_head(self.head(self.backbone(x)))


def _own(backbone: Backbone, inputs: int, width: int) -> nn.Module:
    module = None if isinstance(backbone, nn.Module) else backbone(inputs, width)
    if not isinstance(module, nn.Module):
        raise UserError(
            "A backbone must be a function of (inputs, width) that builds an nn.Module."
        )
    shape = tuple(module.eval()(torch.zeros(2, inputs)).shape)
    if shape != (2, width):
        raise UserError(f"The backbone must map (2, {inputs}) to (2, {width}); got {shape}.")
    return module.train()
