"""What the talk's first part claims about distributional reinforcement learning."""

from functools import partial

import numpy as np
import pandas as pd

from nqkit.experiments.engine.claim import Claim, Study
from nqkit.experiments.engine.estimates import Estimate, cells_of, fall, select

ERRORS = Study(
    experiment="rl-chain",
    label="errors",
    size="{replications} random processes of 20 states",
    quick={"replications": 3, "sizes": "125,2000", "iterations": "1,16", "quantiles": "1,16"},
    minutes=(1, 35),
)
MINATAR = Study(
    experiment="rl-minatar",
    label="games",
    size="five MinAtar games, {replications} seeds of {steps:,} steps (published: 200M frames)",
    minutes=(0, 210),
)
_GAMES = ("Breakout", "Asterix", "Freeway", "Seaquest", "SpaceInvaders")
_ATARI = (
    "It takes 200 million frames for each game, agent and seed, which is about 400 hours on a "
    "core. Our copy of the slides also lacks the games' names and scores."
)


def _regret_falls(summary: pd.DataFrame, column: str) -> Estimate:
    """With the other two of N, M and K at their largest."""
    rows = select(summary, dataset="errors", method="nq", metric="regret")
    return fall(rows, column, **{c: rows[c].max() for c in ("n", "M", "K") if c != column})


def _advantage(summary: pd.DataFrame) -> Estimate:
    """The mean of the games' percentages. Its error is by the delta method, seeds unpaired."""
    runs = select(summary, dataset=_GAMES, method=("nq-relu", "nc-qr"), metric="score")
    scores = runs.groupby(["method", "dataset"])["mean"]
    means, relative_errors = scores.mean(), scores.sem() / scores.mean()
    ratios = means["nq-relu"] / means["nc-qr"]
    errors = ratios * np.hypot(relative_errors["nq-relu"], relative_errors["nc-qr"])
    se = 100 * float(np.linalg.norm(errors)) / len(_GAMES)
    return Estimate(100 * (ratios.mean() - 1), se, int(scores.size().min()), cells_of(runs))


CLAIMS = [
    Claim(
        "crossing-harms-exploration",
        "Crossing quantiles can make an Atari agent explore less well.",
        "Fig. 7",
        out_of_reach=(
            "The figure is one example, with no number to compare. Lecture 04c shows the mechanism "
            "on a small game."
        ),
    ),
    *(
        Claim(
            f"regret-falls-with-{key}",
            f"The policy of fitted NQ iterations improves with {words}.",
            "Theorem 2",
            f"Regret at the smallest {column.upper()}, minus at the largest",
            partial(_regret_falls, column=column),
            (ERRORS,),
            note="This is a theorem. We measure it where the best policy is known exactly.",
        )
        for key, column, words in [
            ("samples", "n", "more transitions N"),
            ("iterations", "M", "more iterations M"),
            ("quantiles", "K", "more quantiles K"),
        ]
    ),
    Claim(
        "atari-curves",
        "NQ-Net* and NC-QR-DQN learn six Atari games along the published curves.",
        "Fig. 8",
        out_of_reach=_ATARI,
        command="nqkit run rl-atari --scale full",
    ),
    Claim(
        "atari-advantage",
        "On Atari, NQ-Net* scores higher than NC-QR-DQN.",
        "Fig. 9",
        "NQ-Net*'s score on fresh episodes, in percent above NC-QR-DQN's; the mean of five games",
        _advantage,
        (MINATAR,),
        stand_in="Atari is out of reach, so five miniature games stand in.",
    ),
]
