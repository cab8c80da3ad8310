"""The list of experiments. Reading it imports none of them."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from nqkit.errors import UserError

if TYPE_CHECKING:
    from nqkit.experiments.engine.experiment import Experiment


class Entry(NamedTuple):
    """Where an experiment is, what it measures, and what its ``full`` preset costs.

    ``home`` is ``TOPIC.MODULE:NAME``. Its report is the function MODULE in ``TOPIC.reports``.
    """

    home: str
    summary: str
    full_cost: str


# The parts of the sources, each named as the topic whose ``claims`` module lists its claims.
PARTS = {
    "quantiles": "Talk, part 1: non-crossing quantile networks",
    "rl": "Talk, part 1: distributional reinforcement learning",
    "survival": "Talk, part 2: censored survival",
    "interference": "Talk, part 3: policy evaluation under interference",
    "images": "Talk, part 4: images",
    "kernels": "Poster: neural-kernel mean embeddings",
}

CATALOGUE = {
    "quantile-tables": Entry(
        "quantiles.tables:EXPERIMENT",
        "The talk's simulation study, beside its Tables 2, 3, S2 and S8",
        "14,400 networks; many hours on two cores, meant for a GPU",
    ),
    "quantile-rates": Entry(
        "quantiles.rates:EXPERIMENT",
        "Excess risk against network size, sample size and dimension",
        "1,700 small networks; about half an hour on two cores",
    ),
    "quantile-uci": Entry(
        "quantiles.uci:EXPERIMENT",
        "NQRegressor beside linear quantile regression and boosting, on eight real tables",
        "145 splits and a 9 MB download; about 90 minutes on two cores",
    ),
    "rl-chain": Entry(
        "rl.chain:EXPERIMENT",
        "Algorithm 1 against exact answers: quantiles, its three errors, heavy-tailed rewards",
        "2,520 runs; about four hours on two cores",
    ),
    "rl-control": Entry(
        "rl.control:CONTROL",
        "Five agents on CartPole, Acrobot and MountainCar",
        "150 runs; about an hour on two cores",
    ),
    "rl-minatar": Entry(
        "rl.control:MINATAR",
        "Five agents on five miniature Atari games (needs the 'atari' extra)",
        "125 runs of a million steps; about a day on two cores",
    ),
    "rl-atari": Entry(
        "rl.atari:EXPERIMENT",
        "The talk's NQ-Net* against NC-QR-DQN on six Atari games (needs the 'atari' extra)",
        "36 runs of 200M frames, each with 8 GB of memory and of disk; needs GPUs",
    ),
    "survival-simulation": Entry(
        "survival.simulation:EXPERIMENT",
        "Censored networks and baselines on nine designs with known quantiles",
        "6,075 networks; many hours on two cores, meant for a GPU",
    ),
    "survival-cohorts": Entry(
        "survival.cohorts:EXPERIMENT",
        "Four backbones, two losses and the baselines on five cohorts, beside the published scores",
        "1,125 networks and a 1 MB download; about an hour on two cores",
    ),
    "interference-one-step": Entry(
        "interference.one_step:EXPERIMENT",
        "PIE, mean-field and no interference on the authors' designs, beside their Figure 4",
        "4,800 networks; about an hour on two cores",
    ),
    "interference-rideshare": Entry(
        "interference.rideshare:EXPERIMENT",
        "Subsidy policies over time: a grid city, Chicago, and an exact case",
        "1,680 fitted Q evaluations and a 4 MB download; about two hours on two cores",
    ),
    "image-mnist": Entry(
        "images.mnist:EXPERIMENT",
        "The talk's CNN on digits of changing size, count and spread, with learning curves",
        "1,920 networks and an 11 MB download; days on two cores, meant for a GPU",
    ),
    "image-pretrained": Entry(
        "images.pretrained:EXPERIMENT",
        "Object size, SNR and accuracy of pretrained networks (any scale downloads 0.8 GB)",
        "7,349 photos and three networks (needs the 'vision' extra); meant for a GPU",
    ),
    "kernel-toys": Entry(
        "kernels.toys:EXPERIMENT",
        "Kernel embeddings beside mixtures, flows, diffusion and quantiles, on three known laws",
        "330 fits at the authors' budgets; about a day on two cores, meant for a GPU",
    ),
    "kernel-uci": Entry(
        "kernels.uci:EXPERIMENT",
        "The same methods on eight real tables, beside the published QICE",
        "1,305 fits at the authors' budgets and a 9 MB download; needs a GPU",
    ),
    "kernel-rl": Entry(
        "rl.control:KERNEL_AGENTS",
        "Agents with MMD and FUSE losses beside C51, MMDQN, DQN and NQ-Net",
        "180 runs; about an hour on two cores",
    ),
}


def load_experiment(name: str) -> "Experiment[Any]":
    """Import the experiment of that name."""
    if name not in CATALOGUE:
        raise UserError(f"Unknown experiment {name!r}. Choose from: {', '.join(CATALOGUE)}.")
    return resolve_name(f"nqkit.experiments.{CATALOGUE[name].home}")


def load_report(name: str) -> Any:
    """Import the function from that experiment's summary to the sections of its report."""
    topic, module = CATALOGUE[name].home.partition(":")[0].split(".")
    return resolve_name(f"nqkit.experiments.{topic}.reports:{module}")
