"""Linear quantile regression, the classical baseline."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linprog

from nqkit.core.scaling import Scaling
from nqkit.core.validation import Array, check_levels


def linear_quantiles(X: Array, y: Array, X_new: Array, levels: ArrayLike) -> Array:
    """Fit one hyperplane per level to X (n, d) and y (n,), and predict (m, K) at X_new (m, d).

    This solves the dual linear programme, which has d + 1 constraints. scikit-learn's
    ``QuantileRegressor`` solves the primal, with n of them: the same answer, far more slowly.
    """
    x_scaling, y_scaling = Scaling.standard(X), Scaling.standard(y)
    design, new_design = (np.insert(x_scaling.apply(rows), 0, 1, axis=1) for rows in (X, X_new))
    columns = []
    for tau in check_levels(levels):
        dual = linprog(
            -y_scaling.apply(y),
            A_eq=design.T,
            b_eq=(1 - tau) * design.sum(axis=0),
            bounds=(0, 1),
            method="highs-ipm",
            options={"presolve": False},
        )
        if not dual.success:
            raise RuntimeError(f"Linear quantile regression failed at {tau}: {dual.message}")
        columns.append(new_design @ -dual.eqlin.marginals)
    return y_scaling.invert(np.column_stack(columns))
