"""The check loss on log time, with a weight per subject."""

from collections.abc import Sequence

import torch
from torch import Tensor

from nqkit.quantiles.losses import rho

SLOPE_BEYOND = 0.02


def weighted_check_loss(
    quantiles: Tensor, log_time: Tensor, weights: Tensor, levels: Tensor | Sequence[float]
) -> Tensor:
    r"""The loss of censored quantile networks.

    .. math:: L(f) = \frac1N \sum_i w_i \frac1K \sum_k \rho_{\tau_k}(\log Y_i - f_k(X_i)),
              \qquad \rho_\tau(r) = r \, (\tau - 1\{r < 0\})

    With ``ipcw_weights`` this is the events-only loss. With the times and weights of
    ``horizon_weights`` it is the horizon loss. It divides by the number of rows N and not by the
    sum of the weights, which is 0 in a batch of censored rows. Lecture 05 derives it.

    Parameters
    ----------
    quantiles : Tensor of shape (..., K)
        The predicted quantiles f of log time.
    log_time, weights : Tensor of shape (...)
        Each subject's log Y, and weight w.
    levels : Tensor or sequence of shape (K,)
        The level :math:`\tau_k` of each column.

    Returns
    -------
    Tensor of shape ()
        The loss, in units of log time.

    References
    ----------
    Huang, Qu, Hua, Shen, Tang and Zhu (2026), *Non-Crossing Deep Quantile Regression for
    Distributional Survival Prediction*, arXiv:2608.16864.
    """
    if not log_time.shape == weights.shape == quantiles.shape[:-1] or (
        len(levels) != quantiles.shape[-1]
    ):
        raise ValueError(
            "weighted_check_loss needs quantiles (..., K), log_time and weights (...) and levels "
            f"(K,); got shapes {tuple(quantiles.shape)}, {tuple(log_time.shape)}, "
            f"{tuple(weights.shape)} and ({len(levels)},)."
        )
    return (weights[..., None] * rho(log_time[..., None] - quantiles, levels)).mean()


def horizon_loss(
    f: Tensor, log_time: Tensor, weights: Tensor, log_horizon: Tensor, levels: Tensor, slope: float
) -> Tensor:
    r"""What the networks train on: the weighted check loss, with outputs squeezed beyond u.

    .. math:: \frac{1}{N} \sum_i w_i \frac{1}{K} \sum_k \rho_{\tau_k}(\log Y_i - s(f_k(X_i))),
              \qquad s(f) = \min(f, \log u) + \text{slope} \cdot \max(f - \log u, 0)

    Here :math:`\rho` is the check function, and u the horizon, which lecture 05 adds to the
    paper's loss. At any positive slope the best f stays log min(Q, u), for the true quantile Q. At
    ``SLOPE_BEYOND`` overshooting costs little, so fits reach the horizon instead of stopping
    short of it, and keep a gradient to come back by. Validation takes slope 0, where it costs
    nothing, or early stopping would reward a mere fall in the overshoot.

    Parameters
    ----------
    f : Tensor of shape (..., K)
        The predicted quantiles of log time.
    log_time, weights : Tensor of shape (...)
        The log of the times Y that ``horizon_weights`` gives, and its weights w.
    log_horizon : Tensor of shape (...)
        log u, one value a row.
    levels : Tensor of shape (K,)
        The level :math:`\tau_k` of each column.
    slope : float
        The share of an overshoot that counts. At 1 this is ``weighted_check_loss``.

    Returns
    -------
    Tensor of shape ()
        The loss, in units of log time.

    References
    ----------
    Huang, Qu, Hua, Shen, Tang and Zhu (2026), *Non-Crossing Deep Quantile Regression for
    Distributional Survival Prediction*, arXiv:2608.16864.
    """
    squeezed = f - (1 - slope) * torch.relu(f - log_horizon[..., None])
    return (weights[..., None] * rho(log_time[..., None] - squeezed, levels)).mean()
