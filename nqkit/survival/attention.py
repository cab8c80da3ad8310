"""A transformer whose tokens are the features of one subject."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nqkit.errors import UserError

HEADS = 4


def sinusoidal_positions(count: int, width: int) -> Tensor:
    """A fixed code (count, width): row j holds sin and cos of j, at falling frequencies."""
    angles = torch.arange(count)[:, None] * 10_000 ** (-torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)[:, :width]


class EncoderLayer(nn.Module):
    """Tokens (..., p, d) first exchange information, then each passes through ``feed_forward``.

    This is torch's post-norm ``TransformerEncoderLayer``, with the feed-forward block left open.
    """

    def __init__(self, width: int, feed_forward: nn.Module, dropout: float = 0.0) -> None:
        super().__init__()
        if width % HEADS:
            raise UserError(f"A transformer's width must be a multiple of {HEADS}; got {width}.")
        self.query_key_value, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed_forward, self.dropout = feed_forward, nn.Dropout(dropout)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, tokens: Tensor) -> Tensor:
        by_head = self.query_key_value(tokens).unflatten(-1, (3, HEADS, -1)).transpose(-2, -4)
        attended = F.scaled_dot_product_attention(*by_head.unbind(-3))  # (..., heads, p, d / heads)
        messages = self.mix(attended.transpose(-2, -3).flatten(-2))
        tokens = self.first_norm(tokens + self.dropout(messages))
        return self.second_norm(tokens + self.dropout(self.feed_forward(tokens)))


class FeatureTransformer(nn.Module):
    """Maps p scalars (..., p) to a summary (..., width).

    One shared line turns each scalar into a token. Only the position code tells the tokens
    apart, and the read-out flattens them, so columns must keep their order.
    """

    positions: Tensor

    def __init__(
        self,
        inputs: int,
        width: int,
        depth: int,
        feed_forward: Callable[[], nn.Module],
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.embed, self.norm = nn.Linear(1, width), nn.LayerNorm(width)
        # With torch's small start the network is nearly linear in x. An effect with no linear
        # trend, such as a V, then gives no gradient, and training never leaves the constants.
        self.embed.weight.data *= 4
        self.register_buffer("positions", sinusoidal_positions(inputs, width))
        self.layers = nn.Sequential(
            *(EncoderLayer(width, feed_forward(), dropout) for _ in range(depth))
        )
        self.read_out = nn.Linear(inputs * width, width)

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.norm(self.embed(x[..., None]) + self.positions)
        return F.relu(self.read_out(self.layers(tokens).flatten(-2)))
