"""Agents: a network and a loss. The training loop and Algorithm 1 do the rest."""

import math
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from nqkit.core.validation import Array, check_choice
from nqkit.errors import UserError
from nqkit.quantiles.networks import HEADS, Head
from nqkit.rl.losses import bellman_targets, quantile_td_loss, squared_td_loss
from nqkit.rl.policies import exploration_bonus, lower_tail_mean
from nqkit.rl.recipes import Recipe
from nqkit.rl.spaces import Spaces
from nqkit.rl.trunks import make_trunk


class Agent(nn.Module):
    """A trunk, and a linear layer with ``outputs`` numbers for each action.

    A subclass says what the numbers mean through ``loss``, and where the defaults do not fit,
    through ``forward``, ``values``, ``targets`` and ``to_quantiles``.

    Parameters
    ----------
    spaces : Spaces
        The environment's observations and actions. ``train`` supplies it.
    recipe : Recipe
        The settings, among them the trunk's widths. ``train`` supplies it too.
    outputs : int
        How many numbers describe the return of one action.

    Attributes
    ----------
    recipe : Recipe
        The settings with which it was made.
    history : DataFrame
        After ``train``: the ``step`` and mean ``score`` of each evaluation.
    """

    def __init__(self, spaces: Spaces, recipe: Recipe, outputs: int) -> None:
        super().__init__()
        self.spaces, self.recipe = spaces, recipe
        self.history = pd.DataFrame(columns=["step", "score"])
        self.trunk, features = make_trunk(spaces.inputs, recipe.hidden)
        self.last = nn.Linear(features, spaces.actions * outputs)

    def forward(self, observations: Tensor) -> Tensor:
        """Describe the return of every action, for a batch of states.

        Parameters
        ----------
        observations : Tensor of shape (B, ...)
            Arrays as the environment gives them; other observations flattened, or one-hot.

        Returns
        -------
        Tensor of shape (B, actions, outputs)
        """
        outputs = self.last(self.trunk(observations))
        return outputs.view(outputs.shape[0], self.spaces.actions, -1)

    def values(self, outputs: Tensor) -> Tensor:
        """Q, the expected return. By default it is the average of the outputs.

        Parameters
        ----------
        outputs : Tensor of shape (..., outputs)
            As ``forward`` gives them.

        Returns
        -------
        Tensor of shape (...)
        """
        return outputs.mean(dim=-1)

    def targets(self, rewards: Tensor, discounts: Tensor, next_outputs: Tensor) -> Tensor:
        """What the outputs should aim at. By default these are the ``bellman_targets``.

        Parameters
        ----------
        rewards, discounts : Tensor of shape (B,)
            r and gamma, as for ``bellman_targets``. The discount is 0 where the episode terminated.
        next_outputs : Tensor of shape (B, outputs)
            The target network's outputs for the next state and its greedy action.

        Returns
        -------
        Tensor of shape (B, ...)
            Whatever ``loss`` takes; by default of shape (B, outputs).
        """
        return bellman_targets(rewards, discounts, next_outputs)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """What training minimises. Every subclass must define it.

        Parameters
        ----------
        outputs : Tensor of shape (B, outputs)
            Those of the actions taken.
        targets : Tensor of shape (B, ...)
            As the method ``targets`` gives them.

        Returns
        -------
        Tensor of shape ()
        """
        raise NotImplementedError(f"{type(self).__name__} must define loss(outputs, targets).")

    def to_quantiles(self, outputs: Tensor) -> Tensor:
        """Read the return's quantiles off the outputs. An agent that learns none raises an error.

        Parameters
        ----------
        outputs : Tensor of shape (..., outputs)
            As ``forward`` gives them.

        Returns
        -------
        Tensor of shape (..., K)
            At the midpoint levels.
        """
        raise UserError(
            f"{type(self).__name__} learns no quantiles, so it has no risk or exploration bonus. "
            "Use an agent such as 'nq'."
        )

    def act(self, observation: Any, *, worst: float | None = None) -> int:
        """The greedy action: best in the mean, or in the mean of its ``worst`` share (CVaR).

        Parameters
        ----------
        observation : any
            One observation, as the environment's ``reset`` or ``step`` gives it.
        worst : float, optional
            A share above 0 and at most 1. The smaller it is, the more cautious the choice.

        Returns
        -------
        int
            The action, ready for the environment's ``step``.
        """
        actions = self.choose(self.spaces.encode(observation)[None], worst=worst)
        return int(actions[0]) + self.spaces.first_action

    def q_values(self, observation: Any) -> Array:
        """Each action's expected return.

        Parameters
        ----------
        observation : any
            One observation, as for ``act``.

        Returns
        -------
        ndarray of shape (actions,)
            Q, a discounted sum of rewards.
        """
        return _array(self.values(self._run(self.spaces.encode(observation)[None])))[0]

    def quantiles(self, observation: Any) -> Array:
        """Each action's return distribution, as K quantiles.

        Parameters
        ----------
        observation : any
            One observation, as for ``act``.

        Returns
        -------
        ndarray of shape (actions, K)
            At the midpoint levels. Those of an unconstrained head may cross.
        """
        return _array(self.to_quantiles(self._run(self.spaces.encode(observation)[None])))[0]

    def choose(
        self, inputs: np.ndarray, *, worst: float | None = None, bonus_at: int | None = None
    ) -> np.ndarray:
        """The best action for each observation of a batch.

        Parameters
        ----------
        inputs : ndarray of shape (B, ...)
            Encoded observations, as for ``forward``.
        worst : float, optional
            As for ``act``.
        bonus_at : int, optional
            The training step whose exploration bonus to add, if the recipe has a ``bonus``.

        Returns
        -------
        ndarray of shape (B,)
            Actions, counted from 0 whatever the environment's own numbering.
        """
        outputs = self._run(inputs)
        if worst is None:
            merit = self.values(outputs)
        else:
            merit = lower_tail_mean(self.to_quantiles(outputs), worst)
        if bonus_at is not None and self.recipe.bonus:
            quantiles = self.to_quantiles(outputs)
            merit = merit + exploration_bonus(quantiles, bonus_at, self.recipe.bonus)
        return merit.argmax(dim=-1).cpu().numpy()

    @torch.inference_mode()
    def _run(self, inputs: np.ndarray) -> Tensor:
        return self(torch.from_numpy(inputs).to(self.last.weight.device))


