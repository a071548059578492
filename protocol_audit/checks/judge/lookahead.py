"""Changes the later part of a series. The forecasts before it must stay the same."""

from dataclasses import replace

import numpy as np

from protocol_audit.checks.judge.blame import guilty_site
from protocol_audit.checks.judge.comparison import prediction_changes
from protocol_audit.checks.judge.experiments import LATER_PART, CutOff, Run, counterpart, is_present, repeats
from protocol_audit.checks.judge.issue import Issue, Note
from protocol_audit.checks.judge.leaks import preparation_warnings
from protocol_audit.checks.judge.reported import Reading
from protocol_audit.checks.judge.splits import RowValues, Split
from protocol_audit.checks.records import TABLE_SHIFT, Array, Change, Column, Evaluation, Rows, Trace

# Columns with no more values than a month has days are calendars and plans, which are known in advance.
_KNOWN_IN_ADVANCE = 31
# A cut needs a few forecasts before it, and a few values after it to trade.
_FEWEST_ROWS = 6
# A scaler fitted on all rows moves every forecast a little. A look-ahead moves the last one by far more.
_STANDS_OUT = 20
# These put a later row's value in the place of an earlier one, which supposes an order in time.
_FROM_LATER_ROWS = ("shift", "bfill", "backfill", "interpolate", "fillna")


def is_forecast(trace: Trace, own: Evaluation) -> bool:
    """Without `--time`, smoothing a signal from both sides is no leak unless something is being forecast."""
    leads = {step.site for step in trace.steps if step.kind == "lead" and own.steps >> step.site & 1}
    takes_later_rows = any(trace.sites[site].name in _FROM_LATER_ROWS for site in leads)
    return own.lagged or own.labels.home is not None or takes_later_rows


def order_of_rows(trace: Trace, splits: list[Split]) -> RowValues | None:
    """The order in time that the script implies: that of its scored rows, if training rows come first."""
    rows = _span(splits)
    if len(rows) < _FEWEST_ROWS or len(np.unique(rows >> TABLE_SHIFT)) > 1:
        return None
    steps = np.diff(rows)
    columns = [column for column in trace.columns if column.table == rows[0] >> TABLE_SHIFT]
    is_steady = ((steps > 0).all() or (steps < 0).all()) and abs(steps).max() <= 5 * np.median(abs(steps))
    if not columns or not is_steady:
        return None
    order = RowValues(columns[0].rows, np.sign(steps[0]) * _periods(columns))
    for split in _last(splits):
        if split.fit and (order.at(split.training.rows) > order.at(split.scored.rows).min()).any():
            return None
    return order


def _periods(columns: list[Column]) -> Array:
    """Rows of one period, such as all shops on one day, stand together and share a number."""
    size = len(columns[0].values)
    for column in columns:
        runs = np.cumsum(np.append(0, column.values[1:] != column.values[:-1]))
        if _KNOWN_IN_ADVANCE < runs[-1] + 1 == len(np.unique(column.values)) <= size / 2:
            return runs.astype(float)
    return np.arange(size, dtype=float)


def _last(splits: list[Split]) -> list[Split]:
    """The splits among whose rows to cut: the last fold or, in a walk forward, all steps."""
    return splits if len(splits[-1].scored.rows) < _FEWEST_ROWS else splits[-1:]


def _span(splits: list[Split]) -> Rows:
    return np.concatenate([split.scored.rows for split in _last(splits)])


def probe(
    reading: Reading, results: list[list[Split]], order: RowValues, run: Run, declared: bool
) -> Issue | Note | None:
    """One run serves all results with the same scored rows. None if it could not be made."""
    splits = [split for result in results for split in _last(result)]
    target = [c for c in splits[-1].evaluation.labels.columns if not np.isnan(order.at(c.rows)).all()]
    measured = _measured(reading.trace, splits, order)
    at_gap, elsewhere = (_cut(_span(results[-1]), order, target + measured, gap) for gap in (True, False))
    if at_gap is None or elsewhere is None or not target + measured:
        return None

    def change(columns: list[Column], cut: float) -> Issue | Note | None:
        return _change_later_values(reading, splits, order, run, columns, cut)

    outcome = change(target + measured, at_gap)
    if not (target and measured) or isinstance(outcome, Note):
        return outcome
    if outcome is None:
        return change(target, at_gap)  # the script may sort or split by what looked like a measurement
    if declared or outcome.rule != "look-ahead":
        return outcome
    # Tomorrow's weather beside today's sales may be a forecast of it, unless the user says that time counts.
    # A script whose labels are tomorrow's says so itself, and then only the filling of gaps is in doubt.
    if splits[-1].evaluation.labels.spans:
        only_fills = at_gap != elsewhere and isinstance(change(target + measured, elsewhere), Note)
        if not only_fills:
            return outcome
    if isinstance(change(target, at_gap), Note):
        return replace(outcome, rule="possible-look-ahead", cause="later-covariates")
    return outcome


