"""Programs written for a release keep working, and what its users stored still opens.

Each folder here is one release, as ``record_release.py`` saw it. nbval runs its notebooks.
"""

import json
import pickle
import shutil
from hashlib import sha256
from pathlib import Path

import pandas as pd
import pytest

from nqkit import experiments, rl
from nqkit.classroom.locate import course_root
from nqkit.experiments.engine.catalogue import load_experiment

from .record_release import RECIPE, RUN, answers, interface

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/release.json"))
MODELS = [path for release in RELEASES for path in sorted(release.glob("models/*.pickle"))]


def recorded(release):
    return json.loads((release / "release.json").read_text(encoding="utf-8"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, tmp_path):
    """A copy, because resuming writes."""
    return shutil.copytree(request.param, tmp_path / "release")


@pytest.fixture(scope="module")
def today():
    return json.loads(json.dumps(interface()))


def accepts_old_calls(old, new):
    """Whether each call that fits the old arguments fits the new ones."""
    if old is None or new is None:
        return old is None

    def positional(arguments):
        return [a.rstrip("=") for a in arguments if not a.startswith("*")]

    def required(arguments):
        return {a.lstrip("*") for a in arguments if a[-1] != "=" and a[:2] not in ("**", "..")}

    old_names, new_names = ({a.strip("*=") for a in each} for each in (old, new))
    in_place = positional(new)[: len(positional(old))] == positional(old)
    return in_place and old_names <= new_names and required(new) <= required(old)


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        (["x", "y=", "*seed="], True),
        (["x=", "y=", "z=", "seed=", "*more="], True),
        (["y=", "x=", "*seed="], False),
        (["x", "y", "*seed="], False),
        (["x", "*y=", "*seed="], False),
        (["x", "y="], False),
        (["x", "y=", "*seed=", "*more"], False),
        (None, False),
    ],
)
def test_the_comparison_of_arguments_tells_a_break_from_an_addition(new, fits):
    assert accepts_old_calls(["x", "y=", "*seed="], new) == fits


def test_every_public_name_takes_the_calls_that_it_took(release, today):
    names = recorded(release)["names"]
    assert names.keys() - today["names"].keys() == set()
    assert [n for n, old in names.items() if not accepts_old_calls(old, today["names"][n])] == []


def test_every_command_keeps_its_flags(release, today):
    for command, flags in recorded(release)["commands"].items():
        assert set(flags) <= set(today["commands"][command]), command


def test_checks_keep_their_arguments(release, today):
    old = recorded(release)["checks"]
    assert {name: today["checks"].get(name) for name in old} == old


def test_presets_keep_their_settings_and_cells_and_at_most_gain_methods(release):
    for preset, old in recorded(release)["presets"].items():
        name, scale = preset.split()
        experiment = load_experiment(name)
        settings = getattr(experiment, scale)
        assert set(old["methods"]) <= set(settings.methods)
        then = settings.changed({"methods": old["methods"]})
        cells = json.dumps(experiment.cells(then), sort_keys=True).encode()
        assert then.record() | {"cells": sha256(cells).hexdigest()[:16]} == old


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parents[1].name}-{path.stem}")
def test_a_pickled_model_answers_as_it_did(path):
    expected = recorded(path.parents[1])["answers"][path.stem]
    got = answers(path.stem, pickle.loads(path.read_bytes()))
    assert got == pytest.approx(expected, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("file", ["half.pt", "finished.pt"])
def test_a_checkpoint_opens_and_resumes_to_the_same_agent(release, file):
    expected = recorded(release)["answers"]
    assert answers("Agent", rl.load_agent(release / file)) == pytest.approx(
        expected[file], abs=1e-5
    )
    resumed = rl.train("CartPole-v1", checkpoint=release / file, **RECIPE)
    assert answers("Agent", resumed) == pytest.approx(expected["finished.pt"], abs=1e-4)


def test_the_stored_runs_answer_as_the_first_lectures_ask():
    scores = experiments.stored("rl-minatar").query("metric == 'score'")
    assert scores.groupby(["dataset", "method"]).size().tolist() == [3] * 5
    assert "'cohorts'" in experiments.describe_stored("survival-cohorts", "large-cohorts")


def test_a_half_finished_run_keeps_its_cells_and_computes_the_others(release):
    done = {path: path.read_bytes() for path in release.glob("run/cells/*.json")}
    table = experiments.run("quantile-tables", out=release / "run", **RUN)
    assert (len(done), len(list(release.glob("run/cells/*.json")))) == (2, 4)
    assert {path: path.read_bytes() for path in done} == done
    assert table.groupby("method")["replication"].nunique().to_dict() == {"nq": 2, "dqr": 2}
    stored = pd.concat(pd.DataFrame(json.loads(text)["columns"]) for text in done.values())
    assert sorted(table.loc[table["method"] == "nq", "value"]) == sorted(stored["value"])


def test_a_run_grows_with_a_notice(release, capsys):
    done = {path: path.read_bytes() for path in release.glob("run/cells/*.json")}
    table = experiments.run("quantile-tables", out=release / "run", **RUN | {"replications": 3})
    assert "2 cell(s) in" in (said := capsys.readouterr().out) and "another version" in said
    assert "another version" in (release / "run/report.html").read_text(encoding="utf-8")
    assert {path: path.read_bytes() for path in done} == done
    assert table.groupby("method")["replication"].nunique().to_dict() == {"nq": 3, "dqr": 3}


def test_a_run_of_an_own_head_resumes_unless_its_text_has_changed(release, capsys):
    source = "def head(v, g):\n    return v + g.exp().cumsum(-1)\n"
    run, file = release / "run", release / "mine.py"
    # What that release wrote for such a run: a digest of the text, and cells under its name.
    old = f'"head@{sha256(source.encode()).hexdigest()[:12]}", "dqr"'
    (run / "run.json").write_text((run / "run.json").read_text().replace('"nq", "dqr"', old))
    for path in list(run.glob("cells/*.json")):
        text = path.read_text().replace('"nq"', '"head"')
        name = sha256(json.dumps(json.loads(text)["cell"], sort_keys=True).encode()).hexdigest()
        path.rename(run / f"cells/{name[:16]}.json").write_text(text)
    settings = RUN | {"methods": f"{file}:head"}
    file.write_text(source.replace("exp", "abs"))
    with pytest.raises(ValueError, match="has been edited"):
        experiments.run("quantile-tables", out=run, **settings)
    file.write_text(source)
    assert experiments.run("quantile-tables", out=run, **settings).value[0] == 0.29801902174949646
    assert "cannot tell whether you have edited what it calls" in capsys.readouterr().out


def test_a_course_copy_keeps_its_edits_and_gets_updates(release, cli, monkeypatch):
    unedited, edited = "exercises/12_kernel_rl.ipynb", "exercises/01_quantile_crossing.ipynb"
    copy, newer = release / "my-course", release / "newer"
    for folder in (copy, newer):
        (folder / "exercises").mkdir(parents=True)
    for name in (unedited, edited):
        (newer / name).write_bytes((course_root() / name).read_bytes() + b"\n")
    monkeypatch.setattr("nqkit.classroom.copy.course_root", lambda: newer)
    shutil.copy(release / "manifest.json", copy / ".nqkit-copies.json")
    shutil.copy(release / "handed_out.txt", copy / unedited)
    (copy / edited).write_text("my answers")
    assert f"Kept your {edited}" in cli("lab", copy, "--copy-only")
    assert (copy / edited).read_text() == "my answers"
    assert (copy / unedited).read_bytes() == (newer / unedited).read_bytes()
