"""How often the rules err on simulated audits. They are the rules that `analyse` applies."""

from dataclasses import dataclass

import numpy as np

from protocol_audit.seeds import derive_seed
from protocol_audit.stats.bias import dataset_bias, limit_for_other_datasets, mean_limits
from protocol_audit.stats.dataset_evidence import DatasetEvidence
from protocol_audit.stats.layout import Layout
from protocol_audit.stats.ranking import Bools, Noise
from protocol_audit.stats.rule import Rule
from protocol_audit.stats.simulation import BIASED, UNBIASED, Audits, Scenario, simulate_audits
from protocol_audit.stats.table import count_draws, kinds_of
from protocol_audit.stats.variants import Stack
from protocol_audit.stats.verdicts import Code

AUDITS_AT_ONCE = 1000  # bounds the memory
# The one data set on which `measure_split_coverage` works.
ROWS, TEST_ROWS, SPLITS = 200, 60, 20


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
        tested = rng.permuted(np.tile(rng.standard_normal(ROWS), (SPLITS, 1)), axis=1)[:, :TEST_ROWS]
        fresh = rng.standard_normal(SPLITS) / np.sqrt(TEST_ROWS)
        gaps = np.sqrt(row_share) * tested.mean(axis=1) + np.sqrt(1 - row_share) * fresh
        scores = np.column_stack([gaps, np.zeros(SPLITS)])
        bias = dataset_bias(float(gaps.mean()), scores, TEST_ROWS / (ROWS - TEST_ROWS), (), alpha)
        assert bias.interval and bias.conservative
        covered += [limits.low <= 0 <= limits.high for limits in (bias.interval, bias.conservative)]
    return SplitCoverage(row_share, *(covered / trials).tolist())
