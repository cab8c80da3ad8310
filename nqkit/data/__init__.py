"""Other people's data, which the project never ships: downloads and loaders."""

from nqkit.data.chicago import load_chicago
from nqkit.data.cohorts import load_cohort
from nqkit.data.imagenet import imagenet_names
from nqkit.data.mnist import load_mnist
from nqkit.data.pets import load_pets
from nqkit.data.photo_folders import load_photos, sample_photo
from nqkit.data.pictures import read_mask, read_photo
from nqkit.data.uci import load_uci

__all__ = [
    "imagenet_names",
    "load_chicago",
    "load_cohort",
    "load_mnist",
    "load_pets",
    "load_photos",
    "load_uci",
    "read_mask",
    "read_photo",
    "sample_photo",
]
