"""How often the verdicts across data sets err, on simulated audits whose true bias is known.

The rules are those that `analyse` applies. Scores are in points, and higher is better.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import Literal

import numpy as np

from protocol_audit.protocols.plan import random_groups
from protocol_audit.scores import REFERENCE
from protocol_audit.seeds import derive_seed
from protocol_audit.stats.bias import dataset_bias, limit_for_other_datasets, mean_limits
from protocol_audit.stats.dataset_evidence import DatasetEvidence
from protocol_audit.stats.layout import Layout
from protocol_audit.stats.ranking import Bools, Floats, Noise
from protocol_audit.stats.rule import Rule
from protocol_audit.stats.table import Key, count_draws, kinds_of
from protocol_audit.stats.variants import Stack
from protocol_audit.stats.verdicts import Code

# The bias of kernel ridge regression under the median protocol, and its standard error, on each of 13 data
# sets (Cawley 2012). A simulated data set takes its scale from one of them, drawn at random.
PUBLISHED_BIAS = (0.226, 0.351, 0.143, 0.128, 0.16, 1.01, 0.188, 0.04, 0.014, 0.187, 0.076, -0.022, -0.029)
PUBLISHED_SE = (0.034, 0.195, 0.074, 0.082, 0.067, 0.186, 0.095, 0.01, 0.055, 0.1, 0.077, 0.014, 0.02)

SPLITS = 100
# In points: how far learners vary on a data set, and the gap between neighbours where they really differ.
LEARNER_SPREAD, LEARNER_STEP = 0.15, 0.1
# The median of five standard normal errors has variance 0.2868, so it saves this much of a squared loss.
MEDIAN_GAIN = 1 - 0.2868

NoiseKind = Literal["even", "one-selection", "averaged", "median-of-five", "median-averaged"]


@dataclass(frozen=True)
class Scenario:
    """The rules see only the scores, the `protocol`'s name and the number of `draws` averaged.

    `luck` is the kind of noise in the scores. `splits` is how many the median's groups are drawn from.
    """

    name: str
    title: str
    protocol: str
    luck: NoiseKind
    learners_differ: bool = False
    flattered: Literal["none", "first", "all"] = "none"
    draws: int = SPLITS
    splits: int = SPLITS


EQUAL_LEARNERS = (
    Scenario("even", "Symmetric noise", "median", "even"),
    Scenario("skewed", "One selection", "tune-once", "one-selection"),
    Scenario("undeclared", "One selection, under an unknown name", "other", "one-selection"),
    Scenario("averaged", "One selection, averaged", "first-split", "averaged"),
    Scenario("few-draws", "Five draws averaged", "own-plan", "averaged", draws=5),
    Scenario("median", "Median, averaged", "median", "median-averaged"),
    Scenario("median-10", "Median, 10 splits", "median", "median-averaged", splits=10),
)
DIFFERENT_LEARNERS = tuple(
    replace(equal, name=f"{equal.name}-differ", title=f"{equal.title}, learners differ", learners_differ=True)
    for equal in EQUAL_LEARNERS
)
UNBIASED = tuple(chain.from_iterable(zip(EQUAL_LEARNERS, DIFFERENT_LEARNERS, strict=True)))

ONE_FLATTERED = Scenario("one-flattered", "One learner flattered", "median", "even", flattered="first")
ALL_FLATTERED = Scenario("all-flattered", "Every learner flattered", "median", "even", flattered="all")
ONE_DRAW = Scenario("guarded", "One learner flattered, one draw", "tune-once", "even", flattered="first")
AVERAGED_MEDIAN = Scenario(
    "median-flattered", "Median, averaged, flatters one", "median", "median-averaged", flattered="first"
)
BIASED = (ONE_FLATTERED, ALL_FLATTERED, ONE_DRAW, AVERAGED_MEDIAN)

HIDDEN_SKEW = (
    Scenario("median-luck", "Median of the first five, its gain subtracted", "median", "median-of-five"),
)
"""Unbiased too, but with a skew that the rules are not told of."""

FIRST_FIVE = Scenario(
    "first-five-flattered", "Median, first five, flatters one", "median", "median-of-five", flattered="first"
)
"""What a run would find without its average over groups of selections, as a published table must."""

SCENARIOS = (*UNBIASED, *BIASED, *HIDDEN_SKEW, FIRST_FIVE)


@dataclass(frozen=True)
class Audits:
    """`scores` is audits × data sets × columns, and `truth` the true bias as audits × learners × data sets.

    `expected` is each learner's true bias over all the data sets that might have been drawn.
    """

    keys: tuple[Key, ...]
    scores: Floats
    truth: Floats
    expected: Floats
    averaged_draws: dict[str, int]


def simulate_audits(
    scenario: Scenario, n_learners: int, n_datasets: int, count: int, rng: np.random.Generator
) -> Audits:
    shape = count, n_datasets, n_learners
    like = rng.integers(len(PUBLISHED_BIAS), size=(count, n_datasets, 1))
    published, se = np.array(PUBLISHED_BIAS)[like], np.array(PUBLISHED_SE)[like]
    flattered = np.arange(n_learners) < {"none": 0, "first": 1, "all": n_learners}[scenario.flattered]
    truth = published * flattered

    skill = rng.uniform(65, 98, like.shape) + rng.normal(0, LEARNER_SPREAD, shape)
    if scenario.learners_differ:
        skill += LEARNER_STEP * np.arange(n_learners)
    honest, *audited = _noise(scenario, np.abs(published), se, shape, rng)
    blocks = [skill + honest, *(skill + truth + noise for noise in audited)]
    # Each column's protocol, and whether it is averaged over draws.
    kinds = [(REFERENCE, False), (scenario.protocol, False), (scenario.protocol, True)][: len(blocks)]
    return Audits(
        keys=tuple(Key(f"L{learner + 1}", *kind) for kind in kinds for learner in range(n_learners)),
        scores=np.concatenate(blocks, axis=2),
        truth=truth.swapaxes(1, 2),
        expected=np.mean(PUBLISHED_BIAS) * flattered,
        averaged_draws={scenario.protocol: scenario.draws} if scenario.draws < SPLITS else {},
    )


def _noise(
    scenario: Scenario, cost: Floats, se: Floats, shape: tuple[int, ...], rng: np.random.Generator
) -> list[Floats]:
    """What chance adds to the reference score, the reported one and, if any, the averaged one.

    A selection that misses the best hyperparameter by z standard deviations loses `cost` × z².
    """
    even = list(rng.standard_normal((2, *shape)) * se / np.sqrt(2))
    if scenario.luck == "even":
        return even
    if scenario.luck in ("median-of-five", "median-averaged"):
        losses = _median_losses(scenario.splits)
        own, first_five, averaged = losses[:, rng.integers(losses.shape[1], size=shape)]
        # Scaled so that the median would gain the published bias. That gain is then taken away, since the
        # scenario says whether there is a bias, and only its noise is wanted here.
        scale = cost / MEDIAN_GAIN
        noise = [even[0] - scale * own, even[1] - scale * first_five - cost]
        if scenario.luck == "median-averaged":
            noise.append(even[1] - scale * averaged - cost)
        return noise
    # Losses are χ²(1), and the first split's is part of every mean.
    first = rng.standard_normal(shape) ** 2
    own = (first + rng.chisquare(SPLITS - 1, shape)) / SPLITS
    if scenario.luck == "one-selection":
        return [-cost * own, -cost * first]
    averaged = (first + rng.chisquare(scenario.draws - 1, shape)) / scenario.draws
    return [-cost * own, -cost * first, -cost * averaged]


@cache
def _median_losses(splits: int) -> Floats:
    """For each of many data sets, the mean loss of its splits' own selections, of the median of the first
    five, and of the medians of the groups that a run draws.

    Audits sample from these, since taking every median afresh would cost more than all the rest.
    """
    rng, batches = np.random.default_rng(splits), []
    for seed in range(100):
        errors = rng.standard_normal((200, splits))
        first_five = np.median(errors[:, :5], axis=1)
        medians = np.median(errors[:, random_groups(splits, 5, seed)], axis=2)
        batches.append([np.mean(errors**2, axis=1), first_five**2, np.mean(medians**2, axis=1)])
    return np.concatenate(batches, axis=1)


AUDITS_AT_ONCE = 1000  # bounds the memory
# The one data set on which `measure_split_coverage` works.
ROWS, TEST_ROWS, RANDOM_SPLITS = 200, 60, 20


@dataclass(frozen=True)
class Rates:
    """Four shares of audits, then four shares of intervals.

    `false_alarm`: a win of a learner without bias is called spurious. `false_alarm_between`: such a win over
    another learner. `changed`: such a learner gains a significant win, which is what a rule without the test
    of bias would flag. `found`: the first learner is called flattered.
    `covers` and `bounded` ask whether the interval, and its upper limit, hold the mean bias of the audit's
    own data sets; `covers_new` asks it of the bias over all data sets like them, and `bounded_new` of the
    limit of `--bias-from` for a table of as many others.
    """

    scenario: str
    n_learners: int
    n_datasets: int
    false_alarm: float
    false_alarm_between: float
    changed: float
    found: float
    covers: float
    bounded: float
    covers_new: float
    bounded_new: float


@dataclass(frozen=True)
class SplitCoverage:
    """How often one data set's two intervals cover, if this share of the noise belongs to its rows."""

    row_share: float
    paired: float
    conservative: float


