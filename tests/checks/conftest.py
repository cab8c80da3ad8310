import pytest

from nqkit.checks import CheckFailed, NotAttempted


@pytest.fixture
def judge(capsys):
    """Hold a check to the course's mark: two right answers pass, three wrong ones are named."""

    def stub(*args):
        raise NotImplementedError

    def run(check, right, wrong):
        assert len(right) >= 2
        assert len(wrong) >= 3
        for answer in right:
            assert check(answer) is None
            assert capsys.readouterr().out == f"✓ {check.title}: correct.\n"
        for words, answer in wrong.items():
            with pytest.raises(CheckFailed, match=f"Likely mistake: .*{words}(.|\n)*input"):
                check(answer)
        with pytest.raises(NotAttempted, match="not attempted"):
            check(stub)

    return run
