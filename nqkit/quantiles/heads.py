"""Heads: the last step of a network, which turns raw outputs into K quantiles.

Every head works on the last dimension and accepts any leading ones. All but ``dqr_head``
return outputs that never decrease. Neighbours can tie: in float32, ELU(g) + 1 is exactly 0
once g is below about -17.
"""

import torch
from torch import Tensor
from torch.nn import functional as F


def nq_head(v: Tensor, g: Tensor) -> Tensor:
    r"""NQ-Net: positive gaps, summed up and centred on v.

    .. math:: f_k = v - \bar g + \sum_{i \le k} \sigma(g_i), \qquad \sigma = \mathrm{ELU} + 1

    The slides' :math:`\bar g = K^{-1} \sum_j (K + 1 - j) \sigma(g_j)` is the mean of the
    running sums. So the outputs average to v, and :math:`f_{k+1} - f_k = \sigma(g_{k+1})`.

    Parameters
    ----------
    v : Tensor of shape (..., 1)
        The mean net's output: the average of the K quantiles.
    g : Tensor of shape (..., K)
        The gaps net's raw output, of either sign.

    Returns
    -------
    Tensor of shape (..., K)
    """
    return _centred_sum(v, F.elu(g) + 1)


def nq_relu_head(v: Tensor, g: Tensor) -> Tensor:
    """NQ-Net*: ``nq_head`` with ReLU gaps, which can be exactly zero. Shapes as there."""
    return _centred_sum(v, F.relu(g))


def _centred_sum(v: Tensor, gaps: Tensor) -> Tensor:
    if v.ndim != gaps.ndim or v.shape[-1] != 1:
        raise ValueError(
            f"v must have shape (..., 1) to go with g of shape {tuple(gaps.shape)}; "
            f"got {tuple(v.shape)}. Use v[..., None]."
        )
    c = gaps.cumsum(dim=-1)
    return v + (c - c.mean(dim=-1, keepdim=True))


def dqr_head(h: Tensor) -> Tensor:
    """DQR: the raw outputs h, of shape (..., K), are the quantiles. Nothing orders them."""
    return h


def sorted_head(h: Tensor) -> Tensor:
    """Sorted DQR: put the outputs h, of shape (..., K), in order. Applied after training."""
    return h.sort(dim=-1).values


def softplus_head(h: Tensor) -> Tensor:
    r"""DQR*: start at the lowest quantile and climb. h and the result have shape (..., K).

    .. math:: f_k = h_1 + \sum_{j=2}^k \log(1 + e^{h_j})
    """
    first, climbs = h[..., :1], F.softplus(h[..., 1:]).cumsum(dim=-1)
    return torch.cat([first, first + climbs], dim=-1)


def nc_qr_head(range_and_start: Tensor, logits: Tensor) -> Tensor:
    r"""NC-QR-DQN: share a range out among the gaps.

    .. math:: f_k = b + \mathrm{ReLU}(a) \sum_{j \le k} \mathrm{softmax}(l)_j

    Where a is negative, all K outputs coincide and a gets no gradient: the head can collapse.

    Parameters
    ----------
    range_and_start : Tensor of shape (..., 2)
        The pair (a, b).
    logits : Tensor of shape (..., K)
        The vector l.

    Returns
    -------
    Tensor of shape (..., K)
    """
    a, b = range_and_start.split(1, dim=-1)
    return b + F.relu(a) * logits.softmax(dim=-1).cumsum(dim=-1)
