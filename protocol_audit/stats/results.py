"""What the statistics say about columns compared with each other, and about a protocol's bias.

Differences are in score units and oriented, whatever the metric's direction: a positive difference favours
`better`, and a positive bias is flattering.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

from protocol_audit.findings import Kind
from protocol_audit.known_tests import Correction, Test
from protocol_audit.scores import label
from protocol_audit.stats.correlated_t import Posterior
from protocol_audit.stats.estimates import Bayes, Estimate, Interval

Role = Literal["reference", "one", "all", "self", "claim"]
Verdict = Kind
"""Of a pair: one of the kinds of finding that `verdicts.VERDICTS` names."""

BiasOutcome = Literal[
    "flatters",
    "flatters unless tuned once",
    "hurts",
    "untested",
    "no evidence",
    "negligible",
    "small",
    "no change",
]
"""From the gravest. A `negligible` bias is shown, and too small to matter. A `small` one was not tested."""

ClaimOutcome = Literal[Verdict, "holds", "not-significant", "reversed", "unverifiable", "too-few"]
"""A claim takes the verdict of its pair, where no word of its own fits better."""
Missing = Literal["drop-datasets", "drop-methods", "worst"]

FIRM_SHARE = 0.95
"""A result survives noise if it holds in at least this share of the noisy tables."""


@dataclass(frozen=True)
class Column:
    """One method under one protocol. `means` and `errors` are by data set, in the metric's own direction.

    A missing cell has no mean, and a cell whose standard error is unknown has no error.
    """

    method: str
    protocol: str
    means: Mapping[str, float] = field(repr=False, hash=False)
    errors: Mapping[str, float] = field(repr=False, hash=False)

    @property
    def label(self) -> str:
        return label(self.method, self.protocol)


@dataclass(frozen=True)
class Friedman:
    """The omnibus test, corrected for ties. `f` is Iman and Davenport's; None where it is infinite."""

    statistic: float
    p: float
    rejects: bool
    df: int
    uncorrected: float
    f: float | None
    f_p: float
    f_df: tuple[int, int]


@dataclass(frozen=True)
class Omnibus:
    """The test of all columns together that must reject before any pair counts: Friedman's, or its like.

    `statistic` is an F if `df` has two entries and a χ² otherwise; None where it is infinite.
    """

    name: str
    statistic: float | None
    df: tuple[int, ...]
    p: float
    rejects: bool


@dataclass(frozen=True, slots=True)
class Firmness:
    """Whether a pair's verdict (or, where it has none, its significance) outlives small changes.

    The first three are the shares of altered tables in which it holds. `hinges_on` names the data sets
    without any one of which it fails. None means that the check does not apply.
    """

    resampled: float | None = None
    rounding: float | None = None
    standard_errors: float | None = None
    hinges_on: tuple[str, ...] | None = None

    @property
    def survives_resampling(self) -> bool | None:
        return None if self.resampled is None else self.resampled >= FIRM_SHARE

    @property
    def survives_rounding(self) -> bool | None:
        """One table that fits the printed digits and loses the result is enough for False."""
        return None if self.rounding is None else self.rounding == 1

    @property
    def survives_standard_errors(self) -> bool | None:
        return None if self.standard_errors is None else self.standard_errors >= FIRM_SHARE

    @property
    def survives_leaving_one_out(self) -> bool | None:
        return None if self.hinges_on is None else not self.hinges_on

    @property
    def firm(self) -> bool:
        """Survives every check that applies."""
        return False not in (
            self.survives_resampling,
            self.survives_rounding,
            self.survives_standard_errors,
            self.survives_leaving_one_out,
        )


@dataclass(frozen=True, slots=True)
class Pair:
    """Two columns of a comparison. `p` and `significant` are those of the comparison's test.

    No pair is significant unless the omnibus test rejects, whatever its `p`. `rank_gap` is negative where
    the test contradicts the rank order. `r_plus` and `r_minus` are Wilcoxon's rank sums, zeros split.
    `firmness` is there for pairs that are significant or have a verdict.

    The Bayesian test gives `bayes`, and its `p` is that of the classical test that a win also needs. With a
    margin, `equivalent` says whether the difference is shown to lie within it; a significant one can.
    `equivalence_p` is that of two one-sided tests, Holm-corrected over the pairs. Where the splits are the
    evidence there are no signed ranks, and `p` is None if they allow no test.
    """

    better: str
    worse: str
    p: float | None
    significant: bool
    rank_gap: float
    mean_difference: float | None
    wins: int
    ties: int
    losses: int
    nemenyi_p: float | None
    wilcoxon_p: float | None
    wilcoxon_holm_p: float | None
    r_plus: float | None
    r_minus: float | None
    verdict: Verdict | None = None
    firmness: Firmness | None = None
    bayes: Bayes | None = None
    equivalent: bool | None = None
    equivalence_p: float | None = None


