from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.datasets import load_rossi
from scipy import stats
from sklearn.linear_model import QuantileRegressor

from nqkit import survival
from nqkit.survival.baselines import fit_lifelines
from nqkit.survival.fitting import DEFAULTS
from nqkit.survival.study import Rows, Split

LEVELS = np.array(survival.PAPER_LEVELS)


def whole(X, y):
    return [Split(*[Rows(X, y)] * 3, seed=0)]


@pytest.mark.parametrize(
    ("name", "censored", "best_score"),
    [
        ("exp", 0.40, None),
        ("cut", 0.60, None),
        ("dep", 0.347, None),
        ("weibull-25", 0.27, 0.098),
        ("weibull-50", 0.49, 0.098),
        ("weibull-75", 0.72, 0.094),
        ("gamma-25", 0.26, 0.173),
        ("gamma-50", 0.52, 0.171),
        ("gamma-75", 0.73, 0.166),
    ],
)
def test_the_designs(name, censored, best_score):
    design = survival.simulation(name)
    X, y = design.sample(100_000, seed=0)
    truth, T = design.quantiles(X, LEVELS), design.latent(100_000, seed=0)[1]
    assert 1 - y[:, 1].mean() == pytest.approx(censored, abs=0.01)
    above_floor = truth[:, 0] > design.floor
    assert (T[:, None] <= truth)[above_floor].mean(axis=0) == pytest.approx(LEVELS, abs=0.006)
    if best_score:
        score = survival.paper_score(y, truth, LEVELS, y_train=y)
        assert score == pytest.approx(best_score, abs=0.003)


def test_a_cohort_splits_three_ways_with_no_row_twice():
    y = survival.simulation("cut").sample(400, seed=0)[1]
    split = survival.split_cohort(np.arange(400)[:, None], y, seed=0)
    parts = split.train, split.validation, split.test
    assert [len(part.X) for part in parts] == [260, 60, 80]
    assert sorted(np.concatenate([part.X[:, 0] for part in parts])) == list(range(400))
    for X, outcomes in parts:
        assert (outcomes == y[X[:, 0].astype(int)]).all()
        assert outcomes[:, 1].mean() == pytest.approx(y[:, 1].mean(), abs=0.02)


@pytest.mark.filterwarnings("ignore:Approximating using")
def test_the_constants_are_kaplan_meiers_quantiles():
    X, y = survival.simulation("cut").sample(500, seed=0)
    [predict], km = survival.fit_method("km", whole(X, y)), KaplanMeierFitter().fit(*y.T)
    expected = [min(km.percentile(1 - tau), survival.default_horizon(*y.T)) for tau in LEVELS]
    assert predict(X)[0].tolist() == expected


def test_the_linear_baseline_is_scikit_learns_with_weights():
    X, y = survival.simulation("exp").sample(150, seed=0)
    [predict] = survival.fit_method("linear-plain", whole(X, y), [0.3])
    theirs = QuantileRegressor(quantile=0.3, alpha=0)
    theirs.fit(X, np.log(y[:, 0]), sample_weight=survival.ipcw_weights(*y.T))
    np.testing.assert_allclose(np.log(predict(X)[:, 0]), theirs.predict(X), atol=1e-5)


def test_cox_quantiles_are_lifelines_own_and_may_be_infinite():
    rossi = load_rossi()
    X, y = rossi.iloc[:, 2:].to_numpy(float), rossi.iloc[:, :2].to_numpy(float)
    [predict] = survival.fit_method("cox", whole(X, y), [0.1, 0.5])
    cox = CoxPHFitter(penalizer=1e-3).fit(rossi, "week", "arrest")
    expected = pd.concat([cox.predict_percentile(rossi, p) for p in (0.9, 0.5)], axis=1)
    assert (predict(X) == expected.to_numpy()).mean() > 0.99
    assert np.isinf(predict(X)[:, 1]).sum() == 409


@pytest.mark.parametrize("name", ["weibull-aft", "lognormal-aft"])
def test_an_aft_model_finds_the_quantiles_of_its_own_law(name):
    rng = np.random.default_rng(0)
    law = stats.weibull_min(2) if name == "weibull-aft" else stats.lognorm(0.5)
    X, C = np.c_[rng.normal(size=4000), np.ones(4000)], rng.exponential(3, 4000)
    T = np.exp(0.5 * X[:, 0]) * law.rvs(4000, random_state=rng)
    [predict] = survival.fit_method(name, whole(X, np.c_[np.minimum(T, C), T <= C]))
    np.testing.assert_allclose(predict(np.array([[1.0, 1]]))[0], np.e**0.5 * law.ppf(LEVELS), 0.06)


def test_cox_with_splines_finds_a_hazard_that_is_curved_in_one_column():
    rng = np.random.default_rng(0)
    X = np.c_[rng.uniform(-2, 2, 4000), rng.integers(2, size=4000), np.ones(4000)]
    T, C = rng.exponential(np.exp(-(X[:, 0] ** 2) / 2)), rng.exponential(3, 4000)
    [predict] = survival.fit_method("cox-spline", whole(X, np.c_[np.minimum(T, C), T <= C]), [0.5])
    x = np.array([-1.5, 0, 1.5])
    medians = predict(np.c_[x, [0, 1, 0], np.ones(3)])[:, 0]
    np.testing.assert_allclose(medians, np.log(2) * np.exp(-(x**2) / 2), rtol=0.15)


@pytest.mark.accuracy
@pytest.mark.parametrize("backbone", ["transformer-plain", "transkan-plain"])
def test_a_transformer_finds_an_effect_with_no_linear_trend(backbone, monkeypatch):
    usual = DEFAULTS[name := backbone.removesuffix("-plain")]
    brief = replace(usual, training=replace(usual.training, max_epochs=12))
    monkeypatch.setitem(DEFAULTS, name, brief)
    design = survival.simulation("gamma-75")
    splits = [
        survival.draw_split(design, 1500, seed=seed, test_size=500) for seed in (100_000, 100_002)
    ]
    for split, predict in zip(splits, survival.fit_method(backbone, splits), strict=True):
        score = survival.paper_score(
            split.test.y, predict(split.test.X), LEVELS, y_train=split.train.y
        )
        assert score < 0.3  # Constants score 0.41.


def test_a_convergence_warning_is_a_failure(monkeypatch):
    monkeypatch.setattr("nqkit.survival.baselines.PENALTY", 0)  # The estimate is then infinite.
    time = np.arange(1.0, 41)
    with pytest.raises(ValueError, match="cox model did not converge"):
        fit_lifelines("cox", (time <= 20)[:, None].astype(float), time, time <= 20, LEVELS)
