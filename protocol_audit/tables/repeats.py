"""Rows or columns that share their method and data set: parts, variants, the runs of a sweep, or a slip."""

import numpy as np
import pandas as pd

from protocol_audit import metrics
from protocol_audit.errors import AuditError, Fix, NeedsFlags
from protocol_audit.tables import cells
from protocol_audit.tables.axes import IGNORED, KEYS, Axis, Crosstab, Side, are_crossed, count, no_column
from protocol_audit.tables.exports import is_run_name
from protocol_audit.tables.layouts import described
from protocol_audit.tables.options import Optimism, ReadingLog, each, quoted, some, unknown_direction
from protocol_audit.tables.titles import (
    fold,
    is_cost,
    is_summary,
    names_a_setting,
    role_of,
    without_prefix,
    word_set,
    words,
)

BEST_ON_TEST = "best-on-test"

_VALIDATION = word_set("val valid validation dev cv inner")
_COUNTS_RUNS = word_set("trial run iteration iter")
"""Titles that may number a sweep's runs as well as resamples."""


def settle_repeats(cross: Crosstab, log: ReadingLog) -> None:
    """Afterwards each score has a key of its own, or else is one of several runs that are to be averaged."""
    _sort_splits(cross, log)
    if log.options.select_by:
        _pick_runs(log.options.select_by, cross, log)
    for side in (cross.rows, cross.columns):
        if extra := _telling_axes(side, cross, log):
            _place(extra, side, cross, log)
        if count(side.having(*KEYS)) < len(side):
            _allow_only_runs(side, cross, log)


def _lists_runs(cross: Crosstab) -> bool:
    """Whether each row holds one score, as in long form."""
    return len(cross.columns) == 1 and not cross.columns.having(*KEYS)


def _is_measured(axis: Axis) -> bool:
    """Whether a run yields this column, so that it is no setting."""
    title = axis.title
    logged = title.startswith(("metrics.", "summary.", "tags.")) or {"epoch", "step"} & {*words(title)}
    return bool(logged) or any(
        test(title) for test in (metrics.is_metric, metrics.is_generic, is_cost, is_summary)
    )


def _sort_splits(cross: Crosstab, log: ReadingLog) -> None:
    """Tell resamples from the parts of a data set, the numbers of a sweep's runs, and idle seeds."""
    for axis in () if cross.from_run else cross.having("split"):
        if axis.stated and _names_parts(axis, cross, log):
            axis.role = "part"
        elif not axis.stated and _lists_runs(cross) and _numbers_a_sweep(axis, cross, log):
            axis.role = IGNORED
    # A seed that only goes with the fold, and differs by method, must not keep the folds from pairing.
    titled = [axis for axis in cross.rows.having("split") if not axis.stated]
    others = [axis for axis in cross.rows.having(*KEYS) if axis not in titled]
    if cross.columns.having("split") and count(others) == len(cross.rows):
        for axis in titled:
            axis.role = IGNORED
    elif enough := next((axis for axis in titled if count([*others, axis]) == len(cross.rows)), None):
        for axis in titled:
            axis.role = "split" if axis is enough else IGNORED


def _names_parts(axis: Axis, cross: Crosstab, log: ReadingLog) -> bool:
    if axis.kind == "table" or role_of(axis.title)[0] == "split" or axis.counts_up:
        return False
    return _has_several_datasets(cross, log) and _is_shared([axis], cross)


def _has_several_datasets(cross: Crosstab, log: ReadingLog) -> bool:
    return log.several_tables or any(count([axis]) > 1 for axis in cross.having("dataset"))


def _is_shared(extra: list[Axis], cross: Crosstab) -> bool:
    """Whether the methods have the labels of these axes in common, as they do a data set's parts."""
    side = cross.side_of(extra[0])
    methods = [axis for axis in side.having("method") if axis.kind != "table"]
    return not methods or are_crossed(methods, [*side.having("dataset"), *extra])


def _numbers_a_sweep(axis: Axis, cross: Crosstab, log: ReadingLog) -> bool:
    """Settings may differ from fold to fold, as in nested cross-validation, but not from trial to trial."""
    title = {*words(axis.title)}
    keys = [other for other in cross.rows.having(*KEYS) if other is not axis]
    if log.options.select_by:
        return count([*keys, axis]) == len(cross.rows) and bool(title & {*_COUNTS_RUNS, "seed"})
    if not (title & _COUNTS_RUNS or ("seed" in title and cross.from_tracker)):
        return False
    return any(count([*keys, spare]) > count(keys) for spare in _spare_axes(cross.rows, cross, log))


