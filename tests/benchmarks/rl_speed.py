"""Steps per second on CartPole, beside sb3-contrib's QR-DQN with the same settings.

uv run --with sb3-contrib python tests/benchmarks/rl_speed.py [--steps 10000] [--device cpu]

Both sides play, replay and update equally often, with networks of one shape. Ours also pays for
building its environments and for one evaluation episode.
"""

import argparse
import time

import torch
from sb3_contrib import QRDQN
from stable_baselines3.common.env_util import make_vec_env

from nqkit import rl

ENV = "CartPole-v1"
ZOO = rl.Recipe(
    quantiles=10,
    hidden=(256, 256),
    learning_rate=2.3e-3,
    batch_size=64,
    update_every=2,
    lookahead=1,
    environments=1,
    final_epsilon=0.04,
)
RECIPES = {"RL Zoo's sizes": ZOO, "our defaults": rl.default_recipe(ENV)}


def theirs(recipe, device):
    copies = recipe.environments
    QRDQN(
        "MlpPolicy",
        make_vec_env(ENV, copies, seed=0),
        learning_rate=recipe.learning_rate,
        buffer_size=recipe.replay_size,
        learning_starts=recipe.warm_up,
        batch_size=recipe.batch_size,
        gamma=recipe.discount,
        train_freq=max(1, recipe.update_every // copies),  # In steps of all copies together.
        gradient_steps=max(1, copies // recipe.update_every),
        n_steps=recipe.lookahead,
        target_update_interval=recipe.target_every,
        exploration_fraction=recipe.explore_until / recipe.steps,
        exploration_final_eps=recipe.final_epsilon,
        policy_kwargs={"n_quantiles": recipe.quantiles, "net_arch": list(recipe.hidden)},
        seed=0,
        device=device,
    ).learn(recipe.steps)


def ours(agent):
    return lambda recipe, device: rl.train(ENV, agent, device=device, **vars(recipe))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3, help="the sides take turns this often")
    options = parser.parse_args()
    sides = {"sb3-contrib": theirs, "qr": ours("qr"), "nq": ours("nq")}
    print(f"{options.device}, {torch.get_num_threads()} threads; steps per second")
    for name, recipe in RECIPES.items():
        seconds = dict.fromkeys(sides, 0.0)
        for steps in (1100, *[options.steps] * options.rounds):  # The first only warms up.
            once = recipe.changed(steps=steps, evaluate_every=steps, evaluation_episodes=1)
            for side, work in sides.items():
                start = time.perf_counter()
                work(once, options.device)
                seconds[side] += (time.perf_counter() - start) * (steps == options.steps)
        speeds = {side: options.steps * options.rounds / total for side, total in seconds.items()}
        cells = [f"{s} {v:.0f} ({v / speeds['sb3-contrib']:.2f})" for s, v in speeds.items()]
        print(f"{name}: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
