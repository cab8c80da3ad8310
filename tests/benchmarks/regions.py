"""CPU time and added peak memory of ``evaluate_policy``, at 100 and at 1,000 regions. Linux only.

Each size runs in a process of its own. Growth with the edges is 11 times, and with R squared 100.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from nqkit import interference


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def evaluate(rows, columns, shape, **options):
    rng, graph = np.random.default_rng(0), interference.grid_graph(rows, columns)
    X = rng.normal(size=(*shape, graph.regions, 2))
    A = rng.random(X.shape[:-1]) < 0.5
    log = interference.Log(X, A, graph.neighbour_mean(A * X[..., 0]) + X[..., 1], graph, 0.5)
    interference.evaluate_policy(log, lambda X: X[..., 0] > 0, "pie", "vb", device="cpu", **options)
    return graph.adjacency.nnz // 2


def measure(rows, columns, shape):
    evaluate(2, 2, shape, steps=2)  # Imports and one-off set-up.
    start, before = time.process_time(), peak()
    return evaluate(rows, columns, shape), time.process_time() - start, peak() - before


if __name__ == "__main__":
    for name, shape in {"100 days of one step": (100,), "100 days of 3 steps": (100, 3)}.items():
        found = []
        for size in ((10, 10), (25, 40)):
            with ProcessPoolExecutor(1) as process:
                found.append(process.submit(measure, *size, shape).result())
        for unit, small, large in zip(("edges", "seconds", "MB"), *found, strict=True):
            print(
                f"{name}, {unit}: {small:.1f} to {large:.1f}, {large / small:.1f} times", flush=True
            )