def _array(tensor: Tensor) -> Array:
    return tensor.cpu().numpy().astype(np.float64)


def pick(outputs: Tensor, actions: Tensor) -> Tensor:
    """Each row's outputs for one action: from (B, actions, K) and (B,) to (B, K)."""
    return outputs.gather(1, actions.view(-1, 1, 1).expand(-1, 1, outputs.shape[-1])).squeeze(1)


class QuantileAgent(Agent):
    r"""K quantiles of the return for each action, through one of the regression heads.

    .. math:: Z(s, a) = \mathrm{head}\bigl(v(s, a), g(s, a)\bigr), \qquad
              Q(s, a) = \frac{1}{K} \sum_k Z_k(s, a)

    For state s and action a, the head turns the network's raw outputs v and g into the quantiles
    :math:`Z_k` at the midpoint levels. Training minimises ``quantile_td_loss`` toward the targets
    :math:`y_j = r + \gamma Z_j(s', a')`. Here r is the reward, :math:`\gamma` the discount, s' the
    next state, and a' the action with the largest Q there. Lecture 04b derives it.

    Parameters
    ----------
    spaces, recipe
        As in ``Agent``. K is ``recipe.quantiles``, and the loss takes ``recipe.kappa``.
    head : str or callable
        A name that ``QuantileNetwork`` takes, or your own ``head(v, g)`` from (..., 1) and (..., K)
        to (..., K). ``"nq"`` gives NQ-Net, ``"nc-qr"`` NC-QR-DQN, and ``"dqr"`` QR-DQN, whose raw
        outputs are the quantiles and may cross.

    See Also
    --------
    nqkit.quantiles.nq_head : The default head.

    References
    ----------
    Shen, Dai, Wu, Luo, Shi and Zhu (2025), *Deep Distributional Learning with Non-crossing Quantile
    Network*, arXiv:2504.08215.

    Dabney, Rowland, Bellemare and Munos (2018), *Distributional Reinforcement Learning with
    Quantile Regression*, arXiv:1710.10044.

    Zhou, Wang and Feng (2020), *Non-Crossing Quantile Regression for Distributional Reinforcement
    Learning*, NeurIPS 33.
    """

    def __init__(self, spaces: Spaces, recipe: Recipe, head: str | Head = "nq") -> None:
        if not callable(head):
            check_choice("head", head, HEADS)
        function, side = (head, 1) if callable(head) else HEADS[head]
        K = recipe.quantiles
        super().__init__(spaces, recipe, side + K)
        self.head, self._sizes = function, [side, K] if side else []
        # Start about one unit wide. ELU + 1 would start K wide, and NC-QR's range dead.
        bias = self.last.bias.detach().view(spaces.actions, -1)
        if head == "nq":
            bias[:, 1:] -= math.log(K)
        elif head == "nq-relu":
            bias[:, 1:] = 1 / K
        elif head == "nc-qr":
            bias[:, 0] = 1

    def forward(self, observations: Tensor) -> Tensor:
        raw = super().forward(observations)
        return self.head(*raw.split_with_sizes(self._sizes, -1)) if self._sizes else self.head(raw)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return quantile_td_loss(outputs, targets, self.recipe.kappa)

    def to_quantiles(self, outputs: Tensor) -> Tensor:
        return outputs


class DQN(Agent):
    r"""One output for each action, the mean return, fitted by squared error.

    .. math:: \bigl(r + \gamma Q^-(s', a') - Q(s, a)\bigr)^2

    Action a in state s brought the reward r and the next state s', where a' is the greedy action.
    :math:`\gamma` is the discount, and :math:`Q^-` the target network: a copy of Q that is
    refreshed now and then. Lecture 04b uses this agent as its baseline.

    Parameters
    ----------
    spaces, recipe
        As in ``Agent``.

    References
    ----------
    Mnih and others (2015), *Human-level Control through Deep Reinforcement Learning*, Nature 518.
    """

    def __init__(self, spaces: Spaces, recipe: Recipe) -> None:
        super().__init__(spaces, recipe, 1)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return squared_td_loss(outputs, targets)
