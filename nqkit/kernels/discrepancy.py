"""The maximum mean discrepancy between two distributions, and FUSE, which joins several."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist
from torch import Tensor

from nqkit.core.validation import check_positive
from nqkit.errors import UserError
from nqkit.kernels.gaussian import as_tensors, gaussian_kernel


def squared_mmd(a: Any, w: Any, b: Any, v: Any, bandwidths: Any) -> Tensor:
    r""":math:`d^2 = w' K(a, a) w - 2 w' K(a, b) v + v' K(b, b) v`, with the kernel of peak 1.

    We never take its root, which has an infinite slope at 0.

    Parameters
    ----------
    a, w : Tensors of shape (..., A)
        One distribution's points, and their weights.
    b, v : Tensors of shape (..., B)
        The other's.
    bandwidths : number, or Tensor of shape (S,)

    Returns
    -------
    Tensor of shape (...), or (..., S)
    """
    for sigma in () if torch.is_tensor(bandwidths) else np.ravel(bandwidths):
        check_positive("bandwidth", sigma.item())
    a, w, b, v, sigmas = as_tensors(a, w, b, v, bandwidths)
    if not (a.ndim and b.ndim) or a.shape[-1:] != w.shape[-1:] or b.shape[-1:] != v.shape[-1:]:
        raise UserError("squared_mmd(a, w, b, v, bandwidths) needs one weight for each point.")

    def inner(p: Tensor, p_weights: Tensor, q: Tensor, q_weights: Tensor) -> Tensor:
        K = gaussian_kernel(p[..., None, :], q[..., None, :], sigmas.view(-1, 1, 1))
        return torch.einsum(
            "...sa,...a->...s", torch.einsum("...sab,...b->...sa", K, q_weights), p_weights
        )

    d2 = (inner(a, w, a, w) - 2 * inner(a, w, b, v) + inner(b, v, b, v)).clamp(min=0)
    return d2 if sigmas.ndim else d2[..., 0]


def fuse(squared_mmds: Any) -> Tensor:
    r""":math:`\log \frac1S \sum_s \exp d_s^2` over the last axis, between mean and maximum."""
    [d2] = as_tensors(squared_mmds)
    return d2.logsumexp(dim=-1) - math.log(d2.shape[-1])


def fuse_bandwidths(atoms: Tensor, count: int = 10) -> Tensor:
    """Evenly spaced from half the 5% to half the 95% point of the distances between atoms."""
    distances = np.concatenate([pdist(atoms.cpu()[:, None]), np.zeros(len(atoms))])
    low, high = np.quantile(distances, [0.05, 0.95])
    return torch.linspace(max(low, distances[0]) / 2, high / 2, count).to(atoms)


def sample_mmd(x: ArrayLike, y: ArrayLike, bandwidth: float, *, unbiased: bool = False) -> float:
    """The squared MMD between two samples (n,) and (m,).

    The unbiased estimate leaves out each point's pair with itself, and can be negative.
    """
    samples = as_tensors(np.asarray(x), np.asarray(y))
    if any(s.ndim != 1 or len(s) < 1 + unbiased or not s.isfinite().all() for s in samples):
        raise UserError(
            f"Each sample must be a flat list of at least {1 + unbiased} finite numbers."
        )
    total = -2 * gaussian_kernel(samples[0], samples[1], bandwidth).mean()
    for sample in samples:
        n, pairs = len(sample), gaussian_kernel(sample, sample, bandwidth).sum()
        total += (pairs - n) / (n * (n - 1)) if unbiased else pairs / n**2
    return total.item() if unbiased else max(total.item(), 0.0)
