import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines import KaplanMeierFitter
from lifelines.datasets import load_rossi

from nqkit import survival
from nqkit.data import load_cohort
from nqkit.data.registry import COHORT_FILES
from nqkit.survival import horizon_weights, ipcw_weights, weighted_quantiles

FIVE = [1, 2, 3, 4, 5]
TIED_SAMPLES = st.lists(st.tuples(st.integers(1, 6), st.booleans()), min_size=1, max_size=25)


def km_shares(time, event):
    """Each event's share of the jump of lifelines' curve, times n."""
    time, event = np.asarray(time, dtype=float), np.asarray(event, dtype=bool)
    curve = KaplanMeierFitter().fit(time, event).survival_function_.iloc[:, 0]
    jumps = curve.shift(fill_value=1) - curve
    tied = pd.Series(event).groupby(time).transform("sum").clip(lower=1).to_numpy()
    return len(time) * event * jumps.loc[time].to_numpy() / tied


@pytest.mark.parametrize(
    ("time", "event", "expected"),
    [
        (FIVE, [1, 0, 1, 0, 1], [1, 0, 4 / 3, 0, 8 / 3]),
        ([1, 2, 2, 3, 4], [1, 1, 0, 1, 1], [1, 1, 0, 1.5, 1.5]),
        (
            [1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4],
            [1, 1, 1, 0, 0, 0, 1, 1, 0, 0, 1],
            [1, 1, 1, 0, 0, 0, 1.6, 1.6, 0, 0, 2.4],
        ),
        ([0, 0, 1], [1, 0, 1], [1, 0, 2]),
        ([1, 2], [0, 0], [0, 0]),
    ],
)
def test_weights_by_hand(time, event, expected):
    assert ipcw_weights(time, event) == pytest.approx(expected)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(TIED_SAMPLES)
def test_weights_are_the_jumps_of_kaplan_meier(sample):
    time, event = zip(*sample, strict=True)
    assert ipcw_weights(time, event) == pytest.approx(km_shares(time, event))


def test_every_arrest_in_rossi_has_weight_one():
    rossi = load_rossi()
    weights = ipcw_weights(rossi.week, rossi.arrest)
    assert weights == pytest.approx(rossi.arrest.to_numpy())
    assert weights == pytest.approx(km_shares(rossi.week, rossi.arrest))
    assert weights.sum() == pytest.approx(114)


@pytest.mark.parametrize(
    ("name", "mean_weight", "plain_median", "horizon", "seen"),
    [
        ("metabric", 1.0, 154.0, 275.2, 0.774),
        ("support", 0.759, 80, 1889, 0.755),
        ("gbsg", 0.631, 26.2, 84.0, 0.631),
        ("nki70", 0.520, 7.0, 15.3, 0.520),
        ("flchain", 0.318, 2480, 4962, 0.314),
    ],
)
def test_the_five_cohorts(needs_data, name, mean_weight, plain_median, horizon, seen):
    needs_data(COHORT_FILES[name])
    time, event = load_cohort(name).y.to_numpy(dtype=float).T
    weights, u = ipcw_weights(time, event), survival.default_horizon(time, event)
    np.testing.assert_allclose(weights, km_shares(time, event), rtol=1e-8)
    assert (weights.mean(), weights @ (time <= u) / len(time)) == pytest.approx(
        (mean_weight, seen), abs=6e-4
    )
    found = weighted_quantiles(time, weights, 0.5).item(), u
    assert found == pytest.approx((plain_median, horizon), abs=0.06)
    if name == "metabric":
        assert round(weights.max()) == 78
        assert survival.effective_size(weights) / event.sum() == pytest.approx(0.14, abs=0.005)


def test_a_cap_pulls_the_median_down():
    medians = [
        weighted_quantiles(FIVE, ipcw_weights(FIVE, [1, 0, 1, 0, 1], cap=cap), 0.5).item()
        for cap in (None, 1.5)
    ]
    assert medians == [5, 3]


def test_the_plain_weights_miss_the_survivors_and_the_horizon_weights_do_not():
    time, event = [1, 2, 3, 4] + [5] * 6, [1] * 4 + [0] * 6
    assert weighted_quantiles(time, ipcw_weights(time, event), [0.25, 0.5]).tolist() == [1, 2]
    found = weighted_quantiles(*horizon_weights(time, event, 5), survival.PAPER_LEVELS)
    assert found.tolist() == [1, 3, 5, 5, 5]
    assert horizon_weights(FIVE, [1, 0, 1, 0, 0], 5)[1] == pytest.approx([1, 0, 4 / 3, 0, 8 / 3])


@settings(max_examples=100, derandomize=True, deadline=None)
@given(TIED_SAMPLES, st.booleans())
def test_horizon_weights_sum_to_n_and_stay_below_ten(sample, stratified):
    time, event = zip(*sample, strict=True)
    strata = np.arange(len(time)) % 2 if stratified else None
    u = survival.default_horizon(time, event, strata=strata)
    capped, weights = horizon_weights(time, event, u, strata=strata)
    assert weights.sum() == pytest.approx(len(time))
    assert weights.max() <= 10 + 1e-6
    assert capped.tolist() == [min(t, u) for t in time]


def test_a_curve_at_exactly_a_tenth_is_not_yet_the_horizon():
    assert survival.default_horizon(range(1, 11), [0] * 10) == 10


def test_each_stratum_has_its_own_curve():
    time, event = np.repeat(FIVE, 2), [1, 0, 0, 1, 1, 1, 0, 1, 1, 1]
    labels = pd.Series(["a", "b"] * 5, index=range(10, 0, -1), dtype="category")
    weights = ipcw_weights(time, event, strata=labels)
    assert weights[::2] == pytest.approx([1, 0, 4 / 3, 0, 8 / 3])
    assert weights[1::2] == pytest.approx([0, 1.25, 1.25, 1.25, 1.25])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ipcw_weights([1, 2], [1]), "one value per subject"),
        (lambda: ipcw_weights([], []), "one value per subject"),
        (lambda: ipcw_weights([-1, 2], [1, 1]), "1 time.* negative"),
        (lambda: ipcw_weights([[1, 2]], [1, 1]), "must have shape"),
        (lambda: ipcw_weights([1, 2], [1, 1], cap=0), "cap must be a positive"),
        (lambda: ipcw_weights([1, 2], [1, 1], strata=[0]), "one label a row"),
        (lambda: ipcw_weights([1, 2], [1, 1], strata=["a", None]), "missing labels"),
        (lambda: horizon_weights([1, 2], [1, 0], 3), "beyond the end of follow-up, 2"),
        (lambda: weighted_quantiles([1, 2], [0, 0], 0.5), "not all 0"),
    ],
)
def test_bad_input_names_its_cause(call, words):
    with pytest.raises(ValueError, match=words):
        call()
