import gymnasium as gym
import numpy as np
import pytest

from nqkit import rl
from nqkit.rl.environments import Episodes, Task
from nqkit.rl.replay import ReplayMemory


class Counter(gym.Env):
    """Observes how many steps it has taken, pays 1 for each, and terminates at ``end``."""

    observation_space, action_space = gym.spaces.Box(0, 99, (1,)), gym.spaces.Discrete(2)

    def __init__(self, end=99):
        self.end = end

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return np.float32([0]), {}

    def step(self, action):
        self.count += 1
        return np.float32([self.count]), 1.0, self.count == self.end, False, {}


def fill(source, steps, *, size=1000, copies=3, limit=None, restarts=1):
    """A memory, and every real transition as the environment gave it."""
    task, rng, seen = Task(source), np.random.default_rng(0), []
    memory = ReplayMemory(size, copies, task.spaces.inputs, task.frame_stack)
    for _ in range(restarts):
        game = Episodes(task, copies, rng, episode_limit=limit)
        memory.start(game.observations)
        for _ in range(steps):
            before = game.observations
            memory.add(step := game.step(rng.integers(task.spaces.actions, size=copies)))
            rows = zip(before, *step[:4], game.ended, strict=True)
            seen += [row for row, real in zip(rows, step.real, strict=True) if real]
    return memory, seen


def contents(memory, lookahead=1):
    s, _, r, discounts, after = memory.sample(500, 0.5, lookahead, np.random.default_rng(0))
    return set(zip(*(x.flatten().tolist() for x in (s, after, r, discounts)), strict=True))


@pytest.mark.parametrize("size", [20, 1000])
def test_a_time_limit_is_bootstrapped_and_a_reset_is_no_transition(size):
    """github.com/vwxyzjn/cleanrl/issues/499 and /460: never 2 -> 0 or 1 -> 0."""
    memory, _ = fill(Counter, 31, size=size, limit=2, restarts=2)
    assert contents(memory) == {(0, 1, 1, 0.5), (1, 2, 1, 0.5)}


def test_a_termination_is_not_bootstrapped():
    assert contents(fill(lambda: Counter(end=2), 30)[0]) == {(0, 1, 1, 0.5), (1, 2, 1, 0)}


def test_looking_ahead_stops_at_the_end_of_an_episode_and_of_the_memory():
    cut, ended = fill(Counter, 40, limit=3)[0], fill(lambda: Counter(end=3), 40)[0]
    assert contents(cut, 2) == {(0, 2, 1.5, 0.25), (1, 3, 1.5, 0.25), (2, 3, 1, 0.5)}
    assert contents(ended, 5) == {(0, 3, 1.75, 0), (1, 3, 1.5, 0), (2, 3, 1, 0)}
    assert contents(fill(Counter, 2)[0], 5) == {(0, 2, 1.5, 0.25), (1, 2, 1, 0.5)}


def test_a_full_memory_keeps_the_latest_steps():
    assert {row[0] for row in contents(fill(Counter, 50, size=30)[0])} == set(range(40, 50))


@pytest.mark.usefixtures("needs_atari")
def test_stacks_rebuilt_from_single_frames_equal_the_emulators():
    memory, seen = fill("BreakoutNoFrameskip-v4", 200, size=300, copies=2, limit=60, restarts=2)
    played = {(s.tobytes(), a, r, 0.0 if end else 0.5, t.tobytes()) for s, a, r, t, end, _ in seen}
    batch = [x.numpy() for x in memory.sample(1000, 0.5, 1, np.random.default_rng(0))]
    drawn = {(s.tobytes(), a, r, d, t.tobytes()) for s, a, r, d, t in zip(*batch, strict=True)}
    assert drawn <= played
    assert (batch[0][:, 0].max(axis=(1, 2)) == 0).any()  # Some are an episode's padded start.
    # A lost life ends the return, and the game goes on.
    assert any(terminated and not ended for *_, terminated, ended in seen)


@pytest.mark.usefixtures("needs_atari")
def test_a_million_atari_frames_take_less_than_8_gb():
    task = Task("PongNoFrameskip-v4")
    assert task.recipe.replay_size == 1_000_000
    memory = ReplayMemory(100_000, task.recipe.environments, task.spaces.inputs, task.frame_stack)
    assert 7e9 < 10 * sum(array.nbytes for array in memory._arrays().values()) < 8e9


@pytest.mark.usefixtures("needs_atari")
def test_atari_rewards_are_clipped_in_training_only():
    _, seen = fill("SpaceInvadersNoFrameskip-v4", 250, copies=1)
    assert {row[2] for row in seen} == {0, 1}
    rng = np.random.default_rng(0)
    game = Episodes(Task("SpaceInvadersNoFrameskip-v4"), 1, rng, training=False)
    assert max(game.step(rng.integers(6, size=1)).rewards[0] for _ in range(250)) >= 5


@pytest.mark.usefixtures("needs_atari")
def test_the_atari_agent_has_the_talks_settings_and_trunk():
    task = Task("ALE/Pong-v5")
    recipe, agent = task.recipe, rl.QuantileAgent(task.spaces, task.recipe, "nq-relu")
    assert (recipe.quantiles, 4 * recipe.steps, recipe.learning_rate) == (200, 200e6, 5e-5)
    epsilons = [recipe.epsilon(frames // 4) for frames in (0, 500_000, 750_000, 10**6, 10**7)]
    assert epsilons == pytest.approx([1, 1, 0.505, 0.01, 0.01])
    shapes = [tuple(p.shape) for p in agent.parameters() if p.ndim > 1]
    assert shapes == [(32, 4, 8, 8), (64, 32, 4, 4), (64, 64, 3, 3), (512, 3136), (6 * 201, 512)]
