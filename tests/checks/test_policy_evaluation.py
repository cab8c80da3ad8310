import numpy as np
import pandas as pd
import pytest
from scipy import stats

from nqkit.checks import NotAttempted
from nqkit.checks import policy_evaluation as check


def test_top_k(judge):
    judge(
        check.top_k,
        [
            lambda supply, k: stats.rankdata(-supply, "ordinal", axis=-1) <= k,
            lambda supply, k: np.argsort(np.argsort(-supply, kind="stable")) < k,
        ],
        {
            "k smallest": lambda supply, k: stats.rankdata(supply, "ordinal", axis=-1) <= k,
            "take the last": lambda s, k: stats.rankdata(s, "ordinal", axis=-1) > s.shape[-1] - k,
            "argsort once more": lambda supply, k: np.argsort(-supply, kind="stable") < k,
        },
    )


def grouped(Q, cells, Y, later, gamma, how="mean"):
    new = pd.Series(Y + gamma * Q[later]).groupby(cells).agg(how)
    return new.combine_first(pd.Series(Q)).to_numpy()


def by_least_squares(Q, cells, Y, later, gamma):
    return Q + np.linalg.lstsq(np.eye(len(Q))[cells], Y + gamma * Q[later] - Q[cells])[0]


def test_fqe_step(judge):
    judge(
        check.fqe_step,
        [grouped, by_least_squares],
        {
            "only the last": lambda *case: grouped(*case, how="last"),
            "add each cell": lambda *case: grouped(*case, how="sum"),
            "present cell": lambda Q, cells, Y, later, gamma: grouped(Q, cells, Y, cells, gamma),
        },
    )


def flows(w, H, later, start, gamma):
    return np.mean(w[:, None] * (gamma * later - H), axis=0), np.mean(start, axis=0)


def test_imbalance(judge):
    judge(
        check.imbalance,
        [
            lambda *case: flows(*case)[0] + (1 - case[-1]) * flows(*case)[1],
            lambda w, H, later, start, g: (
                (g * later.T @ w - H.T @ w) / len(w) + (1 - g) * start.mean(0)
            ),
        ],
        {
            "is missing": lambda *case: flows(*case)[0],
            "factor 1 - gamma": lambda *case: sum(flows(*case)),
            "sign is reversed": lambda *case: -flows(*case)[0] - (1 - case[-1]) * flows(*case)[1],
        },
    )


def test_transitions(judge):
    judge(
        check.transitions,
        [
            lambda a, b: (np.concatenate(a[:, :-1]), np.concatenate(b[:, 1:])),
            lambda a, b: (np.delete(a, -1, 1).flatten(), np.delete(b, 0, 1).flatten()),
        ],
        {
            "with the next day": lambda a, b: (a[:-1].ravel(), b[1:].ravel()),
            "back to its first": lambda a, b: (a.ravel(), np.roll(b, -1, 1).ravel()),
            "needs the policy's": lambda a, b: (a[:, :-1].ravel(), a[:, 1:].ravel()),
        },
    )
    with pytest.raises(NotAttempted, match="planted bug"):
        check.transitions(lambda a, b: (a.ravel()[:-1], b.ravel()[1:]))