@dataclass(frozen=True)
class AgainstControl:
    """One column against the control. A positive `rank_gap` means that it ranks ahead of the control.

    `adjusted_p` and `significant` are under the control's `correction`, and give the verdict.
    """

    label: str
    rank_gap: float
    z: float | None
    p: float
    bonferroni_p: float
    bonferroni_significant: bool
    adjusted_p: float
    significant: bool


@dataclass(frozen=True)
class Control:
    """Every column against one. `critical_difference` is Bonferroni and Dunn's, across data sets."""

    label: str
    critical_difference: float | None
    others: tuple[AgainstControl, ...]
    correction: Correction = "holm"


@dataclass(frozen=True)
class Comparison:
    """Columns ranked and tested together.

    `role` is "reference" (nothing audited), "one" (only `method` under `protocol`), "all" (every method
    under it), "self" (`method` against itself) or "claim" (a mix of protocols that a claim asks for).
    `ranks` runs from best to worst. `groups` are the bars: no group holds a significant pair, and every
    other pair shares one. Under Wilcoxon's test a group may skip columns. `testable` is False where there
    are too few data sets for any result to be significant. `counterparts` gives each column's label in the
    reference comparison. `test_title` names the test of pairs with its `correction`, as in "Wilcoxon–Holm".
    `friedman` is given whichever test is the `omnibus`, unless the table has gaps that the test leaves out.
    """

    id: str
    name: str
    role: Role
    protocol: str | None
    method: str | None
    test: Test
    n_datasets: int
    testable: bool
    ranks: Mapping[str, float] = field(hash=False)
    friedman: Friedman | None
    critical_difference: float | None
    pairs: tuple[Pair, ...] = field(repr=False)
    groups: tuple[tuple[str, ...], ...] = field(repr=False)
    counterparts: Mapping[str, str] = field(repr=False, hash=False)
    control: Control | None = field(default=None, repr=False)
    test_title: str = field(default="", repr=False)
    correction: Correction | None = field(default=None, repr=False)
    omnibus: Omnibus | None = field(default=None, repr=False)

    def leading(self, most: int, highlighted: Collection[str] = ()) -> list[str]:
        """At most so many labels in rank order: the control, the highlighted ones and the best others."""
        wanted = {*highlighted, self.control.label} if self.control else set(highlighted)
        kept = set(sorted(self.ranks, key=lambda label: label not in wanted)[:most])
        return [label for label in self.ranks if label in kept]

    def pair(self, first: str, second: str) -> Pair:
        """The pair of these two labels, in either order."""
        for pair in self.pairs:
            if {pair.better, pair.worse} == {first, second}:
                return pair
        raise KeyError((first, second))


@dataclass(frozen=True)
class Expected(Estimate):
    """The bias averaged over which selections are shared. `p` is its test's, before Holm's correction."""

    p: float


@dataclass(frozen=True)
class DatasetBias:
    """`se` and `interval` are paired over splits and treat them as independent; a table of means has none.

    `conservative` is Nadeau and Bengio's interval, which allows for overlapping training sets.
    `draws` is the bias with each group of selections, the reported one first; empty without redraws.
    `averaged` is this data set's part in `Bias.expected`, and then the value tested.
    """

    mean: float
    n_splits: int
    se: float | None = None
    interval: Interval | None = None
    conservative: Interval | None = None
    draws: tuple[float, ...] = ()
    averaged: float | None = None


