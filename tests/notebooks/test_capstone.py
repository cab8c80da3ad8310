"""The capstone's other route, which its stored solution does not take."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

SOLUTION = Path(__file__).resolve().parents[2] / "exercises/solutions/13_your_own_data.ipynb"


def test_a_censored_target_gets_the_survival_methods(tmp_path, monkeypatch):
    monkeypatch.setenv("NQKIT_SCALE", "quick")
    notebook = nbformat.read(SOLUTION, 4)
    for cell in notebook.cells:
        cell.source = cell.source.replace('TARGET = ["cost"]', 'TARGET = ["months", "failed"]')
    notebook.cells.append(nbformat.v4.new_code_cell("print(*ranking)"))
    NotebookClient(notebook, timeout=240).execute(cwd=tmp_path)
    ranking = notebook.cells[-1].outputs[0].text.split()
    assert sorted(ranking) == ["cox", "kan", "km", "linear", "mlp"]
    # A pump's life is U-shaped in its load, which only the networks can see.
    assert {*ranking[:2]} == {"mlp", "kan"}
    assert ranking[-1] == "km"
