"""What the talk's fourth part claims about images. Our copy has its captions, but no curves."""

import math
from functools import partial

import pandas as pd

from nqkit.experiments.engine.claim import Claim, Study
from nqkit.experiments.engine.estimates import Estimate, cells_of, fall, mean_of, rise, select

DIGITS = Study(
    experiment="image-mnist",
    label="digits",
    size="{replications} seeds, with 2,000 training images",
    quick={"replications": 2, "epochs": 3},
    minutes=(3, 25),
    download="downloads 2 MB",
)
PETS = Study(
    experiment="image-pretrained",
    label="species",
    size="ResNet-18 on {replications} photos of cats and dogs (published: 17,489 from ImageNet)",
    minutes=(0, 2),
    download="downloads 0.8 GB",
)

_CNN = {"method": "cnn", "n": 2000}
_ACCURACY = _CNN | {"metric": "accuracy", "epoch": 3}
_EARLY = "We measure after 3 epochs. Longer training narrows the gap."
_NO_IMAGENET = "ImageNet is not open, so photos of pets stand in."


def _correlation(summary: pd.DataFrame, metric: str, sign: int) -> Estimate:
    """Spearman's, with the standard error of Bonett and Wright (2000)."""
    rows = select(summary, dataset="pet-species", view="photographed", method="resnet18")
    rho, photos = select(rows, metric=metric)["mean"].item(), int(rows["replications"].max())
    se = (1 - rho**2) * math.sqrt((1 + rho**2 / 2) / (photos - 3))
    return Estimate(sign * rho, se, photos, cells_of(rows))


CLAIMS = [
    Claim(
        "mnist-object-size",
        "An MNIST digit covers 18.6% of its image on average.",
        "Fig. 3",
        "The share β of pixels above 0",
        partial(mean_of, dataset="size", metric="beta", size=20, noise=0, **_CNN),
        (DIGITS,),
        Estimate(0.186),
        "value",
    ),
    Claim(
        "size-helps",
        "The CNN learns larger digits better.",
        "Fig. 3",
        "Accuracy at 28 pixels, minus at 6",
        partial(rise, column="size", dataset="size", noise=0, **_ACCURACY),
        (DIGITS,),
        note=_EARLY,
    ),
    Claim(
        "count-helps",
        "The CNN learns better from more copies of the digit.",
        "Fig. 4",
        "Accuracy with four copies, minus with one",
        partial(rise, column="count", dataset="count", **_ACCURACY),
        (DIGITS,),
        note=_EARLY,
    ),
    Claim(
        "spread-hurts",
        "The CNN learns better if the digit's place varies less.",
        "Fig. 5",
        "Accuracy with the digit centred, minus with it anywhere",
        partial(fall, column="spread", dataset="spread", count=1, **_ACCURACY),
        (DIGITS,),
        note=_EARLY,
    ),
    Claim(
        "size-raises-snr",
        "Larger objects have a higher signal-to-noise ratio.",
        "Slide on the SNR",
        "SNR of digits over noise at 28 pixels, minus at 6",
        partial(rise, column="size", dataset="size", metric="snr", **_CNN),
        (DIGITS,),
    ),
    Claim(
        "imagenet-figures",
        "On 17,489 ImageNet photos, object sizes, accuracies and losses are as drawn.",
        "Figs. 6 and 7, and the slide of feature maps",
        out_of_reach=(
            "ImageNet is not open, and our copy of the slides names neither the photos nor the "
            "networks. The command draws the same figures for pets."
        ),
        command="nqkit run image-pretrained",
    ),
    *(
        Claim(
            key,
            text,
            source,
            quantity,
            partial(_correlation, metric=metric, sign=sign),
            (PETS,),
            stand_in=_NO_IMAGENET,
            note="Judged by breed, 59 photos show no such trend." * (key == "photo-size-helps"),
        )
        for key, text, source, quantity, metric, sign in [
            (
                "photo-size-helps",
                "Pretrained networks classify larger objects better.",
                "The first Fig. 8",
                "Rank correlation of object size with lower cross-entropy",
                "spearman_size_loss",
                -1,
            ),
            (
                "photo-size-raises-snr",
                "In pretrained networks, larger objects have a higher SNR.",
                "The second Fig. 8",
                "Rank correlation of object size with the last stage's SNR",
                "spearman_size_snr",
                1,
            ),
            (
                "photo-snr-lowers-loss",
                "A higher SNR goes with a lower loss.",
                "Fig. 9",
                "Rank correlation of the SNR with lower cross-entropy",
                "spearman_snr_loss",
                -1,
            ),
        ]
    ),
]
