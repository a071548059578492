"""A script that leaks, the one number of its output that is to be sized, and its runs under repairs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from protocol_audit.checks.judge import kinship
from protocol_audit.checks.judge.inquiry import Inquiry
from protocol_audit.checks.judge.issue import Issue
from protocol_audit.checks.judge.probes import all_sets
from protocol_audit.checks.judge.reported import Reading, Reported, claims_beside, share, union
from protocol_audit.checks.judge.splits import RowValues, Side, Split, label_columns, splits_by_result
from protocol_audit.checks.records import (
    MOST_CLASSES,
    UNKNOWN,
    Array,
    Order,
    Repairs,
    Rows,
    RunPlan,
    Trace,
    among,
    bits,
)
from protocol_audit.checks.sizing.formula import Shown, formulas
from protocol_audit.checks.sizing.repairs import Mending, NoNumber, is_series

MOST_RUNS = 10
"""For one figure. Blinding thus disturbs about a tenth of the labels at a time."""
# Where the scored rows are most of a fit's rows, they are withheld as in five-fold cross-validation.
_FOLDS = 5
# With more than a quarter of a hold-out set blinded, a choice made on it is mostly noise.
_FEWEST_BLINDED = 4
# A column with fewer values holds categories.
_FEWEST_GROUPS = 8
# Each number that is tried costs a search through the metrics.
_MOST_TRIED = 12
# What scripts make of a search's `best_score_`: itself, a percentage, a loss, or the root of a loss.
_UNITS: tuple[Callable[[float], float], ...] = (
    *(lambda score: score, lambda score: 100 * score, lambda score: -score),
    lambda score: abs(score) ** 0.5,
)


class Script:
    def __init__(self, inquiry: Inquiry, leaks: list[Issue]) -> None:
        self._run, self.plan, self.reading = inquiry.run, inquiry.plan, inquiry.reading
        self.entry = headline(inquiry, leaks)
        self.own = self.reading[self.entry.number]
        self.entries = [replace(self.entry, number=number) for number in bits(self.entry.claim.scores)]
        self.columns = label_columns(inquiry.trace, self.own.labels)
        self.labelled = sum(len(column.values) for column in self.columns)
        self._bases = {(Mending(), 0): inquiry.trace}

    @property
    def reported(self) -> Shown:
        return Shown.of(self.reading.trace, self.entry.claim)

    def run(self, plan: RunPlan) -> Trace:
        trace = self._run(plan)
        for _, error in trace.faults[:1]:
            raise NoNumber("sizing-failed", error=error)
        return trace

    def concerns(self, issue: Issue) -> bool:
        """Whether a leak of the first run lies behind this number."""
        return issue.entry is not None and _is_related(self.reading, self.entry, issue.entry)

    def plan_for(self, mending: Mending, draw: int = 0, part: Rows | None = None) -> RunPlan:
        order = None if mending.kin is None else self._order(mending.kin, mending.forwards, draw)
        repairs = Repairs(order, mending.split_at, mending.nested, mending.deferred, mending.withheld, part)
        return replace(self.plan, repairs=repairs)

    def base(self, mending: Mending, draw: int = 0) -> Trace:
        """The run with the repairs that serve all folds at once. Its labels are the true ones."""
        mending = replace(mending, withheld=frozenset(), blinded=False)
        key = (mending, 0 if mending.kin is None else draw)
        if key not in self._bases:
            self._bases[key] = self.run(self.plan_for(mending, draw))
        trace = self._bases[key]
        self.results(trace, mending)
        if not mending.nested | mending.deferred <= trace.repaired:
            raise NoNumber("repair-ineffective")
        return trace

    def results(self, trace: Trace, mending: Mending) -> list[Reported]:
        """What lies behind the number in another run. A loop may show more or fewer before it."""
        place, before, after = self._place_of_search() if mending.nested else self._place_of_number()
        shown = [(o, claim) for o in trace.outputs if (o.site, o.chain) == place for claim in o.claims]
        if trace.error is not None and len(shown) <= before + after:
            raise NoNumber("repair-failed", error=trace.error)
        if len(shown) <= after:
            raise NoNumber("score-not-shown")
        output, claim = shown[-1 - after]
        return [Reported(number, output, claim) for number in bits(claim.scores)]

    def _place_of_number(self) -> tuple[object, int, int]:
        """Where it is shown, and how many numbers are shown there before and after it."""
        claims, output = claims_beside(self.entry, self.reading.trace), self.entry.output
        for at, claim in enumerate(claims):
            if claim is self.entry.claim:
                return (output.site, output.chain), at, len(claims) - 1 - at
        raise NoNumber("no-number-shown")

    def _place_of_search(self) -> tuple[object, int, int]:
        """The same for the score that nesting adds to each search."""
        search = self.reading.fits(self.own.models)[0]
        times = [fit.time for fit in self.reading.trace.fits if fit.site == search.site]
        return (search.site, ()), times.index(search.time), times[::-1].index(search.time)

    def shown(self, trace: Trace, mending: Mending) -> Shown:
        shown = Shown.of(trace, self.results(trace, mending)[0].claim)
        if not mending.nested or shown.value is None:
            return shown
        return replace(shown, value=self._unit_of_search()(shown.value))

    def _unit_of_search(self) -> Callable[[float], float]:
        candidates, reported = self.reading.fits(self.own.models)[0].candidates, self.entry.claim.value
        for unit in _UNITS if candidates is not None and reported is not None else ():
            if np.isclose(unit(float(np.nanmax(candidates))), reported, rtol=0.01):  # type: ignore[arg-type]
                return unit
        raise NoNumber("unknown-metric")

    def folds(self, trace: Trace, mending: Mending) -> list[Rows]:
        """The scored rows, each in the first fold that scores it."""
        folds, covered = [], self.mingled(trace, mending)
        for scored in all_sets(Reading(trace), self.results(trace, mending)):
            if len(new := scored.rows[~among(scored.rows, covered)]):
                folds.append(new)
                covered = union([covered, new])
        if not folds:
            raise NoNumber("rows-lost")
        return folds

    def mingled(self, trace: Trace, mending: Mending) -> Rows:
        """The scored rows that still have kin in training. A cut written by hand goes through one group."""
        kin, results = mending.kin, splits_by_result(Reading(trace), self.results(trace, mending))
        if kin is None or mending.forwards or not results:
            return union([])
        rows = [s.scored.label_rows[np.isin(kin.of(s.scored), kin.of(s.training))] for s in results[0]]
        if sum(map(len, rows)) > sum(len(split.scored.rows) for split in results[0]) / 2:
            raise NoNumber("repair-ineffective")
        return union(rows)

    def parts(self, trace: Trace, mending: Mending, draw: int = 0) -> list[Rows]:
        """The sets of scored rows that are withheld or blinded in turn, one in each run."""
        folds = self.folds(trace, mending)
        if not (mending.withheld or mending.blinded):
            return [union(folds)]
        if len(folds) > MOST_RUNS:
            return [union(folds[at] for at in run) for run in np.array_split(range(len(folds)), MOST_RUNS)]
        count = (
            self._count_to_blind(folds) if mending.blinded else self._count_to_withhold(folds, trace, mending)
        )
        kin = self.groups if mending.kin is None or mending.forwards else mending.kin
        return [part for fold in folds for part in self._divided(fold, count, kin, draw)]

    def _count_to_blind(self, folds: list[Rows]) -> int:
        """Each part lies within one fold, so that its model still trains on true labels."""
        scored = sum(map(len, folds)) / self.labelled
        return max(1, int(np.clip(np.ceil(MOST_RUNS * scored), _FEWEST_BLINDED, MOST_RUNS)) // len(folds))

    def _count_to_withhold(self, folds: list[Rows], trace: Trace, mending: Mending) -> int:
        given = union(fit.label_rows for fit in trace.fits if fit.site in mending.withheld)
        if len(folds) > 1 or share(given, folds[0]) <= 1 / 2 or mending.nested:
            return 1
        if self.plan.time or is_series(self.own):
            raise NoNumber("no-held-out-period")
        return _FOLDS

    def _divided(self, fold: Rows, count: int, kin: RowValues | None, draw: int) -> list[Rows]:
        """Parts that each hold their share of every class.

        Kin share their labels, so they stay together. So do neighbours in the file, which may be kin too.
        """
        values = fold if kin is None else kin.at(fold)
        _, first, units = np.unique(values, return_index=True, return_inverse=True, equal_nan=False)
        classes, turns = self._classes(fold[first]), np.zeros(len(first), int)
        for members in (np.flatnonzero(classes == each) for each in np.unique(classes)):
            # Another draw cuts at other places.
            along = (np.arange(len(members)) + 0.5) / len(members) * count + draw / 2
            turns[members] = along.astype(int) % count
        return [fold[turns[units] == turn] for turn in np.unique(turns)]

    @cached_property
    def groups(self) -> RowValues | None:
        """The declared groups, or else the column whose values the script's own splits keep apart."""
        if self.plan.groups:
            return kinship.declared_groups(self.reading.trace, self.plan.groups, self._any_split())
        splits = next(iter(splits_by_result(self.reading, self.entries)), [])
        tables = {column.table for column in self.columns}
        kept_apart = []
        for column in (column for column in self.reading.trace.columns if column.table in tables and splits):
            values = RowValues.of_names([(column.rows, column.values)])
            recurs = _FEWEST_GROUPS <= np.nanmax(values.numbers, initial=0) < len(column.values) / 2
            if recurs and not any(np.isin(values.of(s.scored), values.of(s.training)).any() for s in splits):
                kept_apart.append(values)
        return max(kept_apart, key=lambda values: np.nanmax(values.numbers), default=None)

    def units(self, mending: Mending) -> RowValues | None:
        """What makes scored rows depend on one another: their group, their time or their content."""
        if self.plan.time and not self.plan.groups:
            return kinship.declared_times(self.reading.trace, self.plan.time, self._any_split())
        return self.groups if mending.kin is None or mending.has_copies else mending.kin

    def _any_split(self) -> Split:
        """Enough of a split to line a declared column up with the scored rows."""
        rows = self.own.labels.rows
        side = Side(rows if self.own.anchors is None else self.own.anchors, rows)
        return Split(self.entry, self.own, side, side, None)

    def _order(self, kin: RowValues, forwards: bool, draw: int) -> Order:
        """Kin in a random order, in which each class is spread evenly, so that any stretch holds them all."""
        rows, values = kin.rows[kin.rows != UNKNOWN], kin.numbers[kin.rows != UNKNOWN]
        if forwards:
            return Order(rows, values, forwards=True)
        # A row without a group is a group of its own.
        _, first, codes = np.unique(values, return_index=True, return_inverse=True, equal_nan=False)
        classes, rng = self._classes(rows[first]), np.random.default_rng(draw)
        places = np.zeros(len(first))
        for members in (np.flatnonzero(classes == each) for each in np.unique(classes)):
            places[members] = (rng.permutation(len(members)) + rng.random()) / len(members)
        return Order(rows, places[codes], forwards=False)

    def _classes(self, rows: Rows) -> Array:
        """A number for each row's class. Quantities all get the same."""
        if not self.columns or len(np.unique(self.columns[0].values)) > MOST_CLASSES:
            return np.zeros(len(rows))
        return np.nan_to_num(RowValues.of_names([(c.rows, c.values) for c in self.columns]).at(rows), nan=-1)


