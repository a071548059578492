"""Which repair closes which leak, and why some leaks have none."""

from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from protocol_audit.checks.judge import kinship, related_rows
from protocol_audit.checks.judge.issue import Issue
from protocol_audit.checks.judge.reported import Reading, share, union
from protocol_audit.checks.judge.splits import RowValues, Split, splits_by_result
from protocol_audit.checks.records import POSITION, Evaluation, RunPlan, bits

Kind = Literal["nest", "defer", "copies", "kin", "forwards", "withhold", "blind"]
KINDS: tuple[Kind, ...] = get_args(Kind)
"""In the order of the waterfall. Blinding comes last, since it closes every leak through the labels."""

# Windows overlap only at the edges of blocks as long as these.
_BLOCKS = 10
_BLINDABLE = (
    *("features-from-scored-labels", "depends-on-scored-labels", "chosen-on-scored-rows"),
    *("stopped-on-scored-rows", "search-score-reported"),
)


class NoNumber(Exception):
    """The honest score cannot be had. `report/wording.py` has a sentence for each reason."""

    def __init__(self, reason: str, **facts: Any) -> None:
        super().__init__(reason)
        self.reason, self.facts = reason, facts


@dataclass(frozen=True)
class Repair:
    kind: Kind
    site: int = 0
    """The call that it stands in for. For other splits, the one that is blamed for the present ones."""
    values: RowValues | None = None
    """For other splits: the group or the time of each row."""
    by_group: bool = False
    """These are the groups that the user declared."""


@dataclass(frozen=True)
class Mending:
    """Several repairs together."""

    nested: frozenset[int] = frozenset()
    deferred: frozenset[int] = frozenset()
    kin: RowValues | None = None
    forwards: bool = False
    split_at: int = 0
    has_copies: bool = False
    withheld: frozenset[int] = frozenset()
    blinded: bool = False

    def plus(self, repair: Repair) -> "Mending":
        match repair.kind:
            case "nest":
                return replace(self, nested=self.nested | {repair.site})
            case "defer":
                return replace(self, deferred=self.deferred | {repair.site})
            case "withhold":
                return replace(self, withheld=self.withheld | {repair.site})
            case "blind":
                return replace(self, blinded=True)
            case "copies":
                # Copies share their row's group and time, so any other splits keep them together too.
                return replace(self, has_copies=True, kin=self.kin or repair.values)
            case _:
                return replace(
                    self, kin=repair.values, forwards=repair.kind == "forwards", split_at=repair.site
                )


def repairs_for(issue: Issue, reading: Reading, plan: RunPlan) -> list[Repair]:
    """The repairs that may close a leak, the most exact first. Raises `NoNumber` if there is none."""
    assert issue.entry is not None
    own, call = reading[issue.entry.number], reading.trace.sites[issue.site].name
    if issue.rule == "look-ahead":
        raise NoNumber("future-feature")
    if own.predictions is None:
        return [_nesting(issue, reading)]
    if issue.rule == "resampled-before-split" and call == "fit_resample":
        return [Repair("defer", issue.site)]
    if issue.cause == "blended":
        raise NoNumber("made-up-rows")
    if issue.rule == "scored-rows-in-training":
        return [_withholding_from_model(reading, issue.entry.number)]
    if issue.rule not in _BLINDABLE:
        return [_other_splits(issue, reading, plan)]
    _refuse_unless_blindable(issue, reading)
    is_step = issue.cause != "stopping" and any(fit.site == issue.site for fit in reading.trace.fits)
    is_withholdable = is_step and call in ("fit", "fit_transform")
    return [Repair("withhold", issue.site), Repair("blind")] if is_withholdable else [Repair("blind")]


