"""A measured number with its 95% interval and its count, and how it is put into words."""

import math
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Z = 1.959963984540054  # the normal quantile of a two-sided 95% interval
Z_ONE_SIDED = 1.6448536269514722
TOO_FEW = "too few to tell"
# An interval that spans half of the scale cannot tell a good detector from a coin.
USELESS_WIDTH = 0.5


@dataclass(frozen=True)
class Estimate:
    """`value` is None where nothing could be measured; the interval then spans the whole scale."""

    value: float | None
    low: float
    high: float
    count: int
    """The images behind it; for a rate, its denominator."""
    hits: int | None = None
    """For a rate, its numerator."""

    @property
    def too_few(self) -> bool:
        return self.value is None or self.high - self.low >= USELESS_WIDTH

    @property
    def brief(self) -> str:
        """For a table that has the count beside it: `2.7% (2.4–3.1%)` or `0.912 (0.871–0.940)`."""
        if self.value is None:
            return TOO_FEW
        return f"{self.point} ({TOO_FEW if self.too_few else self.interval})"

    @property
    def point(self) -> str:
        """The value alone, to the precision that its interval supports."""
        return "–" if self.value is None else self._digits(self.value) + self._unit

    @property
    def interval(self) -> str:
        return (
            f"{self._digits(self.low)}{' to ' if self.low < 0 else '–'}{self._digits(self.high)}{self._unit}"
        )

    @property
    def basis(self) -> str:
        return f"n = {self.count:,}" if self.hits is None else f"{self.hits:,} of {self.count:,}"

    def of(self, things: str) -> str:
        """`2.7% of reals (95% interval 2.4–3.1%; 272 of 10,000)`."""
        return str(self).replace(" (", f" of {things} (", 1)

    def __str__(self) -> str:
        """For a sentence: `2.7% (95% interval 2.4–3.1%; 272 of 10,000)`."""
        if self.value is None:
            return f"{TOO_FEW} (n = {self.count:,})"
        return f"{self.point} ({TOO_FEW if self.too_few else f'95% interval {self.interval}'}; {self.basis})"

    @property
    def _unit(self) -> str:
        return "" if self.hits is None else "%"

    def _digits(self, number: float) -> str:
        places = 4 if self.high - self.low < 0.01 else 3
        return f"{number:.{places}f}" if self.hits is None else f"{100 * number:.{places - 2}f}"


@dataclass(frozen=True)
class Difference:
    """First minus second, on the same images. `at_least` is the one-sided 95% lower bound."""

    value: float | None
    low: float
    high: float
    count: int
    at_least: float

    @property
    def sign(self) -> int:
        """1 or -1 where the interval excludes zero, else 0."""
        return (self.low > 0) - (self.high < 0)

    @property
    def brief(self) -> str:
        return TOO_FEW if self.value is None else f"{self.value:+.4f} ({self.low:+.4f} to {self.high:+.4f})"

    def __str__(self) -> str:
        if self.value is None:
            return f"{TOO_FEW} (n = {self.count:,})"
        return f"{self.value:+.4f} (95% interval {self.low:+.4f} to {self.high:+.4f}; n = {self.count:,})"


def unmeasured(count: int = 0) -> Estimate:
    """What a metric gives where it is undefined, as AUC is on one class."""
    return Estimate(None, 0.0, 1.0, count)


def student(z: float, size: float) -> float:
    """Student's t in place of the normal quantile `z`, for a sample of `size` (Cornish-Fisher series)."""
    freedom = max(size - 1, 1)
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * math.pow(freedom, 2))
