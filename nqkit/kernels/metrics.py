"""Scores of predicted distributions, given as samples (n, S), one row for each outcome."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from nqkit.core.statistics import midpoints
from nqkit.core.validation import Array, check_choice, check_count, check_outcomes, check_table
from nqkit.errors import UserError


def _checked(y: ArrayLike, samples: ArrayLike) -> tuple[Array, Array]:
    if np.ndim(samples) != 2:
        raise UserError(f"samples must have shape (rows, n_samples); got {np.shape(samples)}.")
    table = check_table("samples", samples)
    if not np.isfinite(table).all():
        raise UserError("samples holds infinite values.")
    return check_outcomes(y, len(table)), table


def bin_shares(
    y: ArrayLike, samples: ArrayLike, *, bins: int = 10, ties: str = "lowest", seed: int = 0
) -> Array:
    """The share of outcomes in each of the equally likely bins that their own samples define."""
    check_count("bins", bins, minimum=2)
    check_choice("ties", ties, ("lowest", "random"))
    outcomes, table = _checked(y, samples)
    if ties == "lowest":
        edges = np.quantile(table, np.arange(1, bins) / bins, axis=1)
        chosen = (outcomes > edges).sum(axis=0)
    else:
        below, equal = (
            (compare(table, outcomes[:, None])).sum(axis=1) for compare in (np.less, np.equal)
        )
        # A stream of its own: data made from the same seed would be tied to the draws.
        [rng] = np.random.default_rng(seed).spawn(1)
        rank = below + rng.random(len(table)) * (equal + 1)
        chosen = (bins * rank / (table.shape[1] + 1)).astype(int)
    return np.bincount(chosen, minlength=bins) / len(outcomes)


def qice(
    y: ArrayLike, samples: ArrayLike, *, bins: int = 10, ties: str = "lowest", seed: int = 0
) -> float:
    r"""The quantile interval coverage error, :math:`\frac1L \sum_j |r_j - 1/L|`, as a fraction.

    :math:`r_j` is the share of outcomes in bin j. The end bins reach to infinity. QICE judges
    calibration alone, so a predictor that ignores x does well: report ``crps`` beside it, and
    ``qice_floor``.

    Parameters
    ----------
    y : array of shape (n,)
    samples : array of shape (n, S)
    bins : int
        L.
    ties : {"lowest", "random"}
        An outcome on the edge of bins goes to the lowest, as in the published tables. For
        discrete outcomes that punishes even the truth, and ``"random"`` does not.
    seed : int
        For random ties.
    """
    shares = bin_shares(y, samples, bins=bins, ties=ties, seed=seed)
    return float(np.abs(shares - 1 / bins).mean())


def qice_floor(rows: int, *, bins: int = 10) -> float:
    """The expected QICE of the true law on this many test rows: about 0.239 / sqrt(rows)."""
    check_count("rows", rows)
    check_count("bins", bins, minimum=2)
    counts = np.arange(rows + 1)
    return float(stats.binom.pmf(counts, rows, 1 / bins) @ np.abs(counts / rows - 1 / bins))


def crps(y: ArrayLike, samples: ArrayLike) -> float:
    r"""The continuous ranked probability score, :math:`E|Z - y| - \frac12 E|Z - Z'|`, averaged.

    It is in the units of y, and least for the true conditional law. It equals twice the check
    loss, averaged over all levels.
    """
    outcomes, table = _checked(y, samples)
    u, S = outcomes[:, None] - np.sort(table, axis=1), table.shape[1]
    return float(2 * np.mean(u * (midpoints(S) - (u < 0))))


def wasserstein(samples: ArrayLike, others: ArrayLike) -> float:
    """The 1-Wasserstein distance between samples (S,) and (T,), or its mean over rows of them."""
    one, other = (check_table("samples", np.atleast_2d(each)) for each in (samples, others))
    if len(one) != len(other):
        raise UserError(f"The two sets of samples have {len(one)} and {len(other)} rows.")
    return float(np.mean(list(map(stats.wasserstein_distance, one, other))))


def midpoint_quantiles(samples: Array, count: int) -> Array:
    """``count`` evenly spread values in place of each row's samples: (n, S) to (n, count).

    The k-th smallest of S random draws has the mean level k / (S + 1), which is the rule used.
    """
    return np.quantile(samples, midpoints(count), axis=1, method="weibull").T
