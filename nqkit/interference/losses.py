"""What the two halves of a doubly robust estimate minimise: the outcome model, and the ratio."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from torch import Tensor

from nqkit.core.validation import Array


def squared_error(network: Callable[..., Tensor], x: Tensor, a: Tensor, y: Tensor) -> Tensor:
    r"""The outcome model's loss: least squares over n snapshots of the city and its R regions.

    .. math:: \frac{1}{nR} \sum_s \sum_i \bigl(f_i(x_s, a_s) - y_{si}\bigr)^2

    In lecture 07, y is the outcome. In the fitted Q evaluation of lecture 08, it is the outcome
    plus the discounted Q of the next step.

    Parameters
    ----------
    network : callable
        f, from states and actions to predictions (n, R).
    x : Tensor of shape (n, R, p)
        The states.
    a, y : Tensor of shape (n, R)
        The logged actions, and the targets.

    Returns
    -------
    Tensor of shape ()
        In squared units of y.

    References
    ----------
    Dai, Wang, Zhou, Luo, Qin, Shi and Zhu (2024), *Causal Deepsets for Off-policy Evaluation under
    Spatial or Spatio-temporal Interferences*, arXiv:2407.17910.
    """
    return (network(x, a) - y).square().mean()


def minimax_loss(
    omega: ArrayLike, Z: Array, Z_next: Array, Z_start: Array, gamma: float, bandwidth: float = 1.0
) -> float:
    r"""The loss of weights omega as an occupancy ratio: their worst imbalance, squared.

    .. math:: L(\omega, h) = E_n[\omega(Z) (\gamma h(Z'^\pi) - h(Z))] + (1 - \gamma) E\, h(Z_0^\pi)

    .. math:: \max_{\|h\| \le 1} L(\omega, h)^2 = c' K c, \qquad
              c = \Bigl(\frac{\gamma \omega}{n},\ -\frac{\omega}{n},\ \frac{1 - \gamma}{n_0}\Bigr)

    The occupancy ratio says how much more often the policy meets a situation Z than the log did,
    with the policy's steps discounted. It makes the imbalance L vanish in expectation, for every
    test function h. :math:`E_n` averages over the n logged transitions, and E over the :math:`n_0`
    starts.

    Here h is any function of norm at most 1 in the space of a Gaussian kernel of peak 1. K is that
    kernel's matrix on the points :math:`(Z'^\pi, Z, Z_0^\pi)`, and c has one entry for each point.
    There are :math:`2n + n_0` of them, so this suits small samples. ``evaluate_policy`` balances
    random features instead. Lecture 08b derives both.

    Parameters
    ----------
    omega : array-like of shape (n,)
        The weight of each logged situation.
    Z, Z_next : ndarray of shape (n, d)
        The logged situations, and :math:`Z'^\pi`: the next ones, with the policy's actions.
    Z_start : ndarray of shape (n_0, d)
        :math:`Z_0^\pi`: the first situations of the days, with the policy's actions.
    gamma : float
        The discount.
    bandwidth : float
        The kernel's, in the units of Z.

    Returns
    -------
    float
        c'Kc, which is 0 for perfect balance.

    References
    ----------
    Uehara, Huang and Jiang (2020), *Minimax Weight and Q-Function Learning for Off-Policy
    Evaluation*, arXiv:1910.12809.

    Dai, Wang, Zhou, Luo, Qin, Shi and Zhu (2024), *Causal Deepsets for Off-policy Evaluation under
    Spatial or Spatio-temporal Interferences*, arXiv:2407.17910.

    Examples
    --------
    With one situation only, the ratio is 1. A weight of 2 leaves the imbalance 1 - 2 + 0.5.

    >>> import numpy as np
    >>> import nqkit
    >>> Z = np.zeros((1, 1))
    >>> [nqkit.interference.minimax_loss([omega], Z, Z, Z, gamma=0.5) for omega in (1, 2)]
    [0.0, 0.25]
    """
    w = np.asarray(omega, dtype=np.float64) / len(Z)
    c = np.concatenate([gamma * w, -w, np.full(len(Z_start), (1 - gamma) / len(Z_start))])
    points = np.concatenate([Z_next, Z, Z_start]) / bandwidth
    return float(c @ np.exp(-cdist(points, points, "sqeuclidean") / 2) @ c)
