"""Evidence from the splits of one data set: corrected t-tests between methods, and the lockbox."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from protocol_audit.known_tests import Correction
from protocol_audit.protocols import Protocol
from protocol_audit.scores import REFERENCE
from protocol_audit.stats.corrections import ADJUST, holm
from protocol_audit.stats.correlated_t import Posterior, mass_above_zero
from protocol_audit.stats.layout import ComparisonPlan, Layout
from protocol_audit.stats.optimism import Flaw, Gains, gains_of, optimism_of, waterfall_of
from protocol_audit.stats.ranking import Bools, Floats
from protocol_audit.stats.results import Difference, OneDataset, Optimism, Score, Verdict, Waterfall
from protocol_audit.stats.rule import Rule
from protocol_audit.stats.series import Series, Splits, lead_of, series_of
from protocol_audit.stats.table import Key
from protocol_audit.stats.verdicts import VERDICTS, Evidence

HALVINGS = 20
"""In the search for a break-even bias."""


class Leads(NamedTuple):
    """The distribution of each column's lead over each other. `scale` is NaN where there is no test."""

    mean: Floats
    scale: Floats
    df: Floats

    def among(self, columns: Sequence[int]) -> "Leads":
        return Leads(*(matrix[np.ix_(columns, columns)] for matrix in self))

    def above(self, size: float) -> Floats:
        """The probability that a lead exceeds this size. It is a half where there is no test."""
        return np.nan_to_num(mass_above_zero(self.mean - size, self.scale, self.df), nan=0.5)


class PairTests(NamedTuple):
    """Row against column, within one comparison."""

    p: Floats
    adjusted_p: Floats
    beats: Bools
    equivalence_p: Floats
    equivalent: Bools


