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

    .. math:: c_k = \sum_{j \le k} \sigma(g_j), \qquad f_k = v + c_k - \frac1K \sum_{j=1}^K c_j

    The activation :math:`\sigma = \mathrm{ELU} + 1` makes each raw gap positive: it is g + 1 for
    :math:`g \ge 0`, and :math:`e^g` below. The mean of the running sums :math:`c_k` is the slides'
    :math:`\bar g = K^{-1} \sum_j (K + 1 - j) \sigma(g_j)`. So the outputs average to v, and
    :math:`f_{k+1} - f_k = \sigma(g_{k+1})`; the first raw gap cancels. Lecture 01 derives it.

    Parameters
    ----------
    v : Tensor of shape (..., 1)
        The mean net's output: the average of the K quantiles.
    g : Tensor of shape (..., K)
        The gaps net's raw output, of either sign.

    Returns
    -------
    Tensor of shape (..., K)
        The quantiles f, which never decrease in k.

    References
    ----------
    Shen, Dai, Wu, Luo, Shi and Zhu (2025), *Deep Distributional Learning with Non-crossing Quantile
    Network*, arXiv:2504.08215.

    Examples
    --------
    >>> import nqkit, torch
    >>> f = nqkit.quantiles.nq_head(torch.tensor([2.0]), torch.tensor([0.0, 1.0, -1.0]))
    >>> [round(quantile, 2) for quantile in f.tolist()]
    [0.54, 2.54, 2.91]
    """
    return _centred_sum(v, F.elu(g) + 1)


def nq_relu_head(v: Tensor, g: Tensor) -> Tensor:
    r"""NQ-Net\*: ``nq_head`` with ReLU gaps, which can be exactly zero.

    .. math:: c_k = \sum_{j \le k} \max(g_j, 0), \qquad f_k = v + c_k - \frac1K \sum_{j=1}^K c_j

    A negative raw gap :math:`g_j` makes two quantiles tie, and gets no gradient. Lecture 01 sets
    it beside ELU + 1.

    Parameters
    ----------
    v : Tensor of shape (..., 1)
        The average of the K quantiles.
    g : Tensor of shape (..., K)
        The raw gaps, of either sign.

    Returns
    -------
    Tensor of shape (..., K)
        The quantiles f, which never decrease in k.

    References
    ----------
    Shen, Dai, Wu, Luo, Shi and Zhu (2025), *Deep Distributional Learning with Non-crossing Quantile
    Network*, arXiv:2504.08215.
    """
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
    """Deep quantile regression (DQR): the raw outputs are the quantiles, :math:`f_k = h_k`.

    Nothing orders them. Lecture 01 shows how they come to cross.

    Parameters
    ----------
    h : Tensor of shape (..., K)
        The last layer's outputs, one a level.

    Returns
    -------
    Tensor of shape (..., K)
        h, unchanged.

    References
    ----------
    Padilla, Tansey and Chen (2022), *Quantile Regression with ReLU Networks: Estimators and Minimax
    Rates*.
    """
    return h


def sorted_head(h: Tensor) -> Tensor:
    """Sorted DQR: :math:`f_k = h_{(k)}`, the k-th smallest output. Applied after training.

    Sorting never increases the L1 error, averaged over the levels. Lecture 01 compares it with
    NQ-Net, which needs no such repair.

    Parameters
    ----------
    h : Tensor of shape (..., K)
        DQR's quantiles, which may cross.

    Returns
    -------
    Tensor of shape (..., K)
        The same values, lowest first.

    References
    ----------
    Chernozhukov, Fernández-Val and Galichon (2010), *Quantile and Probability Curves Without
    Crossing*.
    """
    return h.sort(dim=-1).values


def softplus_head(h: Tensor) -> Tensor:
    r"""DQR\*: start at the lowest quantile and climb.

    .. math:: f_k = h_1 + \sum_{j=2}^k \log(1 + e^{h_j})

    Lecture 02b compares it with the other heads, and lecture 05 uses it for censored times.

    Parameters
    ----------
    h : Tensor of shape (..., K)
        The lowest quantile :math:`h_1`, followed by K - 1 raw gaps of either sign.

    Returns
    -------
    Tensor of shape (..., K)
        The quantiles f, which never decrease in k.

    References
    ----------
    Zhu, *Deep Learning in Advanced Statistical Problems* (talk), part 1.
    """
    first, climbs = h[..., :1], F.softplus(h[..., 1:]).cumsum(dim=-1)
    return torch.cat([first, first + climbs], dim=-1)


def nc_qr_head(range_and_start: Tensor, logits: Tensor) -> Tensor:
    r"""NC-QR-DQN: share a range out among the gaps.

    .. math:: f_k = b + \mathrm{ReLU}(a) \sum_{j \le k} \mathrm{softmax}(l)_j

    Where a is negative, all K outputs coincide and a gets no gradient: the head can collapse.
    Lecture 02b shows it happen.

    Parameters
    ----------
    range_and_start : Tensor of shape (..., 2)
        The raw range a, and the start b from which the quantiles climb.
    logits : Tensor of shape (..., K)
        The vector l, whose softmax is each gap's share of the range.

    Returns
    -------
    Tensor of shape (..., K)
        The quantiles f, which never decrease in k.

    References
    ----------
    Zhou, Wang and Feng (2020), *Non-Crossing Quantile Regression for Distributional Reinforcement
    Learning*.
    """
    a, b = range_and_start.split(1, dim=-1)
    return b + F.relu(a) * logits.softmax(dim=-1).cumsum(dim=-1)