@dataclass(frozen=True)
class DrawSpread:
    """The mean bias with each of a few draws of the shared selections, the reported one first.

    A data set with fewer draws than the others goes round its own again.
    """

    draws: tuple[float, ...]
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Bias:
    """How much better a method scores under a protocol than under the reference.

    Where each data set has its own verdict, the test and the outcome are those of its gravest `Optimism`.

    Attributes:
        mean: The bias of the protocol as a paper would report it, from the scores in `scores.csv`.
        expected: The bias averaged over which selections are shared, free of the luck of the first ones.
            None where there are no such scores, as in a published table.
        p: From the signed-rank test over data sets: of `expected` if there is one, or else of `mean`.
        holm_p: `p` after Holm's correction over methods and protocols. Both are None without a test.
        outcome: "flatters", "hurts", "negligible", "no evidence", "no change", "untested", "small" (and
            untested) or, for a protocol of an unknown kind, "flatters unless tuned once".
        reported_p: From the same test of `mean`. It decides nothing where there is an `expected`.
        testable: Whether there is enough evidence for an outcome.
        interval: For `mean`: the t interval over data sets, where they are the evidence. Where the
            protocol reuses one selection, its lower limit allows for skew.
        conservative: Nadeau and Bengio's interval for `mean`, on these very data sets.
        at_most: The upper limit to quote, for the bias that was tested.
        n_flattered: The number of data sets whose reported bias is positive.
        relative: `mean` in percent of the reference score, for scores on different scales.
        relative_averaged: `expected` in percent of the reference score.
        skew_guarded: Whether the protocol rests on so few selections that `p` allows for skew.
        unchanged: Whether the protocol changed no score.
        luck: How far single draws stray from `expected`, where they were run.
            `relative_luck` is that in percent.
        message: All this in plain sentences.
    """

    method: str
    protocol: str
    mean: float
    p: float | None
    holm_p: float | None
    flatters: bool
    outcome: BiasOutcome
    testable: bool
    interval: Interval | None
    conservative: Interval | None
    at_most: float | None
    n_flattered: int
    datasets: Mapping[str, DatasetBias] = field(repr=False, hash=False)
    relative: Estimate | None = None
    relative_averaged: Estimate | None = None
    skew_guarded: bool = False
    unchanged: bool = False
    luck: DrawSpread | None = None
    relative_luck: DrawSpread | None = None
    message: str = field(default="", repr=False)
    expected: Expected | None = None
    reported_p: float | None = None


@dataclass(frozen=True)
class MeasuredBias:
    """A bias from an earlier run, to hold a break-even bias against.

    `spread` is its standard deviation over the data sets of that run. With it, `upper` is the limit for the
    mean bias on as many other data sets as the table has. Without, it is the run's `Bias.at_most`.
    """

    method: str
    protocol: str
    metric: str
    mean: float
    upper: float
    n_datasets: int | None = None
    spread: float | None = None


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
    message: str = field(default="", repr=False)
    request: str = field(default="", repr=False)


@dataclass(frozen=True)
class Claim:
    """A paper's claim that the method `better` beats the method `worse`.

    Without `better_protocol`, it is answered under each audited protocol. Without `worse_protocol`, both
    methods are under the same one, where the scores allow.
    """

    better: str
    worse: str
    better_protocol: str | None = None
    worse_protocol: str | None = None


@dataclass(frozen=True)
class Answer:
    """What became of a claim. `better` and `worse` are the labels it was tested on, in `comparison`."""

    claim: Claim
    better: str
    worse: str
    comparison: str
    outcome: ClaimOutcome
    message: str = ""


@dataclass(frozen=True)
class MissingChoice:
    """What one treatment of missing cells leaves. `best` is empty if it leaves nothing to compare."""

    choice: Missing
    n_datasets: int
    n_columns: int
    best: tuple[str, ...]
    n_significant: int
    n_spurious: int
    n_changed_pairs: int = 0
    """How many pairs have another outcome than under the treatment that was chosen."""


@dataclass(frozen=True)
class MissingCells:
    """The treatment chosen, what it dropped, and whether another would have changed the verdict."""

    n_cells: int
    chosen: Missing
    dropped: tuple[str, ...]
    choices: tuple[MissingChoice, ...]
    changes_verdict: bool
    message: str = ""


@dataclass(frozen=True)
class Score:
    """A method's score on one data set, with an interval for its score on new data.

    `score` is the mean over the splits, and `pooled` the score of all their predictions together. Where some
    split has no score, as a single class has no AUC, `score` is pooled too, in each repeat.
    """

    dataset: str
    method: str
    metric: str
    protocol: str
    score: float
    interval: Interval | None
    pooled: float | None = None

    @property
    def label(self) -> str:
        return label(self.method, self.protocol)

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.score, self.interval)


