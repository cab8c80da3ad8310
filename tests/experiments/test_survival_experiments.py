import pytest
from torch import nn

from nqkit import experiments
from nqkit.data.registry import COHORT_FILES

LARGE = ["gbsg", "metabric", "support", "flchain"]


@pytest.mark.accuracy
def test_the_quick_simulation(tmp_path):
    table = experiments.run("survival-simulation", out=tmp_path)
    error = table.query("metric == 'error'").pivot_table("value", "method", "dataset")
    assert (error.loc["truth"] == 0).all()
    assert (error.loc["mlp"] < 0.12).all()
    assert (error.loc[["naive", "cox"]] > 0.2).all(axis=None)
    assert "Horizon score, N = 1500" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.accuracy
def test_the_quick_cohort_stands_beside_the_published_scores(tmp_path, needs_data):
    needs_data(COHORT_FILES["gbsg"])
    table = experiments.run("survival-cohorts", out=tmp_path, cell_size=2)
    found = table.pivot_table("value", "method", "metric")
    assert found.horizon_score["mlp"] < found.horizon_score["km"] < found.horizon_score["mlp-plain"]
    assert found.paper_score["km-plain"] < found.paper_score["cox"]
    assert found.km_median["km"] == pytest.approx(50.2, abs=0.05)
    assert not table.drop(columns="value").duplicated().any()
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "0.199 (0.0012)" in page  # TransKAN-CNQ: 0.199 with sd 0.006 over 25 splits.
    assert page.count("<img") == 4  # The first shows the paired differences.


def test_a_backbone_of_ones_own_is_trained():
    def line(inputs, width):
        return nn.Linear(inputs, width)

    only = {"datasets": "exp", "methods": [line, "km"], "sizes": 400, "replications": 2}
    table = experiments.run("survival-simulation", **only).query("metric == 'error'")
    error = table.groupby("method").value.mean()
    assert 0.2 < error["line"] < error["km"]


def stored_means(name, rows):
    summary = experiments.stored(name).query(rows)
    assert summary.replications.min() >= 5
    return summary.pivot(index="method", columns="dataset", values="mean")


def test_the_stored_simulations_meet_their_marks():
    error = stored_means("survival-simulation", "metric == 'error' and n == 2000")
    assert error.exp[["mlp", "mlp-plain"]].max() <= 0.12
    assert error.exp["naive"] >= 0.3
    assert error.cut["mlp"] <= 0.09 < error.cut["mlp-plain"]
    score = stored_means("survival-simulation", "metric == 'paper_score' and n == 1500")
    assert score["weibull-50"]["transformer-plain"] <= 0.13


def test_the_stored_cohorts_meet_their_marks():
    paper = stored_means("survival-cohorts", "metric == 'paper_score'")[LARGE]
    assert (paper.loc["mlp-plain"] <= [0.22, 0.25, 0.51, 0.31]).all()
    horizon = stored_means("survival-cohorts", "metric == 'horizon_score'")[LARGE]
    assert (horizon.loc["mlp"] <= horizon.loc["cox"] + 0.015).all()


@pytest.mark.parametrize("name", ["survival-simulation", "survival-cohorts"])
def test_only_linear_quantiles_cross_in_stored_runs(name):
    crossing = stored_means(name, "metric == 'crossing'").max(axis=1)
    assert set(crossing.index[crossing > 0]) <= {"linear", "linear-plain"}


@pytest.mark.gpu
def test_every_backbone_stacks_on_a_gpu():
    only = {"datasets": "weibull-50", "methods": "mlp,kan,transformer,transkan"}
    table = experiments.run("survival-simulation", device="cuda", **only)
    assert table.query("metric == 'horizon_score'").value.max() < 0.15
