import numpy as np
import pytest
from scipy import stats

from nqkit.errors import UserError
from nqkit.experiments import fit_and_predict

LEVELS, NEW = [0.25, 0.5, 0.75], np.array([[-0.5], [0.5]])
X = np.random.default_rng(0).uniform(-1, 1, (600, 1))
Y = X[:, 0] + 0.3 * np.random.default_rng(1).normal(size=600)
TRUTH = NEW + 0.3 * stats.norm.ppf(LEVELS)


@pytest.mark.parametrize("method", ["linear", "boosting", "nq", "cme-joint", "mdn"])
def test_a_method_finds_a_normal_laws_quantiles_in_the_users_units(method):
    found = fit_and_predict(method, X, 5000 + 100 * Y, NEW, LEVELS, device="cpu")
    assert np.abs((found - 5000) / 100 - TRUTH).mean() < 0.1


@pytest.mark.parametrize("method", ["linear", "cox", "lognormal-aft", "mlp"])
def test_a_method_finds_them_under_censoring_in_units_of_time(method):
    watched = np.random.default_rng(2).uniform(0, 6, 600)
    y = np.c_[30 * np.minimum(np.exp(Y), watched), np.exp(Y) < watched]
    found = fit_and_predict(method, X, y, NEW, LEVELS, device="cpu")
    assert np.abs(np.log(found / 30) - TRUTH).mean() < 0.1


def test_the_marginal_ignores_the_features():
    found = fit_and_predict("marginal", X, Y, NEW, LEVELS)
    np.testing.assert_allclose(found, [np.quantile(Y, LEVELS)] * 2, atol=0.02)


def test_a_method_for_the_other_kind_of_outcome_lists_the_right_ones():
    with pytest.raises(UserError, match="boosting"):
        fit_and_predict("cox", X, Y, NEW, LEVELS)
    with pytest.raises(UserError, match="cox"):
        fit_and_predict("nq", X, np.c_[np.exp(Y), Y > -9], NEW, LEVELS)