def _spare_axes(side: Side, cross: Crosstab, log: ReadingLog) -> list[Axis]:
    spare = [axis for axis in side.free if not (axis.title and log.exclude.get(axis.title))]
    if not _lists_runs(cross):
        return spare
    return [
        axis
        for axis in spare
        if not _is_measured(axis) and not (cross.from_tracker and is_run_name(axis.title))
    ]


def _telling_axes(side: Side, cross: Crosstab, log: ReadingLog) -> list[Axis]:
    """The fewest free axes that tell the repeats apart, as far as any do."""
    keys = side.having(*KEYS)
    if count(keys) == len(side):
        return []
    spare = sorted(_spare_axes(side, cross, log), key=lambda axis: (axis.kind == "numbers", count([axis])))
    telling: list[Axis] = []
    for axis in spare:
        if count([*keys, *telling, axis]) > count([*keys, *telling]):
            telling.append(axis)
    for axis in reversed(telling.copy()):
        others = [other for other in telling if other is not axis]
        if count([*keys, *others]) == count([*keys, *telling]):
            telling = others
    return telling


def _place(extra: list[Axis], side: Side, cross: Crosstab, log: ReadingLog) -> None:
    """Make the extra axes parts of the data sets or of the methods, or ask which they are."""
    methods = [axis for axis in side.having("method") if axis.kind != "table"]
    is_sweep = _lists_runs(cross) and any(_is_setting(axis, cross) for axis in extra)
    if (
        not methods
        and not _lists_runs(cross)
        and all(axis.kind == "headings" or axis.is_numeric for axis in extra)
    ):
        for axis in extra:
            axis.role = "part"
    elif methods and not is_sweep and not _is_long(side) and _are_variants(extra, methods, cross):
        repeated = pd.Series([*zip(*(axis.labels for axis in methods), strict=True)]).duplicated(keep=False)
        for axis in extra:
            axis.role = "method"
            if axis.kind != "names":
                axis.labels[~repeated.to_numpy()] = ""  # Only the names that recur need a heading or a size.
    else:
        raise _which_role(extra, is_sweep, cross, log)


def _is_setting(axis: Axis, cross: Crosstab) -> bool:
    """Whether a tracker or a validation score speaks for it, or each method has drawn its own numbers."""
    drawn = axis.kind == "numbers" and not _is_shared([axis], cross)
    return drawn or cross.from_tracker or names_a_setting(axis.title) or bool(_validation_axis(cross))


def _is_long(side: Side) -> bool:
    return any(axis.kind != "table" for axis in side.having("dataset"))


def _are_variants(extra: list[Axis], methods: list[Axis], cross: Crosstab) -> bool:
    """Labels that only some methods have are variants. Those that all have may be settings of the task."""
    if count([*methods, *extra]) < count(methods) * count(extra):
        return not (_lists_runs(cross) and are_crossed(methods, extra))
    untitled = all(axis.kind == "headings" or (axis.kind == "names" and not axis.title) for axis in extra)
    return untitled and not _lists_runs(cross)


def _which_role(extra: list[Axis], is_sweep: bool, cross: Crosstab, log: ReadingLog) -> NeedsFlags:
    """Offer them as parts of the data sets, of the methods, or of a sweep. A setting is a sweep first."""
    fixes = []
    if _is_shared(extra, cross) and not (is_sweep and all(axis.is_numeric for axis in extra)):
        fixes.append(_as_parts(extra, cross, log))
    fixes += [*_as_the_datasets(extra, cross), *_as_methods_or_metrics(extra, cross)]
    if _lists_runs(cross):
        *by_validation, by_score = _ways_to_pick(cross)
        fixes = [*by_validation, *fixes, by_score] if is_sweep else [*fixes, *by_validation, by_score]
        if is_sweep or not _is_shared(extra, cross):
            fixes.append(_as_repeats(cross, log))
    what = some(map(described, extra))
    if extra[0].title:
        what += f", which holds {some(quoted(extra[0].distinct), 4)}"
    problem = f"{cross.source} has several scores for one method and data set. They differ in {what}."
    if is_sweep:
        problem += " They may be a sweep, so they are not averaged."
    return NeedsFlags(problem, *fixes)


def _as_parts(extra: list[Axis], cross: Crosstab, log: ReadingLog) -> Fix:
    """Without data sets to be parts of, they are the data sets."""
    names, what = [axis.name for axis in extra], some(map(described, extra))
    if _has_several_datasets(cross, log):
        return Fix(f"{what} names parts of the data sets", each("--split-column", names), (), "averages them")
    return Fix(f"{what} names the data sets", each("--dataset-column", names))


