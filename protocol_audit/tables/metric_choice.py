"""Finds the axes that list metrics, and keeps the scores of one metric."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from protocol_audit import metrics
from protocol_audit.errors import AuditError, Fix, NeedsFlags, suggest
from protocol_audit.tables import cells
from protocol_audit.tables.axes import Axis, Crosstab, are_crossed, column_named, count, no_column
from protocol_audit.tables.layouts import is_stated_as_names
from protocol_audit.tables.options import ReadingLog, each, quoted, some
from protocol_audit.tables.titles import (
    PARTS_OF_THE_DATA,
    fold,
    is_cost,
    is_summary,
    names_a_setting,
    without_prefix,
    words,
)

_MOST_OFFERED = 5
_JOINT = re.compile(r"[\s_./|:,-]+")


def split_off_metrics(cross: Crosstab, log: ReadingLog) -> None:
    """Make two axes of labels such as ``SVM_acc``, ``SVM (F1)`` and ``iris/acc``, across or down."""
    if cross.from_run or (cross.titled("method") and cross.titled("dataset")):
        return
    if len(cross.columns.axes) == 1:
        _split(cross.columns.axes[0], cross, log)
    if down := cross.rows.main_axis():
        _split(down, cross, log)


def _split(axis: Axis, cross: Crosstab, log: ReadingLog) -> None:
    """The proof is a name with two metrics and a metric with two names, unlike "Focal loss", "Hinge loss"."""
    side, labels = cross.side_of(axis), list(dict.fromkeys(axis.labels))
    wanted = fold(log.options.metric or "")
    if wanted in map(fold, labels) or all(map(metrics.is_metric, labels)):
        return

    def names_a_metric(text: str) -> bool:
        return metrics.is_metric(text) or fold(text) in (*PARTS_OF_THE_DATA, wanted)

    for metric_last in (True, False) if axis.kind == "header" else (True,):
        cut = _best_cuts(labels, metric_last, names_a_metric)
        n_names, n_metrics = (len({halves[half] for halves in cut.values()}) for half in (0, 1))
        if 1 < n_names < len(cut) and 1 < n_metrics < len(cut) and 2 * len(cut) > len(labels):
            uncut = [label for label in labels if label not in cut]
            log.set_aside(cross.source, side.noun, quoted(uncut), ", whose title names no metric")
            side.keep([label in cut for label in axis.labels])
            axis.labels, found = np.array([cut[label] for label in axis.labels], dtype=object).T.copy()
            side.axes.append(Axis("", "", axis.kind, found, role="metric"))
            return


def _best_cuts(
    labels: list[str], metric_last: bool, names_a_metric: Callable[[str], bool]
) -> dict[str, tuple[str, str]]:
    """Labels as (name, metric). Of the ways to cut "SVM_log_loss", the one whose name most labels share."""
    ways = {label: dict(_cuts(label, metric_last)) for label in labels}
    shared = Counter(name for own in ways.values() for name in own if names_a_metric(own[name]))
    cut = {}
    for label, own in ways.items():
        if name := max(own.keys() & shared.keys(), key=lambda n: (shared[n], len(n)), default=""):
            cut[label] = name, own[name]
    return cut


def _cuts(title: str, metric_last: bool) -> list[tuple[str, str]]:
    """Each way to read a title as (name, metric)."""
    if metric_last and (found := re.fullmatch(r"(.+?) ?[(\[]([^()\[\]]+)[)\]]", title)):
        return [(found[1], found[2])]
    sides = [(title[: joint.start()], title[joint.end() :]) for joint in _JOINT.finditer(title)]
    cuts = sides if metric_last else [(name, metric) for metric, name in sides]
    # A number or a size is part of the name: "GPT-4 acc" is not GPT's "4 acc", nor is "S acc" a metric.
    return [(name, metric) for name, metric in cuts if name and not re.match(r"(?i)$|\d|s\b", metric)]


def choose_metric(cross: Crosstab, log: ReadingLog) -> None:
    """Afterwards the scores are of one metric, unless each data set has its own."""
    _clear_level_titles(cross)
    for axis in cross.having("", "split"):
        if _lists_metrics(axis, cross, log):
            axis.role = "metric"
    if len(cross.columns.free) == len(cross.columns.axes) == 1 and _is_long(cross, log):
        cross.columns.axes[0].role = "metric"
    if name := log.options.score_column:
        _keep_score_column(name, cross)
    listing = cross.having("metric")
    # --metric settles the axes that have it. Another, such as train and test, is settled by --exclude.
    wanted = log.options.metric
    exact = [axis for axis in listing if wanted and fold(wanted) in map(fold, {*axis.labels})]
    served = exact or [axis for axis in listing if fitting(axis.labels, wanted)][:1]
    for axis in listing:
        if count([axis]) > 1 and (axis in served or not _has_one_for_each(axis, cross)):
            _keep_one(axis, _chosen(axis, served, cross, log), cross, log)


def fitting(names: Iterable[str], wanted: str | None) -> list[str]:
    """The names that --metric may mean: itself, or else an alias of it, or else a longer title."""
    if not wanted:
        return []
    names = [name for name in dict.fromkeys(names) if name]
    return (
        [name for name in names if fold(wanted) in (fold(name), fold(without_prefix(name)))]
        or [name for name in names if metrics.same_metric(name, wanted)]
        or [name for name in names if {*words(wanted)} <= {*words(name)}]
    )


def metric_in(heading: str) -> str:
    """``RMSE`` for ``Regression (RMSE)``. Empty if no phrase of the heading is a metric."""
    return next((phrase.strip() for phrase in re.split(r"[():,]", heading) if metrics.is_metric(phrase)), "")


def _clear_level_titles(cross: Crosstab) -> None:
    """In a corner of "Models" over "Metric", each word titles its own row of the header."""
    if len(cross.columns.axes) > 1 and any(map(metrics.is_metric, cross.columns.axes[-1].labels)):
        for axis in cross.rows.having("metric"):
            axis.role, axis.title = "", ""


def _lists_metrics(axis: Axis, cross: Crosstab, log: ReadingLog) -> bool:
    labels = axis.distinct
    if axis.kind in ("table", "numbers") or axis.stated or cross.from_run or names_a_setting(axis.title):
        return False
    if len(labels) > 1 and all(map(_is_part_of_the_data, labels)):
        return True
    if axis.role == "split" or is_stated_as_names(axis, cross, log):
        return False
    if fold(log.options.metric or "?") in map(fold, axis.labels):
        return True
    if axis.kind == "headings":
        return len({*map(metric_in, labels)} - {""}) > 1
    if axis.kind == "names" and len(labels) < 2:
        return False
    n_known = sum(metrics.is_metric(x) or metrics.is_generic(x) or _is_part_of_the_data(x) for x in labels)
    # Beside another axis, half of the labels will do, since the names have a place already.
    return 2 * n_known + (len(cross.side_of(axis).free) > 1) > max(len(labels), 1)


def _is_part_of_the_data(label: str) -> bool:
    return fold(label) in PARTS_OF_THE_DATA


def _is_long(cross: Crosstab, log: ReadingLog) -> bool:
    """Whether each row is one run, so that the columns are what was measured of it."""
    options, titles = log.options, cross.columns.axes[0].labels
    if options.layout == "wide":
        return False
    if options.layout == "long" or options.select_by or options.score_column or cross.from_tracker:
        return True
    naming = [axis for axis in cross.rows.having("", "dataset", "method") if axis.kind == "names"]
    if not any(
        are_crossed([first], [second]) for first in naming for second in naming if first is not second
    ):
        return cross.from_run
    if cross.titled("method") and cross.titled("dataset") and any(map(metrics.is_generic, titles)):
        return True
    return any(map(metrics.is_metric, titles)) or (len(titles) == 1 and not log.several_tables)


def _keep_score_column(name: str, cross: Crosstab) -> None:
    header = cross.columns.axes[-1]
    chosen = np.array([fold(label) == fold(name) for label in header.labels])
    if not chosen.any():
        if (column := column_named(name, cross.table)) is None:
            raise no_column(name, "--score-column", cross.table)
        chosen = cross.columns.positions == column
    if not chosen.any():
        raise AuditError(f"{cross.source}: column {name!r} holds no scores. Give --score-column another.")
    _keep_columns(chosen, cross)


def _keep_columns(chosen: np.typing.NDArray[np.bool_], cross: Crosstab) -> None:
    """In long form the other columns describe the rows: they may be settings, or scores to select by."""
    if len(cross.columns.axes) == 1 and cross.columns.having("metric"):
        cross.rows.axes += [
            cross.column_axis(column, "numbers") for column in cross.columns.positions[~chosen]
        ]
    cross.columns.keep(chosen)
    _refuse_mixed_column(cross)


def _refuse_mixed_column(cross: Crosstab) -> None:
    """A column such as ``result`` may copy the AUC on some rows, and the log loss on others."""
    title = cross.columns.axes[-1].labels[0]
    if len(cross.columns) > 1 or metrics.is_metric(title) or cross.rows.having("metric"):
        return
    own = cells.rough_numbers(cross.scores[:, 0])
    copies = {
        axis.title: own == cells.rough_numbers(axis.labels)
        for axis in cross.rows.free
        if axis.kind == "numbers" and metrics.is_metric(axis.title)
    }
    copied = {metrics.direction_of(name): name for name, equal in copies.items() if equal.sum() > 1}
    if len(copied) == 2 and np.any([*copies.values()], axis=0)[np.isfinite(own)].all():
        replaced = ("--score-column", "--metric", "--higher-is-better", "--lower-is-better")
        raise NeedsFlags(
            f"{cross.source}: {title!r} is {copied[True]!r} on some rows, where higher is better, and "
            f"{copied[False]!r} on others, where lower is. Compare them separately.",
            *(
                Fix(f"you mean {name!r}", ("--metric", name), replaced)
                for name in (copied[True], copied[False])
            ),
        )


def _has_one_for_each(axis: Axis, cross: Crosstab) -> bool:
    """Whether each data set has a single metric, so that there is nothing to choose."""
    side = cross.side_of(axis)
    datasets = side.having("dataset") or [*filter(None, [side.main_axis("dataset")])]
    return bool(datasets) and count([*datasets, axis]) == count(datasets)


def _chosen(axis: Axis, served: list[Axis], cross: Crosstab, log: ReadingLog) -> str:
    wanted = log.options.metric
    names = fitting(axis.labels, wanted) if axis in served else _rivals(axis, cross, log)
    of_the_data = all(map(_is_part_of_the_data, names))
    misses = wanted and not served and not of_the_data
    if len(names) == 1 and not (misses and metrics.is_metric(names[0])):
        return names[0]
    # Test scores are likelier to be meant, and training scores or costs less likely.
    offered = sorted(
        names, key=lambda name: (is_cost(name), "train" in words(name), "test" not in words(name))
    )[:_MOST_OFFERED]
    problem = f"{cross.source} holds several metrics: {some(quoted(names))}."
    if misses:
        problem = f"{cross.source} has no metric {wanted!r}. {suggest(str(wanted), names)}"
    if of_the_data:
        problem = f"{cross.source} mixes scores on {some(quoted(names))}."
    if of_the_data or (served and axis not in served):
        others = [each("--exclude", (name for name in axis.distinct if name != own)) for own in offered]
        raise NeedsFlags(
            problem, *(Fix(f"you mean {own!r}", x) for own, x in zip(offered, others, strict=True))
        )
    raise NeedsFlags(problem, *(Fix(f"you mean {name!r}", ("--metric", name)) for name in offered))


def _rivals(axis: Axis, cross: Crosstab, log: ReadingLog) -> list[str]:
    """The labels that could be meant, where --metric names none."""
    names = [name for name in dict.fromkeys(axis.labels) if name]
    if cross.columns.axes != [axis]:
        return axis.distinct or names
    names = [name for name in names if not names_a_setting(name)] or names
    if log.options.select_by:
        names = _scored_after_selecting(names, log.options.select_by)
    generic = list(filter(metrics.is_generic, names))
    if generic and (cross.rows.having("metric") or not any(map(metrics.is_metric, names))):
        return generic
    # A column of counts has whole numbers. Any other may hold a metric that is not known.
    fractional = axis.labels[[any(map(cells.is_fraction, line[:100])) for line in cross.scores.T]]
    others = {*fractional} - {*filter(is_summary, names)}
    return [name for name in names if metrics.is_metric(name) or name in others] or names


def _scored_after_selecting(names: list[str], by: str) -> list[str]:
    """The test scores, in the metric that selects if there is such a one."""
    if tests := [name for name in names if "test" in words(name)]:
        return [
            name for name in tests if metrics.same_formula(without_prefix(name), without_prefix(by))
        ] or tests
    return [name for name in names if name not in fitting(names, by)] or names


def _keep_one(axis: Axis, chosen: str, cross: Crosstab, log: ReadingLog) -> None:
    """Lines without a label stay, as under a title that is as tall as the header."""
    others = [name for name in dict.fromkeys(axis.labels) if name not in (chosen, "")]
    kept = ~np.isin(axis.labels, others)
    if axis.kind == "header":
        _keep_columns(kept, cross)
    else:
        cross.rows.keep(kept)
    if len(cross.columns.axes) > 1 or axis.kind != "header":
        log.set_aside(cross.source, "metric", quoted(others))
