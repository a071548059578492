"""What the statistics say about a protocol's bias. Positive is flattering, in score units."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Interval:
    """A two-sided confidence interval at level 1 − alpha."""

    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """A mean over data sets with its t interval, which one data set cannot give."""

    mean: float
    interval: Interval | None


@dataclass(frozen=True)
class DatasetBias:
    """`se` and `interval` are paired over splits and treat them as independent; a table of means has none.

    `conservative` is Nadeau and Bengio's interval, which allows for overlapping training sets.
    `draws` is the bias with each group of selections, the reported one first; empty without redraws.
    `averaged` is the bias averaged over draws of the selection, which is then the value tested.
    """

    mean: float
    n_splits: int
    se: float | None = None
    interval: Interval | None = None
    conservative: Interval | None = None
    draws: tuple[float, ...] = ()
    averaged: float | None = None


@dataclass(frozen=True)
class Luck:
    """The mean bias had other selections been combined. `draws` starts with the reported one.

    A data set with fewer draws than the others goes round its own again.
    """

    draws: tuple[float, ...]
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Bias:
    """How much better a method scores under a protocol than under the reference.

    `interval` is the t interval over data sets or, for one data set, the paired one over its splits. Where
    the protocol reuses one selection, its lower limit allows for skew. `conservative` is Nadeau and Bengio's,
    for these very data sets. `at_most` is the upper limit to quote.
    `p` is the signed-rank test's, and `holm_p` decides `flatters`. They and `at_most` are about `averaged`,
    the bias averaged over draws of the selection, where there is one. `skew_guarded` says that the protocol
    rests on one draw, or the average of a few, so that `p` allows for skew.
    The `relative` fields are in percent of the reference score, for scores on different scales.
    `unchanged` says that the protocol changed no score. `message` says all this in plain sentences.
    """

    method: str
    protocol: str
    mean: float
    p: float
    holm_p: float
    flatters: bool
    testable: bool
    interval: Interval | None
    conservative: Interval | None
    at_most: float | None
    n_flattered: int
    datasets: Mapping[str, DatasetBias] = field(repr=False, hash=False)
    relative: Estimate | None = None
    averaged: Estimate | None = None
    relative_averaged: Estimate | None = None
    skew_guarded: bool = False
    unchanged: bool = False
    luck: Luck | None = None
    relative_luck: Luck | None = None
    message: str = field(default="", repr=False)


@dataclass(frozen=True)
class MeasuredBias:
    """A bias from an earlier run, to hold a break-even bias against. `upper` is its `Bias.at_most`."""

    method: str
    protocol: str
    metric: str
    mean: float
    upper: float
    n_datasets: int | None = None


@dataclass(frozen=True)
class BreakEven:
    """The smallest constant that, charged to `better` on every data set, ends its significant win.

    `bias` is None where no constant would: the win rests on missing cells. `at_risk` is None without a
    `measured` bias. `message` says so in plain sentences, and `request` is a paragraph for a referee.
    """

    comparison: str
    better: str
    worse: str
    bias: float | None
    measured: MeasuredBias | None
    at_risk: bool | None
    message: str = field(repr=False)
    request: str = field(repr=False)
