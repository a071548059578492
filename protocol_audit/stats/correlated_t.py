"""Nadeau and Bengio's (2003) correction for splits that share training rows, and the tests built on it.

Under a flat prior, the posterior of Corani and Benavoli's (2015) Bayesian correlated t-test is the very
distribution of the corrected t-test, so one object answers in both languages.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from protocol_audit.stats.estimates import Bayes, Interval


def inflation(n_splits: int, test_ratio: float) -> float:
    """The corrected standard error, as a multiple of the one that takes the splits to be independent.

    `test_ratio` is the test rows per training row: 1/9 for ten folds.
    """
    return math.sqrt(1 + n_splits * test_ratio)


@dataclass(frozen=True)
class Posterior:
    """Student's distribution of the mean difference. A `scale` of zero is all its mass at `mean`."""

    mean: float
    scale: float
    df: int

    @property
    def p(self) -> float:
        """Of the two-sided corrected t-test."""
        return 2 * self._exceeds(-abs(self.mean))

    def interval(self, alpha: float, adjusted_p: float | None = None) -> Interval:
        """Given `p` after a correction, it is widened to exclude zero exactly where that is at most alpha."""
        if adjusted_p:
            alpha *= self.p / adjusted_p
        reach = self.scale * float(special.stdtrit(self.df, 1 - alpha / 2))
        return Interval(self.mean - reach, self.mean + reach)

    def probabilities(self, margin: float = 0.0) -> Bayes:
        """That the mean difference lies above the margin, within it, and below its negative."""
        better, worse = self._exceeds(self.mean - margin), self._exceeds(-self.mean - margin)
        return Bayes(better, max(0.0, 1 - better - worse) if margin else 0.0, worse)

    def _exceeds(self, lead: float) -> float:
        """The mass above zero, were the distribution centred on `lead`."""
        if self.scale:
            return float(special.stdtr(self.df, lead / self.scale))
        return 0.5 if lead == 0 else float(lead > 0)


def correlated_t(differences: ArrayLike, test_ratio: float) -> Posterior:
    """The distribution of the mean of two or more scores or differences, one for each split."""
    values = np.asarray(differences, dtype=float)
    n = len(values)
    naive_error = float(values.std(ddof=1)) / math.sqrt(n)
    return Posterior(float(values.mean()), naive_error * inflation(n, test_ratio), n - 1)


def as_one_repeat(differences: ArrayLike, test_ratio: float, n_folds: int) -> Posterior:
    """As `correlated_t`, but with no credit for splits beyond the `n_folds` that test each row once.

    Repeats test the same rows again. Given credit for them, the corrected test calls one tie in ten a win
    on four repeats of five folds. Here they only steady the variance of a single repeat.
    """
    values = np.asarray(differences, dtype=float)
    n_folds = min(max(n_folds, 2), len(values))
    df = len(values) - round(len(values) / n_folds)  # each repeat's mean is all but fixed by the data
    naive_error = math.sqrt(float(values.var()) * len(values) / df / n_folds)
    return Posterior(float(values.mean()), naive_error * inflation(n_folds, test_ratio), df)


def mass_above_zero(mean: ArrayLike, scale: ArrayLike, df: ArrayLike) -> NDArray[np.float64]:
    """Of many such distributions at once. It is NaN where all the mass lies at zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(special.stdtr(df, np.divide(mean, scale)))


def independent_sum(first: Posterior, second: Posterior) -> Posterior:
    """With Welch and Satterthwaite's degrees of freedom."""
    variance = first.scale**2 + second.scale**2
    spread = first.scale**4 / first.df + second.scale**4 / second.df
    df = max(int(variance**2 / spread), 1) if spread else min(first.df, second.df)
    return Posterior(first.mean + second.mean, math.sqrt(variance), df)
