"""Taking the units out of data, in float64."""

from dataclasses import dataclass

import numpy as np

from nqkit.core.validation import Array
from nqkit.errors import UserError

_NORMAL_IQR = 1.349


@dataclass(frozen=True)
class Scaling:
    """A centre and a spread per column. A constant column has spread 0 and is mapped to 0."""

    centre: Array
    spread: Array

    def __post_init__(self) -> None:
        if not (np.isfinite(self.centre).all() and np.isfinite(self.spread).all()):
            raise UserError("The data are too large to scale in float64. Change their units.")

    @classmethod
    def standard(cls, values: Array) -> "Scaling":
        """Mean and standard deviation."""
        with np.errstate(over="ignore", invalid="ignore"):
            centre, spread = values.mean(axis=0), values.std(axis=0)
            # A column that differs only in its last bits, like 0.1 + 0.2 and 0.3, is constant.
            varies = np.ptp(values, axis=0) > 4 * np.spacing(np.abs(centre))
        return cls(centre, np.where(varies, spread, 0.0))

    @classmethod
    def robust(cls, values: Array) -> "Scaling":
        """Median and interquartile range, which heavy tails do not inflate.

        When most values are equal, as with insurance claims, the spread comes from the tails.
        """
        low, lower, centre, upper, high = np.quantile(
            values, [0.025, 0.25, 0.5, 0.75, 0.975], axis=0
        )
        spread = np.maximum((upper - lower) / _NORMAL_IQR, (high - low) / 20)
        return cls(centre, np.where(spread > 0, spread, np.abs(values - centre).mean(axis=0)))

    def apply(self, values: Array) -> Array:
        """Remove the units."""
        return (values - self.centre) / np.where(self.spread > 0, self.spread, np.inf)

    def invert(self, scaled: Array) -> Array:
        """Put the units back."""
        return self.centre + self.spread * scaled
