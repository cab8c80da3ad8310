"""Kernel herding: samples from an embedding, chosen greedily and without chance."""

import numpy as np
from numpy.typing import ArrayLike

from nqkit.core.validation import Array, check_count
from nqkit.errors import UserError
from nqkit.kernels.gaussian import gaussian_kernel

CANDIDATES = 1000
_ROWS_AT_ONCE = 64  # Their scores then stay in the processor's cache.


def herd(
    weights: ArrayLike,
    locations: ArrayLike,
    bandwidth: float,
    n_samples: int,
    *,
    candidates: ArrayLike | None = None,
) -> Array:
    r"""Sample t is the candidate c with the largest :math:`\mu(c) - \frac1t \sum_{j<t} k(c, y_j)`.

    So each goes where the samples so far fall most short of the embedding. They approach the
    law :math:`\sum_a w_a \delta_{\eta_a}`; the density estimate is that law blurred by the kernel.

    Parameters
    ----------
    weights : array of shape (M,) or (n, M)
        Each row should add up to 1.
    locations : array of shape (M,)
    bandwidth : float
    n_samples : int
    candidates : array of shape (C,), optional
        By default 1,000 evenly spaced values over the locations' range.

    Returns
    -------
    ndarray of shape (n_samples,) or (n, n_samples)
    """
    check_count("n_samples", n_samples)
    w, eta = (np.asarray(values, dtype=np.float64) for values in (weights, locations))
    if eta.ndim != 1 or w.ndim > 2 or w.shape[-1:] != eta.shape or not np.isfinite(w).all():
        raise UserError(
            f"herd needs finite weights (n, M) and locations (M,); got shapes {w.shape} and "
            f"{eta.shape}."
        )
    choices = np.linspace(eta.min(), eta.max(), CANDIDATES) if candidates is None else candidates
    c = np.asarray(choices, dtype=np.float64)
    embeddings = np.atleast_2d(w) @ gaussian_kernel(eta, c, bandwidth).numpy()
    samples = herd_embeddings(embeddings, c, bandwidth, n_samples)
    return samples if w.ndim == 2 else samples[0]


def herd_embeddings(
    embeddings: Array, candidates: Array, bandwidth: float, n_samples: int
) -> Array:
    """The same, from the embeddings' values (n, C) at the candidates, for the kernel of peak 1."""
    K = gaussian_kernel(candidates, candidates, bandwidth).float().numpy()
    chosen = np.empty((len(embeddings), n_samples), dtype=np.intp)
    for start in range(0, len(embeddings), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        mu = embeddings[rows].astype(np.float32)
        shortfall = mu.copy()  # t times the criterion.
        for t in range(n_samples):
            chosen[rows, t] = best = shortfall.argmax(axis=1)
            shortfall += mu
            shortfall -= K[best]
    return candidates[chosen]
