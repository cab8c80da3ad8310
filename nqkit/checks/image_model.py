"""Checks for exercise set 09."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from scipy import signal, stats

from nqkit.checks.base import Check
from nqkit.checks.scene_learner_build import scene_learner
from nqkit.checks.values import Case, Function, random_tensor, show_inputs
from nqkit.core.validation import Array

__all__ = ["feature_map", "masked_add", "pool", "sample_places", "scene_learner", "snr"]


def _addition_cases() -> Iterator[Case]:
    def case(top: object, mask: object, below: object) -> Case:
        return {"top": np.array(top), "mask": np.array(mask, dtype=bool), "below": np.array(below)}

    yield case([[0.9, 0.2, 0.0]], [[1, 1, 0]], [[0.5, 0.5, 0.5]])
    yield case([[0.0, 0.7], [0.3, 0.0]], [[1, 0], [1, 0]], [[0.4, 0.1], [0.8, 0.6]])
    top, chance, below = np.random.default_rng(0).random((3, 2, 3, 4))
    yield case(top, chance < 0.5, below)


masked_add = Check(
    title="Exercise 3 (masked addition)",
    reference=lambda top, mask, below: np.where(mask, top, below),
    cases=_addition_cases,
    mistakes={
        "this is a plain sum. An object hides what lies below it.": lambda A, m, B: A + B,
        "the background shines through the object.": lambda A, m, B: A * m + B,
        "the brighter pixel wins here. The mask should decide.": lambda A, m, B: np.maximum(A, B),
        "a black pixel inside the mask is still object. Go by the mask, not by the pixels.": (
            lambda A, m, B: np.where(A > 0, A, B)
        ),
        "top may hold anything outside its mask. None of that may show.": (
            lambda A, m, B: A + B * ~m
        ),
        "top and below have changed places.": lambda A, m, B: np.where(m, B, A),
    },
)


def _sample_places(intensity: Array, rng: np.random.Generator) -> np.ndarray:
    chosen = rng.choice(
        intensity.size, rng.poisson(intensity.sum()), p=intensity.ravel() / intensity.sum()
    )
    return np.column_stack(np.unravel_index(chosen, intensity.shape))


class _SamplerCheck(Check):
    """A sampler has many right forms, so its draws are judged by their law."""

    images = 3000
    chance_of_false_alarm = 1e-6

    def verify(self, answer: Function) -> None:
        if not callable(answer):
            raise self._failure("pass the function itself to the check, without calling it.")
        [case] = self.cases()
        intensity = case["intensity"]
        self._call(answer, case)
        draws = [
            self._call(answer, case | {"intensity": intensity.copy()}, track=True)
            for _ in range(self.images)
        ]
        if found := self._fault(draws, intensity):
            problem, advice = found
            inputs = show_inputs({"intensity": intensity})
            raise self._failure(problem, f"Likely mistake: {advice}", *inputs)

    def _fault(self, draws: list[np.ndarray], intensity: Array) -> tuple[str, str] | None:
        for draw in draws:
            if not isinstance(draw, np.ndarray) or draw.shape[1:] != (2,):
                got = f"shape {draw.shape}" if isinstance(draw, np.ndarray) else type(draw).__name__
                return (
                    f"the result must be an array of shape (J, 2); got {got}.",
                    "each object needs a row, and with no object the shape is still (0, 2).",
                )
        counts, places, total = np.array(list(map(len, draws))), np.vstack(draws), intensity.sum()
        if not ((places >= 0) & (places < intensity.shape) & (places % 1 == 0)).all():
            return "some places are no cells of the grid.", "a place is (row, column), from 0."
        if all(np.array_equal(draw, draws[0]) for draw in draws):
            return (
                "every call gives the same places.",
                "draw J from a Poisson law, and draw from the rng that you are given.",
            )
        classes = np.diff([0, *stats.poisson.cdf(range(6), total), 1])
        if self._rejects(np.bincount(counts.clip(max=6), minlength=7), classes):
            return (
                f"J has mean {counts.mean():.2f} and variance {counts.var():.2f}, and is 0 in "
                f"{np.mean(counts == 0):.0%} of the images. Expected: {total:g}, {total:g} and "
                f"{np.exp(-total):.0%}.",
                "J must be Poisson, with the sum of the intensity as its mean. It can be 0.",
            )
        cells = np.ravel_multi_index(tuple(places.astype(int).T), intensity.shape)
        if self._rejects(np.bincount(cells, minlength=intensity.size), intensity.ravel() / total):
            return (
                "the counts are right, but the places do not follow the intensity.",
                "cell u has chance intensity[u] / total, for every object anew (with replacement).",
            )
        repeats = np.mean([(draw[0] == draw[-1]).all() for draw in draws if len(draw) > 1])
        if repeats > 0.95:
            return "an image's objects share one place.", "draw a place for each object."
        return None

    def _rejects(self, observed: np.ndarray, chances: Array) -> bool:
        possible = chances > 0
        if observed[~possible].any():
            return True
        test = stats.chisquare(observed[possible], observed.sum() * chances[possible])
        return test.pvalue < self.chance_of_false_alarm


sample_places = _SamplerCheck(
    title="Exercise 4 (the sampler)",
    reference=_sample_places,
    cases=lambda: [
        {"intensity": np.array([[1.0, 0.1, 0.0], [0.2, 0.8, 0.4]]), "rng": np.random.default_rng(0)}
    ],
)


def _map_cases() -> Iterator[Case]:
    yield {"image": np.array([[1.0, 2, 3], [4, 5, 6]]), "pattern": np.array([[1.0, 0], [0, 0]])}
    rng = np.random.default_rng(0)
    yield {"image": rng.random((4, 6)), "pattern": rng.random((3, 3))}


def _correlate(image: Array, pattern: Array, mode: str = "valid") -> Array:
    return signal.correlate2d(image, pattern, mode=mode)


feature_map = Check(
    title="Exercise 5 (the feature map)",
    reference=_correlate,
    cases=_map_cases,
    planted=lambda image, pattern: signal.convolve2d(image, pattern, mode="valid"),
    mistakes={
        "the window must stay inside the image: mode='valid'.": partial(_correlate, mode="same"),
        "the window must stay inside the image, but scipy's default mode lets it hang out.": (
            partial(_correlate, mode="full")
        ),
        "the pattern is still upside down.": lambda X, H: _correlate(X, H[::-1]),
        "the pattern is still mirrored left to right.": lambda X, H: _correlate(X, H[:, ::-1]),
        "a transpose does not undo a flip.": lambda X, H: signal.convolve2d(X, H.T, mode="valid"),
    },
)


def _snr_cases() -> Iterator[Case]:
    objects = np.zeros((4, 5))
    objects[1:3, 1:3] = 1
    yield {"image": objects + 0.5 * (objects == 0), "objects": objects, "pattern": np.ones((2, 2))}
    rng = np.random.default_rng(0)
    image, mask = rng.random((6, 8)), rng.random((6, 8)) < 0.3
    yield {"image": image, "objects": image * mask, "pattern": rng.random((3, 3))}


def _snr(X: Array, X_obj: Array, H: Array, norm: Function = np.linalg.norm) -> float:
    return norm(_correlate(X_obj, H)) / norm(_correlate(X, H) - _correlate(X_obj, H))


snr = Check(
    title="Exercise 6 (the SNR)",
    reference=_snr,
    cases=_snr_cases,
    mistakes={
        "this is a ratio of squared norms. Take the root.": lambda X, Z, H: _snr(X, Z, H) ** 2,
        "signal and noise have changed places.": lambda X, Z, H: 1 / _snr(X, Z, H),
        "you compare pixels. Compare their feature maps.": lambda X, Z, H: _snr(X, Z, np.eye(1)),
        "the noise is the difference of the two maps, not the whole image's map.": (
            lambda X, Z, H: np.linalg.norm(_correlate(Z, H)) / np.linalg.norm(_correlate(X, H))
        ),
        "the signal is the objects' map, not the whole image's.": (
            lambda X, Z, H: np.linalg.norm(_correlate(X, H)) / np.linalg.norm(_correlate(X - Z, H))
        ),
        "take the norm of the difference, not the difference of the norms.": lambda X, Z, H: (
            1 / (np.linalg.norm(_correlate(X, H)) / np.linalg.norm(_correlate(Z, H)) - 1)
        ),
        "on a matrix, ord=2 is the spectral norm. Leave ord out, for Frobenius'.": (
            partial(_snr, norm=partial(np.linalg.norm, ord=2))
        ),
        "the norm is the root of the summed squares, not the plain sum.": partial(
            _snr, norm=np.sum
        ),
    },
)


def _pool_cases() -> Iterator[Case]:
    yield {"maps": torch.tensor([[[[1.0, 5, 2], [0, 3, 1]], [[4, 0, 0], [0, 0, 2]]]])}
    yield {"maps": random_tensor(3, 3, 3, 3, seed=0)}
    yield {"maps": random_tensor(2, 4, 3, 5, seed=1)}


pool = Check(
    title="Exercise 7 (pooling)",
    reference=lambda maps: maps.amax(dim=(2, 3)),
    cases=_pool_cases,
    gradients=("maps",),
    training_case=lambda: {"maps": random_tensor(64, 4, 3, 3, seed=0)},
    mistakes={
        "this is the mean, which drowns a small object. Take the maximum.": lambda m: m.mean(
            (2, 3)
        ),
        "only one axis is pooled. Pool over rows and columns.": lambda m: m.amax(3),
        "the channels must stay apart. Pool over the last two axes.": lambda m: m.amax((1, 2)),
        "drop the two axes of length 1.": lambda m: m.amax((2, 3), keepdim=True),
    },
)