def _as_methods_or_metrics(extra: list[Axis], cross: Crosstab) -> list[Fix]:
    fixes = []
    if _makes_a_grid_of_methods(extra, cross):
        names = [axis.name for axis in (*cross.having("method"), *extra)]
        fixes.append(
            Fix(f"{some(map(described, extra))} tells methods apart", each("--method-column", names))
        )
    if extra[0].kind == "header" and not cross.columns.having(*KEYS):
        fixes.append(Fix("each column is a method", ("--wide",)))
    if extra[0].kind == "header" and not cross.having("metric"):
        fixes += [Fix(f"{label!r} is the metric", ("--metric", label)) for label in extra[0].distinct[:3]]
    return fixes


def _as_repeats(cross: Crosstab, log: ReadingLog) -> Fix:
    """What differs from run to run may also be a date, or a metric that is not known."""
    keys = cross.rows.having(*KEYS)
    varying = [
        axis.title for axis in _spare_axes(cross.rows, cross, log) if count([*keys, axis]) > count(keys)
    ]
    return Fix("the rows are repeated runs", each("--exclude", filter(None, varying)), effect="averages them")


def _makes_a_grid_of_methods(extra: list[Axis], cross: Crosstab) -> bool:
    """Labels that each belong to one data set would give every variant of a method a single score."""
    side = cross.side_of(extra[0])
    datasets = side.having("dataset")
    return count(datasets) == 1 or are_crossed([*side.having("method"), *extra], datasets)


def _as_the_datasets(extra: list[Axis], cross: Crosstab) -> list[Fix]:
    """The axis that was taken for the data sets may instead hold their parts, or their families."""
    side = cross.side_of(extra[0])
    chosen = side.having("dataset")[:1]
    if len(extra) > 1 or not chosen or chosen[0].stated or side.having("method"):
        return []
    when, flags = f"{described(extra[0])} names the data sets", ("--dataset-column", extra[0].name)
    if count(extra) == len(side):
        return [Fix(when, flags)]
    if chosen[0].title:
        return []
    return [
        Fix(f"{when}, and {described(chosen[0])} their parts", (*flags, "--split-column", chosen[0].name))
    ]


def _ways_to_pick(cross: Crosstab) -> list[Fix]:
    """By a validation score if there is one, and last by the score itself."""
    when, score = "the rows are the runs of a sweep", _score_title(cross)
    on_test = Fix(when, ("--select-by", score), effect=f"picks by the score itself, which is {BEST_ON_TEST}")
    if validation := _validation_axis(cross):
        return [Fix(when, ("--select-by", validation.title), effect="picks each run by validation"), on_test]
    return [on_test]


def _allow_only_runs(side: Side, cross: Crosstab, log: ReadingLog) -> None:
    """A list of runs may repeat nearly every key. Any other repeat is a slip."""
    keys = side.having(*KEYS)
    groups = _groups(keys, len(side))
    repeated = groups.duplicated(keep=False)
    if _lists_runs(cross) and not side.having("split") and repeated.mean() >= 0.9:
        log.assumptions.append(
            f"{cross.source} has several rows for each method and data set, and no column that numbers them. "
            "They are averaged as repeats. If they are a sweep, pass --select-by."
        )
        return
    first, second = np.flatnonzero(groups == groups[repeated].iloc[0])[:2]
    naming = [axis for axis in keys if axis.kind != "table"]
    name = " ".join(filter(None, (axis.labels[first] for axis in naming)))
    if side is cross.columns:
        problem = f"{cross.source} has two columns called {name!r}. Rename one, or name all with --header."
    else:
        lines = f"{cross.table.grid.unit}s {cross.line_number(first)} and {cross.line_number(second)}"
        problem = f"{cross.source}, {lines}: two scores for {name!r}. Remove or rename one"
        problem += ", or number repeated runs in a column called 'run'." if _lists_runs(cross) else "."
    twice = dict.fromkeys(naming[0].labels[repeated.to_numpy()]) if naming else {}
    if not twice or (_is_long(side) and side.having("method")) or len(twice) + 2 > count(naming[:1]):
        raise AuditError(problem)
    raise NeedsFlags(problem, Fix(f"you can do without {some(quoted(twice))}", each("--exclude", twice)))


def _groups(keys: list[Axis], size: int) -> pd.Series:
    """For each line, a number that it shares with those of the same key."""
    labels = [*zip(*(axis.labels for axis in keys), strict=True)] or [()] * size
    return pd.Series(pd.factorize(pd.Series(labels))[0])


