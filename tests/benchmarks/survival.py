"""Censoring weights for a million rows, and each backbone stacked against a plain loop.

python tests/benchmarks/survival.py [--device cuda] [--splits 25] [--plain 5] [--cohort gbsg]
"""

import argparse
import copy
import time
from dataclasses import replace

import numpy as np
import torch

from nqkit import survival
from nqkit.data import load_cohort
from nqkit.survival.fitting import RECIPES, Units, training_loss
from nqkit.survival.study import fit_networks, weigh

LEVELS = np.array(survival.PAPER_LEVELS)


def plain_fit(backbone, recipe, sample, device):
    """The same fit as one would write it without nqkit's trainer, less the weight averaging."""
    units, settings, loss = (
        Units.of(*sample.train, sample.horizon),
        recipe.training,
        training_loss(LEVELS),
    )
    train, validation = ([t.to(device) for t in units.tensors(*rows)] for rows in sample[:2])
    model = recipe.builder(train[0].shape[1], LEVELS, backbone)().to(device)
    optimizer = torch.optim.AdamW(
        model.parameters(), settings.learning_rate, weight_decay=settings.weight_decay
    )
    best, kept = np.inf, None
    for _ in range(settings.max_epochs):
        for rows in torch.randperm(len(train[0]), device=device).split(settings.batch_size):
            optimizer.zero_grad()
            loss(model.train(), *(t[rows] for t in train)).backward()
            optimizer.step()
        with torch.no_grad():
            if (value := loss(model.eval(), *validation).item()) < best:
                best, kept = value, copy.deepcopy(model.state_dict())
    model.load_state_dict(kept)


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--cohort", default="gbsg")
    parser.add_argument("--splits", type=int, default=25)
    parser.add_argument("--plain", type=int, default=5, help="time the plain loop on this many")
    parser.add_argument("--epochs", type=int, default=10, help="both routes run this many")
    options = parser.parse_args()
    y = survival.simulation("exp").sample(1_000_000, seed=0)[1]
    weights, sort = seconds(survival.ipcw_weights, *y.T), seconds(np.argsort, y[:, 0])
    print(f"A million weights: {weights:.2f} s, {weights / sort:.1f} times one argsort")
    cohort, seeds = load_cohort(options.cohort), list(range(options.splits))
    samples = [weigh(survival.split_cohort(cohort.X, cohort.y, seed=s), "horizon") for s in seeds]
    print(f"{options.device}, {torch.get_num_threads()} threads; seconds per fit")
    for name, default in RECIPES.items():
        for epochs in (1, options.epochs):  # The first round only warms up.
            training = replace(default.training, max_epochs=epochs, patience=epochs)
            recipe = replace(default, training=training)
            stacked = seconds(fit_networks, name, recipe, samples, seeds, LEVELS, options.device)
            plain = [
                seconds(plain_fit, name, recipe, s, options.device)
                for s in samples[: options.plain]
            ]
        each, alone = stacked / len(samples), np.mean(plain)
        print(f"{name:12} plain {alone:.3f}  stacked {each:.3f}  ratio {alone / each:.2f}")


if __name__ == "__main__":
    main()