@dataclass(frozen=True)
class ErrorRates:
    """`trials` is the number of simulated audits behind each of the `rates`."""

    trials: int
    seed: int
    alpha: float
    rates: tuple[Rates, ...]
    splits: tuple[SplitCoverage, ...]

    def of(self, *scenarios: Scenario) -> list[Rates]:
        names = [scenario.name for scenario in scenarios]
        return [rates for rates in self.rates if rates.scenario in names]

    def margin(self, rate: float) -> float:
        """Two standard errors of a rate that is truly this."""
        return float(2 * np.sqrt(rate * (1 - rate) / self.trials))

    @property
    def excess(self) -> list[Rates]:
        """Where false alarms exceed alpha by more than simulation error, though the rules promise not to."""
        limit = self.alpha + self.margin(self.alpha)
        return [rates for rates in self.of(*UNBIASED, *BIASED) if rates.false_alarm > limit]


def measure_rates(
    scenario: Scenario, n_learners: int, n_datasets: int, trials: int, seed: int, alpha: float
) -> Rates:
    rng = np.random.default_rng(derive_seed(seed, scenario.name, n_learners, n_datasets))
    totals: dict[str, float] = {}
    for start in range(0, trials, AUDITS_AT_ONCE):
        count = min(AUDITS_AT_ONCE, trials - start)
        audits = simulate_audits(scenario, n_learners, n_datasets, count, rng)
        for name, happened in outcomes(audits, alpha).items():
            # An audit has an interval for each learner, and counts as the share of them that cover.
            totals[name] = totals.get(name, 0.0) + float(happened.sum()) / happened[0].size
    return Rates(scenario.name, n_learners, n_datasets, **{name: n / trials for name, n in totals.items()})


