"""Frames per second at the talk's settings, and peak memory with a full replay. Linux only.

python tests/benchmarks/atari.py [--device cuda] [--steps 20000] [--memory]
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import torch

from nqkit.core import choose_device
from nqkit.rl.checkpoints import Checkpoint
from nqkit.rl.environments import Step, Task
from nqkit.rl.loop import Run
from nqkit.rl.named_agents import make_agent

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", default="cpu")
parser.add_argument("--steps", type=int, default=1600)
parser.add_argument("--memory", action="store_true", help="also needs 7 GB of temporary disk")
options = parser.parse_args()

task, device = Task("PongNoFrameskip-v4"), choose_device(options.device)
recipe = task.recipe.changed(warm_up=160, explore_until=160)  # As in a long run's later part.
run = Run(task, make_agent("nq-relu", task.spaces, recipe), 0, device)
run.train_until(320)
start, first = time.perf_counter(), run.step
run.train_until(first + options.steps)
speed = 4 * (run.step - first) / (time.perf_counter() - start)
print(f"{device}, {torch.get_num_threads()} threads: {speed:.0f} frames per second, so", end=" ")
print(f"{200e6 / speed / 3600:.0f} hours for 200M frames, without evaluations and checkpoints")

if options.memory:
    game = task.copies(recipe.environments, None, training=True)
    frames, _ = game.reset(seed=0)
    ones = torch.ones(recipe.environments, dtype=torch.long).numpy()
    for _ in range(recipe.replay_size // recipe.environments + 10):
        run.memory.add(Step(ones, ones, frames, ones == 0, ones == 1))
    run.train_until(run.step + 160)
    with tempfile.TemporaryDirectory() as folder:
        file, start = Path(folder, "pong.pt"), time.perf_counter()
        Checkpoint(file, task.name, "nq-relu", 0, recipe).save(run.state_dict())
        print(
            f"Checkpoint: {file.stat().st_size / 1e9:.2f} GB in {time.perf_counter() - start:.0f} s"
        )
    stored = sum(array.nbytes for array in run.memory._arrays().values())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"Replay memory {stored / 1e9:.2f} GB; the whole process at its peak {peak / 1e9:.2f} GB")
