"""What the scikit-learn estimators share: a seed, held-out rows, and one fit that must succeed."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from torch import nn

from nqkit.core.replication import Fit, Loss, Replication, Tensors, Training
from nqkit.core.trainer import train
from nqkit.errors import UserError

MIN_ROWS = 10
# A validation loss this many times that of the untrained network counts as divergence.
_BLOW_UP = 100


def refuse_text(X: object) -> None:
    """Name a DataFrame's column of text, where scikit-learn would quote only one of its values."""
    for name, column in X.items() if isinstance(X, pd.DataFrame) else []:
        if not pd.api.types.is_numeric_dtype(column):
            try:
                np.asarray(column, dtype=np.float64)
            except ValueError:
                raise UserError(
                    f"Column {name!r} of X holds text. Make it numbers, as with pd.get_dummies."
                ) from None


def draw_seed(random_state: int | np.random.RandomState | None) -> int:
    """A seed for the trainer, which leaves NumPy's global generator alone."""
    source = np.random.RandomState() if random_state is None else check_random_state(random_state)
    return int(source.randint(2**31 - 1))


def hold_out(rows: Tensors, fraction: float, seed: int) -> Replication:
    """Set a random share of the rows aside for early stopping."""
    n = len(rows[0])
    held_out = int(np.clip(round(fraction * n), 1, n - 1))
    order = np.random.default_rng(seed).permutation(n)
    validation, training = (
        tuple(tensor[part] for tensor in rows) for part in np.split(order, [held_out])
    )
    return Replication(training, validation, seed=seed)


def fit_or_raise(
    make_model: Callable[[], nn.Module],
    loss: Loss,
    data: Replication,
    settings: Training,
    device: str,
) -> Fit:
    """Train one model on scaled data, and raise if it diverges."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Training diverged")  # An error follows instead.
        [fit] = train(make_model, loss, data, settings, device=device)
    if fit.diverged and fit.epochs == 0:
        raise UserError("The head or backbone gives NaN or infinite values before any training.")
    if fit.diverged or fit.history[-1] > _BLOW_UP * max(fit.history[0], 1):
        raise UserError(
            f"Training diverged: the validation loss went from {fit.history[0]:.3g} to "
            f"{fit.history[-1]:.3g}. Lower learning_rate (now {settings.learning_rate:g})."
        )
    return fit