def outcomes(audits: Audits, alpha: float) -> dict[str, Bools]:
    """For each field of `Rates`, what happened in each audit."""
    kinds = kinds_of(key.protocol for key in audits.keys)
    layout = Layout(audits.keys, count_draws(audits.keys, kinds, audits.averaged_draws))
    evidence = DatasetEvidence(layout, Stack(audits.scores, Noise.of(audits.scores[0])), Rule(alpha=alpha))
    unbiased = [twin.column for twin, bias in zip(layout.twins, audits.expected, strict=True) if not bias]
    itself, between, changed = np.zeros((3, len(audits.scores)), dtype=bool)
    for plan in layout.plans:
        codes, beats = evidence.codes(plan)
        innocent = np.isin(plan.columns, unbiased)
        flagged = (codes[:, innocent] == Code.SPURIOUS).any(axis=(1, 2))
        if plan.role == "self":
            itself |= flagged
        else:
            between |= flagged
            changed |= (beats & ~evidence.honestly_beats)[:, innocent].any(axis=(1, 2))

    # Learners that are flattered are the ones whose intervals are of interest, if there are any.
    shown = np.flatnonzero(audits.expected == audits.expected.max())
    low, high = mean_limits(evidence.biases[:, shown], alpha, layout.twins[0].few_draws)
    own, new = audits.truth[:, shown].mean(axis=2), audits.expected[shown]
    # The next audit's data sets stand for those of a table that is given this audit's bias.
    biases, n = evidence.biases[:, shown], audits.scores.shape[1]
    limit = limit_for_other_datasets(biases.mean(axis=2), biases.std(axis=2, ddof=1), n, n, alpha)
    return {
        "false_alarm": itself | between,
        "false_alarm_between": between,
        "changed": changed,
        "found": evidence.bias_tests.flatters[:, 0],
        "covers": (low <= own) & (own <= high),
        "bounded": own <= high,
        "covers_new": (low <= new) & (new <= high),
        "bounded_new": np.roll(own, 1, axis=0) <= limit,
    }


def measure_split_coverage(row_share: float, trials: int, seed: int, alpha: float) -> SplitCoverage:
    """Random splits of one data set without bias. A row's own noise returns whenever it is tested."""
    rng = np.random.default_rng(derive_seed(seed, "splits", row_share))
    covered = np.zeros(2)
    for _ in range(trials):
        tested = rng.permuted(np.tile(rng.standard_normal(ROWS), (RANDOM_SPLITS, 1)), axis=1)[:, :TEST_ROWS]
        fresh = rng.standard_normal(RANDOM_SPLITS) / np.sqrt(TEST_ROWS)
        gaps = np.sqrt(row_share) * tested.mean(axis=1) + np.sqrt(1 - row_share) * fresh
        scores = np.column_stack([gaps, np.zeros(RANDOM_SPLITS)])
        bias = dataset_bias(float(gaps.mean()), scores, TEST_ROWS / (ROWS - TEST_ROWS), (), alpha)
        assert bias.interval and bias.conservative
        covered += [limits.low <= 0 <= limits.high for limits in (bias.interval, bias.conservative)]
    return SplitCoverage(row_share, *(covered / trials).tolist())
