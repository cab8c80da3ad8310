"""What the talk's first part claims about quantile networks."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from nqkit.experiments.engine.claim import Claim, Study
from nqkit.experiments.engine.estimates import (
    Estimate,
    NotInRun,
    cells_of,
    fall,
    gap,
    mean_of,
    rise,
    select,
)
from nqkit.experiments.engine.summaries import published
from nqkit.experiments.quantiles.slopes import fitted_slopes

TABLES = Study(
    experiment="quantile-tables",
    label="tables",
    size="{replications} samples of 512 rows (published: 100)",
    quick={"replications": 3, "test_size": 10_000, "methods": "nq,dqr,dqr-softplus,nc-qr"},
    minutes=(4, 220),
)
RATES = Study(
    experiment="quantile-rates",
    label="rates",
    size="{replications} samples at each size, and up to {steps:,} steps a fit",
    quick={
        "replications": 3,
        "steps": 600,
        "sizes": "128,2048",
        "widths": "4,64",
        "capacity_sizes": "128,2048",
        "dimensions": 16,
    },
    minutes=(1, 35),
)

# The talk's errors are per level. Their mean over the levels is our mean_L1.
_THEIRS = published("quantile-tables").assign(metric=lambda rows: "mean_" + rows["metric"])
_SETTING = {"n": 512, "protocol": "slides"}
_MODELS = {
    "wave": ("wave", "Table 2"),
    "mv_linear": ("multivariate linear", "Table 3"),
    "linear": ("linear", "Table S2"),
    "additive": ("additive", "Table S8"),
}
_NAMES = {"dqr": "DQR", "dqr-softplus": "DQR*", "nc-qr": "NC-QR-DQN", "dqrp": "DQRP"}
_INFERRED = "We had to infer this model's noise, so our task may be easier than the authors'."
_THEORY = "This is a theorem about exact minimisers. We measure trained networks of fixed size."


def _lead(key: str, rival: str, dataset: str | tuple[str, ...], where: str, source: str) -> Claim:
    measure = partial(gap, column="method", first=rival, second="nq", dataset=dataset)
    measure = partial(measure, metric="mean_L1", **_SETTING)
    theirs, name = measure(_THEIRS), _NAMES[rival]
    text = (
        f"NQ-Net is more accurate than {name}"
        if theirs.sign
        else f"NQ-Net is as accurate as {name}"
    )
    quantity = f"{name}'s L1 error minus NQ-Net's"
    return Claim(key, f"{text} {where}.", source, quantity, measure, (TABLES,), theirs)


def _tables() -> Iterator[Claim]:
    for dataset, (name, source) in _MODELS.items():
        where, note = f"on the {name} model", _INFERRED * (dataset in ("mv_linear", "additive"))
        errors = {"error": ("mean_L1", "L1 error")}
        if source.startswith("Table S"):
            errors["squared-error"] = ("mean_L2sq", "squared L2 error")
        for key, (metric, words) in errors.items():
            measure = partial(mean_of, dataset=dataset, method="nq", metric=metric, **_SETTING)
            text = f"NQ-Net reaches the published {words} {where}."
            quantity = f"NQ-Net's {words}, averaged over 19 levels"
            fields = f"{dataset}-{key}", text, source, quantity, measure, (TABLES,)
            yield Claim(*fields, measure(_THEIRS), "error", note=note)
        for rival in ("dqr", "dqr-softplus"):
            yield _lead(f"{dataset}-against-{rival}", rival, dataset, where, source)
    four = tuple(_MODELS)
    yield _lead("against-nc-qr", "nc-qr", four, "over the four models", "Tables 2, 3, S2 and S8")
    three = ("wave", "mv_linear", "additive")  # Its column in Table S2 is faulty.
    yield _lead("against-dqrp", "dqrp", three, "over three models", "Tables 2, 3 and S8")


def _slope(summary: pd.DataFrame, dataset: str) -> Estimate:
    rows = select(summary, dataset=dataset, method="nq")
    if (slopes := fitted_slopes(rows)).empty:
        raise NotInRun(dataset)
    runs = int(rows["replications"].min())
    return Estimate(slopes["slope"].item(), slopes["se"].item(), runs, cells_of(rows))


def _capacity(summary: pd.DataFrame, metric: str, **extremes: str) -> pd.DataFrame:
    """The rows of that error at the "min" or "max" of each further column."""
    rows = select(summary, dataset="capacity", method="nq", metric=metric)
    return select(rows, **{column: rows[column].agg(end) for column, end in extremes.items()})


def _manifold_gain(summary: pd.DataFrame) -> Estimate:
    rows = select(summary, dataset=("cube", "manifold"), method="nq")
    return gap(rows, "dataset", "cube", "manifold", d=rows["d"].max())


_crossing = partial(mean_of, dataset=tuple(_MODELS), metric="crossing", **_SETTING)
_rate_claim = partial(Claim, studies=(RATES,), note=_THEORY)
CLAIMS = [
    Claim(
        "dqr-crosses",
        "The quantile curves of an unconstrained network, DQR, cross.",
        "Fig. 1",
        "Share of test points with a crossing, over four models",
        partial(_crossing, method="dqr"),
        (TABLES,),
    ),
    Claim(
        "nq-never-crosses",
        "NQ-Net's quantile curves never cross.",
        "Figs. 1 and 11",
        "Share of test points with a crossing, over four models",
        partial(_crossing, method="nq"),
        (TABLES,),
        Estimate(0),
        "value",
    ),
    *_tables(),
    _rate_claim(
        "approximation-falls",
        "The approximation error falls as the network grows.",
        "Fig. 5",
        "That error in the narrowest network, minus in the widest",
        lambda summary: fall(_capacity(summary, "approximation", n="min"), "width", method="nq"),
    ),
    _rate_claim(
        "stochastic-rises",
        "The stochastic error rises as the network grows.",
        "Fig. 5",
        "That error in the widest network, minus in the narrowest, at the smallest N",
        lambda summary: rise(_capacity(summary, "stochastic", n="min"), "width", method="nq"),
    ),
    _rate_claim(
        "stochastic-falls",
        "The stochastic error falls as the sample grows.",
        "Fig. 5",
        "That error at the smallest N, minus at the largest, in the widest network",
        lambda summary: fall(_capacity(summary, "stochastic", width="max"), "n", method="nq"),
    ),
    _rate_claim(
        "smoother-is-faster",
        "A smoother truth is learned at a faster rate.",
        "Corollary 1",
        "Slope of log risk on log N at β = 0.5, minus at β = 2.5",
        lambda summary: _slope(summary, "holder-0.5-d1") - _slope(summary, "holder-2.5-d1"),
    ),
    _rate_claim(
        "dimension-slows",
        "More covariates slow the rate: the curse of dimensionality.",
        "Corollary 1",
        "Slope of log risk on log N with two covariates, minus with one, at β = 2.5",
        lambda summary: _slope(summary, "holder-2.5-d2") - _slope(summary, "holder-2.5-d1"),
    ),
    _rate_claim(
        "manifold-helps",
        "NQ-Net escapes that curse if the covariates lie near a surface of few dimensions.",
        "Corollary 2",
        "Excess risk in the cube, minus near a surface, at the largest dimension",
        _manifold_gain,
    ),
]
