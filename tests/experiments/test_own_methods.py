"""Your own method, in each form, and your own table."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from lifelines.datasets import load_rossi
from scipy import stats
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, QuantileRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nqkit
from nqkit import experiments, rl
from nqkit.experiments import fit_and_predict
from nqkit.experiments.engine.catalogue import load_experiment
from nqkit.experiments.engine.paired import paired_differences

BOOSTING = GradientBoostingRegressor(loss="quantile", n_estimators=2)
RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (2000, 1))
Y = X[:, 0] + 0.3 * RNG.normal(size=len(X))
LEVELS, NEW = np.array([0.25, 0.5, 0.75]), np.array([[-0.5], [0.5]])


def head(v, g, power=1):
    return v + (torch.nn.functional.softplus(g) ** power).cumsum(-1)


class Head(torch.nn.Module):
    def forward(self, v, g):
        return head(v, g)


class Backbone(torch.nn.Linear):
    def __init__(self, inputs, width):
        super().__init__(inputs, width)


class Expectiles(rl.QuantileAgent):
    def loss(self, outputs, targets):
        return rl.quantile_td_loss(outputs, targets, kappa=100) * 100


class Line:
    """No scikit-learn base class."""

    def fit(self, X, y):
        self.line = np.polyfit(X[:, 0], y, 1)

    def predict(self, X):
        return np.polyval(self.line, X[:, 0])


class Lines(Line):
    levels = (0.5,)

    def predict_quantiles(self, X):
        return self.predict(X)[:, None] + 0.3 * stats.norm.ppf(self.levels)


def sampler(X, y):
    """Of the times, if they are censored."""
    return lambda rows: np.tile(y.reshape(len(y), -1)[:50, 0], (len(rows), 1))


def at_levels(X, y, levels):
    line = np.polyfit(X[:, 0], y, 1)
    return lambda rows: np.polyval(line, rows[:, :1]) + 0.3 * stats.norm.ppf(levels)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    load_rossi().to_csv("rossi.csv", index=False)
    homes = pd.DataFrame({"area": X[:120, 0], "town": RNG.choice(["a", "b"], 120)})
    homes.assign(price=Y[:120]).to_csv("homes.csv", index=False)
    return tmp_path


HEADS = [head, Head, partial(head, power=2)]
MODELS = [BOOSTING, nqkit.NQRegressor(hidden=(8,), members=1), sampler, Line]
CENSORED = [Backbone, ("mine-plain", Backbone), BOOSTING, nqkit.CNQRegressor(members=1), sampler]
AGENTS = [Expectiles, partial(rl.EmbeddingAgent, limit=500, bandwidth="fuse"), head]
SMALL = {"sizes": 60, "test_size": 50}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("name", "methods", "settings"),
    [
        ("quantile-tables", HEADS + MODELS, SMALL),
        ("quantile-rates", HEADS + MODELS, {"datasets": "capacity,cube", "dimensions": 2}),
        ("quantile-uci", HEADS + MODELS, {"datasets": "homes.csv:price"}),
        ("kernel-uci", [Head, *MODELS, nqkit.NeuralKernelCME()], {"datasets": "homes.csv:price"}),
        ("kernel-toys", [head, Ridge, at_levels], SMALL),
        ("survival-cohorts", [*CENSORED, "km"], {"datasets": "rossi.csv:week+arrest"}),
        ("survival-simulation", CENSORED, SMALL | {"datasets": "exp"}),
        ("rl-control", AGENTS, {"test_episodes": 1}),
        ("kernel-rl", AGENTS[:2], {"test_episodes": 1}),
        ("rl-chain", [Expectiles, Head], {"datasets": "chain"}),
        ("interference-one-step", [partial(torch.nn.Linear, out_features=3)], {"days": 20}),
    ],
)
def test_each_form_of_method_runs(files, brief_fits, name, methods, settings):
    settings = {"replications": 1, "progress": False} | settings
    table = experiments.run(name, out="run", methods=methods, **settings)
    assert table.method[table.method != "marginal"].nunique() == len(methods)
    assert table.groupby("method").value.count().min() > 0
    assert (files / "run/report.html").exists()


def test_methods_are_named_as_one_would_write_them():
    methods = [Head, partial(head, power=2), BOOSTING, make_pipeline(StandardScaler(), Ridge(2))]
    settings = load_experiment("quantile-uci").quick.changed({"methods": methods})
    assert [method.name for method in settings.methods] == [
        "Head",
        "head(power=2)",
        "GradientBoostingRegressor(loss='quantile', n_estimators=2)",
        "StandardScaler + Ridge(alpha=2)",
    ]


@pytest.mark.parametrize(
    "method",
    [
        QuantileRegressor(alpha=0, solver="highs-ipm"),
        make_pipeline(StandardScaler(), LinearRegression()),
        GradientBoostingRegressor(loss="quantile", n_estimators=60, max_depth=2),
        Line,
        Lines,
        at_levels,
    ],
    ids=lambda method: type(method).__name__,
)
def test_each_kind_of_model_finds_a_normal_laws_quantiles(method):
    found = fit_and_predict(method, X, Y, NEW, LEVELS)
    assert np.abs(found - NEW - 0.3 * stats.norm.ppf(LEVELS)).mean() < 0.06


@pytest.mark.parametrize(
    "model",
    [GridSearchCV(make_pipeline(Ridge()), {"ridge__alpha": [0.1]}), QuantileRegressor(alpha=0)],
    ids=["search", "quantiles"],
)
def test_a_plain_regressor_allows_for_censoring(model):
    time, limit = np.exp(Y), np.random.default_rng(1).exponential(2.5, len(Y))
    y = np.c_[np.minimum(time, limit), time <= limit]
    truth = NEW + 0.3 * stats.norm.ppf(LEVELS)
    assert np.abs(np.log(fit_and_predict(model, X, y, NEW, LEVELS)) - truth).max() < 0.07
    assert np.abs(fit_and_predict(model, X, np.log(y[:, 0]), NEW, LEVELS) - truth).max() > 0.3


def test_a_search_over_a_model_of_one_quantile_is_tuned_at_each_level():
    y = X[:300, 0] * np.abs(Y[:300] - X[:300, 0]) + np.abs(Y[:300] - X[:300, 0])
    search = GridSearchCV(QuantileRegressor(), {"alpha": [100, 0]}, cv=2)
    tuned, best = (
        fit_and_predict(model, X[:300], y, NEW, LEVELS)
        for model in (search, QuantileRegressor(alpha=0))
    )
    assert tuned == pytest.approx(best)


def test_a_run_says_what_it_takes_each_method_for():
    def slip(x, y):
        return x

    methods = {"a": slip, "b": BOOSTING, "c": Ridge}
    said = load_experiment("quantile-uci").quick.changed({"methods": methods}).accounts()
    words = ["head(v, g). For a function that fits", "one quantile", "the mean"]
    assert all(each in line for each, line in zip(words, said, strict=True))


def test_an_own_backbone_gets_the_slides_loss_by_its_name(files, brief_fits):
    (files / "mine.py").write_text("import torch\ndef net(i, w):\n    return torch.nn.Linear(i, w)")
    settings = {"datasets": "rossi.csv:week+arrest", "replications": 1, "progress": False}
    table = experiments.run("survival-cohorts", methods="mine.py:net,mine.py:net-plain", **settings)
    scores = table.pivot_table("value", "method", "metric")
    # Three quarters outlive the study, and the events-only loss learns from the others alone.
    assert scores.paper_score["net-plain"] < scores.paper_score["net"]
    assert scores.horizon_score["net"] < scores.horizon_score["net-plain"] / 1.5


@pytest.mark.parametrize(
    ("method", "y", "message"),
    [
        (LogisticRegression(), Y, "is a classifier"),
        (KNeighborsRegressor(), np.c_[np.exp(Y), Y > 0], "no sample_weight"),
        (lambda X, y: Ridge().fit(X, y), Y, "must return a function"),
        (lambda X, y: Ridge().fit(X, y).predict, Y, r"shape \(rows, samples\)"),
        (lambda X, y, levels: lambda rows: rows, Y, r"shape \(2, 3\)"),
    ],
)
def test_a_model_that_cannot_serve_says_why(method, y, message):
    with pytest.raises(ValueError, match=message):
        fit_and_predict(method, X, y, NEW, LEVELS)


def test_an_own_table_gets_repeated_splits_and_paired_differences(files, capsys):
    name = "<b>$a$_$.csv"
    homes = pd.read_csv("homes.csv").rename(columns={"price": "a:b"})
    homes["sold"] = [f"2024-03-{10 + i % 9}" for i in range(len(homes))]
    homes.loc[0, "area"], homes.loc[1, "a:b"] = np.nan, np.nan
    homes.to_csv(name, index=False, sep=";", decimal=",")
    options = {"methods": ["linear", Ridge()], "datasets": [f"{name}:a:b"], "replications": 4}
    table = experiments.run("quantile-uci", out="run", **options)
    account = "119 rows; predicting a:b from area, town (2 categories), sold. Left out: 1 row"
    assert account in capsys.readouterr().out
    loss = table.query("metric == 'check_loss'").pivot_table("value", "replication", "method")
    assert loss.Ridge.nunique() == 4
    [pair] = pd.read_csv("run/paired.csv").itertuples()
    assert (pair.method, pair.reference) == ("linear", "Ridge")
    assert pair.difference == pytest.approx((loss.linear - loss.Ridge).mean(), rel=1e-4)
    page = (files / "run/report.html").read_text(encoding="utf-8")
    assert "Paired differences from Ridge" in page and "<b>$a" not in page
    assert account in page and "your own table" in page and "Verdict" not in page

    homes.assign(**{"a:b": 10 * homes["a:b"]}).to_csv(name, index=False)
    edited = experiments.run("quantile-uci", out="run", **options).query("metric == 'check_loss'")
    assert edited.value.mean() == pytest.approx(10 * loss.mean(axis=None), rel=1e-3)


@pytest.mark.parametrize(
    ("name", "dataset", "message"),
    [
        ("quantile-uci", "homes.csv", "FILE:OUTCOME"),
        ("quantile-uci", "homes.csv:cost", "homes.csv has: area, town, price"),
        ("quantile-uci", "homes.csv:town", "must hold numbers"),
        ("kernel-uci", "rossi.csv:week+arrest", "needs the experiment survival-cohorts"),
        ("survival-cohorts", "rossi.csv:week", "FILE:TIME+EVENT"),
        ("survival-cohorts", "rossi.csv:arrest+week", "look swapped"),
    ],
)
def test_a_wrong_table_gets_one_line_and_no_folder(files, refusal, name, dataset, message):
    assert message in refusal("run", name, f"--set=datasets={dataset}")
    assert not (files / "runs").exists()


def test_paired_differences_against_scipy_and_with_the_correction_by_hand():
    a, b = [1.0, 2.0, 4.0, 3.0], [1.5, 2.1, 5.0, 2.9]
    columns = {"method": ["nq"] * 4 + ["dqr"] * 4, "replication": [0, 1, 2, 3] * 2, "value": a + b}
    found = {}
    for name, metric in [("quantile-tables", "mean_L1"), ("quantile-uci", "check_loss")]:
        experiment, rows = load_experiment(name), pd.DataFrame(columns).assign(dataset="d")
        pairs = paired_differences(rows.assign(metric=metric), experiment, experiment.quick)
        [found[name]] = pairs.itertuples()
    plain, shared = found.values()
    assert (plain.low, plain.high) == pytest.approx(stats.ttest_rel(b, a).confidence_interval())
    assert (plain.lower_in, shared.se / plain.se) == (1, pytest.approx((1 + 4 / 9) ** 0.5))
