"""Leaks that lie in the split: scored rows with kin in training, by group, time, window or content."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from protocol_audit.checks.judge import related_rows
from protocol_audit.checks.judge.experiments import Run, contrary, is_present, moves, positions_in
from protocol_audit.checks.judge.issue import Issue
from protocol_audit.checks.judge.related_rows import Compute
from protocol_audit.checks.judge.splits import RowValues, Split, label_columns, splitting_site
from protocol_audit.checks.records import Array, Change, Rows, RunPlan, Trace, Windows, column_of

# A split in time has overlaps only at its edge. In a random one, half of the windows or more have them.
_MANY_WINDOWS = 1 / 3


@dataclass
class Kinship:
    rule: str
    scored: list[Array]
    """For each split, which scored rows have kin in training."""
    facts: dict[str, Any]
    kin: Callable[[Split], Array]
    """Which training rows of a split those are."""

    def counts(self) -> dict[str, Any]:
        scored = np.concatenate(self.scored)
        return {"rows": int(scored.sum()), "scored": len(scored), "share": float(scored.mean())}


def find(trace: Trace, splits: list[Split], plan: RunPlan, run: Run | None, compute: Compute) -> Issue | None:
    """The first kinship that the model is shown to learn from. Without `run`, no experiment is made."""
    for kinship in _suspects(trace, splits, plan, compute):
        found = [pair for pair in zip(splits, kinship.scored, strict=True) if pair[1].any()]
        if not found:
            continue
        split, _ = found[-1]
        learned = split.certain or (None if run is None else _learns_from(trace, split, kinship, run))
        facts, site = kinship.facts | kinship.counts(), splitting_site(trace, split)
        if learned is None:
            return Issue("suspected", "kin-unsettled", site, split.entry, facts)
        if learned:
            return Issue(kinship.rule, kinship.rule, site, split.entry, facts)
    return None


def _suspects(trace: Trace, splits: list[Split], plan: RunPlan, compute: Compute) -> Iterator[Kinship]:
    if plan.groups:
        yield shared_groups(declared_groups(trace, plan.groups, splits[-1]), plan.groups, splits)
    if plan.time:
        yield _later_rows(declared_times(trace, plan.time, splits[-1]), plan.time, splits)
    own = splits[-1].evaluation
    cut = {s: w for s, w in trace.windows.items() if w.step < w.width and own.steps >> s & 1}
    for site in sorted(cut, key=lambda site: -cut[site].width):
        if (kinship := _overlapping(site, cut[site], splits)).counts()["share"] > _MANY_WINDOWS:
            yield kinship
    # A sample of a series is more than its own row, and equal readings are common.
    is_series = own.labels.spans or (own.from_neighbours and (own.lagged or bool(cut)))
    if not is_series and (copies := related_rows.copies(trace, splits, compute)) is not None:
        scored = [_has_copy(copies, split) for split in splits]
        facts = {"loaded_at": own.labels.columns[0].site}
        yield Kinship("duplicate-rows", scored, facts, lambda split: np.ones(len(split.training.rows), bool))


def _has_copy(copies: RowValues, split: Split) -> Array:
    """A row that itself stands on both sides is a leak of another kind, which the probes name."""
    scored, training = split.scored.rows, split.training.rows
    return np.isin(copies.at(scored), copies.at(training)) & ~np.isin(scored, training)


def shared_groups(groups: RowValues, name: str, splits: list[Split]) -> Kinship:
    return Kinship(
        "groups-on-both-sides",
        [np.isin(groups.of(split.scored), groups.of(split.training)) for split in splits],
        {"column": name},
        lambda split: np.isin(groups.of(split.training), groups.of(split.scored)),
    )


def _later_rows(times: RowValues, name: str, splits: list[Split]) -> Kinship:
    """Rows of the same time may stand on both sides."""
    return Kinship(
        "trained-on-later-rows",
        [times.of(s.scored) < np.fmax.reduce(times.of(s.training), initial=-np.inf) for s in splits],
        {"column": name},
        lambda split: times.of(split.training) > np.fmin.reduce(times.of(split.scored)),
    )


def _overlapping(site: int, windows: Windows, splits: list[Split]) -> Kinship:
    """Only a later training window counts, since a forecast rightly shares values with earlier ones."""
    # Each row's place along the first series that holds it, with different series far apart.
    starts = np.cumsum([0, *(len(rows) + windows.width for rows in windows.series)])
    along = [start + np.arange(len(rows)) for start, rows in zip(starts, windows.series, strict=False)]
    places = RowValues(np.concatenate(windows.series[::-1]), np.concatenate(along[::-1]))
    return Kinship(
        "overlapping-windows",
        [_is_followed(places.of(s.scored), places.of(s.training), windows.width) for s in splits],
        {"width": windows.width, "cut_at": site},
        lambda split: _is_followed(-places.of(split.training), -places.of(split.scored), windows.width),
    )


def _is_followed(places: Array, others: Array, width: int) -> Array:
    """For each place, whether one of the others follows it by less than `width`."""
    others = np.append(np.sort(others[~np.isnan(others)]), np.inf)
    following = others[np.searchsorted(others, places, side="right").clip(max=len(others) - 1)]
    return np.asarray(following - places < width)


def _learns_from(trace: Trace, split: Split, kinship: Kinship, run: Run) -> bool | None:
    """Where the training rows were not seen for sure, change the labels of the kin and watch."""
    kin, changes = np.setdiff1d(split.training.label_rows[kinship.kin(split)], split.scored.label_rows), []
    for column in label_columns(trace, split.evaluation.labels):
        positions = positions_in(column, kin)
        changes.append(Change(column, positions, contrary(column.values)[positions]))
    return moves(run, split.evaluation, tuple(changes), split.scored.label_rows) if changes else None


class Unreadable(Exception):
    """The times cannot be put in order. The argument is one of them."""


def declared_groups(trace: Trace, name: str, split: Split) -> RowValues:
    """The column that `--groups` names, as one number for each row."""
    if name in trace.declared:
        return RowValues.of_names(_aligned(trace.declared[name], split))
    import pandas as pd

    from protocol_audit.datasets.related_rows import group_values

    column, pairs = column_of(name), []
    for rows, texts in _aligned(trace.declared[column], split):
        found = group_values(pd.DataFrame({column: texts}), name)
        assert found is not None
        pairs.append((rows, found[1].to_numpy().astype(str)))
    return RowValues.of_names(pairs)


def declared_times(trace: Trace, name: str, split: Split) -> RowValues:
    """The same for `--time`."""
    pairs = _aligned(trace.declared[name], split)
    # The script's own reading of its dates is better than a guess.
    parsed = [rows for rows, values in pairs if values.dtype.kind == "M"]
    pairs = [p for p in pairs if p[1].dtype.kind == "M" or not any(np.isin(p[0], r).any() for r in parsed)]
    numbers = [_numbers(values) for _, values in pairs]
    return RowValues(np.concatenate([rows for rows, _ in pairs]), np.concatenate(numbers))


def _aligned(pairs: list[tuple[Rows, Array]], split: Split) -> list[tuple[Rows, Array]]:
    """A column in a file of its own goes with the labels by position, if it is just as long."""
    scored = np.concatenate([split.scored.rows, split.scored.label_rows])
    if any(np.isin(scored, rows).any() for rows, _ in pairs):
        return pairs
    columns, values = split.evaluation.labels.columns, pairs[-1][1]
    return [(column.rows, values) for column in columns if len(column.values) == len(values)] or pairs


def _numbers(values: Array) -> Array:
    if values.dtype.kind == "f":
        return values
    dates = values if values.dtype.kind == "M" else _dates(values)
    return np.where(np.isnat(dates), np.nan, dates.astype("datetime64[us]").astype(float))


def _dates(texts: Array) -> Array:
    """Day and month may stand in either order, as long as only one of them fits or both sort alike."""
    import pandas as pd

    present, readings = is_present(texts), []
    for options in ({"format": "ISO8601"}, {"dayfirst": False}, {"dayfirst": True}):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            dates = pd.to_datetime(texts, errors="coerce", utc=True, **options).tz_localize(None).to_numpy()
        if not np.isnat(dates[present]).any():
            if "format" in options:
                return np.asarray(dates)
            readings.append(np.asarray(dates))
    if len({np.argsort(dates, kind="stable").tobytes() for dates in readings}) != 1:
        raise Unreadable(str(texts[present][0]))
    return readings[0]