def _score_title(cross: Crosstab) -> str:
    return str(cross.columns.axes[-1].labels[0])


def _validation_axis(cross: Crosstab, besides: Axis | None = None) -> Axis | None:
    """A validation score that every run has, in the metric of the test score if there is one."""
    found = [
        axis
        for axis in cross.rows.free
        if axis is not besides and _VALIDATION & {*words(axis.title)} and _is_measured(axis)
        if not is_cost(axis.title) and np.isfinite(cells.rough_numbers(axis.labels)).all()
    ]
    return max(found, key=lambda axis: metrics.same_formula(axis.title, _score_title(cross)), default=None)


def _pick_runs(name: str, cross: Crosstab, log: ReadingLog) -> None:
    """Keep the run that --select-by picks for each method, data set and split."""
    score = Axis("", _score_title(cross), "numbers", cross.scores[:, 0])
    fits = [
        a for a in (score, *cross.rows.free) if fold(name) in (fold(a.title), fold(without_prefix(a.title)))
    ]
    if not fits:
        raise no_column(name, "--select-by", cross.table)
    by, groups = fits[0], _groups(cross.rows.having(*KEYS), len(cross.rows))
    if not _lists_runs(cross) or not groups.duplicated().any():
        return
    log.used.add("select_by")
    chosen = _best_runs(by, score, groups, cross, log)
    n_runs = groups.value_counts()
    counts = f"{n_runs.min()} to {n_runs.max()}" if n_runs.nunique() > 1 else n_runs.max()
    better = "highest" if _sign(by, score, log) > 0 else "lowest"
    log.assumptions.append(f"Each score is that of the run with the {better} {by.title!r}, out of {counts}.")
    if by is score or "test" in words(by.title):
        cross.protocol = BEST_ON_TEST
        _report_optimism(by, score, groups, cross, log)
    cross.rows.keep(groups.index.isin(chosen))


def _sign(axis: Axis, score: Axis, log: ReadingLog) -> int:
    """1 where higher is better in this column. A name that does not tell goes the way of the scores."""
    own = None if axis is score else metrics.direction_of(axis.title)
    named = (metrics.direction_of(name or "") for name in (score.title, log.options.metric))
    for higher in (own, log.options.higher_is_better, *named):
        if higher is not None:
            return 1 if higher else -1
    raise unknown_direction(score.title)


def _best_runs(by: Axis, score: Axis, groups: pd.Series, cross: Crosstab, log: ReadingLog) -> pd.Series:
    """For each key, the position of its best run. Of equals, the first."""
    values = pd.Series(cells.rough_numbers(by.labels) * _sign(by, score, log))
    lacking = values.groupby(groups).transform("count") == 0
    if lacking.any():
        raise AuditError(
            f"{cross.table.grid.place(cross.line_number(lacking.idxmax()))}: no run of this method has a "
            f"number in {by.title!r}, so none can be picked. Fill it in, or leave the method out with "
            "--exclude."
        )
    return values.groupby(groups).idxmax()


def _report_optimism(by: Axis, score: Axis, groups: pd.Series, cross: Crosstab, log: ReadingLog) -> None:
    """What picking by the test score gained over picking by validation or, without that, at random."""
    scores = pd.Series(cells.rough_numbers(score.labels) * _sign(score, score, log))
    chosen = _best_runs(by, score, groups, cross, log)
    validation = _validation_axis(cross, besides=by)
    if validation:
        fair = _best_runs(validation, score, groups, cross, log).map(scores)
    else:
        fair = scores.groupby(groups).mean()
    methods = chosen.map(lambda row: " ".join(str(axis.labels[row]) for axis in cross.rows.having("method")))
    measured = [
        Optimism(str(method), float(gains.mean()), against=validation.title if validation else "the mean run")
        for method, gains in (chosen.map(scores) - fair).groupby(methods, sort=False)
    ]
    log.optimism += measured
    sizes = some(f"{one.gain:.3g} for {one.method}" for one in measured)
    if validation:
        honest = validation.title
        size = (
            f"Against the runs that {honest!r} picks, the optimism is {sizes}. Pass --select-by {honest!r}."
        )
    else:
        size = (
            f"The optimism is about {sizes} if the runs differ only by luck (the lead over the mean run), "
            "and less if some settings are truly better. Log a validation score, and select by that."
        )
    log.caveats.append(
        f"Each run was picked by {by.title!r}, on the rows that score it, so the protocol is "
        f"{BEST_ON_TEST} and the scores are too good. {size}"
    )
