import json

import numpy as np
import pandas as pd
import pytest

from nqkit import experiments, rl
from nqkit.experiments.engine.catalogue import load_experiment
from nqkit.plots.agents import advantages

AGENT = '''
import pathlib, time
from nqkit import rl

HERE = pathlib.Path(__file__).parent

class Gated(rl.QuantileAgent):
    """Stands still after 60 updates if the file `hold` exists, and counts its updates."""
    def loss(self, outputs, targets):
        with (HERE / "updates").open("a") as file:
            file.write(".")
        while (HERE / "updates").stat().st_size > 60 and (HERE / "hold").exists():
            time.sleep(0.05)
        return super().loss(outputs, targets)

def gated(spaces, recipe):
    return Gated(spaces, recipe)
'''


def test_a_run_killed_in_the_middle_of_a_cell_goes_on_from_its_checkpoint(
    spawn, wait_for, cli, tmp_path
):
    (tmp_path / "agent.py").write_text(AGENT)
    updates, out = tmp_path / "updates", tmp_path / "run é"
    settings = [f"methods={tmp_path / 'agent.py'}:gated", "replications=1", "steps=800"]
    settings.append("recipe=warm_up=0 checkpoint_every=400 evaluate_every=200 hidden=16,16")
    command = ["run", "rl-control", "--device=cpu", *(f"--set={each}" for each in settings)]
    (tmp_path / "hold").touch()
    first = spawn("nqkit", *command, "--out", out)
    wait_for(lambda: updates.exists() and updates.stat().st_size > 60)
    first.kill()
    first.wait()
    (tmp_path / "hold").unlink()
    updates.unlink()

    cli(*command, "--out", out)
    assert updates.stat().st_size == 50
    cli(*command, "--out", tmp_path / "plain")
    assert (out / "results.csv").read_bytes() == (tmp_path / "plain/results.csv").read_bytes()


def test_quick_atari_trains_on_real_frames(tmp_path, needs_atari):
    recipe = f"{load_experiment('rl-atari').quick.recipe} batch_size=4"
    table = experiments.run("rl-atari", out=tmp_path, recipe=recipe)
    assert set(table.method) == {"nq-relu", "nc-qr"}
    # A player who has learned nothing loses a point at frame 256, and another at 396.
    assert table.value.between(-2, 0).all() and table.value.min() < 0
    assert table.query("metric == 'curve'").step.tolist() == [200, 400] * 2
    assert "ale-py" in json.loads((tmp_path / "run.json").read_text())["versions"]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "1,600 frames long" in page
    assert page.count("<img") == 3  # Paired differences, curves and the advantage.
    agent = rl.load_agent(tmp_path / "checkpoints/Pong-nq-relu-0.pt")
    screen = np.full((4, 84, 84), 87, dtype=np.uint8)
    assert agent.quantiles(screen).shape == (6, 200)
    # Every gap's bias starts at 1 / K.
    assert agent.last.bias.view(6, 201)[:, 1:].std() > 0


@pytest.mark.accuracy
def test_quick_minatar_beats_random_play(needs_atari):
    assert experiments.run("rl-minatar").query("metric == 'score'").value.item() > 2


def test_the_errors_study_lowers_one_setting_at_a_time(tmp_path):
    sizes = {"sizes": (16, 64), "iterations": (1, 2), "quantiles": (1, 4)}
    table = experiments.run("rl-chain", out=tmp_path, datasets="errors", methods="nq", **sizes)
    points = set(table[["n", "M", "K"]].itertuples(index=False))
    assert points == {(64, 2, 4), (16, 2, 4), (64, 1, 4), (64, 2, 1)}
    assert "The three errors" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "setting", "words"),
    [
        ("rl-control", "datasets=Pendulum-v1", "continuous"),
        ("rl-control", "datasets=CartPole-v9", "Unknown environment"),
        ("rl-control", "recipe=gamma=0.9", "Unknown recipe setting 'gamma'"),
        ("rl-control", "recipe=kappa", "recipe is text such as"),
        ("rl-control", "recipe=double_q=maybe", "true, false"),
        ("rl-control", "steps=10", "Nothing would be learned"),
        ("rl-atari", "datasets=Pang", "PangNoFrameskip-v4"),
        ("rl-chain", "datasets=cauchy", "Unknown dataset"),
    ],
)
def test_mistakes_are_refused_before_any_cell(name, setting, words, refusal, tmp_path):
    assert words in refusal("run", name, "--set", setting, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_recipe_is_read_from_text():
    settings = load_experiment("rl-control").full.changed(
        {"recipe": "double_q=False kappa=0 hidden=8,4 episode_limit=5", "steps": "2000"}
    )
    expected = {"double_q": False, "kappa": 0, "hidden": (8, 4), "episode_limit": 5, "steps": 2000}
    assert settings.recipe_changes() == expected


def test_the_advantage_keeps_its_sign_for_negative_scores():
    curves = {
        ("Tennis", "a"): [[-9, -1], [-3, -3]],
        ("Tennis", "b"): [[-8, -20], [-8, -4]],
        ("Boxing", "a"): [[1, 1], [1, 1]],
        ("Boxing", "b"): [[0, 0], [0, 0]],
    }
    rows = [
        (*key, "curve", seed, step, runs[seed][step])
        for key, runs in curves.items()
        for seed, step in np.ndindex(2, 2)
    ]
    summary = pd.DataFrame(rows, columns=["dataset", "method", "metric", "seed", "step", "mean"])
    assert advantages(summary, "a", "b").tolist() == pytest.approx([75, np.nan], nan_ok=True)


def test_the_stored_agents_reach_their_marks():
    runs = pd.concat(map(experiments.stored, ["rl-control", "rl-minatar"]))
    scores = runs.query("method == 'nq' and metric == 'score'").groupby("dataset")["mean"]
    marks = {"CartPole-v1": 475, "Acrobot-v1": -100, "MountainCar-v0": -130, "Breakout": 5}
    for dataset, mark in marks.items():
        assert scores.median()[dataset] >= mark
    assert (scores.count().drop("Breakout") == 5).all()
    chain = experiments.stored("rl-chain").query("dataset == 'chain' and method == 'nq'")
    found = chain.set_index("metric")["mean"]
    assert found["error"] < 0.12
    assert (found["optimal"], found["crossing"]) == (1, 0)
