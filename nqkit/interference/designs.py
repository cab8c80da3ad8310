"""The one-step designs of the authors' code, with the exact value of their policies."""

from functools import partial

import numpy as np
from scipy import stats

from nqkit.core.validation import Array, check_choice, check_count, check_fraction
from nqkit.interference.graphs import grid_graph
from nqkit.interference.logs import Log, Policy

DESIGNS = ("linear", "nonlinear-1", "nonlinear-2")
OWN_WEIGHT = 1.5
ACTION_EFFECT = 0.1
THRESHOLD = 0.5


class Design:
    r"""A grid of regions with 8 neighbours, whose states (U, V) are correlated in space.

    .. math:: Y_i = \sum_j B_{ij} (0.1 A_j + g_j) + N(0, 1)

    B is 1.5 for the region itself, and minus the spillover for its neighbours.

    Parameters
    ----------
    name : {"linear", "nonlinear-1", "nonlinear-2"}
        g = U + V in the first, and g = A U in the others. In the last, even and odd neighbours
        differ by 0.6 in B, so it is not permutation invariant.
    side : int
    spillover : float
    """

    def __init__(self, name: str = "nonlinear-1", side: int = 5, *, spillover: float = 0.5) -> None:
        check_choice("design", name, DESIGNS)
        self.name, self.graph = name, grid_graph(side)
        near, own = self.graph.adjacency.toarray(), np.eye(self.graph.regions)
        unequal = 0.3 * (-1.0) ** np.arange(len(own)) * (name == "nonlinear-2")
        self.B = OWN_WEIGHT * own + near * (unequal - spillover)
        counts = np.diag(self.graph.degrees + 1)
        self._covariances = [4 * np.linalg.inv(counts - rho * (near + own)) for rho in (0.9, 0.99)]

    def mean_outcome(self, states: Array, actions: Array) -> Array:
        """The true f, from states (..., R, 2) and actions (..., R)."""
        U, V = states[..., 0], states[..., 1]
        g = U + V if self.name == "linear" else actions * U
        return (ACTION_EFFECT * actions + g) @ self.B.T

    def sample(self, days: int = 100, *, propensity: float = 0.5, seed: int = 0) -> Log:
        """Log days on which each region is treated at random."""
        check_count("days", days)
        check_fraction("propensity", propensity)
        rng, shape = np.random.default_rng(seed), (days, self.graph.regions)
        fields = [rng.normal(size=shape) @ np.linalg.cholesky(C).T for C in self._covariances]
        states, actions = (
            np.stack(fields, axis=-1),
            np.where(rng.random(shape) < propensity, 1.0, 0.0),
        )
        outcomes = self.mean_outcome(states, actions) + rng.normal(size=shape)
        return Log(states, actions, outcomes, self.graph, propensity)

    def policy(self, kappa: float = 0.8) -> Policy:
        """Treat where kappa U + (1 - kappa) V is above 0.5."""
        return partial(_above_threshold, kappa=kappa)

    def value(self, kappa: float = 0.8) -> float:
        """That policy's exact mean outcome per region."""
        u, v = map(np.diag, self._covariances)
        s = np.sqrt(kappa**2 * u + (1 - kappa) ** 2 * v)
        g = 0 if self.name == "linear" else kappa * u * stats.norm.pdf(THRESHOLD / s) / s
        return float(np.mean(self.B @ (ACTION_EFFECT * stats.norm.sf(THRESHOLD / s) + g)))


def _above_threshold(states: Array, *, kappa: float) -> np.ndarray:
    return (states @ [kappa, 1 - kappa] > THRESHOLD).astype(int)
