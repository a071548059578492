"""An estimate with its interval."""

import math
from dataclasses import dataclass

from scipy import special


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


@dataclass(frozen=True, slots=True)
class Bayes:
    """The posterior probabilities that the first of a pair is better by more than the margin, that the two
    are within the margin of each other, and that the first is worse by more than it."""

    better: float
    equivalent: float
    worse: float


def wilson(share: float, trials: float, alpha: float = 0.05, df: float = math.inf) -> Interval:
    """Wilson's interval for a share of so many independent trials, which need not be a whole number.

    A symmetric one would run past 0 or 1, and would be a point where every trial succeeded. With `df`,
    Student's quantile takes the place of the normal one.

    >>> limits = wilson(1.0, trials=10)
    >>> round(limits.low, 3), limits.high
    (0.722, 1.0)
    """
    quantile = special.ndtri(1 - alpha / 2) if math.isinf(df) else special.stdtrit(df, 1 - alpha / 2)
    pull = float(quantile) ** 2 / trials
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Interval(min(max(centre - half, 0.0), share), max(min(centre + half, 1.0), share))