def headline(inquiry: Inquiry, leaks: list[Issue]) -> Reported:
    """The number to size: one that leaks, is not called a training score, and sums up the most rows."""
    reading = inquiry.reading
    leaking = list(_leaking(inquiry, leaks))
    related = [
        e for e in inquiry.results if any(e.number == other.number for other in leaking[-_MOST_TRIED:])
    ]

    def rank(entry: Reported) -> tuple[int, ...]:
        rows = len(union(reading.rows(number) for number in bits(entry.claim.scores)))
        position = next(at for at, c in enumerate([*entry.output.claims, entry.claim]) if c is entry.claim)
        is_result = "train" not in entry.claim.label.casefold()
        is_number = entry.claim.value is not None
        return is_result, rows, is_number, id(entry.claim) in own, entry.output.time, -position

    own = {id(entry.claim) for entry in leaking}
    ranked = sorted({id(e.claim): e for e in related + leaking}.values(), key=rank, reverse=True)
    known = (e for e in ranked[:_MOST_TRIED] if any(formulas(Shown.of(reading.trace, e.claim))))
    return next(known, ranked[0])


def _leaking(inquiry: Inquiry, leaks: list[Issue]) -> Iterator[Reported]:
    for issue in leaks:
        if issue.entry is not None and issue.rule != "chosen-on-scored-rows":
            yield issue.entry
        elif issue.entry is not None:
            # A loop may announce each new best candidate. The last one is the result.
            place = inquiry.reading.place(issue.entry)
            alike = [entry for entry in inquiry.results if inquiry.reading.place(entry) == place]
            yield issue.entry if not alike or alike[-1].output is issue.entry.output else alike[-1]


def _is_related(reading: Reading, entry: Reported, other: Reported) -> bool:
    """Whether two reported numbers come from the same evaluation, the same models, or the same line."""
    if entry.claim.scores >> other.number & 1 or reading.place(entry) == reading.place(other):
        return True
    return any(reading[number].models & reading[other.number].models for number in bits(entry.claim.scores))
