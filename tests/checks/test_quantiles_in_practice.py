import math

import numpy as np
import pytest

from nqkit.checks import NotAttempted
from nqkit.checks import quantiles_in_practice as check


def scores(intervals, y):
    return np.abs(y - intervals.mean(1)) - np.diff(intervals)[:, 0] / 2


def by_counting(intervals, y, c):
    s = scores(intervals, y)
    return min(value for value in s if (s <= value).sum() >= (len(y) + 1) * c)


def test_conformal_margin(judge):
    judge(
        check.conformal_margin,
        [by_counting, lambda i, y, c: sorted(scores(i, y))[math.ceil((len(y) + 1) * c) - 1]],
        {
            "rank uses n": lambda i, y, c: sorted(scores(i, y))[math.ceil(len(y) * c) - 1],
            "count from 1": lambda i, y, c: sorted(scores(i, y))[math.ceil((len(y) + 1) * c)],
            "interpolates": lambda i, y, c: np.percentile(scores(i, y), 100 * c),
            "rounded down": lambda i, y, c: sorted(scores(i, y))[int((len(y) + 1) * c) - 1],
            "cut off at 0": lambda i, y, c: max(0, by_counting(i, y, c)),
        },
    )


def by_slices(f, alpha):
    """Cut each step into 100 slices, so that every alpha of the check falls on an edge."""
    return f.repeat(100, axis=1)[:, round(100 * f.shape[1] * alpha) :].mean(axis=1)


def by_minimising(f, alpha):
    """CVaR is also the least value of t + E max(Y - t, 0) / (1 - alpha)."""
    return [min(t + (row - t).clip(0).mean() / (1 - alpha) for t in row) for row in f]


def test_cvar(judge):
    judge(
        check.cvar,
        [by_slices, by_minimising],
        {
            "Divide by its length": lambda f, a: by_slices(f, a) * (1 - a),
            "this is VaR": lambda f, a: f[:, math.floor(a * f.shape[1])],
            "or not at all": lambda f, a: f[
                :, np.arange(1, 2 * f.shape[1], 2) > 2 * a * f.shape[1]
            ].mean(1),
            "lower tail": lambda f, a: by_slices(np.flip(f, 1), a),
            "counts in full": lambda f, a: f[:, math.floor(a * f.shape[1]) :].mean(1),
        },
    )


def pipeline(choose):
    def answer(fit, X, y, n, X_new, c):
        rows = choose(np.arange(len(y)), n)
        predict = fit(X[rows], y[rows])
        return predict(X_new) + by_counting(predict(X[-n:]), y[-n:], c) * np.array([-1, 1])

    return answer


def test_conformal_intervals(judge):
    judge(
        check.conformal_intervals,
        [pipeline(lambda rows, n: rows[:-n]), pipeline(lambda rows, n: rows < len(rows) - n)],
        {
            "held-out rows alone": pipeline(lambda rows, n: rows[-n:]),
            "still sees those": pipeline(lambda rows, n: rows[n:]),
            "all but the last": pipeline(lambda rows, n: rows[:n]),
        },
    )
    with pytest.raises(NotAttempted, match="planted bug"):
        check.conformal_intervals(pipeline(lambda rows, n: rows))
