"""A statistical model of images, and what it says about networks: part 4 of the talk."""

from nqkit.images.bands import regression_band
from nqkit.images.digits import FiveLayerCNN, digit_scenes, resize_objects
from nqkit.images.locations import gaussian_intensity, sample_locations
from nqkit.images.metrics import feature_map, map_snr, object_size, snr, spatial_entropy
from nqkit.images.model import Scenes, clipped_noise, compose, masked_add
from nqkit.images.photos import crop, layer_snr, object_only, shrink
from nqkit.images.pretrained import Classifier, load_classifier
from nqkit.images.segmentation import Segmenter

__all__ = [
    "Classifier",
    "FiveLayerCNN",
    "Scenes",
    "Segmenter",
    "clipped_noise",
    "compose",
    "crop",
    "digit_scenes",
    "feature_map",
    "gaussian_intensity",
    "layer_snr",
    "load_classifier",
    "map_snr",
    "masked_add",
    "object_only",
    "object_size",
    "regression_band",
    "resize_objects",
    "sample_locations",
    "shrink",
    "snr",
    "spatial_entropy",
]