def _nesting(issue: Issue, reading: Reading) -> Repair:
    assert issue.entry is not None
    search = reading.fits(reading[issue.entry.number].models)[0]
    searches = sum(fit.kind == "search" for fit in reading.trace.fits)
    is_best_of_searches = searches > 1 and (issue.entry.claim.picked_at or reading.trace.choices)
    if search.kind != "search" or reading.trace.sites[search.site].name != "fit" or is_best_of_searches:
        raise NoNumber("no-predictions")
    return Repair("nest", search.site)


def _withholding_from_model(reading: Reading, number: int) -> Repair:
    fits = reading.fits(reading[number].models)
    fit = max(fits, key=lambda fit: share(reading.rows(number), fit.label_rows))
    if reading.trace.sites[fit.site].name != "fit":
        raise NoNumber("repair-ineffective")
    return Repair("withhold", fit.site)


def _refuse_unless_blindable(issue: Issue, reading: Reading) -> None:
    assert issue.entry is not None
    own = reading[issue.entry.number]
    if issue.cause == "filtered-by-errors" or issue.facts.get("other_rows") or _picks_rows(issue, reading):
        raise NoNumber("rows-chosen")
    if is_series(own):
        raise NoNumber("labels-are-lags")
    # A false label would become a false feature, which is worse than the lack of one.
    if issue.cause == "column-from-label" or _only_features_moved(issue, reading):
        raise NoNumber("way-unknown" if issue.cause == "line-unknown" else "label-is-feature")


def _only_features_moved(issue: Issue, reading: Reading) -> bool:
    """Whether labels got into single rows' features, by a way that the trace does not show."""
    assert issue.entry is not None
    if issue.rule != "depends-on-scored-labels":
        return False
    own, steps = reading[issue.entry.number], reading.trace.steps
    sums_up_rows = any(s.site == issue.site and s.kind in ("statistic", "evaluation") for s in steps)
    return own.lagged or (own.by_library and issue.facts.get("same_model", False) and not sums_up_rows)


def is_series(own: Evaluation) -> bool:
    return own.labels.spans or own.labels.home is not None or (own.lagged and own.from_neighbours)


def _picks_rows(issue: Issue, reading: Reading) -> bool:
    """Whether the reported score won against scores on other rows, as the best of several splits does."""
    assert issue.entry is not None
    own = issue.entry.claim.scores
    reported = {reading.rows(number).tobytes() for number in bits(own)}
    rivals = {number for c in reading.trace.choices if c.scores & own for number in bits(c.scores)}
    return any(reading.rows(number).tobytes() not in reported for number in rivals)


def _other_splits(issue: Issue, reading: Reading, plan: RunPlan) -> Repair:
    assert issue.entry is not None
    trace, found = reading.trace, splits_by_result(reading, [issue.entry])
    if not found:
        raise NoNumber("repair-ineffective")
    split = found[0][-1]
    if issue.rule == "groups-on-both-sides" and plan.groups:
        return Repair("kin", issue.site, kinship.declared_groups(trace, plan.groups, split), by_group=True)
    if issue.rule == "trained-on-later-rows" and plan.time:
        return Repair("forwards", issue.site, kinship.declared_times(trace, plan.time, split))
    if issue.rule == "duplicate-rows":
        return Repair("kin", issue.site, related_rows.copies(trace, found[0]))
    positions = positions_of(split)
    if issue.cause == "copied":
        return Repair("copies", values=positions)
    if split.evaluation.lagged or split.evaluation.labels.home is not None:
        return Repair("forwards", issue.site, positions)
    blocks = positions.numbers * _BLOCKS // (positions.numbers.max() + 1)
    return Repair("kin", issue.site, RowValues(positions.rows, blocks))


def positions_of(split: Split) -> RowValues:
    """Each row's position in its file, for the labels and for features that were loaded apart from them."""
    labelled = union(column.rows for column in split.evaluation.labels.columns)
    if not len(labelled):
        raise NoNumber("rows-lost")
    features = (split.scored.rows[0] & ~POSITION) + (labelled & POSITION)
    rows = np.concatenate([labelled, features])
    return RowValues(rows, (rows & POSITION).astype(float))
