"""The error that a construction may make: the scores that it then needs, and float64's limit."""

from dataclasses import dataclass

import numpy as np

from dynamics._support import checks

TOLERANCE = 1e-8
ROUNDING = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Accuracy:
    """The largest error allowed in any output."""

    tolerance: float

    def __post_init__(self) -> None:
        checks.real("tolerance", self.tolerance, above=1e-100, below=1)

    def lead(self, rivals: float) -> float:
        """The lead in score that leaves `rivals` other positions a tenth of the tolerance between them."""
        return float(np.log(10 * rivals / self.tolerance))

    def require(self, amplification: float, subject: str, remedy: str) -> None:
        """Refuse a construction that multiplies rounding errors by so much that they pass the tolerance."""
        if (error := amplification * ROUNDING) > self.tolerance:
            advice = f"{remedy}, or raise the tolerance to {2 * error:.0e}" if error < 0.1 else remedy
            raise ValueError(
                f"float64 cannot resolve {subject}: rounding alone can move an output by {min(error, 1):.1e}, "
                f"above the tolerance of {self.tolerance:g}; {advice}."
            )
