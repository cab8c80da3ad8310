"""Three regions in a row: a city over time so small that everything about it is exact."""

from itertools import product

import numpy as np

from nqkit.core.validation import Array, check_choice, check_count, check_fraction
from nqkit.interference.graphs import grid_graph, rings
from nqkit.interference.logs import Log, Policy, apply_policy
from nqkit.interference.networks import MODELS
from nqkit.interference.policies import top_k
from nqkit.interference.ratios import balance
from nqkit.interference.scores import Pieces, PolicyValue, combine, split_days

PATTERNS = np.array(list(product((0.0, 1.0), repeat=3)))
TINY = 1e-10  # A ridge that only keeps unvisited cells at 0.


def number(pattern: Array) -> np.ndarray:
    """Read three regions' zeros and ones (..., 3) as a number from 0 to 7."""
    return (pattern @ [4, 2, 1]).astype(int)


class ThreeRegions:
    """Regions 0 - 1 - 2, each with a state of 0 or 1. nb() is the mean over the neighbours.

    The next state is 1 with chance 0.3 + 0.2 x + 0.4 a - 0.25 nb(a), and the outcome is
    x (1 + a) - 0.5 nb(a x) plus normal noise of standard deviation 0.5. The first states are
    uniform. The log tosses fair coins, and the ``policy`` treats the first region of largest x.
    Lectures 08 and 08b check their estimators here.

    Tables have 64 cells: 8 times the number of the city's state, plus that of its actions.

    Parameters
    ----------
    gamma : float
        The discount, strictly between 0 and 1.
    """

    def __init__(self, gamma: float = 0.9) -> None:
        check_fraction("gamma", gamma)
        self.gamma, self.graph, self.policy = gamma, grid_graph(1, 3), top_k(1)
        self._x, self._a = PATTERNS.repeat(8, axis=0), np.tile(PATTERNS, (8, 1))
        chances = self._next_chances(self._x, self._a)[:, None]
        self._moves = np.where(PATTERNS, chances, 1 - chances).prod(axis=-1)  # (64, 8)
        self._rewards = self._mean_outcomes(self._x, self._a)  # (64, 3)

    def _next_chances(self, x: Array, a: Array) -> Array:
        return 0.3 + 0.2 * x + 0.4 * a - 0.25 * self.graph.neighbour_mean(a)

    def _mean_outcomes(self, x: Array, a: Array) -> Array:
        return x * (1 + a) - 0.5 * self.graph.neighbour_mean(a * x)

    def sample(self, days: int = 200, transitions: int = 20, *, seed: int = 0) -> Log:
        """Log days on which fair coins choose the actions.

        Parameters
        ----------
        days : int
            S.
        transitions : int
            Per day. A day has one more step than this.
        seed : int
            Fixes the states, the actions and the noise.

        Returns
        -------
        Log
            With actions of shape (S, transitions + 1, 3).
        """
        check_count("days", days)
        check_count("transitions", transitions)
        rng, shape = np.random.default_rng(seed), (days, transitions + 1, 3)
        a, x = rng.integers(2, size=(2, *shape))
        for t in range(transitions):
            x[:, t + 1] = rng.random((days, 3)) < self._next_chances(x[:, t], a[:, t])
        return Log(x, a, self._mean_outcomes(x, a) + rng.normal(0, 0.5, shape), self.graph, 0.5)

    def _chosen(self) -> Array:
        """From each state to the cell that the policy picks, as (8, 64) indicators."""
        actions = apply_policy(self.policy, PATTERNS[..., None])
        return np.eye(64)[8 * np.arange(8) + number(actions)]

    def q_table(self) -> Array:
        """The policy's exact Q, for an infinite horizon.

        Returns
        -------
        ndarray of shape (64, 3)
            The expected discounted sum of outcomes from each cell, for each region.
        """
        return np.linalg.solve(
            np.eye(64) - self.gamma * self._moves @ self._chosen(), self._rewards
        )

    def value(self, steps: int | None = None) -> float:
        """The policy's exact value J.

        Parameters
        ----------
        steps : int, optional
            The length of the day. By default it never ends.

        Returns
        -------
        float
            The discounted mean outcome per region and step.
        """
        if steps is None:
            return float((1 - self.gamma) * (self._chosen() @ self.q_table()).mean())
        means = self._visits(self._chosen(), steps) @ self._rewards.mean(axis=1)
        return float(np.average(means, weights=self.gamma ** np.arange(steps)))

    def _visits(self, chosen: Array, steps: int) -> Array:
        visits = [chosen.mean(axis=0)]
        while len(visits) < steps:
            visits.append(visits[-1] @ self._moves @ chosen)
        return np.array(visits)

    def _logged_share(self, transitions: int) -> Array:
        return self._visits(np.eye(8).repeat(8, axis=1) / 8, transitions).mean(axis=0)

    def ratio_table(self, transitions: int = 20) -> Array:
        """The exact occupancy ratio: the policy's discounted share of visits, over the log's share.

        Parameters
        ----------
        transitions : int
            Per logged day. The log's share depends on it.

        Returns
        -------
        ndarray of shape (64,)
            omega of each cell. It is 0 where the actions are not the policy's.
        """
        flow = np.eye(64) - self.gamma * self._moves @ self._chosen()
        visits = (1 - self.gamma) * np.linalg.solve(flow.T, self._chosen().mean(axis=0))
        return visits / self._logged_share(transitions)

    def limit(
        self, model: str, transitions: int = 20, *, hops: int = 1, pooled: bool = False
    ) -> float:
        """What fitted Q evaluation gives with endless data and a perfect table for each region.

        Even PIE's limit misses ``value()``, because a neighbourhood is not a Markov state.

        Parameters
        ----------
        model : {"none", "mean-field", "pie"}
            What a region's table sees of the neighbours: nothing, their mean state and action, or
            all but their order.
        transitions : int
            Per logged day.
        hops, pooled
            The groups of regions that it sees so, as for ``evaluate_policy``.

        Returns
        -------
        float
            The limit of the value-based estimate of J, for an infinite horizon.
        """
        check_choice("model", model, MODELS)
        share, values = self._logged_share(transitions)[:, None], []
        for i in range(3):
            own = [self._x[:, i], self._a[:, i]]
            views = [ring.neighbours(i) for ring in rings(self.graph, hops)]
            views += [np.arange(3)] if pooled else []
            seen = np.column_stack(own + [self._seen(model, list(near)) for near in views])
            groups = np.unique(seen, axis=0, return_inverse=True)[1].ravel()
            H = np.eye(groups.max() + 1)[groups]
            drift = H - self.gamma * self._moves @ self._chosen() @ H
            Q = H @ np.linalg.solve((share * H).T @ drift, (share * H).T @ self._rewards[:, i])
            values.append((1 - self.gamma) * (self._chosen() @ Q).mean())
        return float(np.mean(values))

    def _seen(self, model: str, regions: list[int]) -> Array:
        x, a = self._x[:, regions], self._a[:, regions]
        if model == "mean-field":
            return np.column_stack([x.sum(axis=1), a.sum(axis=1)])
        return np.sort(2 * x + a) if model == "pie" else x[:, :0]

    def cells(self, log: Log, policy: Policy | None = None) -> np.ndarray:
        """The cell of each day and step.

        Parameters
        ----------
        log : Log
            Days of these three regions, as from ``sample``.
        policy : callable, optional
            Take its actions, in place of the logged ones.

        Returns
        -------
        ndarray of shape (S, T)
            Numbers from 0 to 63, which index the tables.
        """
        actions = log.actions if policy is None else log.target_actions(policy)
        return 8 * number(log.states[..., 0]) + number(actions)

    def estimate(self, log: Log, *, folds: int = 2, seed: int = 0) -> PolicyValue:
        """The infinite-horizon estimators, with tables of the whole city for Q and for omega.

        Parameters
        ----------
        log : Log
            Days of these three regions, as from ``sample``.
        folds : int
            Each day is scored by tables from the other folds. With 1, by those of all days.
        seed : int
            Fixes the folds.

        Returns
        -------
        PolicyValue
            As from ``evaluate_policy``. Its ``value`` is the doubly robust estimate.
        """
        logged, planned, gamma = self.cells(log), self.cells(log, self.policy), self.gamma
        now, later, Y, parts = logged[:, :-1], planned[:, 1:], log.outcomes[:, :-1], []
        for train, test in split_days(log.days, folds, seed):
            H, H_next = np.eye(64)[now[train].ravel()], np.eye(64)[later[train].ravel()]
            start = np.eye(64)[planned[train, 0]].mean(axis=0)
            # A cell that the log never visited has no equation, and keeps Q = 0 and omega = 0.
            beta = balance(np.asarray, H, (1 - gamma) * start, H_next, gamma, ridge=TINY)
            omega = beta * H.any(axis=0)
            drift = H.T @ (H - gamma * H_next) + TINY * np.eye(64)
            Q = np.linalg.solve(drift, H.T @ Y[train].reshape(-1, 3))  # The sweeps' limit.
            weights = omega[now[test]][..., None].repeat(3, axis=-1)
            residuals = Y[test] + gamma * Q[later[test]] - Q[now[test]]
            parts.append(
                Pieces(test, (1 - gamma) * Q[planned[test, 0]], weights, Y[test], residuals)
            )
        return combine(parts, np.full(now.shape[1], 1 / now.shape[1]))
