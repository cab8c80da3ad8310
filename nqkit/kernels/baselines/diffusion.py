"""CARD (Han, Zheng and Zhou, 2022): a diffusion that ends at a fitted mean g(x), not at 0."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WIDTH = 128


class Diffusion(nn.Module):
    """Learns to undo T steps of noise. The last column of x must be g(x).

    The step sizes b_t rise evenly from 1e-4 to 20 / T, which at T = 1,000 is the published 0.02.
    """

    b: Tensor
    A: Tensor

    def __init__(self, inputs: int, steps: int = 1000) -> None:
        super().__init__()
        b = torch.linspace(1e-4, 20 / steps, steps, dtype=torch.float64)
        self.register_buffer("b", b.float())
        self.register_buffer("A", (1 - b).cumprod(0).float())
        self.layers = nn.ModuleList(nn.Linear(size, WIDTH) for size in (1 + inputs, WIDTH, WIDTH))
        self.per_step = nn.Parameter(torch.rand(steps, len(self.layers), WIDTH))
        self.last = nn.Linear(WIDTH, 1)

    def guess_noise(self, x: Tensor, y_t: Tensor, t: Tensor) -> Tensor:
        """From x (B, d), y_t (B,) and the steps (B,) or (1,), counted from 0."""
        h = torch.cat([y_t[:, None], x], dim=1)
        for layer, scale in zip(
            self.layers, self.per_step.index_select(0, t).unbind(1), strict=True
        ):
            h = F.softplus(layer(h) * scale)
        return self.last(h)[:, 0]

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        """The squared error in guessing the noise, at steps drawn in mirrored pairs."""
        T, g = len(self.b), x[:, -1]
        half = torch.randint(T, ((len(y) + 1) // 2,), device=y.device)
        t, noise = torch.cat([half, T - 1 - half])[: len(y)], torch.randn_like(y)
        A = self.A.gather(0, t)
        y_t = g + A.sqrt() * (y - g) + (1 - A).sqrt() * noise
        return (self.guess_noise(x, y_t, t) - noise).square().mean()

    def sample(self, x: Tensor, n_samples: int) -> Tensor:
        """Start at g(x) plus noise, and step back T times. Every step runs the network."""
        x = x.repeat_interleave(n_samples, dim=0)
        g = x[:, -1]
        z = torch.randn_like(g)  # y_t - g, in which the chain is the usual one.
        for t in reversed(range(len(self.b))):
            b, A = self.b[t], self.A[t]
            noise = self.guess_noise(x, g + z, torch.tensor([t], device=x.device))
            z_0 = (z - (1 - A).sqrt() * noise) / A.sqrt()
            if t:
                before = self.A[t - 1]
                mean = (b * before.sqrt() * z_0 + (1 - before) * (1 - b).sqrt() * z) / (1 - A)
                z = mean + (b * (1 - before) / (1 - A)).sqrt() * torch.randn_like(z)
        return (g + z_0).view(-1, n_samples)
