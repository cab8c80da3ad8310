import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from nqkit.errors import UserError
from nqkit.images import regression_band

RNG = np.random.default_rng(0)
X, NOISE, GRID = RNG.normal(size=400), RNG.normal(size=400), np.array([-1.0, 0, 2])


def test_a_line_and_its_band_match_the_textbook():
    band = regression_band(X, 2 * X + NOISE, GRID, resamples=1000)
    assert band["mean"].tolist() == pytest.approx(np.polyval(np.polyfit(X, 2 * X + NOISE, 1), GRID))
    widths = 2 * 1.96 * np.sqrt((1 + GRID**2) / 400)
    assert (band.high - band.low).tolist() == pytest.approx(widths, rel=0.15)


def test_a_logistic_curve_matches_scikit_learn():
    y = X + NOISE > 0
    theirs = LogisticRegression(C=1e6, tol=1e-8).fit(X[:, None], y).predict_proba(GRID[:, None])
    band = regression_band(X, y, GRID, link="logit", resamples=20)
    assert band["mean"].tolist() == pytest.approx(theirs[:, 1], abs=1e-3)
    assert np.isfinite(regression_band(X, X > 0, GRID, link="logit", resamples=5)).all(axis=None)


def test_copies_of_a_photo_do_not_narrow_the_band():
    x, y = X[:40], NOISE[:40]
    copies = regression_band(x.repeat(5), y.repeat(5), GRID, groups=np.arange(40).repeat(5))
    assert copies.to_numpy() == pytest.approx(regression_band(x, y, GRID).to_numpy())


def test_an_infinite_value_is_refused():
    with pytest.raises(UserError, match="finite"):
        regression_band([1, 2, np.inf], [1, 2, 3], GRID)
