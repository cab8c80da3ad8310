"""What the talk's third part claims about policy evaluation under interference."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from nqkit.experiments.engine.claim import Claim, Study
from nqkit.experiments.engine.estimates import Estimate, gap, mean_of, select
from nqkit.experiments.engine.summaries import published

SMALL = Study(
    experiment="interference-one-step",
    label="designs",
    size="{replications} logs of {days} days (published: 40)",
    quick={"replications": 5},
    minutes=(0.3, 3),
)
LARGE = Study(
    experiment="interference-one-step",
    label="large",
    size="{replications} logs of {days} days (published: 40)",
    quick={"replications": 3},
    full={"replications": 40},
    minutes=(0.5, 8),
)
INVARIANCE = Study(
    experiment="interference-one-step",
    label="invariance",
    size="{replications} logs of each length",
    quick={"replications": 3, "sizes": 64},
    minutes=(0.5, 12),
)
GRID = Study(
    experiment="interference-rideshare",
    label="grid",
    size="{replications} logs of {days} days in a simulated grid city",
    quick={"replications": 3, "policies": "supply-5"},
    minutes=(0.7, 6),
)
CHICAGO = Study(
    experiment="interference-rideshare",
    label="chicago",
    size="{replications} logs of {days} days in a simulated Chicago",
    minutes=(0, 8),
    download="downloads 4 MB",
)

_THEIRS, _READING = published("interference-one-step"), 0.01
_FIGURE_4 = "Figure 4 in the authors' repository, read off the plot"


def _one_step() -> Iterator[Claim]:
    for side, study in [(5, SMALL), (10, LARGE)]:
        where = {"dataset": "nonlinear-1", "side": side, "kappa": 0.8, "tolerance": 0.5}
        where |= {"metric": "squared_error", "estimator": "vb"}
        error = partial(mean_of, method="pie", **where)
        lead = partial(gap, column="method", first="mean-field", second="pie", **where)
        grid = f"on the authors' {side} by {side} grid"
        yield Claim(
            f"pie-error-{side}",
            f"PIE reaches the published error {grid}.",
            _FIGURE_4,
            "Mean squared error of the value-based estimate, at κ = 0.8",
            error,
            (study,),
            error(_THEIRS),
            "error",
            reading=_READING,
        )
        yield Claim(
            f"pie-against-mean-field-{side}",
            f"PIE is more accurate than the mean-field model {grid}.",
            _FIGURE_4,
            "Mean-field's mean squared error minus PIE's",
            lead,
            (study,),
            lead(_THEIRS),
            reading=2 * _READING,
        )


def _invariance_gain(summary: pd.DataFrame) -> Estimate:
    return gap(select(summary, dataset="invariance"), "method", "ordinary", "pie", n=64)


CLAIMS = [
    Claim(
        "invariance-helps",
        "PIE learns the outcome from less data than a network that ignores the symmetry.",
        "Theorem 2",
        "An ordinary network's squared error minus PIE's, from 64 days",
        _invariance_gain,
        (INVARIANCE,),
        note="This is a theorem about the worst case. We measure one target.",
    ),
    *_one_step(),
    Claim(
        "didi-orders",
        "Orders on Didi's platform vary by region and by time of day as drawn.",
        "Fig. 7",
        out_of_reach="Didi's data are not public.",
    ),
    *(
        Claim(
            f"ride-sharing-{city}",
            f"In ride-sharing, PIE values a subsidy well where mean-field fails ({words}).",
            "Slide of experimental results",
            "Mean-field's mean squared error minus PIE's, for the doubly robust estimate",
            partial(
                gap,
                column="method",
                first="mean-field",
                second="pie",
                dataset=city,
                policy=policy,
                estimator="dr",
                metric="squared_error",
            ),
            (study,),
            stand_in="Didi's simulator is not public, so ours stands in.",
            note="PIE is still biased there, and its intervals often miss.",
        )
        for city, words, policy, study in [
            ("grid", "a grid city", "supply-5", GRID),
            ("chicago", "Chicago", "supply-10", CHICAGO),
        ]
    ),
]
