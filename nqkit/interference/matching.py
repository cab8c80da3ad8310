"""Importance weights for one step: keep the regions whose surroundings match the policy's."""

from functools import cache

import numpy as np

from nqkit.core.progress import each
from nqkit.core.validation import Array
from nqkit.interference.graphs import Graph, rings

MOST_ENUMERATED_NEIGHBOURS = 12
SAMPLED_PATTERNS = 2048
ROUNDING = 1e-6  # Shifts come from float32, and equal ones must cancel.
FLIPS_PER_PIECE = 2**21


def matching_weights(
    graph: Graph,
    shifts: Array,
    actions: Array,
    target: Array,
    propensity: Array | float,
    tolerance: float,
    *,
    seed: int = 0,
    hops: int = 1,
    pooled: bool = False,
) -> tuple[Array, Array]:
    r"""The importance weight of each region on each day, and the chance that its neighbours match.

    .. math:: w_i = \frac{1\{A_i = A^\pi_i,\ \|m_i(A) - m_i(A^\pi)\| \le \tau\}}
                         {P(\text{the same} \mid X)}

    A are the logged actions, :math:`A^\pi` the policy's, X the states, and :math:`m_i` the summary
    of region i's neighbours. So a region counts if the log came near the policy there, and it
    counts the more, the rarer that luck is. Lecture 07 derives it.

    Actions are independent, so the denominator needs no model. It is a sum over the patterns of
    the neighbours' actions, which are sampled if there are more than 12 neighbours.

    Parameters
    ----------
    graph : Graph
        Gives each region's neighbours.
    shifts : ndarray of shape (S, R, q)
        phi(x, 1) - phi(x, 0), in the units of the tolerance. Treating a region adds this, divided
        by the neighbour's degree, to each neighbour's summary.
    actions, target : ndarray of shape (S, R)
        The logged actions, and the policy's.
    propensity : float or ndarray that broadcasts to (S, R)
        The chance of action 1. The target's actions must have a chance above 0.
    tolerance : float
        tau. Less gives less bias and more variance.
    seed : int
        Fixes the sampled patterns.
    hops, pooled
        Which means the summary holds, as for ``OutcomeNetwork``. Every region that enters one
        counts as a neighbour here.

    Returns
    -------
    weights : ndarray of shape (S, R)
        w. Given the states, its expectation is 1, up to the error of sampled patterns.
    chances : ndarray of shape (S, R)
        The chance that the summary lies within tau of the policy's, whatever the own action.

    References
    ----------
    Zhu, *Deep Learning in Advanced Statistical Problems* (talk), part 3.

    Dai, Wang, Zhou, Luo, Qin, Shi and Zhu (2024), *Causal Deepsets for Off-policy Evaluation under
    Spatial or Spatio-temporal Interferences*, arXiv:2407.17910.

    Examples
    --------
    Fair coins did just what the policy would, in three regions in a row. If the middle one's
    neighbours shift its summary alike, either may be the treated one, and w = 1 / (1/2 * 2/4).
    If phi tells them apart, w = 1 / (1/2 * 1/4).

    >>> import numpy as np
    >>> from nqkit.interference import grid_graph, matching_weights
    >>> row, A = grid_graph(1, 3), np.array([[1, 1, 0]])
    >>> for shifts in ([1, 1, 1], [1, 1, 2]):
    ...     w, _ = matching_weights(row, np.reshape(shifts, (1, 3, 1)), A, A, 0.5, tolerance=0)
    ...     print(w[0, 1])
    4.0
    8.0
    """
    b, rng = np.broadcast_to(propensity, actions.shape), np.random.default_rng(seed)
    matches, chances = np.ones(actions.shape, dtype=bool), np.ones(actions.shape)
    around = rings(graph, hops)
    for i in each("Matching", range(graph.regions)):
        near, members = _reach(around, pooled, i)
        if not len(near):
            continue
        exact = len(near) <= MOST_ENUMERATED_NEIGHBOURS
        flips = len(near) * (2 ** len(near) if exact else SAMPLED_PATTERNS)
        piece = max(1, FLIPS_PER_PIECE // flips)
        for start in range(0, len(actions), piece):
            days = slice(start, start + piece)
            goal, chance = target[days][:, near], b[days][:, near]
            # Work with flips: where a pattern differs from the target, and how likely that is.
            moves = (1 - 2 * goal)[..., None] * shifts[days][:, near]
            steps = np.concatenate([moves * share[:, None] for share in members], axis=-1)
            rest = steps, actions[days][:, near] != goal, np.abs(goal - chance), tolerance
            found = _by_enumeration(*rest) if exact else _by_sampling(*rest, rng)
            matches[days, i], chances[days, i] = found
    own_chance = np.where(target == 1, b, 1 - b)
    counted = matches & (actions == target)
    return np.divide(1, own_chance * chances, where=counted, out=np.zeros(b.shape)), chances


def _reach(around: list[Graph], pooled: bool, i: int) -> tuple[np.ndarray, list[Array]]:
    """The other regions in region i's summary, and their shares in each of its means."""
    groups = [ring.neighbours(i) for ring in around]
    groups += [np.arange(around[0].regions)] if pooled else []
    near = np.setdiff1d(np.concatenate(groups), i)
    return near, [np.isin(near, group) / max(1, len(group)) for group in groups]


def _passes(flips: Array, steps: Array, tolerance: float) -> np.ndarray:
    moves = flips @ steps
    return np.einsum("...q,...q", moves, moves) <= (tolerance + ROUNDING) ** 2


@cache
def _all_patterns(count: int) -> Array:
    return ((np.arange(2**count)[:, None] >> np.arange(count)) & 1).astype(np.float64)


def _by_enumeration(
    steps: Array, logged: np.ndarray, flip_chance: Array, tolerance: float
) -> tuple[np.ndarray, Array]:
    days, count = logged.shape
    passes, chances = _passes(_all_patterns(count), steps, tolerance), np.ones((days, 1))
    for p in flip_chance.T[..., None]:
        chances = np.concatenate([chances * (1 - p), chances * p], axis=1)
    # Looked up, not recomputed, so that numerator and denominator cannot round differently.
    matches = passes[np.arange(days), logged @ 2 ** np.arange(count)]
    return matches, (passes * chances).sum(axis=1)


def _by_sampling(
    steps: Array, logged: np.ndarray, flip_chance: Array, tolerance: float, rng: np.random.Generator
) -> tuple[np.ndarray, Array]:
    flips = rng.random((len(logged), SAMPLED_PATTERNS, logged.shape[1])) < flip_chance[:, None]
    # The logged pattern is a draw like the others. Counting it bounds its own weight.
    flips[:, 0] = logged
    passes = _passes(flips.astype(np.float64), steps, tolerance)
    chances = (1 - flip_chance).prod(axis=1) + (passes & flips.any(axis=2)).mean(axis=1)
    return passes[:, 0], np.minimum(chances, 1)
