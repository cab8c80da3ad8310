import numpy as np
import pytest
import torch
from sklearn.metrics import mean_pinball_loss
from torch.nn import functional as F

from nqkit.checks import NotAttempted
from nqkit.checks import censored_networks as check


def attend(q, k, v, power=0.5, dim=-1):
    scores = torch.einsum("...id,...jd->...ij", q, k).div(q.shape[-1] ** power).exp()
    return scores / scores.sum(dim, keepdim=True) @ v


def test_attention(judge):
    judge(
        check.attention,
        [attend, F.scaled_dot_product_attention],
        {
            "not divided": lambda *case: attend(*case, power=0),
            "its square root": lambda *case: attend(*case, power=1),
            "over the queries": lambda *case: attend(*case, dim=-2),
            "swapped": lambda q, k, v: attend(k, q, v),
        },
    )


def piecewise(z):
    z = z.abs()
    return torch.where(z < 1, 2 / 3 - z**2 + z**3 / 2, (2 - z).clamp(min=0) ** 3 / 6)


def by_recursion(z, degree=3):
    """Cox and de Boor's formula."""
    if degree == 0:
        return ((z >= -0.5) & (z < 0.5)).to(z.dtype)
    left, right = (by_recursion(z + shift, degree - 1) for shift in (0.5, -0.5))
    return (((degree + 1) / 2 + z) * left + ((degree + 1) / 2 - z) * right) / degree


def edge(bump=piecewise, first=-1.4, h=0.4, ramp=1):
    def answer(x, w_b, w_s, a):
        spline = sum(a[..., m] * bump((x - first - 0.4 * m) / h) for m in range(8))
        return ramp * w_b * x * x.sigmoid() + w_s * spline

    return answer


def test_kan_edge(judge):
    judge(
        check.kan_edge,
        [edge(), edge(by_recursion)],
        {
            "further left": edge(first=-1),
            "divide it by h": edge(h=1),
            "divided by 6": edge(lambda z: 6 * piecewise(z)),
            "SiLU term is missing": edge(ramp=0),
        },
    )


def score(time, w, q, levels, u, rows=np.s_[:]):
    losses = [
        mean_pinball_loss(np.log(time[rows]), np.log(column), sample_weight=w[rows], alpha=tau)
        for tau, column in zip(levels, q[rows].clip(0, u).T, strict=True)
    ]
    return np.mean(losses)


def test_capped_score(judge):
    def finite(q):
        return np.isfinite(q).all(axis=1)

    judge(
        check.capped_score,
        [score, lambda t, w, q, taus, u: score(t, w / w.sum(), np.where(q > u, u, q), taus, 99)],
        {
            "only infinite": lambda t, w, q, taus, u: score(
                t, w, np.nan_to_num(q, posinf=u), taus, 99
            ),
            "still dropped": lambda t, w, q, taus, u: score(t, w, q, taus, u, finite(q)),
            "different exams": lambda t, w, q, taus, u: score(t, w, q, taus, u, q.max(axis=1) <= u),
        },
    )
    with pytest.raises(NotAttempted, match="planted bug"):
        check.capped_score(lambda t, w, q, taus, u: score(t, w, q, taus, 99, finite(q)))
