"""Works out which evaluations are the reported result, and which are only shown beside it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from protocol_audit.checks.records import Claim, Evaluation, Fit, Output, Rows, Trace, among, bits, known

# Scripts drop or add a few rows between a split and a fit, so sets of rows need only mostly agree.
_MOSTLY, _NEARLY_ALL = 0.9, 0.98
# Comparing every pair of evaluations is slow, and the final ones come last.
_LAST_MODELS = 40


@dataclass(frozen=True, eq=False)
class Reported:
    """An evaluation, with one of the numbers through which it left the script."""

    number: int
    output: Output
    claim: Claim


def share(rows: Rows, within: Rows) -> float:
    """The share of `rows` that are also in `within`."""
    return float(among(rows, within).mean()) if len(rows) else 0.0


def union(groups: Iterable[Rows | None]) -> Rows:
    return known(np.concatenate([np.empty(0, np.int64), *(rows for rows in groups if rows is not None)]))


class Reading:
    """A trace, with the sets of rows that judging it needs."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.rows = cache(self._rows)
        self.fitted = cache(self._fitted)

    def __getitem__(self, number: int) -> Evaluation:
        return self.trace.evaluations[number]

    def _rows(self, number: int) -> Rows:
        return known(self[number].labels.rows)

    def place(self, entry: Reported) -> tuple[object, ...]:
        """Where a score is computed and where it is shown, which its folds have in common."""
        return entry.output.site, entry.output.chain, self[entry.number].site

    def fits(self, mask: int) -> list[Fit]:
        return [self.trace.fits[number] for number in bits(mask)]

    def _fitted(self, models: int) -> Rows:
        """The rows whose labels these models were fitted on."""
        return union(fit.labels.rows for fit in self.fits(models) if fit.labels and not fit.weighted)

    def parts(self, number: int) -> list[tuple[int, Rows]]:
        """The positions that each set of models predicted."""
        evaluation = self[number]
        if evaluation.parts is None:
            return [(evaluation.models, np.arange(len(evaluation.labels.rows)))]
        positions: dict[int, list[int]] = {}
        for position, models in enumerate(evaluation.parts):
            positions.setdefault(models, []).append(position)
        return [(models, np.array(found)) for models, found in positions.items()]

    def fits_behind(self, number: int, rows: Rows) -> list[Fit]:
        """The models that predicted these rows. In a walk forward, later ones rightly learn from them."""
        is_asked, models = among(self[number].labels.rows, rows), 0
        for own, positions in self.parts(number):
            if is_asked[positions].any():
                models |= own
        return self.fits(models)

    def seen(self, number: int, inferred: bool = False) -> np.ndarray[tuple[int], np.dtype[np.bool_]]:
        """For each scored row, whether the model that predicted it was fitted on it."""
        rows = self[number].labels.rows
        seen = np.zeros(len(rows), bool)
        for models, positions in self.parts(number):
            if inferred or all(fit.certain for fit in self.fits(models)):
                seen[positions] = among(rows[positions], self.fitted(models))
        return seen

    def is_training_score(self, number: int) -> bool:
        evaluation = self[number]
        if evaluation.predictions is None or evaluation.parts is not None:
            return False
        return evaluation.trained or share(self.fitted(evaluation.models), self.rows(number)) > _NEARLY_ALL

    def is_held_out(self, number: int) -> bool:
        return self[number].predictions is not None and not self.is_training_score(number)

    def is_inner(self, number: int, outer: int) -> bool:
        """Whether the rows of one evaluation served to make the model of another, on rows of its own."""
        rows, outer_rows = self.rows(number), self.rows(outer)
        fits = self.fits(self[outer].models)
        used = union([self.fitted(self[outer].models), *(fit.watched for fit in fits)])
        if share(rows, used) < _MOSTLY or share(outer_rows, rows) > 1 - _MOSTLY:
            return False
        return share(outer_rows, self.fitted(self[number].models)) < 1 - _MOSTLY

    def searched(self, number: int) -> bool:
        """Whether a search had a part in these predictions."""
        return any(fit.kind == "search" for fit in self.fits(self[number].fits | self[number].models))


def everything_reported(trace: Trace, drawn: bool = False) -> list[Reported]:
    """Every score that the script prints, logs or saves, or else every one that it draws."""
    has_model = trace.loaded_model is not None or any(fit.labels for fit in trace.fits)
    has_model = has_model or not all(evaluation.presumed for evaluation in trace.evaluations)
    entries = [
        Reported(number, output, claim)
        for output in trace.outputs
        if output.drawn == drawn
        for claim in output.claims
        for number in bits(claim.scores)
        if not drawn or trace.evaluations[number].by_library
        if not (has_model and trace.evaluations[number].presumed)
    ]
    # A spread stands for its evaluations only where nothing else does, and is then quoted as no score.
    with_score = {entry.number for entry in entries if not entry.claim.spread}
    return [
        replace(entry, claim=replace(entry.claim, value=None, mean=None)) if entry.claim.spread else entry
        for entry in entries
        if not (entry.claim.spread and entry.number in with_score)
    ]


