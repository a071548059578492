"""The screen: looks for the commonest leaks in a table by measuring, before the long work begins.

It asks whether the rows belong to subjects or run in time without that being declared, and whether one
column or a formula gives the target away. Only the user knows whether that is intended, so it stops and asks.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protocol_audit.datasets.dataset import Dataset, Indices, Split
from protocol_audit.datasets.features import are_stamps, is_free_text
from protocol_audit.datasets.formulas import formula_columns
from protocol_audit.datasets.probe import (
    FEWEST_ROWS,
    FOLDS,
    Floats,
    Gap,
    Probe,
    is_ordered,
    ranks_of,
    sample_size,
    target_matrix,
)
from protocol_audit.datasets.related_rows import Grouping, hidden_groups, share_torn
from protocol_audit.datasets.splitting import forward_splits
from protocol_audit.errors import AuditError, Fix, NeedsFlags
from protocol_audit.findings import Finding, warning

# The probe's skill from one column alone. The petals of an iris reach about 0.9.
_ALL_BUT_DETERMINES, _DETERMINES = 0.95, 0.99
_NEARLY_DETERMINES = 0.9
_LEAST_ERROR = 0.02  # a row or two, which is luck
_STRONG = 0.4
_MOST_SINGLED_OUT = 5

_FEWEST_TIMES = 6
_MOST_TIMES_PROBED = 3
_STRETCHES = 8
_UNIX_TIMES = (6e8, 2.5e9)  # from 1989 to 2049, in seconds
# Working days leave out one step in five.
_MOST_IRREGULAR_CLOCK = 0.3
# Sorting by any column that matters costs something, so a plain number has to cost this much, or several
# times the error, before it is taken for time.
_GAP_OF_A_NUMBER = 0.2

_PROBE = "A quick probe (a small forest, not your learner)"
_SCALE = "where 1 is perfect and 0 is guessing"


@dataclass(frozen=True, eq=False)
class Screened:
    """The rows that the screen looks at, and what the user has said about them.

    `table` has every column without a role, dropped ones too, and `features` names those that learners get.
    `groups` are the declared ones, `allowed` are the columns that the user vouches for, and `has_scheme`
    holds if the user chose the splits. Where the rows run in time, they stand in its order.
    """

    name: str
    table: pd.DataFrame
    features: list[str]
    y: NDArray[Any]
    regression: bool
    groups: NDArray[Any] | None
    splits: list[Split]
    allowed: Collection[str]
    runs_in_time: bool
    lies_in_space: bool
    has_scheme: bool

    def probe(self, rows: Indices) -> Probe:
        return Probe(self.table[self.features].iloc[rows], self.y[rows], self.regression)

    def groups_of(self, rows: Indices) -> NDArray[Any] | None:
        return None if self.groups is None else self.groups[rows]


class Doubt(NamedTuple):
    """A column by which the rows may have to be split, with the evidence and the flags that would do it."""

    column: str
    problem: str
    fixes: list[Fix]


def screen(screened: Screened) -> tuple[list[Finding], Grouping | None]:
    """Raise `NeedsFlags` for what may be a leak.

    Return what a reader of the score should be told, and the subjects that the user allows on both sides.
    """
    if len(screened.y) < FEWEST_ROWS:
        return [], None
    subjects = _refuse_related_rows(screened)
    # In a series, yesterday's value all but determines today's, and rightly so.
    unexplained = _unexplained_by_last_value(screened, subjects) if screened.runs_in_time else 1.0
    features = screened.table[screened.features]
    formula = formula_columns(features, screened.y, screened.regression, scale=np.sqrt(unexplained))
    if len(formula) > 1:
        _refuse_formula(screened, formula)
    findings = list(_single_columns(screened, unexplained))
    _refuse_formula(screened, formula)  # of one column, which the probe names together with its twins
    return findings, subjects


def _refuse_related_rows(screened: Screened) -> Grouping | None:
    found = hidden_groups(
        screened.table,
        screened.y,
        screened.regression,
        screened.features,
        screened.splits,
        screened.groups,
        may_be_subjects=lambda codes: _may_be_subjects(screened, codes),
    )
    subjects = found[0] if found else None
    doubts = [_undeclared_groups(screened, *found)] if found else []
    if not (screened.runs_in_time or screened.lies_in_space):
        if of_time := _undeclared_time(screened, subjects.codes if subjects else None):
            doubts.append(of_time)
        elif subjects and (period := _period_of_panel(screened.table, subjects.codes)):
            forecast = _by_time(screened, period, "the model is to forecast the same groups")
            doubts[0].fixes.append(forecast._replace(flags=(*forecast.flags, "--allow", subjects.column)))
        elif subjects and _comes_round(subjects.codes):
            flags = ("--cv", "timeseries:5", "--allow", subjects.column)
            doubts[0].fixes.append(
                Fix("the rows are in order of time, and the model is for later ones", flags)
            )
    # A column of years passes for both, and whoever vouches for one structure has answered for both.
    if doubts and not any(doubt.column in screened.allowed for doubt in doubts):
        when = "new rows will be mixed in among these"
        if screened.runs_in_time:
            when = "the model is to forecast the same groups"
        problems = " Also, ".join(doubt.problem for doubt in doubts)
        fixes = [fix for doubt in doubts for fix in doubt.fixes]
        raise NeedsFlags(problems, *fixes, Fix(when, ("--allow", doubts[0].column)))
    return subjects


def warnings_on_array(dataset: Dataset) -> Iterator[Finding]:
    """Undeclared groups in an array, whose columns no flag could name."""
    if dataset.groups is not None or dataset.time is not None:
        return
    table = pd.DataFrame(dataset.X).rename(columns=lambda position: f"column {position + 1}")
    if found := hidden_groups(table, dataset.y, dataset.regression, splits=dataset.splits):
        facts: dict[str, Any] = {"feature": found[0].name, "n_groups": found[0].n_groups, "has_name": False}
        yield warning("likely-groups", dataset=dataset.name, **facts)


# Subjects


def _may_be_subjects(screened: Screened, codes: Indices) -> bool:
    if screened.runs_in_time and _follows_the_calendar(codes):
        return False
    if screened.groups is None or screened.lies_in_space:
        return True
    # Beside declared groups only larger ones count, such as the hospitals of the patients.
    return bool((pd.Series(codes).groupby(pd.factorize(screened.groups)[0]).nunique() == 1).all())


def _follows_the_calendar(codes: Indices) -> bool:
    """Whether the groups come one after another in a fixed order, as months and hours do."""
    turns = codes[np.flatnonzero(np.diff(codes, prepend=-2))]
    successors = pd.DataFrame({"now": turns[:-1], "next": turns[1:]}).value_counts().groupby("now")
    return bool((successors.max() - 1).sum() >= (successors.sum() - 1).sum() / 2)


def _comes_round(codes: Indices) -> bool:
    """Whether the file runs through the groups more than once and in one order, as through months."""
    n_changes = int(np.count_nonzero(np.diff(codes)))
    return n_changes >= len(np.unique(codes)) and _follows_the_calendar(codes)


def _undeclared_groups(screened: Screened, grouping: Grouping, gap: Gap) -> Doubt:
    what = f"the column {grouping.column!r}"
    if grouping.name != grouping.column:
        what = f"a part of the texts in {what}"
    problem = (
        f"{what} looks like {grouping.n_groups:,} subjects or other groups of related rows, and the splits"
        f" put them on both sides. {_PROBE} scores {gap.mixed:.2f} on groups that it has seen and"
        f" {gap.apart:.2f} on new ones, {_SCALE}."
    )
    without = ("--space",) if screened.lies_in_space else ()
    fixes = [Fix("the model is meant for new groups", ("--groups", grouping.name), without)]
    if grouping.name in screened.features and _may_come_from_target(screened, grouping.codes, gap):
        fixes.append(Fix("it was made from the target", ("--drop", grouping.name)))
    return Doubt(grouping.column, problem + _empty_cells(int((grouping.codes < 0).sum())), fixes)


def _may_come_from_target(screened: Screened, codes: Indices, gap: Gap) -> bool:
    """Whether most groups have a single value of the target, or each has a range of its own."""
    targets = pd.Series(screened.y).groupby(codes)
    if (targets.nunique() == 1).mean() > 0.5:
        return gap.mixed >= _ALL_BUT_DETERMINES
    lows, highs = np.sort(targets.min()), np.sort(targets.max())
    return screened.regression and bool((highs[:-1] <= lows[1:]).all())


def _empty_cells(count: int) -> str:
    return f" To split by it, first fill in the {count:,} rows that lack a value." if count else ""


# Time


def _undeclared_time(screened: Screened, subjects: Indices | None) -> Doubt | None:
    for name, time in _likely_times(screened):
        rows = _stretches(time, sample_size(len(screened.features)))
        if screened.table[name].dtype.kind != "M" and not _neighbours_are_alike(
            screened, name, time, rows, subjects
        ):
            continue
        gap = _forward_gap(screened.probe(rows), time[rows], screened.groups_of(rows))
        if gap is None or not gap.is_material:
            continue
        problem = (
            f"the column {name!r} looks like time, and the splits train on rows that come after those they"
            f" test. {_PROBE} scores {gap.mixed:.2f} on rows in random order and {gap.apart:.2f} on later"
            f" rows, {_SCALE}."
        )
        when = "the model is meant for later rows"
        if screened.table[name].dtype.kind == "O":
            return Doubt(name, problem, [Fix(when, ("--cv", "timeseries:5"))])
        problem += _empty_cells(int(np.isnan(time).sum()))
        return Doubt(name, problem, [_by_time(screened, name, when)])
    return None


def _by_time(screened: Screened, name: str, when: str) -> Fix:
    return Fix(when, ("--time", name), without=("--cv",) if screened.has_scheme else ())


def _period_of_panel(table: pd.DataFrame, subjects: Indices) -> str | None:
    """A column of dates or evenly spaced numbers, of which most subjects have most values, each once."""
    most = 2 * len(subjects) / len(np.unique(subjects))
    for name, column in table.items():
        if column.dtype.kind not in "fM" or not 3 <= column.nunique() <= most or column.hasnans:
            continue
        is_regular = column.dtype.kind == "M" or np.ptp(np.diff(np.unique(column))) == 0
        if is_regular and not pd.MultiIndex.from_arrays([subjects, column]).has_duplicates:
            return str(name)
    return None


def _likely_times(screened: Screened) -> list[tuple[str, Floats]]:
    """Columns that could be time and that the splits ignore: dates first, then the most regular numbers."""
    table, found = screened.table, []
    for position, (name, dtype) in enumerate(table.dtypes.items()):
        if dtype.kind == "M":
            found.append((0.0, position, name, table[name].rank(method="dense").to_numpy()))
        elif screened.groups is not None:
            continue
        elif dtype.kind == "f" and (irregularity := _irregularity(table[name].to_numpy())) is not None:
            found.append((1 + irregularity, position, name, table[name].to_numpy()))
        elif dtype.kind == "O" and are_stamps(table[name]):
            found.append((2.0, position, name, np.arange(len(table), dtype=float)))
    times: list[tuple[str, Floats]] = []
    for *_, name, time in sorted(found):
        known = np.flatnonzero(~np.isnan(time))
        if len(np.unique(time[known])) < _FEWEST_TIMES or len(known) < max(len(time) / 2, FEWEST_ROWS):
            continue
        if not _looks_ahead(time, screened.splits):
            return []  # the user's own splits already run forwards
        # A column that sorts the target is left to the search for columns that give it away.
        in_order = pd.Series(screened.y[known[np.argsort(time[known], kind="stable")]])
        if not (in_order.is_monotonic_increasing or in_order.is_monotonic_decreasing):
            times.append((name, time))
    return times[:_MOST_TIMES_PROBED]


def _irregularity(values: Floats) -> float | None:
    """From 0 for the ticks of a clock to 1. None if nothing suggests that the numbers are times.

    They may tick, or the file may be sorted by them, or they may be the size of Unix times.
    """
    if not np.isfinite(values).all():
        return None
    steps = np.diff(values)
    is_sorted = (steps >= 0).all() or (steps <= 0).all()
    if not is_sorted and any(
        _UNIX_TIMES[0] * unit < values.min() <= values.max() < _UNIX_TIMES[1] * unit for unit in (1, 1000)
    ):
        return 1.0
    if not is_sorted and (values % 1 != 0).any():
        return None
    distinct, counts = np.unique(values, return_counts=True)
    # A clock gives each of many ticks about as many rows, whereas measurements crowd round their mean.
    may_tick = len(distinct) > max(50, len(values) / 20) and counts.var() <= counts.mean() / 4
    if len(distinct) < 2 or not (is_sorted or may_tick):
        return None
    steps = np.diff(distinct)
    irregularity = float(np.mean(np.abs(steps / np.median(steps) - 1) > 0.1))
    return irregularity if is_sorted or irregularity <= _MOST_IRREGULAR_CLOCK else None


def _looks_ahead(time: Floats, splits: Sequence[Split]) -> bool:
    times = pd.Series(time)
    return any(times.iloc[train].max() > times.iloc[test].min() for train, test in splits)


def _stretches(time: Floats, size: int) -> Indices:
    """About `size` rows in unbroken stretches. A plain sample of a long series would hold no neighbours."""
    # Shuffled, or a stretch would take the rows of a day that the file lists first.
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(time)))
    rows = rows[np.argsort(time[rows], kind="stable")]
    return np.concatenate([stretch[: size // _STRETCHES] for stretch in np.array_split(rows, _STRETCHES)])


def _neighbours_are_alike(
    screened: Screened, name: str, time: Floats, rows: Indices, subjects: Indices | None
) -> bool:
    """Whether the probe lives on rows that are next to each other in this order, as they are in a series.

    The rows of one of the `subjects` may stand together too, which is no sign of time.
    """
    features = screened.features
    if (_irregularity(time) or 0) > _MOST_IRREGULAR_CLOCK:
        # It may be a measurement by which the file was sorted, so the other columns have to show the series.
        features = [other for other in features if other != name]
    probe = Probe(screened.table[features].iloc[rows], screened.y[rows], screened.regression)
    gap = probe.gap(
        probe.folds(None if subjects is None else subjects[rows]), _blocks_in_time(probe, time[rows])
    )
    return gap.is_material and gap.size >= min(_GAP_OF_A_NUMBER, 4 * (1 - gap.mixed))


def _blocks_in_time(probe: Probe, time: Floats) -> list[Split]:
    """Folds of whole stretches, so that a test row has no neighbours to copy but needs no extrapolation.

    Each class is cut by itself, or the row number of a file that is sorted by class would pass for time.
    """
    classes = np.zeros(len(time)) if probe.regression else pd.factorize(probe.y)[0]
    position = pd.Series(time).groupby(classes).rank(pct=True).to_numpy()
    fold = np.ceil(position * _STRETCHES) % FOLDS
    folds = (Split(np.flatnonzero(fold != number), np.flatnonzero(fold == number)) for number in range(FOLDS))
    return [split for split in folds if len(split.train) and len(split.test)]


def _forward_gap(probe: Probe, time: Floats, groups: NDArray[Any] | None) -> Gap | None:
    """Forward splits against the same splits of shuffled times, which train on as few rows."""
    shuffled = np.random.default_rng(0).permutation(time)
    try:
        mixed, forward = (forward_splits(order, FOLDS, groups=groups) for order in (shuffled, time))
    except AuditError:  # too few times or groups
        return None
    if not all(len(split.test) for split in (*mixed, *forward)):
        return None
    return probe.gap(mixed, forward)


# Columns that give the target away


def _refuse_formula(screened: Screened, columns: list[str]) -> None:
    if suspects := [name for name in columns if name not in screened.allowed]:
        what = "column" if len(columns) == 1 else "columns"
        raise NeedsFlags(
            f"the target can be calculated from the {what} {_listed(columns)}, as a total can from its parts."
            " A model would only have to find that formula.",
            *_drop_or_allow(screened, suspects),
        )


def _single_columns(screened: Screened, unexplained: float) -> Iterator[Finding]:
    """Stop at a column that all but determines the target, and tell of one that the score rests on."""
    n_rows, features = len(screened.y), screened.features
    rows = np.sort(np.random.default_rng(0).permutation(n_rows)[: sample_size(len(features))])
    target = target_matrix(screened.y[rows], screened.regression)
    strongest = _strongest(screened.table[features].iloc[rows], target)
    strongest = [name for name in strongest if _carries_over(screened.table[name], screened.splits)]
    if not strongest:
        return
    probe = screened.probe(rows)
    folds = probe.folds(screened.groups_of(rows))
    alone = {name: probe.skill(folds, [name]) for name in strongest}
    best = max(alone, key=alone.__getitem__)

    def reaching(skill: float) -> list[str]:
        return [name for name in alone if 1 - alone[name] <= (1 - skill) * unexplained]

    # A leak often comes with a rougher copy, behind which it must not hide.
    telling = reaching(_ALL_BUT_DETERMINES)
    left_out = reaching(_NEARLY_DETERMINES) if telling else [best]
    without = probe.skill(folds, [name for name in features if name not in left_out])
    if any(name not in screened.allowed for name in telling):
        suspects = {name: alone[name] for name in left_out if name not in screened.allowed}
        _refuse_telling_columns(screened, suspects, without, len(rows))
    if len(features) > 1 and len(left_out) == 1 and alone[best] >= _STRONG:
        whole = max(probe.skill(folds), alone[best])
        if _rests_on_it(alone[best], without, whole):
            facts: dict[str, Any] = {"with_column": round(whole, 2), "without_column": round(without, 2)}
            yield warning("rests-on-column", dataset=screened.name, column=best, **facts)


def _carries_over(column: pd.Series, splits: Sequence[Split]) -> bool:
    """Names that the user's own splits keep on one side are of no use to a learner."""
    if is_ordered(column.dtype):
        return True
    return share_torn(pd.factorize(column, use_na_sentinel=False)[0], splits) > 0.1


