"""Scores a repaired script, in as many runs as its repairs need."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from protocol_audit.checks.judge.comparison import differs
from protocol_audit.checks.judge.experiments import is_present, positions_in
from protocol_audit.checks.judge.reported import union
from protocol_audit.checks.judge.splits import RowValues
from protocol_audit.checks.records import (
    MOST_CLASSES,
    Array,
    Change,
    Column,
    Evaluation,
    Rows,
    among,
    known,
)
from protocol_audit.checks.sizing.formula import Formula, Shown
from protocol_audit.checks.sizing.repairs import Mending, NoNumber
from protocol_audit.checks.sizing.script import MOST_RUNS, Script
from protocol_audit.stats import Estimate, Interval

# Another hold-out set, or other false labels, give another figure. A few draws steady it.
_MOST_DRAWS = 5
_JACKKNIFE_BLOCKS = 20


@dataclass(frozen=True)
class Piece:
    """One run's contribution: the predictions for `rows`, which `base` scores against their true labels."""

    draw: int
    base: Shown
    shown: Shown
    rows: Rows


@dataclass(frozen=True)
class ScoredFold:
    rows: Rows
    labels: Array
    answers: Array


class Measurement:
    """The runs of the script under one set of repairs."""

    def __init__(self, script: Script, mending: Mending, draws: int | None = None) -> None:
        """`draws` is by default as many as the allowance of runs pays for."""
        self.script, self.mending, self.pieces = script, mending, list[Piece]()
        base = script.base(mending)
        runs = len(script.parts(base, mending))
        is_hold_out = len(script.folds(base, mending)) == 1
        varies = mending.blinded or (mending.kin is not None and not mending.forwards)
        affordable = min(_MOST_DRAWS, max(1, MOST_RUNS // runs)) if is_hold_out and varies else 1
        self.draws = draws or affordable
        self.parts = runs
        for draw in range(self.draws if varies else 1):
            self.pieces += self._draw(draw)

    def _draw(self, draw: int) -> Iterator[Piece]:
        script, mending = self.script, self.mending
        base = script.base(mending, draw)
        expected, rng = script.shown(base, mending), np.random.default_rng(draw)
        parts = script.parts(base, mending, draw)
        for at, part in enumerate(parts):
            if not (mending.blinded or mending.withheld):
                yield Piece(draw, expected, expected, part)
                continue
            changes = tuple(_blinding(column, part, rng) for column in script.columns if mending.blinded)
            # In time, the folds that follow are no more to be learned from than this one.
            is_in_time = (mending.forwards or script.plan.time) and not mending.blinded
            plan = script.plan_for(mending, draw, union(parts[at:]) if is_in_time else part)
            trace = script.run(replace(plan, changes=changes, recording=base.recording))
            shown = script.shown(trace, mending)
            if not mending.withheld <= trace.repaired:
                raise NoNumber("repair-ineffective")
            yield Piece(draw, expected, shown, part)

    def is_explained_by(self, formula: Formula) -> bool:
        return all(formula.reading(piece.shown) is not None for piece in self.pieces)

    def folds(self, formula: Formula) -> list[list[ScoredFold]]:
        """For each draw, the honest predictions in the folds that the script scores."""
        found: dict[tuple[int, bytes, int], list[ScoredFold]] = {}
        relabelled = False
        for piece in self.pieces:
            seen: list[bytes] = []
            for own in formula.reading(piece.shown) or ():
                truth = _counterpart(own, piece.base)
                rows, key = truth.labels.rows, truth.labels.rows.tobytes()
                relabelled |= bool(differs(truth.labels.values, own.labels.values).any())
                wanted = self._scorable(own, rows) & among(rows, piece.rows)
                fold = ScoredFold(rows[wanted], truth.labels.values[wanted], formula.answers(own)[wanted])
                found.setdefault((piece.draw, key, seen.count(key)), []).append(fold)
                seen.append(key)
        if self.mending.blinded and not relabelled:
            raise NoNumber("repair-ineffective")
        draws: dict[int, list[ScoredFold]] = {}
        for (draw, *_), pieces in found.items():
            columns = zip(*((piece.rows, piece.labels, piece.answers) for piece in pieces), strict=True)
            draws.setdefault(draw, []).append(ScoredFold(*map(np.concatenate, columns)))
        return list(draws.values())

    def _scorable(self, own: Evaluation, rows: Rows) -> Array:
        """Second copies are never scored, nor rows that no fold has predicted."""
        scorable = np.zeros(len(rows), bool)
        scorable[np.unique(rows, return_index=True)[1] if self.mending.has_copies else slice(None)] = True
        if own.parts is not None and own.models:
            scorable &= own.parts != 0
        return scorable


def _counterpart(own: Evaluation, base: Shown) -> Evaluation:
    """The evaluation of the same rows where they had their true labels."""
    for other in base.evaluations:
        is_lost = not len(known(own.labels.rows)) and own.moment == other.moment
        if np.array_equal(own.labels.rows, other.labels.rows) or is_lost:
            return other
    raise NoNumber("split-moved")


def _blinding(column: Column, rows: Rows, rng: np.random.Generator) -> Change:
    """These rows take their labels from other rows, so that their own can shape no prediction."""
    positions = positions_in(column, rows)
    donors = np.setdiff1d(np.flatnonzero(is_present(column.values)), positions)
    values = column.values[donors]
    if values.dtype.kind == "f" and len(np.unique(values)) > MOST_CLASSES:
        # A quantity near the mean tells the script as little as any other, and adds the least noise.
        donors = donors[np.argsort(abs(values - values.mean()))[: len(donors) // 5]]
    return Change(column, positions, rng.choice(donors, len(positions)))


def mean_score(
    formula: Formula, draws: list[list[ScoredFold]], keep: Callable[[Rows], Array] | None = None
) -> float:
    """The script's number for these predictions, averaged over the draws."""
    scores = []
    for folds in draws:
        kept = [(fold, slice(None) if keep is None else keep(fold.rows)) for fold in folds]
        scores.append(formula.score([(fold.labels[at], fold.answers[at]) for fold, at in kept]))
    return float(np.mean(scores))


def estimate(formula: Formula, draws: list[list[ScoredFold]], units: RowValues | None) -> Estimate:
    """The score with its 95% interval, by a jackknife that leaves out one block of scored rows at a time.

    Rows with the same value in `units` stay in one block, and so do rows with neighbouring values.
    """
    rows = known(np.concatenate([fold.rows for folds in draws for fold in folds]))
    values = np.full(len(rows), np.nan) if units is None else units.at(rows)
    if np.isnan(values).all():
        values = np.random.default_rng(0).permutation(len(rows))
    distinct, unit = np.unique(values, return_inverse=True)
    count = min(_JACKKNIFE_BLOCKS, len(distinct))
    blocks = RowValues(rows, unit * count // len(distinct))
    honest = mean_score(formula, draws)
    if count < 2:
        return Estimate(honest, None)
    without = np.array([mean_score(formula, draws, lambda r, b=b: blocks.at(r) != b) for b in range(count)])  # type: ignore[misc]
    reach = stats.t.ppf(0.975, count - 1) * np.sqrt((count - 1) * np.nanvar(without))
    low, high = max(honest - reach, formula.bounds[0]), min(honest + reach, formula.bounds[1])
    return Estimate(honest, Interval(float(low), float(high)) if np.isfinite(reach) else None)