def claims_beside(entry: Reported, trace: Trace) -> list[Claim]:
    """Every number that a run shows at the place of this one."""
    place = (entry.output.site, entry.output.chain)
    return [
        claim for output in trace.outputs if (output.site, output.chain) == place for claim in output.claims
    ]


def candidates(trace: Trace, metric: str | None) -> list[Reported]:
    """Whatever the script shows, narrowed by a marker or by the name of the metric."""
    shown, drawn = everything_reported(trace), everything_reported(trace, drawn=True)
    if marked := [entry for entry in shown if trace.evaluations[entry.number].marked]:
        return marked
    if metric is not None:
        word = metric.casefold()
        by_text = [entry for entry in shown + drawn if word in entry.claim.label.casefold()]
        by_text = by_text or [entry for entry in shown + drawn if word in entry.output.text.casefold()]
        return by_text or [e for e in shown + drawn if word in trace.evaluations[e.number].name.casefold()]
    return shown or drawn


def results(reading: Reading, shown: list[Reported]) -> list[Reported]:
    """Drop training scores, validation scores and the like, if there is a score that they stand beside."""
    numbers = _without_stray_arithmetic(reading, {entry.number for entry in shown})
    held_out = {n for n in numbers if reading.is_held_out(n)}
    if not held_out:
        return [entry for entry in shown if entry.number in numbers]
    main = held_out - _inner(reading, held_out)
    # A fold counts wherever the average of the folds does.
    for scores in {entry.claim.scores for entry in shown if is_average(entry.claim)}:
        if main.intersection(bits(scores)):
            main |= held_out.intersection(bits(scores))
    for number in numbers:
        if reading[number].chosen and not any(_answers(reading, other, number) for other in main):
            main.add(number)
    return [entry for entry in shown if entry.number in main]


def _without_stray_arithmetic(reading: Reading, numbers: set[int]) -> set[int]:
    """Beside a model's held-out score, other arithmetic on labels counts only as a baseline for its rows."""
    modelled = [n for n in numbers if reading[n].by_library and reading[n].predictions is not None]
    if not modelled:
        return numbers
    sets = {reading.rows(n).tobytes() for n in modelled}
    # A training loss rules nothing out: the real score may be the one whose predictions were lost on the way.
    only_training = not any(reading.is_held_out(n) for n in modelled)
    kept = set()
    for number in numbers:
        own = reading[number]
        is_comparable = only_training or reading.rows(number).tobytes() in sets
        if own.by_library or own.marked or (is_comparable and not _is_chance_level(own)):
            kept.add(number)
    return kept


def _inner(reading: Reading, held_out: set[int]) -> set[int]:
    """The scores on rows that went into the model of another score, as validation rows do."""
    distinct = {(reading.rows(n).tobytes(), reading[n].models): n for n in sorted(held_out)}
    outer = list(distinct.values())[-_LAST_MODELS:]
    # A fit may watch validation rows and test rows alike. Probes then tell which had a say.
    return {
        number
        for number in held_out
        if not reading[number].marked
        and any(reading.is_inner(number, other) and not reading.is_inner(other, number) for other in outer)
    }


def _is_chance_level(evaluation: Evaluation) -> bool:
    """Whether the predictions are a constant, or the labels in another order: a yardstick and no result."""
    predictions, labels = evaluation.predictions, evaluation.labels.values
    if predictions is None or predictions.shape != labels.shape or len(labels) < 10:
        return False
    reordered = np.array_equal(np.sort(predictions), np.sort(labels)) and evaluation.lagged
    return reordered or len(np.unique(predictions)) == 1


def _answers(reading: Reading, number: int, search: int) -> bool:
    """Whether an evaluation is the proper score of what a search chose."""
    if reading[number].predictions is None:
        return False
    return reading.searched(number) or share(reading.rows(number), reading.rows(search)) < _MOSTLY


def is_average(claim: Claim) -> bool:
    """Whether a number sums up several evaluations, such as the folds of a cross-validation."""
    single_number = claim.value is not None and claim.picked_at is None
    return single_number and claim.scores.bit_count() > 1 and not (claim.tied or claim.loose)


def closing_evaluation(trace: Trace, shown: list[Reported]) -> list[Reported]:
    """A last evaluation of new rows, with nothing but output after it, is reported by some unseen path."""
    reading, number, output = Reading(trace), len(trace.evaluations) - 1, trace.last_output
    if number < 0 or output is None or not reading[number].by_library or reading[number].predictions is None:
        return []
    own, rows = reading[number], reading.rows(number)
    if output.time < own.time or any(fit.time > own.time and fit.labels for fit in trace.fits):
        return []
    if sum(e.site == own.site for e in trace.evaluations) > 1 or reading.is_training_score(number):
        return []
    if any(share(rows, reading.rows(other)) for other in {entry.number for entry in shown}):
        return []
    return [Reported(number, output, Claim(1 << number))]
