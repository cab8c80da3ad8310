"""Algorithm 1 of the talk: fitted NQ iterations, each a quantile regression on fresh data."""

from collections.abc import Callable
from contextlib import closing
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nqkit import core
from nqkit.core.device import seeded
from nqkit.core.progress import each
from nqkit.core.validation import check_count, check_share
from nqkit.rl.agents import Agent, pick
from nqkit.rl.environments import Episodes, Source, Task
from nqkit.rl.exploration import Explorer
from nqkit.rl.named_agents import MakeAgent, make_agent
from nqkit.rl.recipes import Recipe
from nqkit.rl.replay import Batch

COPIES = 16
# Each fit takes the same number of Adam steps, so that a larger N means only more data.
BATCHES_PER_EPOCH = 16


def fitted_iterations(
    env: Source,
    agent: str | MakeAgent = "nq",
    *,
    iterations: int = 20,
    samples: int = 2000,
    quantiles: int = 32,
    discount: float | None = None,
    kappa: float = 0.0,
    epsilon: float = 0.5,
    hidden: tuple[int, ...] = (64, 64),
    learning_rate: float = 0.01,
    epochs: int = 3,
    seed: int = 0,
    device: str | torch.device = "auto",
) -> list[Agent]:
    r"""Run Algorithm 1, fitted NQ iterations, and return every iterate.

    .. math:: Z^{(m+1)} = \arg\min_Z \frac{1}{N} \sum_i \sum_k \frac{1}{K} \sum_j
              \rho_{\tau_k}\bigl(y_{ij} - Z_k(s_i, a_i)\bigr), \qquad
              y_{ij} = r_i + \gamma Z_j^{(m)}(s_i', a_i')

    Iteration m collects N fresh transitions: state s, action a, reward r and next state s'. The
    action a' is greedy in the mean of the K quantiles :math:`Z^{(m)}`, :math:`\gamma` is the
    discount, and :math:`\rho_{\tau_k}` the check loss at the k-th midpoint level. Where an episode
    terminated, y is r alone. The slides have no 1 / K, which does not move the minimum. A few steps
    of Adam stand in for that minimum, and an agent without quantiles brings its own loss.
    Lecture 04b derives it.

    This is the algorithm of the theorem, for small problems. The Atari runs use ``train``.

    Parameters
    ----------
    env, agent, seed, device
        As for ``train``. With ``"dqn"`` this is fitted Q-iteration with squared loss.
    iterations, samples, quantiles : int
        M iterations, N transitions in each, and K quantiles.
    discount, kappa, hidden
        As in ``Recipe``. The discount defaults as in ``train``. The slides' loss has kappa = 0.
    epsilon : float
        The share of random actions while collecting.
    learning_rate : float
        Adam's, in the first fit. It falls linearly over the iterations.
    epochs : int
        Each fit starts from the last one and makes this many passes over its sample.

    Returns
    -------
    list of Agent
        :math:`Z^{(0)}, \dots, Z^{(M)}`, on the CPU. The last one's ``act`` is the algorithm's
        output.

    References
    ----------
    Zhu, *Deep Learning in Advanced Statistical Problems* (talk), part 1.

    Shen, Dai, Wu, Luo, Shi and Zhu (2025), *Deep Distributional Learning with Non-crossing Quantile
    Network*, arXiv:2504.08215.

    Examples
    --------
    This shows the call, and is far too short to learn the chain.

    >>> import nqkit
    >>> iterates = nqkit.rl.fitted_iterations(
    ...     nqkit.rl.RiskyChain, iterations=2, samples=64, quantiles=8, epochs=1, device="cpu"
    ... )
    >>> len(iterates), iterates[-1].quantiles(0).shape
    (3, (2, 8))
    """
    check_count("iterations", iterations)
    check_count("samples", samples)
    check_count("epochs", epochs)
    check_count("seed", seed, minimum=0)
    check_share("epsilon", epsilon)
    task, rng = Task(env), np.random.default_rng(seed)
    recipe = Recipe(
        quantiles=quantiles,
        discount=task.recipe.discount if discount is None else discount,
        kappa=kappa,
        hidden=hidden,
        learning_rate=learning_rate,
    )
    with seeded(seed):
        Z = [make_agent(agent, task.spaces, recipe)]
    with closing(Episodes(task, COPIES, rng)) as game:
        for m in each("Iterating", range(iterations)):
            # 1. Collect N fresh transitions with an exploring version of the greedy policy.
            s, a, r, discounts, s_next = _collect(game, Z[m], samples, epsilon, rng)

            # 2. Freeze the targets: y_j = r + gamma Z_j(s', a'), with a' greedy in the mean.
            with torch.no_grad():
                Z_next = Z[m](s_next)
                a_next = Z[m].values(Z_next).argmax(dim=-1)
                y = Z[m].targets(r, discounts, pick(Z_next, a_next))

            # 3. Regress: fit every level of Z(s, a) to every target.
            training = core.Training(
                learning_rate=learning_rate * (1 - m / iterations),
                batch_size=-(-samples // BATCHES_PER_EPOCH),
                max_epochs=epochs,
            )
            rows = core.Replication((s, a, y), seed=int(rng.integers(2**31)))
            Z.append(_regress(Z[m], rows, training, device))
    return Z


def _collect(
    game: Episodes, agent: Agent, samples: int, epsilon: float, rng: np.random.Generator
) -> Batch:
    """Whole stretches of play, so the rows depend on each other, as the theorem allows."""
    explorer, parts, count = Explorer(COPIES, 1, rng), [], 0
    while count < samples:
        before = game.observations
        step = game.step(explorer.act(agent, before, epsilon))
        discounts = np.float32(agent.recipe.discount) * ~step.terminated
        row = before, step.actions, np.float32(step.rewards), discounts, step.next_observations
        parts.append([np.asarray(column)[step.real] for column in row])
        count += step.real.sum()
    columns = (np.concatenate(column)[:samples] for column in zip(*parts, strict=True))
    return Batch(*map(torch.from_numpy, columns))


def _regress(
    start: Agent, rows: core.Replication, training: core.Training, device: str | torch.device
) -> Any:
    placed = deepcopy(start).to(core.choose_device(device))  # A loss may read the agent's buffers.

    def loss(network: Callable[[Tensor], Tensor], s: Tensor, a: Tensor, y: Tensor) -> Tensor:
        return placed.loss(pick(network(s), a), y)

    return core.train(lambda: start, loss, rows, training, device=device)[0].model
