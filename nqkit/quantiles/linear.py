"""Linear quantile regression, the classical baseline."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linprog

from nqkit.core.scaling import Scaling
from nqkit.core.validation import Array, check_levels


def fit_linear_quantiles(
    X: Array, y: Array, levels: ArrayLike, weights: Array | None = None
) -> Callable[[Array], Array]:
    """Fit one hyperplane per level to X (n, d) and y (n,). The result maps (m, d) to (m, K).

    This solves the dual linear programme, which has d + 1 constraints. scikit-learn's
    ``QuantileRegressor`` solves the primal, with n of them: the same answer, far more slowly.
    """
    x_scaling, y_scaling = Scaling.standard(X), Scaling.standard(y)
    w = np.ones(len(y)) if weights is None else weights

    def design(rows: Array) -> Array:
        return np.insert(x_scaling.apply(rows), 0, 1, axis=1)

    coefficients = []
    for tau in check_levels(levels):
        dual = linprog(
            -y_scaling.apply(y),
            A_eq=design(X).T,
            b_eq=(1 - tau) * w @ design(X),
            bounds=np.column_stack([0 * w, w]),
            method="highs-ipm",
            options={"presolve": False},
        )
        if not dual.success:
            raise RuntimeError(f"Linear quantile regression failed at {tau}: {dual.message}")
        coefficients.append(-dual.eqlin.marginals)
    return lambda rows: y_scaling.invert(design(rows) @ np.column_stack(coefficients))
