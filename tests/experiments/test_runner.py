import json
import socket
import sys

import pandas as pd
import pytest

from nqkit import experiments
from nqkit.experiments.engine import workers
from nqkit.experiments.engine.catalogue import CATALOGUE


def test_a_failed_cell_loses_no_other_and_is_retried(cli, tiny, tmp_path):
    out = tmp_path / "run"
    (tmp_path / "fail").touch()
    assert "2 cell(s) failed" in cli(*tiny, "--out", out, status=1)
    assert "ZeroDivisionError: planted" in (out / "failures.txt").read_text()
    assert set(pd.read_csv(out / "results.csv").method) == {"dqr", "nq"}
    assert "Some cells failed" in (out / "report.html").read_text(encoding="utf-8")

    (tmp_path / "fail").unlink()
    cli(*tiny, "--out", out)
    table, record = pd.read_csv(out / "results.csv"), json.loads((out / "run.json").read_text())
    assert list(table)[:5] == ["dataset", "method", "replication", "metric", "value"]
    assert table.query("metric == 'mean_L1'").groupby("method").replication.agg(list).to_dict() == {
        method: [0, 1, 2] for method in ("dqr", "gated", "nq")
    }
    assert (record["format"], record["complete"], record["seeds"][1]) == (1, True, 300_001)
    assert record["seconds"] > 0
    assert not (out / "failures.txt").exists()

    before = (out / "results.csv").read_bytes()
    reseeded = [each.replace("seed=3", "seed=4") for each in tiny]
    assert "seed = 3, not 4" in cli(*reseeded, "--out", out, status=1)
    heads = tmp_path / "heads.py"
    heads.write_text(heads.read_text().replace("softplus", "relu"))
    assert "another 'gated': it has been edited" in cli(*tiny, "--out", out, status=1)
    assert (out / "results.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("results.csv", "mine", "holds other files"),
        ("run.json", "[1, 2]", "not the record of a run"),
        ("run.json", '{"format": 2}', "Upgrade nqkit"),
    ],
)
def test_a_folder_with_other_contents_is_left_alone(refusal, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    assert message in refusal("run", "quantile-tables", "--out", tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, content)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tables", "quantile-tables, quantile-rates"),
        ("quantile-tables --set size=5", "datasets, methods, replications, seed"),
        ("quantile-tables --set device=cpu", "Unknown setting 'device'"),
        ("quantile-tables --set sizes", "KEY=VALUE"),
        ("quantile-tables --set sizes=1 --set sizes=2", "twice"),
        ("quantile-tables --set sizes=1.5", "whole numbers"),
        ("quantile-tables --set sizes=2", "at least 4"),
        ("quantile-tables --set replications=0", "at least 1"),
        ("quantile-tables --set methods=", "at least one"),
        ("quantile-tables --set methods=nq,nq", "none twice"),
        ("quantile-tables --set methods=NQ", "nq, nq-relu"),
        ("quantile-tables --set methods=nowhere.py:head", "no Python file"),
        ("quantile-tables --set datasets=waves", "linear, wave"),
        ("quantile-tables --device cuda:99", "no such GPU"),
        ("quantile-tables --jobs 2 --scheduler tcp://127.0.0.1:1", "either jobs or a scheduler"),
        ("quantile-rates --set datasets=holder-0-d1", "holder-0.5-d1"),
        ("quantile-rates --set dimensions=1", "at least 2"),
        ("quantile-uci --set datasets=boston", "concrete, energy"),
        ("quantile-tables --set datasets=my.csv:y", "needs quantile-uci"),
        ("quantile-uci --set datasets=nowhere.csv:y", "There is no file"),
        ("quantile-tables --scale full --set replications=100000 --set cell_size=1", "cells"),
        ("quantile-tables --set sizes=10000000000", "sizes can be at most"),
        ("quantile-tables --set test_size=10000000000", "test_size can be at most"),
        ("quantile-tables --set seed=100000000000000000", "seed can be at most"),
        ("quantile-tables --scale full --set sizes=9000000", "sizes times cell_size"),
        ("quantile-rates --set widths=1000000", "widths can be at most"),
        ("interference-one-step --set sides=100000", "sides can be at most"),
    ],
)
def test_a_mistake_gets_one_line_and_no_folder(refusal, tmp_path, arguments, message):
    assert message in refusal("run", *arguments.split(), "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_with_no_name_the_experiments_are_listed_with_their_cost(cli):
    listing = cli("run")
    assert all(name in listing and entry.full_cost in listing for name, entry in CATALOGUE.items())


@pytest.mark.parametrize("listening", [False, True])
def test_a_scheduler_that_does_not_answer(refusal, monkeypatch, listening):
    monkeypatch.setattr(workers, "SCHEDULER_TIMEOUT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert "No Dask scheduler answers" in refusal(
            "run", "quantile-tables", "--scheduler", address
        )


def test_a_missing_extra_gives_the_install_command(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "uv sync --extra cluster" in refusal(
        "run", "quantile-tables", "--scheduler", "127.0.0.1:1"
    )


@pytest.mark.parametrize(("name", "value"), [("NQKIT_SCALE", "big"), ("NQKIT_DEVICE", "gpu")])
def test_the_environment_sets_scale_and_device(monkeypatch, name, value):
    monkeypatch.setenv("NQKIT_SCALE", "full")
    monkeypatch.setenv("NQKIT_DEVICE", "cpu")
    assert experiments.scale_and_device() == ("full", "cpu")
    monkeypatch.setenv(name, value)
    with pytest.raises(ValueError, match=value):
        experiments.scale_and_device()
