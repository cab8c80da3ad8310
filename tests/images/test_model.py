import math

import numpy as np
import pytest
import torch
from scipy import signal, stats
from sklearn.datasets import load_digits

from nqkit import images
from nqkit.errors import UserError

SQUARE = np.zeros((4, 5))
SQUARE[1:3, 1:3] = 1
IMAGE, ONES = np.where(SQUARE == 1, 1, 0.5), np.ones((2, 2))
DIGITS = load_digits().images[:200] / 16


def test_the_example_by_hand():
    assert images.object_size(SQUARE) == 0.2
    assert images.feature_map(SQUARE, ONES).tolist() == [[1, 2, 1, 0], [2, 4, 2, 0], [1, 2, 1, 0]]
    assert images.snr(IMAGE, SQUARE, ONES) == pytest.approx(1.2)
    assert images.snr(IMAGE, SQUARE, ONES, match="distance") == pytest.approx(2.0, abs=0.05)
    assert images.snr(IMAGE, SQUARE, 7 * ONES, remove_blank=True) == pytest.approx(1.2)
    assert images.snr(np.ones((4, 5)), SQUARE, ONES) == pytest.approx(0.6)


def test_no_noise_is_infinite_and_nothing_is_nan():
    assert images.snr(SQUARE, SQUARE, ONES) == math.inf
    assert math.isnan(images.snr(0 * SQUARE, 0 * SQUARE, ONES))


def test_feature_maps_against_scipy_on_batches_that_are_not_square():
    rng = np.random.default_rng(0)
    X, H = rng.random((2, 3, 6, 9)), rng.random((2, 3))
    windows = np.lib.stride_tricks.sliding_window_view(X, H.shape, axis=(2, 3))
    assert images.feature_map(X, H)[1, 2] == pytest.approx(signal.correlate2d(X[1, 2], H, "valid"))
    distances = np.linalg.norm(windows - H, axis=(-2, -1))
    assert images.feature_map(X, H, match="distance") == pytest.approx(distances)
    objects = X * (X > 0.5)
    assert images.snr(X, objects, H)[1, 0] == pytest.approx(images.snr(X[1, 0], objects[1, 0], H))


def test_entropy():
    assert images.spatial_entropy(np.ones((28, 28))) == pytest.approx(6.664, abs=5e-4)
    rates = np.array([[3.0, 0, 1], [2, 2, 0]])
    assert images.spatial_entropy(5 * rates) == pytest.approx(stats.entropy(rates.ravel()))
    bells = [images.gaussian_intensity((28, 28), 10, tau) for tau in (0, 1, 2, 4, math.inf)]
    found = list(map(images.spatial_entropy, bells))
    assert found == pytest.approx([0, 2.838, 4.224, 5.462, 5.889], abs=5e-4)
    flat = images.gaussian_intensity((20, 30), (4, 7), math.inf)
    assert images.spatial_entropy(flat) == pytest.approx(math.log(17 * 24))


@pytest.mark.parametrize("at_least_one", [False, True])
def test_counts_are_poisson_and_places_follow_the_intensity(at_least_one):
    rates = np.array([[0.6, 0, 0.1], [0.2, 0.5, 0.1]])
    counts, places = images.sample_locations(rates, 20_000, at_least_one=at_least_one)
    chances = stats.poisson.pmf(range(5), 1.5)
    if at_least_one:
        chances = np.r_[0, chances[1:] / (1 - chances[0])]
    assert np.bincount(counts)[:5] / 20_000 == pytest.approx(chances, abs=0.012)
    rows, columns = places[places[..., 0] >= 0].T
    assert len(rows) == counts.sum()
    shares = np.bincount(3 * rows + columns, minlength=6) / len(rows)
    assert shares == pytest.approx(rates.ravel() / 1.5, abs=0.01)
    assert shares[1] == 0


