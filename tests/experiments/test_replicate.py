import subprocess
import sys

import pandas as pd
import pytest

from nqkit import experiments
from nqkit.experiments.engine.fingerprint import fingerprint

NOTEBOOK = """
import functools, numpy as np, pandas as pd, torch
from nqkit import quantiles

WIDTH, LEVELS, model = 3, np.array([0.1, 0.9]), quantiles.simulation("wave")
table, unused = pd.DataFrame({"a": [7]}), 5

def helper(x, power=2):
    return x**power

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()

    @staticmethod
    def head(x):
        return [helper(v) + 11 for v in x]

scaled = functools.partial(max, 13)

def study(seed):
    values = [seed, WIDTH, LEVELS[0], model.dimension, scaled(1), table.a[0]]
    return pd.DataFrame({"v": Net.head(values)})
"""


def study(source=NOTEBOOK):
    names = {"__name__": "notebook"}
    exec(source, names)
    return names["study"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 3,", "= 4,"),
        ("0.1,", "0.2,"),
        ('"wave"', '"angle"'),
        ("[7]", "[8]"),
        ("power=2", "power=3"),
        ("x**power", "x*power"),
        ("+ 11", "+ 12"),
        ("max, 13", "max, 14"),
        ("max, 13", "min, 13"),
    ],
)
def test_an_edit_to_anything_that_the_function_uses_is_noticed(old, new):
    assert NOTEBOOK.count(old) == 1
    assert fingerprint(study(NOTEBOOK.replace(old, new))) != fingerprint(study())


def test_a_comment_an_unused_value_a_call_or_a_new_process_is_no_edit():
    moved = study(
        f"# A note.\n\n{NOTEBOOK}".replace("), 5", "), 6").replace("2):", '2):\n    "Doc."')
    )
    moved(0)
    assert fingerprint(moved) == fingerprint(study())
    code = f"names = {{'__name__': 'notebook'}}; exec({NOTEBOOK!r}, names)\n"
    code += f"from {fingerprint.__module__} import *; print(fingerprint(names['study']))"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed.strip() == fingerprint(moved)


def test_an_interrupted_run_resumes_and_an_edited_one_loses_nothing(tmp_path, capsys):
    def one(seed):
        print(seed)
        if seed == 2 and not (tmp_path / "mended").exists():
            raise KeyboardInterrupt
        return pd.DataFrame({"value": [seed / 3, float("nan")], "name": ["NA", "é"]})

    with pytest.raises(KeyboardInterrupt):
        experiments.replicate(one, range(4), tmp_path / "run")
    (tmp_path / "mended").touch()
    resumed = experiments.replicate(one, range(4), tmp_path / "run")
    assert capsys.readouterr().out.split() == ["0", "1", "2", "2", "3"]
    assert resumed.equals(experiments.replicate(one, range(4)))
    assert resumed.replication.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert experiments.replicate(study(), [0], tmp_path / "run").v[0] == 11
    assert len(list(tmp_path.glob("run/*/*.json"))) == 5