@dataclass(frozen=True)
class Difference:
    """By how much the column `better` leads the column `worse` on one data set, in the metric's units.

    One corrected t-test gives `p`, `interval`, `bayes` and the verdict; they are None where a single split
    allows no test. `adjusted_p` allows for the number of pairs, and so do `interval`, `significant` and
    `equivalent`, which is None without a margin. `methods` names the two without their protocols.
    """

    dataset: str
    metric: str
    protocol: str
    better: str
    worse: str
    mean: float
    interval: Interval | None
    p: float | None
    adjusted_p: float | None
    significant: bool
    equivalent: bool | None
    bayes: Bayes | None
    methods: tuple[str, str]
    comparison: str
    verdict: Verdict | None
    posterior: Posterior | None = field(repr=False)


@dataclass(frozen=True)
class Optimism:
    """How much better a protocol makes a method look on one data set. Positive is flattering.

    `shift` is its score against the honest one. `mean`, `interval` and the two-sided `p` come from the
    `repeats` of the lockbox, and are None without any. `adjusted_p` and `interval` allow for the number of
    tests. `outcome` is as in `Bias`, and `at_most` is the upper limit to quote, never below the shift.
    """

    dataset: str
    method: str
    metric: str
    protocol: str
    shift: float
    mean: float | None = None
    interval: Interval | None = None
    p: float | None = None
    adjusted_p: float | None = None
    flatters: bool = False
    outcome: BiasOutcome = "untested"
    repeats: int = 0
    at_most: float | None = None


def by_gravity(optimism: Optimism) -> tuple[int, float]:
    """For sorting: the gravest outcome first and, among equals, the largest shift."""
    size = -optimism.shift if optimism.outcome == "hurts" else optimism.shift
    return get_args(BiasOutcome).index(optimism.outcome), -size


def gravest(found: Iterable[Optimism]) -> Optimism:
    return min(found, key=by_gravity)


@dataclass(frozen=True)
class Step:
    """Mending `flaw` takes the score from `start` to `end`. `alone` is the score with that flaw only."""

    flaw: str
    start: float
    end: float
    alone: float


@dataclass(frozen=True)
class Waterfall:
    """With a `combined` protocol, the steps lead from its score to the honest one. Otherwise each does."""

    dataset: str
    method: str
    metric: str
    combined: str | None
    steps: tuple[Step, ...]


@dataclass(frozen=True, eq=False)
class OneDataset:
    """What the splits of one data set show in one metric, of which `kind` is the standard name.

    `reference` holds the scores that are not audited, from the best to the worst, and then the `baselines`.
    `pairs` is by the id of their comparison. `differences` has those within each protocol.
    """

    dataset: str
    metric: str
    kind: str
    higher_is_better: bool
    by_repeat: bool
    baselines: frozenset[str]
    reference: tuple[Score, ...]
    audited: tuple[Score, ...]
    optimism: tuple[Optimism, ...]
    differences: tuple[Difference, ...]
    pairs: Mapping[str, tuple[Difference, ...]]
    waterfalls: tuple[Waterfall, ...]

    @property
    def estimates(self) -> tuple[Score, ...]:
        return (*self.reference, *self.audited)

    @cached_property
    def scores(self) -> Mapping[str, Score]:
        """By label."""
        return {score.label: score for score in self.estimates}

    @cached_property
    def methods(self) -> list[Score]:
        """The reference without the baselines."""
        return [score for score in self.reference if score.method not in self.baselines]

    @cached_property
    def largest_flaw(self) -> Optimism | None:
        """The protocol and method with the largest gain that may be real, or else the gravest outcome.

        A single flaw goes before a combination, since it names what to mend.
        """
        changed = [each for each in self.optimism if each.outcome != "no change"]
        gains = [each for each in changed if each.flatters or (each.outcome == "untested" and each.shift > 0)]
        if gains:
            return max(gains, key=lambda each: ("+" not in each.protocol, each.shift))
        return gravest(changed) if changed else None

    def optimism_of(self, method: str, protocol: str) -> Optimism | None:
        own = (each for each in self.optimism if (each.method, each.protocol) == (method, protocol))
        return next(own, None)

    def pair(self, comparison: str, first: str, second: str) -> Difference:
        """The pair of these two labels, in either order."""
        return self._pairs[comparison, frozenset((first, second))]

    @cached_property
    def _pairs(self) -> Mapping[tuple[str, frozenset[str]], Difference]:
        every = (pair for pairs in self.pairs.values() for pair in pairs)
        return {(pair.comparison, frozenset((pair.better, pair.worse))): pair for pair in every}


def as_dict(entry: Score | Difference | Optimism) -> dict[str, Any]:
    """For JSON and DataFrames."""
    return {name: value for name, value in asdict(entry).items() if name != "posterior"}