def test_composing_equals_painting_from_the_bottom_up():
    rng = np.random.default_rng(0)
    objects, masks = rng.random((30, 2, 3, 4)), rng.random((30, 2, 3, 4)) < 0.7
    objects[:, :, 1] = 0  # Black pixels inside a mask cover too.
    scenes = images.compose(objects, np.full((3, 5), 0.2), masks=masks, background=0.5)
    assert scenes.counts.min() == 0 and scenes.counts.max() > 3
    for i, count in enumerate(scenes.counts):
        painted = np.full((5, 8), np.nan)
        for j in reversed(range(count)):
            (top, left), own = scenes.places[i, j], masks[i, j % 2]
            painted[top : top + 3, left : left + 4][own] = objects[i, j % 2][own]
        assert np.array_equal(scenes.image[i], np.nan_to_num(painted, nan=0.5))
        assert np.array_equal(scenes.objects[i], np.nan_to_num(painted))
        assert np.array_equal(scenes.mask[i], ~np.isnan(painted))


def test_a_background_sees_the_objects_and_only_the_seed_is_random():
    def compose(seed):
        def behind(objects, mask):
            return torch.rand(objects.shape) + 10 * mask.roll(1, dims=2)

        return images.compose(
            np.ones((5, 1, 1)), [[1, 0, 0]], count=1, background=behind, seed=seed
        )

    state = torch.get_rng_state()
    assert compose(0).image.floor().tolist() == [[[1, 10, 0]]] * 5
    assert torch.equal(compose(0).image, compose(0).image)
    assert not torch.equal(compose(0).image, compose(1).image)
    assert torch.equal(state, torch.get_rng_state())


def test_copies_that_are_kept_apart_add_up_their_sizes():
    one, four = (
        images.digit_scenes(DIGITS, size=8, count=J, spread=math.inf, overlap=False) for J in (1, 4)
    )
    assert torch.equal(four.mask.sum((1, 2)), 4 * one.mask.sum((1, 2)))


def test_resizing_keeps_the_shape():
    bar = np.zeros((1, 9, 11))
    bar[0, 1:5, 7:9] = 1
    assert images.resize_objects(bar, 8)[0].tolist() == [[0, 0, 1, 1, 1, 1, 0, 0]] * 8


def test_the_cnn_has_the_size_of_the_slides():
    network = images.FiveLayerCNN()
    assert sum(weights.numel() for weights in network.parameters()) == 20_490
    assert network(torch.rand(3, 28, 28)).shape == (3, 10)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: images.digit_scenes(DIGITS, size=29), "cannot fit into an image of 28 x 28"),
        (lambda: images.gaussian_intensity((10, 30), (11, 5), 1), "cannot fit"),
        (lambda: images.digit_scenes(DIGITS[:2], count=2, overlap=False), "side by side"),
        (lambda: images.digit_scenes(16 * DIGITS), "from 0 to 1"),
        (lambda: images.resize_objects(0 * DIGITS, 8), "blank"),
        (lambda: images.object_size([[1, 2], [3, 2]]), "trimap != 2"),
        (lambda: images.spatial_entropy([[0, 0]]), "somewhere positive"),
        (lambda: images.spatial_entropy([[2, -1]]), "nowhere negative"),
        (lambda: images.snr(IMAGE, SQUARE > 0, ONES), "not their mask"),
        (lambda: images.snr(IMAGE, SQUARE.T, ONES), r"\(4, 5\).*\(5, 4\)"),
        (lambda: images.feature_map(IMAGE * np.nan, ONES), "NaN"),
        (lambda: images.feature_map(IMAGE, np.ones((5, 5))), "fits into"),
        (lambda: images.compose(DIGITS, [[1]], background=np.ones((3, 3))), "background must"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(UserError, match=words):
        call()


@pytest.mark.gpu
def test_a_seed_gives_the_same_images_on_a_gpu():
    options = {"count": 3, "spread": 4, "size": 10, "noise": 0.3}
    on_gpu = images.digit_scenes(torch.tensor(DIGITS).cuda(), **options).image
    assert torch.equal(on_gpu.cpu(), images.digit_scenes(DIGITS, **options).image)
