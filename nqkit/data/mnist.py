"""MNIST, the handwritten digits of LeCun and Cortes."""

import gzip

import numpy as np
from numpy.typing import NDArray

from nqkit.data.download import fetch
from nqkit.errors import UserError

_STEMS = {"test": "t10k", "train": "train"}


def load_mnist(part: str = "test") -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Images (n, 28, 28) from 0 to 1, and their labels (n,), downloaded if need be.

    ``"test"`` has 10,000 digits and ``"train"`` 60,000. Shuffle before you split either: the
    two halves of the test file come from different writers, and differ in ink.
    """
    if part not in _STEMS:
        raise UserError(f"Unknown part {part!r} of MNIST. Choose from: {', '.join(_STEMS)}.")

    def read(kind: str, header: int) -> NDArray[np.uint8]:
        packed = fetch(f"images/mnist/{_STEMS[part]}-{kind}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    images = read("images-idx3", 16).reshape(-1, 28, 28)
    return np.divide(images, 255, dtype=np.float32), read("labels-idx1", 8).astype(np.int64)
