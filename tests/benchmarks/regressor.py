"""Time and memory of NQRegressor as the rows grow. Run by hand, on an idle Linux machine."""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from nqkit import NQRegressor, quantiles


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def cost(name, rows, seeds):
    model = quantiles.simulation(name)
    NQRegressor(max_epochs=1, device="cpu").fit(*model.sample(20, seed=0))  # torch loads lazily.
    before, seconds, errors = peak_megabytes(), [], []
    for seed in range(seeds):
        (X, y), start = model.sample(rows, seed=seed), time.perf_counter()
        fitted = NQRegressor(device="cpu", random_state=seed).fit(X, y)
        seconds.append(time.perf_counter() - start)
        test = model.covariates(2000, seed=99)
        truth = model.quantiles(test, fitted.levels_)
        errors.append(quantiles.l1_error(fitted.predict_quantiles(test), truth).mean())
    return np.median(seconds), peak_megabytes() - before, np.mean(errors)


if __name__ == "__main__":
    # A fresh process each, so that one peak does not hide the next.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in sys.argv[1:] or ["wave"]:
            found = {}
            for rows, seeds in [(1000, 7), (10_000, 1), (100_000, 1)]:
                found[rows] = seconds, memory, error = pool.submit(cost, name, rows, seeds).result()
                print(f"{name}, {rows} rows: {seconds:.1f} s, +{memory:.0f} MB, L1 {error:.3f}")
            growth = np.divide(found[100_000], found[10_000])
            print(f"{name}, ten times the rows: time x {growth[0]:.1f}, memory x {growth[1]:.1f}")