def _refuse_telling_columns(screened: Screened, alone: dict[str, float], without: float, n_rows: int) -> None:
    skill = max(alone.values())
    # Where the other columns do nearly as well, the problem is merely easy.
    stands_out = 1 - without >= 3 * max(1 - skill, _LEAST_ERROR)
    if stands_out or (skill >= _DETERMINES and n_rows >= 100):
        raise _gives_the_target_away(screened, list(alone), skill, without)


def _rests_on_it(alone: float, without: float, whole: float) -> bool:
    """From the probe's skill with a column alone, without it, and with all columns."""
    loses_much = without <= whole / 2 or 1 - without >= 3 * (1 - whole)
    return whole - without >= 0.25 and loses_much and alone >= 0.75 * whole


def _strongest(features: pd.DataFrame, target: Floats) -> list[str]:
    """The few columns that best predict the target alone, if they do it well.

    With the rows sorted by such a column, neighbours have much the same target. That takes no fit, so it
    serves for thousands of columns. It is the idea of Chatterjee's rank correlation.
    """
    shuffled = np.random.default_rng(1).permutation(len(target))  # or ties would stay in the file's order
    features, target = features.iloc[shuffled], target[shuffled]
    ranks = ranks_of(features)
    names, keys = list(ranks.columns), list(ranks.to_numpy().T)
    for name in features.columns.difference(ranks.columns, sort=False):
        if not is_free_text(features[name]):
            names.append(name)
            keys.append(pd.factorize(features[name])[0])
    steps = [
        (np.diff(target[np.argsort(key, kind="stable")], axis=0) ** 2).sum(axis=1).mean() for key in keys
    ]
    strength = pd.Series(1 - np.array(steps) / 2, index=names).nlargest(_MOST_SINGLED_OUT)
    return list(strength.index[strength >= max(_STRONG, strength.max() - 0.1)])


