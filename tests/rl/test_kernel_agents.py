from functools import partial

import pytest
import torch

from nqkit import kernels, rl
from nqkit.errors import UserError
from nqkit.rl.environments import Task
from nqkit.rl.kernel_agents import project

SPACES = Task("CartPole-v1").spaces


def loss_of(agent, w, v, rewards, discounts):
    targets = agent.targets(torch.tensor(rewards), torch.tensor(discounts), v.log())
    return agent.loss(w.log(), targets).item()


@pytest.mark.parametrize(("discount", "expected"), [(0.9, 0.581444), (0.0, 0.438841)])
def test_the_agents_loss_by_hand(discount, expected):
    agent = rl.EmbeddingAgent(SPACES, rl.Recipe(), atoms=3, limit=1, bandwidth=1)
    agent._warned = True  # This target does lie beyond the atoms.
    w, v = torch.tensor([[[0.2, 0.5, 0.3]], [[0.1, 0.3, 0.6]]])
    assert loss_of(agent, w, v, [1.0], [discount]) == pytest.approx(expected, abs=1e-5)


def test_sharing_kernels_between_transitions_gives_the_plain_fuse():
    agent = rl.EmbeddingAgent(SPACES, rl.Recipe(discount=0.99), bandwidth="fuse")
    w, v = (3 * torch.randn(2, 5, 51, generator=torch.Generator().manual_seed(0))).softmax(-1)
    rewards, discounts = [1.0, -2, 1, 1, -2], [0.9, 0.9, 0, 0.9, 0.9]
    eta = torch.linspace(-100, 100, 51)
    tau = torch.tensor(rewards)[:, None] + torch.tensor(discounts)[:, None] * eta
    plain = kernels.fuse(kernels.squared_mmd(eta, w, tau, v, torch.linspace(2, 78, 10))).mean()
    assert loss_of(agent, w, v, rewards, discounts) == pytest.approx(plain.item(), abs=1e-5)


def test_the_projection_loses_nothing_on_an_atom_or_beyond_the_last():
    moved, v = (
        torch.tensor([[0.0], [5], [-0.25]]).expand(3, 3),
        torch.tensor([[0.25, 0.5, 0.25]] * 3),
    )
    found = project(moved, v, torch.tensor([-1.0, 0, 1]))
    assert found.tolist() == [[0, 1, 0], [0, 0, 1], [0.25, 0.75, 0]]


def test_returns_beyond_the_atoms_are_reported():
    short = partial(rl.EmbeddingAgent, limit=2)
    with pytest.warns(UserWarning, match="beyond this agent's atoms"):
        rl.train("CartPole-v1", short, steps=400, warm_up=200, evaluation_episodes=1)
    with pytest.raises(UserError, match="largest return"):
        rl.train("CartPole-v1", "c51", discount=1)
