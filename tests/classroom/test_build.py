import nbformat
import pytest

SOURCE = """# %% [markdown] answer="why" points=1
# Because of the secret.

# %% answer="double"
def double(x):
    # BEGIN SOLUTION
    return 2 * x  # secret
    # END SOLUTION

# %% answer="bug"
# BEGIN SOLUTION
# STUDENT: half = 2
half = 0.5  # secret
# END SOLUTION

# %% check="double" points=2
print(double(21), "é")
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    for folder in ("lectures/src", "exercises/src"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    file = tmp_path / "exercises/src/01_demo.py"
    file.write_text(SOURCE, encoding="utf-8")
    return file


def test_one_source_gives_a_run_solution_and_a_cut_student_copy(cli, refusal, source, tmp_path):
    assert "is missing" in refusal("build", "--check")
    cli("build", "01")
    cli("build", "--check")
    student_file, solution_file = (
        tmp_path / f"exercises/{f}01_demo.ipynb" for f in ("", "solutions/")
    )
    student, solution = (nbformat.read(file, 4) for file in (student_file, solution_file))
    assert solution.cells[-1].outputs[0].text == "42 é\n"
    assert "STUDENT" not in str(solution)
    assert "secret" not in str(student)
    assert student.cells[1].source.startswith("def double(x):\n    raise NotImplementedError")
    assert student.cells[2].source == "half = 2"
    assert student.cells[3].metadata.nbgrader.points == 2

    built = solution_file.read_bytes()
    cli("build")
    assert solution_file.read_bytes() == built

    source.write_text(SOURCE.replace("2 * x", "1 / 0"), encoding="utf-8")
    assert "solutions/01_demo.ipynb differs" in refusal("build", "--check")
    assert "print(double(21)" in (line := refusal("build"))
    assert "ZeroDivisionError" in line
    assert solution_file.read_bytes() == built

    source.unlink()
    assert "has no source" in refusal("build", "--check")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    # END SOLUTION\n", "", "in pairs"),
        ("# BEGIN SOLUTION", "### BEGIN SOLUTION", "in pairs"),
        (' answer="bug"', "", "an answer cell"),
        ('"bug"', '"double"', "two cells named"),
        ("print(", "import warnings; warnings.warn('careful'); print(", "careful"),
    ],
)
def test_a_faulty_source_is_refused(refusal, source, old, new, message):
    source.write_text(SOURCE.replace(old, new), encoding="utf-8")
    assert message in refusal("build")


def test_an_unknown_name_lists_the_sources(refusal, source):
    assert "Choose from: 01_demo" in refusal("build", "lectures/01")
