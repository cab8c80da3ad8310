"""Checks for exercise set 10."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from nqkit.checks.base import Check
from nqkit.checks.snr_study_build import snr_study
from nqkit.checks.values import Case, random_tensor
from nqkit.core.validation import Array
from nqkit.images import map_snr

__all__ = ["band", "cut_out", "group_loss", "layer_snr", "snr_study"]


def _cut_cases() -> Iterator[Case]:
    colour = torch.tensor([0.5, 0.4, 0.3])
    tiny = torch.tensor([[[1.0, 0.2]], [[0.0, 0.6]], [[0.9, 0.8]]])
    yield {"photo": tiny, "mask": torch.tensor([[True, False]]), "colour": colour}
    for rows, columns in [(3, 3), (4, 5)]:
        photo, chance = (
            random_tensor(3, rows, columns, seed=0),
            random_tensor(rows, columns, seed=1),
        )
        yield {"photo": photo.sigmoid(), "mask": chance > 0, "colour": colour}


def _cut_out(photo: Tensor, mask: Tensor, colour: Tensor) -> Tensor:
    return torch.where(mask, photo, colour[:, None, None])


cut_out = Check(
    title="Exercise 2 (the object alone)",
    reference=_cut_out,
    cases=_cut_cases,
    mistakes={
        "the background is black, which a network sees as a strong colour.": lambda p, m, c: p * m,
        "you keep the background and drop the object.": lambda p, m, c: _cut_out(p, ~m, c),
        "the colour is lined up with the columns. Give it shape (3, 1, 1).": (
            lambda p, m, c: torch.where(m, p, c)
        ),
        "the colour is added to the object too.": lambda p, m, c: p * m + c[:, None, None],
    },
)


def _snr_cases() -> Iterator[Case]:
    objects = torch.tensor([[[[3.0, 0]], [[0, 4]]]])
    yield {"of_photo": objects + torch.tensor([[[[0.0, 2]], [[0, 0]]]]), "of_object": objects}
    for seed, shape in enumerate([(3, 3, 3, 3), (2, 4, 3, 5)]):
        yield {
            "of_photo": random_tensor(*shape, seed=seed),
            "of_object": random_tensor(*shape, seed=9),
        }


def _by_channel(X: Tensor, X_obj: Tensor) -> Tensor:
    return X_obj.norm(dim=(2, 3)) / (X - X_obj).norm(dim=(2, 3))


layer_snr = Check(
    title="Exercise 3 (a layer's SNR)",
    reference=map_snr,
    cases=_snr_cases,
    mistakes={
        "one norm runs over the whole batch. Each photo needs its own.": (
            lambda X, Z: Z.norm() / (X - Z).norm()
        ),
        "this is a ratio of squared norms. Take the root.": lambda X, Z: map_snr(X, Z) ** 2,
        "the norm must run over the channels too.": _by_channel,
        "you average the channels' ratios. Take one norm over channels and positions.": (
            lambda X, Z: _by_channel(X, Z).mean(1)
        ),
        "the signal is the object's map, not the photo's.": lambda X, Z: map_snr(Z, X),
    },
)


def _loss_cases() -> Iterator[Case]:
    yield {"logits": torch.tensor([[0.4, 0.4, 0.2]]).log(), "classes": [0, 1]}
    yield {"logits": random_tensor(2, 5, seed=0), "classes": [3]}
    yield {"logits": 3 * random_tensor(3, 6, seed=1), "classes": [1, 2, 4]}


def _log_chances(logits: Tensor, classes: list[int]) -> Tensor:
    return logits.log_softmax(dim=1)[:, classes]


group_loss = Check(
    title="Exercise 4 (the loss of a group)",
    reference=lambda logits, classes: -_log_chances(logits, classes).logsumexp(dim=1),
    cases=_loss_cases,
    planted=lambda logits, classes: -_log_chances(logits, classes).mean(dim=1),
    mistakes={
        "adding logarithms multiplies the probabilities. Add the probabilities.": (
            lambda z, c: -_log_chances(z, c).sum(1)
        ),
        "only the likeliest class counts here. All of the group's do.": (
            lambda z, c: -_log_chances(z, c).amax(1)
        ),
        "you average the probabilities. The group's chance is their sum.": (
            lambda z, c: -_log_chances(z, c).exp().mean(1).log()
        ),
        "the softmax must run over all classes, before you pick the group's.": (
            lambda z, c: -z[:, c].log_softmax(1).logsumexp(1)
        ),
        "logits are not yet log-probabilities. Use log_chances.": lambda z, c: (
            -z[:, c].logsumexp(1)
        ),
        "the minus sign is missing.": lambda z, c: _log_chances(z, c).logsumexp(1),
    },
)


def _band_cases() -> Iterator[Case]:
    yield {
        "x": np.array([[0.0, 1], [0, 1]]),
        "y": np.array([[0.0, 2], [4, 2]]),
        "grid": np.array([0.0, 1, 2]),
        "picks": np.array([[0, 0], [0, 1], [1, 1]]),
    }
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 6, 3))
    yield {
        "x": x,
        "y": x + y,
        "grid": np.linspace(-1, 2, 4),
        "picks": rng.integers(6, size=(40, 6)),
    }


def _lines(x: Array, y: Array, grid: Array, picks: np.ndarray) -> Array:
    return np.array([np.polyval(np.polyfit(x[p].ravel(), y[p].ravel(), 1), grid) for p in picks])


def _band(x: Array, y: Array, grid: Array, picks: np.ndarray, tail: float = 0.025) -> Array:
    return np.quantile(_lines(x, y, grid, picks), [tail, 1 - tail], axis=0)


def _from_coefficients(x: Array, y: Array, grid: Array, picks: np.ndarray) -> Array:
    fits = [np.polyfit(x[p].ravel(), y[p].ravel(), 1) for p in picks]
    return np.array([np.polyval(end, grid) for end in np.quantile(fits, [0.025, 0.975], axis=0)])


band = Check(
    title="Exercise 5 (the band)",
    reference=_band,
    cases=_band_cases,
    mistakes={
        "this is a 90% band. Leave 2.5% on each side.": partial(_band, tail=0.05),
        "np.percentile wants 2.5 and 97.5, and np.quantile 0.025 and 0.975.": (
            lambda x, y, g, p: np.percentile(_lines(x, y, g, p), [0.025, 0.975], axis=0)
        ),
        "take quantiles of the lines at each point of the grid, not of slope and intercept.": (
            _from_coefficients
        ),
        "the quantiles must run over the resamples: axis=0.": (
            lambda x, y, g, p: np.quantile(_lines(x, y, g, p), [0.025, 0.975], axis=1)
        ),
        "the lower end comes first.": lambda x, y, g, p: _band(x, y, g, p)[::-1],
        "x and y must both be resampled, by the same picks.": (
            lambda x, y, g, picks: np.quantile(
                [np.polyval(np.polyfit(x.ravel(), y[p].ravel(), 1), g) for p in picks],
                [0.025, 0.975],
                axis=0,
            )
        ),
    },
)