class SplitEvidence(Evidence):
    """One data set in one metric. Only the `leading` metric has the margin, and is what protocols pick by.

    The pairs of methods are corrected for their number, and so are, apart from them, the pairs of a method
    and a baseline. So a table of the methods' scores alone gets the same verdicts.
    """

    def __init__(
        self,
        series: Sequence[Series],
        protocols: Mapping[str, Protocol],
        repeats: pd.DataFrame,
        rule: Rule,
        *,
        leading: bool = True,
    ) -> None:
        self.protocols, self.repeats, self.leading = protocols, repeats, leading
        self.rule = rule if leading else replace(rule, margin=None)
        self.every_series = series
        # Sorted by name, so that the order of the rows changes nothing.
        self.series = sorted((each for each in series if each.purpose != "part"), key=lambda each: each.key)
        self.dataset, self.metric = series[0].dataset, series[0].metric
        self.is_baseline = np.array([each.purpose == "baseline" for each in self.series])
        self.baselines = {each.key.method for each in series if each.purpose == "baseline"}
        self.layout = Layout([each.key for each in self.series])
        self.layout.plans = [plan for plan in self.layout.plans if plan.method not in self.baselines]
        self._tests: dict[tuple[int, ...], PairTests] = {}

    def beats(self, columns: Sequence[int]) -> Bools:
        return self.tests(columns).beats[None]

    def moved(self) -> tuple[Bools, Bools]:
        found = (self.optimism.get(twin.column) for twin in self.layout.twins)
        outcomes = np.array([[each.outcome if each else "" for each in found]])
        return outcomes == "flatters", outcomes == "hurts"

    def favoured(self, plan: ComparisonPlan, flattered: Bools) -> Bools:
        """The protocol has to flatter the row more, and that shift has to explain half of the lead."""
        for row, column in np.argwhere(flattered[0]):
            own, rival = plan.columns[row], plan.columns[column]
            lead = self.leads.mean[own, rival]
            honest_lead = self.leads.mean[self.layout.base[row], self.layout.base[column]]
            # A win that the protocol makes is the audited lead, and one that it hides is the rival's.
            explains = lead - honest_lead >= max(lead, -honest_lead) / 2
            flattered[0, row, column] = explains and self._gains_more(own, rival)
        return flattered

    def _gains_more(self, column: int, rival: int) -> bool:
        own, theirs = self.flaws[column], self.flaws.get(rival)
        if theirs is None or theirs.is_unchanged:
            return True
        if own.gains.distribution and (theirs.gains.distribution or theirs.is_small):
            excess = (own.gains - theirs.gains).distribution
        else:  # without a lockbox, the shifts themselves are compared, split by split
            shifts = [flaw.audited.scores - flaw.honest.scores for flaw in (own, theirs)]
            gaps = own.honest.sign * (shifts[0] - shifts[1])
            excess = own.honest.over_splits(gaps[~np.isnan(gaps)])
        return excess is not None and excess.mean > 0 and excess.p <= self.rule.alpha

    @cached_property
    def flaws(self) -> dict[int, Flaw]:
        """By the audited column. Baselines are not audited themselves."""
        repeats = {} if self.repeats.empty else dict(list(self.repeats.groupby("method")))
        flaws = {}
        for twin in self.layout.twins:
            audited, honest = self.series[twin.column], self.series[twin.reference]
            if audited.key.method in self.baselines:
                continue
            protocol, own_repeats = self.protocols.get(audited.key.protocol), repeats.get(audited.key.method)
            gains = Gains()
            if protocol and own_repeats is not None:
                gains = gains_of(honest, protocol, own_repeats)
            by_construction = bool(self.leading and protocol and protocol.flatters_by_construction)
            flaws[twin.column] = Flaw(audited, honest, gains, self.rule.margin, by_construction)
        return flaws

    @cached_property
    def optimism(self) -> dict[int, Optimism]:
        """By the audited column."""
        return dict(zip(self.flaws, optimism_of(list(self.flaws.values()), self.rule.alpha), strict=True))

    @cached_property
    def leads(self) -> Leads:
        """Of the pairs that meet in some comparison."""
        k = len(self.series)
        means = np.array([each.sign * each.mean for each in self.series])
        leads = Leads(means[:, None] - means, np.full((k, k), np.nan), np.ones((k, k)))
        meet = np.zeros((k, k), dtype=bool)
        for plan in self.layout.plans:
            meet[np.ix_(plan.columns, plan.columns)] |= plan.role != "self"
        for first, second in np.argwhere(np.triu(meet, 1)).tolist():
            if lead := lead_of(self.series[first], self.series[second]):
                both = [first, second], [second, first]
                leads.mean[both], leads.scale[both], leads.df[both] = (
                    (lead.mean, 0.0 - lead.mean),
                    lead.scale,
                    lead.df,
                )
        return leads

    def tests(self, columns: Sequence[int]) -> PairTests:
        key = tuple(columns)
        if key not in self._tests:
            self._tests[key] = self._test(self.leads.among(key), self._families(key))
        return self._tests[key]

    def against_control(self, control: Key) -> PairTests:
        """The reference's pairs of the control with each other method, corrected for their number alone."""
        base = self.layout.base
        is_control = np.array([self.series[column].key == control for column in base])
        is_method = ~self.is_baseline[list(base)]
        family = (is_control[:, None] != is_control) & is_method[:, None] & is_method
        return self._test(self.leads.among(base), [(family, self._correction_of_some_pairs)])

    def break_even(self, winner: int, loser: int) -> float:
        """The smallest constant that, charged to the winner, ends its win in the reference."""
        base = self.layout.base
        leads, families = self.leads.among(base), self._families(base)
        row, column = base.index(winner), base.index(loser)
        charged = (np.arange(len(base)) == row).astype(float)
        low, high = 0.0, float(leads.mean[row, column])
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            after = leads._replace(mean=leads.mean - middle * (charged[:, None] - charged))
            low, high = (middle, high) if self._test(after, families).beats[row, column] else (low, middle)
        return high

    @property
    def _correction_of_some_pairs(self) -> Correction:
        """Shaffer's procedure counts on every pair being tested."""
        return "holm" if self.rule.correction == "shaffer" else self.rule.correction

    def _families(self, columns: Sequence[int]) -> list[tuple[Bools, Correction]]:
        is_baseline = self.is_baseline[list(columns)]
        return [
            (~is_baseline[:, None] & ~is_baseline, self.rule.correction),
            (is_baseline[:, None] != is_baseline, self._correction_of_some_pairs),
        ]

    def _test(self, leads: Leads, families: Sequence[tuple[Bools, Correction]]) -> PairTests:
        alpha, margin = self.rule.alpha, self.rule.margin or 0.0
        ahead, beyond = leads.above(0.0), leads.above(margin)
        p = 2 * np.minimum(ahead, ahead.T)
        outside = np.maximum(beyond, beyond.T)  # the larger p-value of two one-sided tests
        adjusted_p, equivalence_p = np.ones((2, *p.shape))
        for family, correction in families:
            first, second = np.nonzero(np.triu(family, 1))
            if len(first):
                adjusted_p[first, second] = adjusted_p[second, first] = ADJUST[correction](p[first, second])
                equivalence_p[first, second] = equivalence_p[second, first] = holm(outside[first, second])
        beats, equivalent = (adjusted_p <= alpha) & (leads.mean > 0), equivalence_p <= alpha
        if self.rule.test == "bayes":
            # A probability limits no error rate, so it can only withhold what the t-test allows.
            beats &= beyond >= 1 - alpha
            equivalent &= beyond + beyond.T <= alpha
        return PairTests(p, adjusted_p, beats, equivalence_p, equivalent & bool(margin))

    def posterior(self, first: int, second: int) -> Posterior | None:
        mean, scale, df = (float(matrix[first, second]) for matrix in self.leads)
        return None if np.isnan(scale) else Posterior(mean, scale, int(df))

    def differences(self, plan: ComparisonPlan) -> Iterator[Difference]:
        """The pairs of a comparison, those of the best columns first."""
        codes = self.codes(plan)[0][0]
        series = [self.series[column] for column in plan.columns]
        order = sorted(range(len(series)), key=lambda place: -series[place].sign * series[place].mean)
        for row, column in combinations(order, 2):
            methods = {series[row].key.method, series[column].key.method}
            # With one method under the protocol, the other pairs only repeat the reference.
            if methods <= self.baselines or (plan.role == "one" and plan.method not in methods):
                continue
            if self.leads.mean[plan.columns[row], plan.columns[column]] < 0:  # on the splits that both have
                row, column = column, row
            verdict = VERDICTS.get(max(codes[row, column], codes[column, row]))
            yield self._difference(plan, row, column, verdict)

    def _difference(self, plan: ComparisonPlan, row: int, column: int, verdict: Verdict | None) -> Difference:
        tests, rule = self.tests(plan.columns), self.rule
        better, worse = self.series[plan.columns[row]].key, self.series[plan.columns[column]].key
        lead, adjusted_p = (
            self.posterior(plan.columns[row], plan.columns[column]),
            float(tests.adjusted_p[row, column]),
        )
        return Difference(
            dataset=self.dataset,
            metric=self.metric,
            protocol=worse.protocol if better.protocol == REFERENCE else better.protocol,
            better=better.label,
            worse=worse.label,
            mean=float(self.leads.mean[plan.columns[row], plan.columns[column]]),
            interval=lead.interval(rule.alpha, adjusted_p) if lead else None,
            p=lead.p if lead else None,
            adjusted_p=adjusted_p if lead else None,
            significant=bool(tests.beats[row, column]),
            equivalent=bool(tests.equivalent[row, column]) if rule.margin else None,
            bayes=lead.probabilities(rule.margin or 0.0) if lead and rule.test == "bayes" else None,
            methods=(better.method, worse.method),
            comparison=plan.id,
            verdict=verdict,
            posterior=lead,
        )

    @cached_property
    def result(self) -> OneDataset:
        """All that this evidence shows. The layout must have gained the comparisons of any claims."""
        plans = [plan for plan in self.layout.plans if plan.role != "self"]
        pairs = {plan.id: tuple(self.differences(plan)) for plan in plans}
        under_one_protocol = [plan for plan in plans if plan.role in ("reference", "all")]
        first = self.series[0]
        return OneDataset(
            dataset=self.dataset,
            metric=self.metric,
            kind=first.kind,
            higher_is_better=first.higher_is_better,
            by_repeat=first.by_repeat,
            baselines=frozenset(self.baselines),
            reference=tuple(self._score(column) for column in self._ranked(self.layout.base)),
            audited=tuple(self._score(column) for column in self._ranked(list(self.layout.twin_of))),
            optimism=tuple(self.optimism.values()),
            differences=tuple(
                pair
                for plan in under_one_protocol
                for pair in pairs[plan.id]
                if plan.role == "reference" or pair.protocol != REFERENCE
            ),
            pairs=pairs,
            waterfalls=tuple(self._waterfalls()),
        )

    def _ranked(self, columns: Sequence[int]) -> list[int]:
        """From the best to the worst, and then the baselines."""
        series = self.series
        return sorted(columns, key=lambda at: (self.is_baseline[at], -series[at].sign * series[at].mean))

    def _score(self, column: int) -> Score:
        series = self.series[column]
        method, protocol, _ = series.key
        interval = series.interval(self.rule.alpha)
        return Score(self.dataset, method, self.metric, protocol, series.mean, interval, series.pooled)

    def _waterfalls(self) -> Iterator[Waterfall]:
        audited = {flaw.honest for flaw in self.flaws.values()}
        # A table's own names for protocols are flaws too, which have no parts.
        names = dict.fromkeys(flaw.audited.key.protocol for flaw in self.flaws.values())
        for column in self._ranked(self.layout.base):
            if (honest := self.series[column]) in audited:
                own = (each for each in self.every_series if each.key.method == honest.key.method)
                protocols = [self.protocols.get(name) or Protocol(name) for name in names]
                yield waterfall_of(honest, {each.key.protocol: each.mean for each in own}, protocols)


def evidence_of(splits: Splits, protocols: Mapping[str, Protocol], rule: Rule) -> list[SplitEvidence]:
    """For each data set in each metric."""
    leading = splits.scores["metric"].iloc[0]
    repeats = {} if splits.repeats.empty else dict(list(splits.repeats.groupby(["dataset", "metric"])))
    return [
        SplitEvidence(
            series, protocols, repeats.get(names, pd.DataFrame()), rule, leading=names[1] == leading
        )
        for names, series in series_of(splits, protocols).items()
    ]
