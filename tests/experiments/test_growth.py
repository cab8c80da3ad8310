"""A run takes more replications, methods and datasets, and computes only what is missing."""

import json
from dataclasses import replace

import pandas as pd
import pytest
import torch

from nqkit import experiments, quantiles
from nqkit.experiments.engine import workers
from nqkit.experiments.quantiles import tables

SMALL = {"sizes": 16, "test_size": 50, "datasets": "linear", "progress": False, "device": "cpu"}
KEYS = ["dataset", "n", "method", "replication", "metric", "tau"]


@pytest.fixture
def computed(monkeypatch):
    """The cells that are run from now on, as (dataset, n, method, first, after last)."""
    cells, attempt = [], workers.attempt

    def noting(task, device):
        cell = task.cell
        cells.append((cell["dataset"], cell.get("n"), cell["method"], *cell["replications"]))
        return attempt(task, device)

    monkeypatch.setattr(workers, "attempt", noting)
    return cells


@pytest.fixture
def grow(tmp_path, monkeypatch):
    monkeypatch.setattr("nqkit.experiments.engine.page.render_report", lambda *_: "")
    return lambda **more: experiments.run("quantile-tables", out=tmp_path, **SMALL | more)


def in_order(table):
    return table.sort_values(KEYS, ignore_index=True)


def test_from_2_to_5_replications(grow, computed, tmp_path, monkeypatch):
    def in_float64(method, samples, levels, **options):
        doubled = [
            replace(s, **{k: tuple(t.double() for t in getattr(s, k)) for k in PARTS})
            for s in samples
        ]
        torch.set_default_dtype(torch.float64)
        try:
            fits = quantiles.fit_method(method, doubled, levels, hidden=[8, 8], **options)
        finally:
            torch.set_default_dtype(torch.float32)
        return [replace(fit, model=fit.model.float()) for fit in fits]

    PARTS = "train", "validation"
    monkeypatch.setattr(tables, "fit_any", in_float64)
    first = grow(methods="nq", replications=2, seed=7)
    grown = grow(methods="nq", replications=5, seed=7)
    assert [cell[3:] for cell in computed] == [(0, 2), (2, 5)]
    assert grown.head(len(first)).equals(first)
    assert json.loads((tmp_path / "run.json").read_text())["seeds"] == [*range(700_000, 700_005)]
    fresh = experiments.run("quantile-tables", methods="nq", replications=5, seed=7, **SMALL)
    pd.testing.assert_frame_equal(grown, fresh, rtol=1e-6)


def test_more_methods_datasets_and_sizes_and_then_fewer(grow, computed, capsys, brief_fits):
    first = grow(methods="dqr", replications=2)
    computed.clear()
    grow(methods="dqr,dqr-sorted", replications=3)
    assert computed == [("linear", 16, "dqr-sorted", 0, 2), ("linear", 16, "dqr", 2, 3)]
    computed.clear()
    more = {"methods": "dqr-sorted,dqr", "replications": 3, "datasets": "wave,linear"}
    whole = grow(**more, sizes="16,20")
    assert [cell[:2] for cell in computed] == [("wave", 16), ("wave", 20), ("linear", 20)]
    fresh = experiments.run("quantile-tables", **SMALL | more | {"sizes": "16,20"})
    pd.testing.assert_frame_equal(in_order(whole), in_order(fresh), atol=1e-4)

    computed.clear()
    assert grow(methods="dqr", replications=1).equals(first.query("replication == 0"))
    assert "5 further cell(s)" in capsys.readouterr().out
    assert grow(**more, sizes="16,20").equals(whole)
    assert not computed


def test_an_edit_is_refused_even_after_a_run_without_that_method(grow, computed, brief_fits):
    def with_helper(helper):
        def mine(v, g):
            return v + helper(g).cumsum(-1)

        return mine

    grow(methods=[with_helper(lambda g: g.exp())], replications=1)
    grow(methods="nq", replications=1)
    with pytest.raises(ValueError, match=r"another 'mine'.*Rename"):
        grow(methods=["nq", with_helper(lambda g: g.abs())], replications=1)
    both = [with_helper(lambda g: g.exp()), ("second", with_helper(lambda g: g.abs()))]
    assert grow(methods=both, replications=1).method.unique().tolist() == ["mine", "second"]
    assert [cell[2] for cell in computed] == ["mine", "nq", "second"]


def test_a_method_that_only_ever_failed_may_be_mended(grow, brief_fits):
    with pytest.raises(ValueError, match="1 cell"):
        grow(methods=[("mine", lambda v, g: v)], replications=1)
    assert len(grow(methods=[("mine", lambda v, g: v + g)], replications=1))


def test_an_edit_to_a_module_beside_the_methods_file_is_noticed(grow, tmp_path_factory, brief_fits):
    folder = tmp_path_factory.mktemp("code")
    (folder / "my_gaps.py").write_text("def gaps(g):\n    return g.exp()\n")
    (folder / "a.py").write_text("import my_gaps\ndef head(v, g):\n    return my_gaps.gaps(g)\n")
    for _ in range(2):
        grow(methods=f"{folder / 'a.py'}:head", replications=1)
    exec("def gaps(g):\n    return g.abs()\n", vars(__import__("my_gaps")))
    with pytest.raises(ValueError, match="has been edited"):
        grow(methods=f"{folder / 'a.py'}:head", replications=1)
