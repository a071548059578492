"""Leaks that lie in the split: scored rows with kin in training, by group, time, window or content."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from protocol_audit.checks.judge import declared, related_rows
from protocol_audit.checks.judge.experiments import Run, contrary, moves, positions_in
from protocol_audit.checks.judge.issue import Issue
from protocol_audit.checks.judge.related_rows import Compute
from protocol_audit.checks.judge.splits import RowValues, Split, label_columns, splitting_site
from protocol_audit.checks.records import Array, Change, RunPlan, Trace, Windows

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
        yield shared_groups(declared.groups(trace, plan.groups, splits[-1]), plan.groups, splits)
    if plan.time:
        yield _later_rows(declared.times(trace, plan.time, splits[-1]), plan.time, splits)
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
