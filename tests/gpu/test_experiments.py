"""Every method of every experiment on the GPU, and each experiment once on the CPU."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from nqkit import experiments
from nqkit.experiments.engine.catalogue import CATALOGUE, load_experiment
from nqkit.experiments.kernels import fitting
from nqkit.kernels.estimator import normalised

# Two replications make a stack. Each kind of study has its data set here.
SMALL = {
    "quantile-tables": {"replications": 2, "sizes": 16, "test_size": 10},
    "quantile-rates": {
        "datasets": "capacity,cube",
        "replications": 2,
        "widths": 4,
        "capacity_sizes": 16,
        "dimensions": 2,
    },
    "quantile-uci": {},
    "rl-chain": {"datasets": "chain"},
    "rl-control": {"test_episodes": 1},
    "rl-minatar": {"test_episodes": 1},
    "rl-atari": {"test_episodes": 1},
    "kernel-rl": {"test_episodes": 1},
    "survival-simulation": {"datasets": "exp", "replications": 2, "sizes": 80, "test_size": 40},
    "survival-cohorts": {"replications": 2},
    "interference-one-step": {
        "datasets": "linear,invariance",
        "replications": 2,
        "days": 4,
        "sides": 2,
        "kappas": 0.5,
        "tolerances": 100,
        "sizes": 4,
    },
    "interference-rideshare": {"days": 4},
    "image-mnist": {"datasets": "count", "replications": 2, "sizes": 24, "test_size": 8},
    "image-pretrained": {"scales": 0.5},
    "kernel-toys": {"sizes": 40, "test_size": 10},
    "kernel-uci": {"datasets": "yacht"},
}
DOWNLOADS = {
    "quantile-uci": ["yacht"],
    "kernel-uci": ["yacht"],
    "survival-cohorts": ["gbsg"],
    "image-mnist": ["mnist"],
    "image-pretrained": ["resnet18", "pets"],
}
LARGE = ("resnet50", "vit")


def marks(name, method):
    return [pytest.mark.needs(*DOWNLOADS.get(name, []))] + [pytest.mark.slow] * (method in LARGE)


def run(name, method, **changes):
    settings = {"replications": 1, "methods": method} | SMALL[name] | changes
    table = experiments.run(name, progress=False, **settings)
    values = table.loc[table["method"] == method, "value"]
    assert len(values) and np.isfinite(values).all()


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "method"),
    [
        pytest.param(name, method, marks=marks(name, method))
        for name in CATALOGUE
        for method in load_experiment(name).quick.known_methods
    ],
)
def test_a_method_runs(name, method, brief_fits, request):
    if "atar" in name:
        request.getfixturevalue("needs_atari")
    run(name, method, **{"datasets": "tabular"} if method == "table" else {})
    assert "cpu" not in brief_fits


@pytest.mark.gpu
@pytest.mark.parametrize("method", ["cme-joint", "cme-iterative", "df-0.1", "mdn", "flow"])
def test_a_method_runs_under_its_authors_protocol(method, brief_fits, gpu, monkeypatch):
    # After so few steps an embedding's weights may have a negative sum, which is refused.
    monkeypatch.setattr(fitting, "normalised", lambda weights: normalised(abs(weights)))
    run("kernel-toys", method, protocol="authors")
    assert brief_fits == {gpu}


@pytest.mark.parametrize("name", [name for name in CATALOGUE if "atar" not in name])
def test_an_experiment_runs_on_the_cpu(name, brief_fits, needs_data):
    needs_data(*DOWNLOADS.get(name, []))
    run(name, load_experiment(name).quick.methods[0], device="cpu")


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["quantile-tables", "quantile-rates"])
def test_an_own_estimator_runs_beside_networks(name, brief_fits):
    table = experiments.run(name, progress=False, methods=[Ridge, "nq"], **SMALL[name])
    assert np.isfinite(table["value"]).all() and set(table["method"]) == {"Ridge", "nq"}
