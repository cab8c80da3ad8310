import numpy as np
import pytest

from nqkit import survival

LEVELS = survival.PAPER_LEVELS
E = np.e
# Weights 1, 0, 4/3, 0, 0; with the horizon at e^4, the last has 8/3.
TRAIN = np.column_stack([E ** np.arange(5), [1, 0, 1, 0, 0]])


def test_the_paper_score_by_hand():
    # The late event and the infinite prediction are both capped at the last training event, e^2.
    y, predicted = [[1, 1], [E, 0], [E**9, 1], [1, 1]], [[E], [E], [E], [np.inf]]
    score = survival.paper_score(y, predicted, [0.25], y_train=TRAIN)
    assert score == pytest.approx((0.75 + 4 / 3 * 0.25 + 2 * 0.75) / (2 + 4 / 3))
    intervals = [[1, 2], [1, 9], [1, np.inf], [2, 3]]
    assert survival.paper_coverage(y, intervals, y_train=TRAIN) == pytest.approx(0.7)


def test_the_horizon_score_and_calibration_by_hand():
    predicted = np.tile([E**1.5, np.inf], (5, 1))
    low, high = 0.75 * 1.5 + 0.25 * (4 / 3 * 0.5 + 8 / 3 * 2.5), 0.1 * (4 + 4 / 3 * 2)
    score = survival.horizon_score(TRAIN, predicted, [0.25, 0.9], y_train=TRAIN)
    assert score == pytest.approx((low + high) / 10)
    below = survival.calibration(TRAIN, predicted, y_train=TRAIN)
    assert below == pytest.approx([0.2, np.nan], nan_ok=True)


def test_concordance_by_hand():
    # Comparable pairs: the first subject with three others, and the third with the fourth.
    y = [[1, 1], [2, 0], [3, 1], [4, 0]]
    assert survival.concordance(y, [2, 1, 5, 5]) == pytest.approx(2.5 / 4)
    assert survival.concordance(y, [2, 3, np.inf, np.inf]) == pytest.approx(3.5 / 4)


def test_only_the_horizon_score_prefers_the_truth_when_follow_up_ends_early():
    design = survival.simulation("cut")
    X, y = design.sample(50_000, seed=0)
    truth, law = design.quantiles(X, LEVELS), design.event_law(X)
    too_low = law.ppf(np.array(LEVELS)[:, None] * law.cdf(5)).T
    paper, horizon = (
        [score(y, q, LEVELS, y_train=y) for q in (truth, too_low)]
        for score in (survival.paper_score, survival.horizon_score)
    )
    assert paper[1] < paper[0]
    assert horizon[0] < horizon[1]
    assert survival.calibration(y, truth, y_train=y) == pytest.approx(LEVELS, abs=0.015)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: survival.paper_score(TRAIN, -np.ones((5, 1)), 0.5, y_train=TRAIN), "log time"),
        (lambda: survival.paper_score(TRAIN, np.ones((4, 1)), 0.5, y_train=TRAIN), "4 predictions"),
        (lambda: survival.paper_score([[1, 0]], [[1]], 0.5, y_train=TRAIN), "nothing to score"),
        (lambda: survival.concordance([[1, 0], [2, 0]], [1, 2]), "No pair"),
        (lambda: survival.concordance(TRAIN, np.ones((5, 2))), "must have shape"),
    ],
)
def test_bad_input_names_its_cause(call, words):
    with pytest.raises(ValueError, match=words):
        call()
