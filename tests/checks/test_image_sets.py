import numpy as np
import pytest
import torch
from scipy import signal, stats

from nqkit import images
from nqkit.checks import NotAttempted
from nqkit.checks import image_model as model
from nqkit.checks import pretrained_networks as photos


def test_masked_add(judge):
    judge(
        model.masked_add,
        [lambda A, m, B: A * m + B * (1 - m), lambda A, m, B: np.choose(m, [B, A])],
        {
            "plain sum": lambda A, m, B: B + A,
            "brighter": lambda A, m, B: np.fmax(A, B),
            "black pixel": lambda A, m, B: np.choose(A > 0, [B, A]),
        },
    )


def cell_by_cell(intensity, rng):
    return np.argwhere(intensity >= 0).repeat(rng.poisson(intensity).ravel(), axis=0)


def by_inversion(intensity, rng, count=None):
    count = rng.poisson(intensity.sum()) if count is None else count
    cells = np.searchsorted(intensity.cumsum(), rng.random(count) * intensity.sum())
    return np.transpose(np.divmod(cells, intensity.shape[1]))


def test_sample_places(judge):
    judge(
        model.sample_places,
        [cell_by_cell, by_inversion],
        {
            "must be Poisson": lambda rates, rng: by_inversion(rates, rng, 2),
            r"\(row, column\)": lambda rates, rng: cell_by_cell(rates, rng)[:, ::-1],
            "has chance": lambda rates, rng: cell_by_cell(0 * rates + rates.mean(), rng),
            "rng that you are given": lambda r, rng: cell_by_cell(r, np.random.default_rng(3)),
        },
    )


def rho(X, H):
    return signal.convolve2d(X, H[::-1, ::-1], "valid")


def test_feature_map(judge):
    judge(
        model.feature_map,
        [rho, images.feature_map],
        {
            "stay inside": lambda X, H: signal.correlate2d(X, H, "same"),
            "upside down": lambda X, H: signal.convolve2d(X, np.fliplr(H), "valid"),
            "transpose": lambda X, H: signal.convolve2d(X, H.T, "valid"),
        },
    )
    with pytest.raises(NotAttempted, match="planted"):
        model.feature_map(lambda X, H: signal.convolve2d(X, H, "valid"))


def test_snr(judge):
    def power(X, Z, H):
        return (rho(Z, H) ** 2).sum() / (rho(X - Z, H) ** 2).sum()

    judge(
        model.snr,
        [images.snr, lambda X, Z, H: power(X, Z, H) ** 0.5],
        {
            "squared norms": power,
            "compare pixels": lambda X, Z, H: np.linalg.norm(Z) / np.linalg.norm(X - Z),
            "plain sum": lambda X, Z, H: rho(Z, H).sum() / rho(X - Z, H).sum(),
        },
    )


def test_pool(judge):
    judge(
        model.pool,
        [
            lambda m: m.flatten(2).max(2).values,
            lambda m: torch.max_pool2d(m, m.shape[2:])[..., 0, 0],
        ],
        {
            "the mean": lambda m: m.flatten(2).mean(2),
            "one axis": lambda m: m.max(-1).values,
            "length 1": lambda m: torch.max_pool2d(m, m.shape[2:]),
        },
    )


def test_cut_out(judge):
    judge(
        photos.cut_out,
        [
            lambda p, m, c: p * m + c.view(3, 1, 1) * ~m,
            lambda p, m, c: p.permute(1, 2, 0).where(m[..., None], c).permute(2, 0, 1),
        ],
        {
            "is black": lambda p, m, c: p.masked_fill(~m, 0),
            "drop the object": lambda p, m, c: p * ~m + c.view(3, 1, 1) * m,
            "lined up": lambda p, m, c: p.where(m, c),
        },
    )


def test_layer_snr(judge):
    def power(X, Z):
        return Z.square().sum((1, 2, 3)) / (X - Z).square().sum((1, 2, 3))

    judge(
        photos.layer_snr,
        [
            lambda X, Z: power(X, Z).sqrt(),
            lambda X, Z: torch.stack([z.norm() / x.dist(z) for x, z in zip(X, Z, strict=True)]),
        ],
        {
            "squared norms": power,
            "whole batch": lambda X, Z: Z.norm() / X.dist(Z),
            "object's map": lambda X, Z: power(Z, X).sqrt(),
        },
    )


def test_group_loss(judge):
    judge(
        photos.group_loss,
        [
            lambda z, c: -z.softmax(1)[:, c].sum(1).log(),
            lambda z, c: z.logsumexp(1) - z[:, c].logsumexp(1),
        ],
        {
            "multiplies": lambda z, c: -z.softmax(1)[:, c].prod(1).log(),
            "likeliest": lambda z, c: -z.softmax(1)[:, c].amax(1).log(),
            "average": lambda z, c: -z.softmax(1)[:, c].mean(1).log(),
        },
    )
    with pytest.raises(NotAttempted, match="planted"):
        photos.group_loss(lambda z, c: -z.log_softmax(1)[:, c].mean(1))


def band(x, y, grid, picks, percents=(2.5, 97.5), axis=0):
    fits = [stats.linregress(x[p].ravel(), y[p].ravel()) for p in picks]
    return np.percentile([fit.intercept + fit.slope * grid for fit in fits], percents, axis=axis)


def band_by_moments(x, y, grid, picks):
    xs, ys = (values[picks].reshape(len(picks), -1).T for values in (x, y))
    slopes = ((xs - xs.mean(0)) * ys).mean(0) / xs.var(0)
    return np.quantile(ys.mean(0) + slopes * (grid[:, None] - xs.mean(0)), [0.025, 0.975], axis=1)


def test_band(judge):
    judge(
        photos.band,
        [band, band_by_moments],
        {
            "90%": lambda *case: band(*case, (5, 95)),
            "percentile wants": lambda *case: band(*case, (0.025, 0.975)),
            "axis=0": lambda *case: band(*case, axis=1),
        },
    )
