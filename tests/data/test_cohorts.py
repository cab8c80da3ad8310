import pytest
from lifelines.datasets import load_gbsg2

from nqkit.data import load_cohort
from nqkit.data.registry import COHORT_FILES, select


@pytest.mark.parametrize(
    ("name", "shape", "events", "dropped"),
    [
        ("gbsg", (2232, 7), 1267, 0),
        ("metabric", (1903, 9), 1103, 1),
        ("support", (8873, 14), 6036, 0),
        ("flchain", (7871, 7), 2166, 3),
        ("nki70", (144, 8), 48, 0),
    ],
)
def test_sizes_and_dropped_rows(needs_data, name, shape, events, dropped):
    needs_data(COHORT_FILES[name])
    cohort = load_cohort(name)
    assert (cohort.X.shape, cohort.y.event.sum(), cohort.dropped) == (shape, events, dropped)
    assert ("time 0 dropped" in repr(cohort)) == bool(dropped)
    assert cohort.y.time.min() > 0
    assert cohort.X.notna().all(axis=None)
    assert (cohort.X.std() > 0).all()
    assert select([name]) == [COHORT_FILES[name]]


def test_the_gbsg_columns_are_named_like_those_of_the_trial_in_lifelines(needs_data):
    needs_data(COHORT_FILES["gbsg"])
    ours, trial = load_cohort("gbsg").X.tail(686).mean(), load_gbsg2()
    expected = {
        "hormone_therapy": trial.horTh == "yes",
        "size_class": (trial.tsize > 20) * 1 + (trial.tsize > 50),
        "postmenopausal": trial.menostat == "Post",
        "age": trial.age,
        "nodes": trial.pnodes,
        "pgr": trial.progrec,
        "er": trial.estrec,
    }
    assert ours.to_dict() == pytest.approx({name: c.mean() for name, c in expected.items()})


def test_flchain_flags_what_it_fills_and_hides_the_cause_of_death(needs_data):
    needs_data(COHORT_FILES["flchain"])
    X = load_cohort("flchain").X
    assert X.creatinine_missing.sum() == 1350
    assert X.creatinine[X.creatinine_missing == 1].unique().tolist() == [1.0]
    assert "chapter" not in X


def test_an_unknown_cohort_lists_the_known_ones():
    with pytest.raises(ValueError, match="gbsg, metabric, support, flchain, nki70"):
        load_cohort("rossi")