def _change_later_values(
    reading: Reading, splits: list[Split], order: RowValues, run: Run, columns: list[Column], cut: float
) -> Issue | Note | None:
    """Scramble these columns after the cut. If earlier forecasts change, find the line that let them."""
    changes = tuple(_scrambled(column, order, cut) for column in columns)
    trace = run(changes)
    found = _compare(reading, splits, order, cut, trace)
    if not isinstance(found, Issue) or found.entry is None:
        return found
    own = reading[found.entry.number]
    if not repeats(run, own):
        return Issue("not-repeatable", "unrepeatable", own.site, found.entry)

    def closes(cut_off: CutOff) -> bool:
        return isinstance(_compare(reading, splits, order, cut, run(changes, cut_off=cut_off)), Note)

    if (site := guilty_site(reading.trace, trace, own, closes)) is None:
        return replace(found, facts=found.facts | {"name": "A line that could not be found"})
    return replace(found, site=site)


def _compare(
    reading: Reading, splits: list[Split], order: RowValues, cut: float, trace: Trace
) -> Issue | Note | None:
    others = [other for split in splits if (other := counterpart(split.evaluation, trace)) is not None]
    if len(others) < len(splits):
        return None
    unchanged = set[int]()
    for split, other in zip(splits, others, strict=True):
        own = split.evaluation
        assert own.anchors is not None
        times = order.at(own.anchors)
        earlier = (times <= cut) & np.isin(own.anchors, split.scored.rows)
        changed = prediction_changes(own, other) & earlier
        if changed.any() and not _is_preparation(reading, split, other, np.where(earlier, times, np.nan)):
            facts = {"predictions_changed": int(changed.sum())}
            return Issue("look-ahead", "later-values", entry=split.entry, facts=facts)
        unchanged.update(own.anchors[earlier & ~changed].tolist())
    return Note("no-look-ahead", {"rows": len(unchanged)}) if unchanged else None


def _measured(trace: Trace, splits: list[Split], order: RowValues) -> list[Column]:
    """The columns of measurements that the predictions are made from, other than the target."""
    target, measured = splits[-1].evaluation.labels.columns, []
    for column in trace.columns:
        is_used = any(column.bit & split.evaluation.columns for split in splits)
        if column.values.dtype.kind != "f" or not is_used or any(column is other for other in target):
            continue
        times = order.at(column.rows)
        steps = np.diff(column.values[np.argsort(times, kind="stable")])
        is_clock = (steps >= 0).all() or (steps <= 0).all()
        if len(np.unique(column.values)) > _KNOWN_IN_ADVANCE and not is_clock and not np.isnan(times).all():
            measured.append(column)
    return measured


def _cut(rows: Rows, order: RowValues, series: list[Column], at_gap: bool) -> float | None:
    """The last time to leave alone: just past the middle of the scored rows.

    With `at_gap`, it is that of a missing value if there is one, since that may be filled from later rows.
    """
    times = np.unique(order.at(rows))
    times = times[~np.isnan(times)][:-2]
    gaps = [order.at(column.rows[~is_present(column.values)]) for column in series]
    is_wanted = np.isin(times, np.concatenate([np.empty(0), *gaps])) == at_gap
    times = times[is_wanted] if is_wanted.any() else times
    return float(times[int(LATER_PART * len(times))]) if len(times) else None


def _scrambled(column: Column, order: RowValues, cut: float) -> Change:
    """The later values trade places, which keeps their mean and range. The first gets the least alike."""
    times = order.at(column.rows)
    positions = np.flatnonzero((times > cut) & is_present(column.values))
    positions = positions[np.argsort(times[positions], kind="stable")]
    donors = np.random.default_rng(0).permutation(positions)
    if len(positions):
        values, first = column.values[donors], column.values[positions[0]]
        farthest = int(np.argmax(abs(values - first) if values.dtype.kind == "f" else values != first))
        donors[[0, farthest]] = donors[[farthest, 0]]
    return Change(column, positions, donors)


def _is_preparation(reading: Reading, split: Split, other: Evaluation, times: Array) -> bool:
    """Whether preprocessing on all rows, which has its own warning, explains how the forecasts moved."""
    own = split.evaluation
    if not preparation_warnings(reading, split.entry):
        return False
    before, after = (e.predictions if own.margins is None else e.margins for e in (own, other))
    if before is None or after is None or before.shape != after.shape or before.dtype.kind != "f":
        return True
    sizes = abs(after - before).reshape(len(before), -1).max(axis=1)
    first_half = sizes[times <= np.nanmedian(times)]
    return bool(sizes[times == np.nanmax(times)].max() <= _STANDS_OUT * first_half.max())
