"""Conditional mean embeddings: the poster of Shimizu, Fukumizu and Sejdinovic."""

from nqkit.kernels.classical import ClassicalCME
from nqkit.kernels.discrepancy import fuse, sample_mmd, squared_mmd
from nqkit.kernels.gaussian import density_kernel, gaussian_kernel, median_heuristic
from nqkit.kernels.herding import herd
from nqkit.kernels.losses import rkhs_loss, squared_loss
from nqkit.kernels.metrics import crps, qice, qice_floor, wasserstein
from nqkit.kernels.regressor import NeuralKernelCME
from nqkit.kernels.toys import toy

__all__ = [
    "ClassicalCME",
    "NeuralKernelCME",
    "crps",
    "density_kernel",
    "fuse",
    "gaussian_kernel",
    "herd",
    "median_heuristic",
    "qice",
    "qice_floor",
    "rkhs_loss",
    "sample_mmd",
    "squared_loss",
    "squared_mmd",
    "toy",
    "wasserstein",
]
