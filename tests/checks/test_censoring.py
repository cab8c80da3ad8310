import numpy as np
import pytest
import torch
from lifelines import KaplanMeierFitter

from nqkit import survival
from nqkit.checks import NotAttempted
from nqkit.checks import censoring as check


def lifelines_curve(time, event, grid):
    return KaplanMeierFitter().fit(time, event).survival_function_at_times(grid).to_numpy()


def from_weights(time, event, grid):
    return 1 - (time <= grid[:, None]) @ survival.ipcw_weights(time, event) / len(time)


def test_kaplan_meier(judge):
    judge(
        check.kaplan_meier,
        [lifelines_curve, from_weights],
        {
            "just before t": lambda t, e, grid: lifelines_curve(t, e, grid - 0.01),
            "count every time": lambda t, e, grid: (t > grid[:, None]).mean(axis=1),
            "are dropped": lambda t, e, grid: (t[e] > grid[:, None]).mean(axis=1),
            "1 - S": lambda t, e, grid: 1 - lifelines_curve(t, e, grid),
        },
    )


def by_jumps(time, event):
    jump = lifelines_curve(time, event, time - 0.01) - lifelines_curve(time, event, time)
    return len(time) * event * jump / np.maximum((time == time[:, None]) @ (1 * event), 1)


def by_nudging(time, event):
    """Events a moment earlier break every tie the right way."""
    early = time - 0.01 * event
    return event / np.where(event, lifelines_curve(early, ~event, early), 1)


def flipped(time, event, lag):
    return event / np.where(event, lifelines_curve(time, ~event, time - lag), 1)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_ipcw_weights(judge):
    judge(
        check.ipcw_weights,
        [by_jumps, by_nudging],
        {
            "out of the risk set": lambda t, e: flipped(t, e, 0.01),
            "slides' formula": lambda t, e: flipped(t, e, 0),
            "0 / 0 at the end": lambda t, e: e / lifelines_curve(t, ~e, t),
            "n times as large": lambda t, e: by_jumps(t, e) / len(t),
        },
    )


def terms(f, time, w, levels):
    r = time.log()[:, None] - f
    return w[:, None] * (r.abs() + (2 * levels - 1) * r) / 2


def by_levels(f, time, w, levels):
    r = time.log() - f.T
    costs = [
        torch.where(row > 0, t * row, (t - 1) * row) @ w for t, row in zip(levels, r, strict=True)
    ]
    return sum(costs) / f.numel()


def test_weighted_loss(judge):
    judge(
        check.weighted_loss,
        [lambda *case: terms(*case).mean(), by_levels],
        {
            "sum of the weights": lambda f, t, w, taus: terms(f, t, w / w.mean(), taus).mean(),
            "log scale": lambda f, t, w, taus: terms(f, t.exp(), w, taus).mean(),
            "weights are missing": lambda f, t, w, taus: terms(f, t, w**0, taus).mean(),
        },
    )


def rows(known):
    def answer(time, event, u):
        capped = np.minimum(time, u)
        return capped, known(time, event, u) / survival.censoring_curve(time, event).before(capped)

    return answer


def as_events_at_the_horizon(time, event, u):
    return np.minimum(time, u), by_jumps(np.minimum(time, u), event | (time >= u))


def test_horizon_rows(judge):
    judge(
        check.horizon_rows,
        [rows(lambda t, e, u: ~(~e & (t < u))), as_events_at_the_horizon],
        {
            "only events count": rows(lambda t, e, u: e),
            "censored after u": rows(lambda t, e, u: e | (t == u)),
            "lost their weight": rows(lambda t, e, u: t >= u),
        },
    )
    with pytest.raises(NotAttempted, match="planted bug"):
        check.horizon_rows(rows(lambda t, e, u: e | (t > u)))
