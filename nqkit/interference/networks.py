"""Outcome models. All three have the form psi(x_i, a_i, m_i), and differ only in phi."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from nqkit.core.layers import mlp
from nqkit.core.validation import check_choice, check_flag
from nqkit.errors import UserError
from nqkit.interference.graphs import Graph, rings

MakePhi = Callable[[int], nn.Module]

HIDDEN = (32, 32)
SUMMARY_SIZE = 8
EMBEDDING_SIZE = 4


class Nothing(nn.Module):
    """The phi of a model that ignores its neighbours."""

    def forward(self, pairs: Tensor) -> Tensor:
        return torch.zeros_like(pairs[..., :1])


MODELS: dict[str, MakePhi] = {
    "none": lambda inputs: Nothing(),
    "mean-field": lambda inputs: nn.Identity(),
    "pie": lambda inputs: mlp(inputs, HIDDEN, SUMMARY_SIZE, activation=nn.SiLU),
}


def pairs(x: Tensor, a: Tensor) -> Tensor:
    """Each region's (x, a) as one vector, with a as -1 or 1: to shape (..., R, p + 1)."""
    return torch.cat([x, 2 * a[..., None] - 1], dim=-1)


class OutcomeNetwork(nn.Module):
    r"""Predicts every region's outcome, from states (..., R, p) and actions (..., R), as (..., R).

    .. math:: f_i = \psi(x_i, a_i, m_i), \qquad m_i = \frac{1}{d_i} \sum_{j \in N(i)} \phi(x_j, a_j)

    Region i has the state :math:`x_i`, the action :math:`a_i` and :math:`d_i` neighbours N(i).
    Their summary :math:`m_i` is a mean, so their order does not matter, and the network psi makes
    the prediction from it. PIE, the permutation invariant estimator, learns phi too. Mean-field
    takes the identity for phi, and so forgets which neighbour was treated. The model without
    interference has phi = 0. Lecture 07 derives it.

    All regions share phi and psi. A mean forgets how many terms it had, so psi also gets the
    degree d_i. A region without neighbours has m_i = 0.

    Over time, effects travel beyond the neighbours. The summary may then hold further means of the
    same phi, side by side: over wider rings, and over the whole city. Lecture 08b tries both.

    Parameters
    ----------
    graph : Graph
        Gives each region's neighbours.
    features : int
        p, the length of one region's state.
    model : str or callable
        ``"none"``, ``"mean-field"``, ``"pie"``, or a function ``phi(inputs)`` that builds a
        module from (..., inputs) to (..., any size).
    embedding : bool
        Whether psi also gets a few learned numbers for each region.
    hops : int
        How many rings have a mean of their own. Ring k holds the regions that are k borders away.
    pooled : bool
        Whether the summary ends with the mean over all regions.

    See Also
    --------
    fit_outcome : Trains this network on a log.

    References
    ----------
    Dai, Wang, Zhou, Luo, Qin, Shi and Zhu (2024), *Causal Deepsets for Off-policy Evaluation under
    Spatial or Spatio-temporal Interferences*, arXiv:2407.17910.

    Zaheer and others (2017), *Deep Sets*, arXiv:1703.06114.
    """

    regions: Tensor
    neighbours: Tensor
    counts: Tensor
    degrees: Tensor
    pooled = False  # For networks that were pickled without it.

    def __init__(
        self,
        graph: Graph,
        features: int,
        model: str | MakePhi = "pie",
        *,
        embedding: bool = False,
        hops: int = 1,
        pooled: bool = False,
    ) -> None:
        super().__init__()
        check_flag("pooled", pooled)
        self.pooled, around = pooled, rings(graph, hops)
        # Region i's ring k adds up in row i * hops + k.
        edges = [(i * hops + k, j) for k, ring in enumerate(around) for i, j in [ring.edges()]]
        for name, ends in zip(("regions", "neighbours"), np.hstack(edges), strict=True):
            self.register_buffer(name, torch.tensor(ends, dtype=torch.long))
        degrees = torch.tensor(np.column_stack([ring.degrees for ring in around])).float()
        self.register_buffer("counts", degrees.clamp(min=1).reshape(-1, 1))
        spread = degrees.std(dim=0, correction=0).clamp(min=1)
        self.register_buffer("degrees", (degrees - degrees.mean(dim=0)) / spread)
        self.phi = _build_phi(model, features + 1)
        self.embedding = nn.Parameter(0.1 * torch.randn(graph.regions, EMBEDDING_SIZE * embedding))
        with torch.no_grad():
            size = self.summary(torch.zeros(graph.regions, features + 1)).shape[-1]
        inputs = features + 1 + size + hops + self.embedding.shape[1]
        self.psi = mlp(inputs, HIDDEN, 1, activation=nn.SiLU)

    def summary(self, own: Tensor) -> Tensor:
        """The mean of phi over each region's neighbours.

        phi runs once per region, and the sum once per edge.

        Parameters
        ----------
        own : Tensor of shape (..., R, p + 1)
            Each region's state, and then its action as -1 or 1, as ``pairs`` gives them.

        Returns
        -------
        Tensor of shape (..., R, q)
            m, where q is the size of phi's output, times the number of means.
        """
        each = self.phi(own)
        sent = each.index_select(-2, self.neighbours)
        zeros = each.new_zeros(*each.shape[:-2], len(self.counts), each.shape[-1])
        means = zeros.index_add(-2, self.regions, sent) / self.counts
        m = means.reshape(*each.shape[:-1], -1)
        if not self.pooled:
            return m
        return torch.cat([m, each.mean(dim=-2, keepdim=True).expand_as(each)], dim=-1)

    def forward(self, x: Tensor, a: Tensor) -> Tensor:
        """Predict the outcome of every region at once.

        Parameters
        ----------
        x : Tensor of shape (..., R, p)
            The states.
        a : Tensor of shape (..., R)
            The actions, each 0.0 or 1.0.

        Returns
        -------
        Tensor of shape (..., R)
            The predicted outcomes.
        """
        own = pairs(x, a)
        fixed = torch.cat([self.degrees, self.embedding], dim=-1).expand(*a.shape, -1)
        return self.psi(torch.cat([own, self.summary(own), fixed], dim=-1))[..., 0]


def _build_phi(model: str | MakePhi, inputs: int) -> nn.Module:
    if not callable(model):
        check_choice("model", model, MODELS)
    make = model if callable(model) else MODELS[model]
    phi = None if isinstance(make, nn.Module) else make(inputs)
    if not isinstance(phi, nn.Module):
        raise UserError("A model of your own is a function phi(inputs) that builds an nn.Module.")
    return phi


class OrdinaryNetwork(nn.Module):
    """For comparison: one network on a region's pair and on all its neighbours', in a row."""

    table: Tensor
    real: Tensor

    def __init__(self, graph: Graph, features: int) -> None:
        super().__init__()
        table, real = graph.table()
        self.register_buffer("table", torch.tensor(table).flatten())
        self.register_buffer("real", torch.tensor(real, dtype=torch.float32).view(-1, 1))
        inputs = (1 + table.shape[1]) * (features + 1)
        self.net = mlp(inputs, [2 * width for width in HIDDEN], 1, activation=nn.SiLU)

    def forward(self, x: Tensor, a: Tensor) -> Tensor:
        own = pairs(x, a)
        others = (own.index_select(-2, self.table) * self.real).reshape(*a.shape, -1)
        return self.net(torch.cat([own, others], dim=-1))[..., 0]
