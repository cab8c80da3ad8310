"""What the talk's second part claims. Its slide of results is a picture, which our copy lacks.

So the figures are those of the authors' later paper, arXiv:2608.16864v1.
"""

from collections.abc import Iterator
from functools import partial

from nqkit.experiments.engine.claim import Claim, Study
from nqkit.experiments.engine.estimates import Estimate, gap, mean_of
from nqkit.experiments.engine.summaries import published

COHORTS = Study(
    experiment="survival-cohorts",
    label="cohorts",
    size="{replications} splits (published: 25)",
    quick={"replications": 3, "datasets": "gbsg,metabric,nki70", "methods": "transkan-plain,cox"},
    minutes=(1, 55),
    download="downloads 1 MB",
)
DESIGNS = Study(
    experiment="survival-simulation",
    label="paper-designs",
    size="{replications} samples of 1,500 rows (published: 25)",
    quick={"replications": 2, "datasets": "weibull-25,weibull-50,weibull-75"},
    full={"replications": 25},
    minutes=(2, 60),
)

_COHORTS, _DESIGNS = published("survival-cohorts"), published("survival-simulation")
_ALL, _BEST = ("gbsg", "metabric", "support", "flchain", "nki70"), "transkan-plain"
_SCORE = "the paper's score, of which less is better: the weighted check loss of log time"
_TABLE_3 = "Results slide; Table 3 of the later paper"
_EVENTS_ONLY = "This score counts events only. On one that counts survivors too, the lead shrinks."


def _value(key: str, text: str, source: str, quantity: str, kind: str, **where: object) -> Claim:
    measure = partial(mean_of, **{"method": _BEST, "metric": "paper_score"} | where)
    study, theirs = (DESIGNS, _DESIGNS) if "n" in where else (COHORTS, _COHORTS)
    return Claim(key, text, source, quantity, measure, (study,), measure(theirs), kind)


def _cohorts() -> Iterator[Claim]:
    for cohort in _ALL:
        text = f"TransKAN-CNQ reaches the published score on {cohort.upper()}."
        yield _value(
            f"{cohort}-score", text, _TABLE_3, _SCORE.capitalize(), "error", dataset=cohort
        )
        lead = partial(gap, column="method", first="cox", second=_BEST, metric="paper_score")
        theirs = lead(_COHORTS, dataset=cohort)
        outcome = "beats Cox's model" if theirs.sign else "is as good as Cox's model"
        yield Claim(
            f"{cohort}-against-cox",
            f"TransKAN-CNQ {outcome} on {cohort.upper()}.",
            _TABLE_3,
            "Cox's score minus TransKAN-CNQ's",
            partial(lead, dataset=cohort),
            (COHORTS,),
            theirs,
            note=_EVENTS_ONLY * abs(theirs.sign),
        )


CLAIMS = [
    Claim(
        "cnq-never-crosses",
        "The quantiles of the censored networks never cross.",
        "Slide on multiple quantiles and crossing",
        "Share of test subjects with a crossing, over three backbones and five cohorts",
        partial(
            mean_of,
            dataset=_ALL,
            method=("kan-plain", "transformer-plain", _BEST),
            metric="crossing",
        ),
        (COHORTS,),
        Estimate(0),
        "value",
    ),
    Claim(
        "cohort-curves",
        "The five cohorts have the Kaplan-Meier curves that are drawn.",
        "Fig. 7",
        out_of_reach=(
            "Our copy of the slides lacks the picture, so there is nothing to compare with. The "
            "command draws the five curves."
        ),
        command="nqkit run survival-cohorts --scale full --set methods=km --set replications=1",
    ),
    *(
        _value(
            f"{family}-score",
            f"TransKAN-CNQ reaches the published score on the {family.title()} simulations.",
            "Results slide; Table 8 of the later paper",
            "The paper's score, averaged over 25%, 50% and 75% censoring",
            "error",
            dataset=tuple(f"{family}-{share}" for share in (25, 50, 75)),
            n=1500,
        )
        for family in ("weibull", "gamma")
    ),
    *_cohorts(),
    *(
        _value(
            f"{backbone}-score",
            f"{name} reaches the published scores on the five cohorts.",
            _TABLE_3,
            "The paper's score, averaged over the cohorts",
            "error",
            dataset=_ALL,
            method=f"{backbone}-plain",
        )
        for backbone, name in [("kan", "KAN-CNQ"), ("transformer", "Trans-CNQ")]
    ),
    _value(
        "cohort-coverage",
        "TransKAN-CNQ's 80% intervals cover as often as published.",
        "Table 4 of the later paper",
        "Weighted share of events inside the interval, averaged over the cohorts",
        "value",
        dataset=_ALL,
        metric="paper_coverage",
    ),
    Claim(
        "against-other-baselines",
        "The networks also beat survival forests, DeepSurv and the paper's other baselines.",
        _TABLE_3,
        out_of_reach=(
            "The library does not have those methods. The report of survival-cohorts lists their "
            "published scores beside ours."
        ),
    ),
]
