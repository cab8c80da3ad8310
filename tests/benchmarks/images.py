"""Time to compose images, and memory of the photo study as photos are added. Linux only."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch

from nqkit import data, experiments, images


def peak_megabytes(photos):
    settings = {"datasets": "pet-species", "views": "photographed", "cell_size": photos}
    experiments.run("image-pretrained", replications=photos, progress=False, **settings)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


if __name__ == "__main__":
    digits, options = data.load_mnist()[0], {"size": 10, "count": 3, "spread": np.inf, "noise": 0.5}
    objects, flat = images.resize_objects(digits, 10), torch.full((19, 19), 3 / 19**2)
    for name, work in {
        "Poisson(3) objects over noise": lambda: images.compose(
            objects, flat, background=images.clipped_noise(0.5)
        ),
        "3 copies, with resizing": lambda: images.digit_scenes(digits, **options),
    }.items():
        print(f"10,000 images, {name}: {np.median([seconds(work) for _ in range(3)]):.2f} s")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        few, many = pool.map(peak_megabytes, [24, 240])
    print(f"Peak memory: {few:.0f} MB for 24 photos, {many:.0f} MB for 240, x {many / few:.2f}")
