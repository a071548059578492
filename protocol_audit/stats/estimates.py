"""An estimate with its interval."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Interval:
    """A two-sided confidence interval at level 1 − alpha."""

    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """A mean over data sets, splits or trials with its interval, which a single one cannot give."""

    mean: float
    interval: Interval | None

    @property
    def is_positive(self) -> bool:
        """Whether the whole interval lies above zero."""
        return self.interval is not None and self.interval.low > 0

    @property
    def is_negative(self) -> bool:
        return self.interval is not None and self.interval.high < 0