def _unexplained_by_last_value(screened: Screened, subjects: Grouping | None) -> float:
    """The share of the target's variance that is left once each row is predicted by the one before it."""
    target = pd.DataFrame(target_matrix(screened.y, screened.regression))
    series = screened.groups if subjects is None else subjects.codes
    steps = target.diff() if series is None else target.groupby(series).diff()
    return float(np.fmin((steps**2).sum(axis=1, min_count=1).mean(), 1))


def _gives_the_target_away(
    screened: Screened, columns: list[str], skill: float, without: float
) -> NeedsFlags:
    if len(columns) == 1:
        subject, alone, it = "the column", "that", "it"
    else:
        subject, alone, it = "each of the columns", "the best", "them"
    return NeedsFlags(
        f"{subject} {_listed(columns)} all but determines the target, as if it was made from it or recorded"
        f" after it. {_PROBE} scores {skill:.2f} with {alone} alone and {without:.2f} without {it},"
        f" {_SCALE}.",
        *_drop_or_allow(screened, columns),
    )


def _drop_or_allow(screened: Screened, columns: list[str]) -> list[Fix]:
    def flags(flag: str) -> tuple[str, ...]:
        return tuple(word for name in columns for word in (flag, name))

    it = "it" if len(columns) == 1 else "them"
    drop = Fix(f"you will not have {it} when a prediction is due", flags("--drop"))
    allow = Fix(f"you will have {it} by then", flags("--allow"))
    return [drop, allow] if len(columns) < len(screened.features) else [allow]


def _listed(columns: list[str]) -> str:
    *others, last = map(repr, columns)
    return f"{', '.join(others)} and {last}" if others else last
