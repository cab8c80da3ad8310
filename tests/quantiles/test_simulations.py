import numpy as np
import pytest

from nqkit import quantiles as q

CHECK_VALUES = {
    "linear": (0.25, [-2.4200, 0.5000, 3.4200]),
    "wave": (0.6, [-0.8678, 1.1413, 3.1503]),
    "angle": (0.25, [1.8369, 3.0000, 4.1631]),
    "mv_linear": (0.25, [-1.4865, 1.4335, 4.3535]),
    "single_index": (0.25, [0.4472, 1.0743, 1.7014]),
    "additive": (0.25, [-0.5866, 1.1642, 2.9151]),
}


@pytest.mark.parametrize("name", CHECK_VALUES)
def test_true_quantiles_by_hand(name):
    model, (x, expected) = q.simulation(name), CHECK_VALUES[name]
    truth = model.quantiles(np.full((1, model.dimension), x), [0.05, 0.5, 0.95])
    np.testing.assert_allclose(truth[0], expected, atol=6e-5)


@pytest.mark.parametrize("name", [*CHECK_VALUES, "pinched"])
def test_samples_fall_below_the_true_quantiles_as_often_as_they_should(name):
    model, levels = q.simulation(name), [0.05, 0.3, 0.9]
    X, y = model.sample(50_000, seed=0)
    np.testing.assert_allclose(
        (y[:, None] < model.quantiles(X, levels)).mean(0), levels, atol=0.008
    )


def test_bad_input_names_its_cause():
    with pytest.raises(ValueError, match="linear, wave"):
        q.simulation("wavy")
    with pytest.raises(ValueError, match=r"shape \(n, 8\)"):
        q.simulation("additive").quantiles(np.zeros((5, 1)), [0.5])


@pytest.mark.parametrize("beta", [0.5, 1.5, 2.5])
def test_a_holder_target_has_the_smoothness_it_claims(beta):
    """Third differences at step h shrink like h ** beta, for any beta below 3."""
    m, x = q.holder_model(beta).location, np.random.default_rng(0).random((4000, 1))
    steps = 2.0 ** -np.arange(6, 12)
    sizes = [np.abs(m(x + 3 * h) - 3 * m(x + 2 * h) + 3 * m(x + h) - m(x)).max() for h in steps]
    assert np.polyfit(np.log(steps), np.log(sizes), 1)[0] == pytest.approx(beta, abs=0.08)


def test_manifold_data_are_locally_flat_and_share_the_function_of_the_cube():
    near, cube = q.support_model(20, 2, seed=3), q.support_model(20, seed=3)

    def variance_in_two_directions(X):
        nearest = X[np.argsort(np.linalg.norm(X - X[0], axis=1))[:100]]
        variances = np.linalg.svd(nearest - nearest.mean(0), compute_uv=False) ** 2
        return variances[:2].sum() / variances.sum()

    X = near.covariates(5000, seed=0)
    assert 0 < X.min() < X.max() < 1
    assert variance_in_two_directions(X) > 0.97
    assert variance_in_two_directions(cube.covariates(5000, seed=0)) < 0.3
    np.testing.assert_array_equal(near.location(X), cube.location(X))
