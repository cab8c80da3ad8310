"""A ridge-penalised Cox model: what a small cohort's networks are shrunk toward."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from nqkit.core.validation import Array
from nqkit.survival.outcomes import Events

_ROUNDS = 6
_MOST_CORNERS = 2000  # Or each prediction would slow down as the training rows grow.
_MOST_PENALTY = 1e4
# Quantiles that follow-up never reached are continued up to this multiple of the last time.
_FARTHEST = 20


@dataclass(frozen=True)
class Cox:
    r"""Proportional hazards, on standardised covariates.

    .. math:: H(t \mid x) = H_0(t) \, e^{x'\beta}, \qquad H(Q_\tau(x) \mid x) = -\log(1 - \tau)

    It has one number for each covariate, and it learns from the censored too, for as long as they
    were at risk. The weighted check loss gives most of them weight 0. Unlike lifelines' fitter it
    chooses its own penalty, takes milliseconds, and converges with more columns than events.
    """

    beta: Array
    penalty: float
    times: Array
    baseline: Array

    @classmethod
    def fit(
        cls, X: Array, time: Array, event: Events, penalty: float | None = None, least: float = 1.0
    ) -> "Cox":
        """Maximise the partial likelihood, less penalty / 2 times the squared length of beta.

        Without a penalty, take the one under which the data are most probable (MacKay's rule),
        but not below ``least``.
        """
        risks, beta = _RiskSets(X, time, event), np.zeros(X.shape[1])
        chosen = 10.0 if penalty is None else penalty
        for _ in range(_ROUNDS if penalty is None else 0):
            beta = risks.maximise(beta, chosen)
            information = np.linalg.eigvalsh(risks.information(beta)).clip(0)
            determined = (information / (information + chosen)).sum()
            chosen = float(np.clip(determined / max(beta @ beta, 1e-12), least, _MOST_PENALTY))
        beta = risks.maximise(beta, chosen)
        return cls(beta, chosen, *risks.baseline(beta))

    def log_quantiles(self, X: Array, levels: Array) -> Array:
        """Of the survival time, as (n, K)."""
        needed = -np.log1p(-levels) * np.exp(-(X @ self.beta).clip(-30, 30))[:, None]
        return np.log(np.interp(needed, self.baseline, self.times))


class _RiskSets:
    """The subjects in order of time, so that those at risk at an event are a tail of the list."""

    def __init__(self, X: Array, time: Array, event: Events) -> None:
        order = np.argsort(time)
        self.X, self.time, self.event = X[order], time[order], event[order]
        self.event_times, self.deaths = np.unique(time[event], return_counts=True)
        self.first_at_risk = np.searchsorted(self.time, self.event_times)

    def maximise(self, start: Array, penalty: float) -> Array:
        def loss_and_gradient(beta: Array) -> tuple[float, Array]:
            _, total, expected = self._hazards(beta)
            likelihood = (self.X[self.event] @ beta).sum() - self.deaths @ np.log(total)
            score = (self.event - expected) @ self.X
            return penalty * beta @ beta / 2 - likelihood, penalty * beta - score

        return np.asarray(
            optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B").x
        )

    def information(self, beta: Array) -> Array:
        """Minus the second derivative of the log partial likelihood."""
        risk, total, expected = self._hazards(beta)
        means = self._over_risk_sets(risk[:, None] * self.X) / total[:, None]
        return (self.X.T * expected) @ self.X - (means.T * self.deaths) @ means

    def baseline(self, beta: Array) -> tuple[Array, Array]:
        """The corners of H_0, which goes on after the last time at its mean slope."""
        # Breslow's jumps, enlarged so that at beta = 0 they give Kaplan-Meier also under ties.
        dying = self.deaths / (len(self.time) - self.first_at_risk)
        jumps = self.deaths / self._hazards(beta)[1] * -np.log1p(-dying.clip(0, 0.999)) / dying
        H, last = np.append(0, jumps.cumsum()), self.time[-1]
        end = max(H[-1], 1e-9) * np.array([1 + 1e-9, _FARTHEST])
        kept = np.linspace(0, len(H) - 1, min(len(H), _MOST_CORNERS)).round().astype(int)
        times = np.append(0, self.event_times)[kept]
        return np.r_[times, last, _FARTHEST * last], np.r_[H[kept], end]

    def _hazards(self, beta: Array) -> tuple[Array, Array, Array]:
        """Each subject's risk, the total risk at each event time, and the expected events."""
        risk = np.exp((self.X @ beta).clip(-200, 200))
        total = self._over_risk_sets(risk)
        H = np.append(0, np.cumsum(self.deaths / total))
        return risk, total, risk * H[np.searchsorted(self.event_times, self.time, side="right")]

    def _over_risk_sets(self, values: Array) -> Array:
        return values[::-1].cumsum(axis=0)[::-1][self.first_at_risk]
