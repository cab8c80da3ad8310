"""Remake the episode of Breakout that lecture 04c shows. It takes three minutes on one core."""

import gymnasium as gym
import numpy as np

from nqkit import rl
from nqkit.plots.games import EPISODE

GAME = "MinAtar/Breakout-v1"

agent = rl.train(GAME, "nq", steps=250_000, seed=0, device="cpu")
env, frames, rewards = gym.make(GAME), [], []
frame, _ = env.reset(seed=0)
terminated = False
while not terminated:
    frames.append(frame)
    frame, reward, terminated, _, _ = env.step(agent.act(frame))
    rewards.append(reward)
quantiles = np.array([agent.quantiles(frame) for frame in frames], dtype=np.float16)
np.savez_compressed(EPISODE, frames=frames, rewards=rewards, quantiles=quantiles)
print(f"Stored {len(frames)} steps, with a score of {sum(rewards):.0f}.")
