"""Whether any confusion matrices give all of a paper's scores at once (Kovács and Fazekas, 2023).

A paper seldom says how it got from its folds to one score, so each way is a `Reading`. Scores are called
impossible only where every reading is proved to fail. An answer is True, False, or None for "undecided".
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse, stats

from protocol_audit.metrics import SHARE, Counts
from protocol_audit.reviews.paper import Paper, Score

SECONDS = 10.0
"""For the verdict, and again for finding the scores that conflict. What takes longer is undecided."""

MOST_MATRICES = 25_000
"""Different confusion matrices that one fold can have, beyond which the integer program is too slow."""

MOST_TEST_SETS = 2_000
BY_CHANCE = 1e-9
"""A fold may lack a class if dealing the rows at random would do that at least this often."""

LINEAR = ("accuracy", "error", "balanced_accuracy", "sensitivity", "specificity")
"""Once a fold's class sizes are fixed, these are linear in its true positives and true negatives."""

# Where this is zero the score is 0 / 0, which programs variously take for 0, take for 1, or leave out.
_DENOMINATORS: dict[str, Callable[[Counts], Any]] = {
    "sensitivity": lambda c: c.tp + c.fn,
    "specificity": lambda c: c.tn + c.fp,
    "balanced_accuracy": lambda c: (c.tp + c.fn) * (c.tn + c.fp),
    "ppv": lambda c: c.tp + c.fp,
    "npv": lambda c: c.tn + c.fn,
    "f1": lambda c: c.tp + c.fp + c.fn,
    "mcc": lambda c: (c.tp + c.fp) * (c.tp + c.fn) * (c.tn + c.fp) * (c.tn + c.fn),
}


class Sizes(NamedTuple):
    """The rows of each class in a test set."""

    positives: int
    negatives: int


@dataclass(frozen=True)
class Reading:
    """One way in which the scores may have been computed. `fits` takes scores and the seconds that it has."""

    words: str
    fits: Callable[[Sequence[Score], float], bool | None]


@dataclass(frozen=True)
class Consistency:
    """`readings` holds the answer under each reading that was tried. The first that fits ends the search.

    Each of `conflicts` is a set of scores that cannot hold together, though no part of it is known to fail.
    """

    possible: bool | None
    checked: tuple[Score, ...]
    readings: dict[str, bool | None]
    conflicts: tuple[tuple[Score, ...], ...] = ()


def consistency_of(paper: Paper) -> Consistency:
    # An AUC comes from a ranking, which no confusion matrix fixes.
    scores = tuple(score for score in paper.scores if score.metric.from_counts)
    if not scores:
        return Consistency(True, (), {})
    readings = list(_readings(paper))
    answers = _answers(readings, scores, time.monotonic() + SECONDS)
    possible = _any_of(answers.values())
    conflicts = _conflicts(readings, scores) if possible is False else ()
    return Consistency(possible, scores, answers, conflicts)


def _answers(readings: list[Reading], scores: Sequence[Score], deadline: float) -> dict[str, bool | None]:
    answers = {}
    for done, reading in enumerate(readings):
        seconds = (deadline - time.monotonic()) / (len(readings) - done)
        answers[reading.words] = reading.fits(scores, seconds) if seconds > 0 else None
        if answers[reading.words]:
            break
    return answers


def _any_of(answers: Iterable[bool | None]) -> bool | None:
    given = set(answers)
    if True in given:
        return True
    return None if None in given else False


def _conflicts(readings: list[Reading], scores: tuple[Score, ...]) -> tuple[tuple[Score, ...], ...]:
    deadline = time.monotonic() + SECONDS
    found: list[tuple[Score, ...]] = []
    for size in range(1, len(scores)):
        for subset in combinations(scores, size):
            is_new = not any(set(conflict) <= set(subset) for conflict in found)
            if is_new and _any_of(_answers(readings, subset, deadline).values()) is False:
                found.append(subset)
    return tuple(found) or (scores,)


# The readings, the plainest first.


def _readings(paper: Paper) -> Iterator[Reading]:
    yield from _readings_of(paper, Sizes(paper.positives, paper.negatives))
    if paper.subjects:
        subjects = _fillings([paper.subjects], Sizes(paper.positives, paper.negatives))
        yield Reading("counted once for each subject", partial(_fits_pooled, subjects))
    if paper.scores_oversampled_rows and paper.positives != paper.negatives:
        larger = max(paper.positives, paper.negatives)
        for reading in _readings_of(paper, Sizes(larger, larger)):
            yield Reading(f"{reading.words}, counting the oversampled rows", reading.fits)


def _readings_of(paper: Paper, sizes: Sizes) -> Iterator[Reading]:
    scheme = paper.scheme
    if scheme is None:
        yield Reading("on one test set", partial(_fits_pooled, [sizes]))
        return
    repeats, rows = scheme.repeats, sum(sizes)
    if scheme.test_share is None:
        share, count = 1 / scheme.folds, repeats * scheme.folds
        totals = Sizes(repeats * sizes.positives, repeats * sizes.negatives)
        yield Reading("pooled over the folds", partial(_fits_pooled, [totals]))
        if repeats > 1:
            yield Reading("pooled in each repeat", partial(_fits_averaged, [sizes], repeats, totals))
        if scheme.folds == rows:
            return  # a fold of one row has no scores but accuracy, whose mean is the pooled one
        # Folds that are made by hand often leave the remainder to the last one.
        lengths = {*_roundings(rows * share), rows // scheme.folds + rows % scheme.folds}
    else:
        share, count, totals = scheme.test_share, repeats, None
        lengths = _roundings(rows * share)
        pooled_lengths = range(repeats * min(lengths), repeats * max(lengths) + 1)
        pooled = _fillings(pooled_lengths, Sizes(repeats * sizes.positives, repeats * sizes.negatives))
        yield Reading("pooled over the test sets", partial(_fits_pooled, pooled))

    if paper.keeps_subjects_whole:
        yield Reading("averaged over folds of whole subjects, whose sizes are unknown", lambda *_: None)
        return
    stratified = [Sizes(*each) for each in product(*(sorted(_roundings(size * share)) for size in sizes))]
    yield Reading("averaged over stratified folds", partial(_fits_averaged, stratified, count, totals))
    uneven = _fillings(lengths, sizes)
    yield Reading("averaged over folds with uneven classes", partial(_fits_averaged, uneven, count, totals))


def _roundings(size: float) -> set[int]:
    # 0.1 * 30 is a little over 3, so a program may well have rounded it up to 4.
    return {math.floor(size), math.ceil(size), round(size)}


def _fillings(lengths: Iterable[int], sizes: Sizes) -> list[Sizes]:
    """The class sizes that a test set of one of these lengths can have."""
    fillings = []
    for length in sorted(lengths):
        for positives in range(max(0, length - sizes.negatives), min(length, sizes.positives) + 1):
            has_both = 0 < positives < length
            if has_both or stats.hypergeom.pmf(positives, sum(sizes), sizes.positives, length) > BY_CHANCE:
                fillings.append(Sizes(positives, length - positives))
            if len(fillings) > MOST_TEST_SETS:
                return fillings  # too many to try, as its callers will see
    return fillings


# One confusion matrix.


def _fits_pooled(test_sets: list[Sizes], scores: Sequence[Score], seconds: float) -> bool | None:
    if len(test_sets) > MOST_TEST_SETS:
        return None
    deadline = time.monotonic() + seconds
    for sizes in test_sets:
        if time.monotonic() > deadline:
            return None
        if _has_matrix(sizes, scores):
            return True
    return False


def _has_matrix(sizes: Sizes, scores: Sequence[Score]) -> bool:
    """Given the true positives, each score is monotone in the true negatives, and allows a range of them."""
    if not (sizes.positives and sizes.negatives):
        return _any_fits(_matrices([sizes]), scores)
    # Only where all rows are called one class is a score undefined.
    corners = _counts(sizes, np.array([0, sizes.positives]), np.array([sizes.negatives, 0]))
    if _any_fits(corners, scores):
        return True
    tp = np.arange(sizes.positives + 1)
    least, beyond = np.zeros_like(tp), np.full_like(tp, sizes.negatives + 1)
    for score in scores:
        sign = 1 if score.metric.higher_is_better else -1
        low, high = sorted(sign * limit for limit in score.limits)
        least = _first_reaching(low, score, sign, sizes, tp, least, beyond)
        beyond = _first_reaching(high, score, sign, sizes, tp, least, beyond)
        remain = least < beyond
        tp, least, beyond = tp[remain], least[remain], beyond[remain]
    return len(tp) > 0


def _first_reaching(
    level: float, score: Score, sign: int, sizes: Sizes, tp: Any, start: Any, end: Any
) -> Any:
    """For each `tp`, by bisection: the fewest true negatives from `start` that reach a level, or `end`."""
    while (open_ := start < end).any():
        middle = (start + end) // 2
        reaches = sign * _values(score, _counts(sizes, tp, np.minimum(middle, sizes.negatives))) >= level
        start, end = np.where(open_ & ~reaches, middle + 1, start), np.where(open_ & reaches, middle, end)
    return start


def _any_fits(matrices: Counts, scores: Sequence[Score]) -> bool:
    fits = np.ones(len(matrices.tp), dtype=bool)
    for score in scores:
        low, high = score.limits
        values = _values(score, matrices)
        as_one = _is_undefined(score, matrices) & (high >= 1 and score.metric.bounds == SHARE)
        fits &= ((low <= values) & (values <= high)) | as_one
    return bool(fits.any())


def _counts(sizes: Any, tp: Any, tn: Any) -> Counts:
    tp, tn = np.asarray(tp, dtype=float), np.asarray(tn, dtype=float)
    return Counts(tp=tp, fp=sizes[1] - tn, fn=sizes[0] - tp, tn=tn)


def _matrices(test_sets: Sequence[Sizes]) -> Counts:
    """Every confusion matrix that these test sets can have."""
    each = (_counts(sizes, *np.indices((sizes[0] + 1, sizes[1] + 1)).reshape(2, -1)) for sizes in test_sets)
    return Counts(*np.hstack([np.array(counts) for counts in each]))


def _values(score: Score, matrices: Counts) -> Any:
    assert score.metric.from_counts
    return score.metric.from_counts(matrices)


def _is_undefined(score: Score, matrices: Counts) -> Any:
    return _DENOMINATORS.get(score.metric.name, sum)(matrices) == 0


# The mean over folds.


@dataclass(frozen=True)
class Program:
    """An integer program whose unknowns each add so much to the folds, the rows and each score's sum.

    `least` and `most` differ where a score is undefined, since such a fold may have counted for anything.
    `further` are rows of coefficients whose sums may not exceed 0.
    """

    folds: Any
    positives: Any
    negatives: Any
    least: dict[Score, Any]
    most: dict[Score, Any]
    further: Any = None


def _fits_averaged(
    fillings: list[Sizes], count: int, totals: Sizes | None, scores: Sequence[Score], seconds: float
) -> bool | None:
    """Whether `count` folds, each with one of these class sizes, can average to the scores."""
    if len(fillings) > MOST_TEST_SETS:
        return None
    scores = _without_f1_of_means(scores)
    linear = [score for score in scores if score.metric.name in LINEAR]
    if len(linear) == len(scores):
        return _is_feasible(_program_of_totals(fillings, scores), count, totals, seconds)
    if _is_feasible(_program_of_totals(fillings, linear), count, totals, seconds / 2) is False:
        return False
    if sum((positives + 1) * (negatives + 1) for positives, negatives in fillings) > MOST_MATRICES:
        return None
    return _is_feasible(_program_of_matrices(fillings, scores), count, totals, seconds / 2)


def _without_f1_of_means(scores: Sequence[Score]) -> Sequence[Score]:
    """Some papers take F1 of the mean precision and recall. One that agrees with those is possible."""
    by_metric = {score.metric.name: score for score in scores}
    if not {"f1", "ppv", "sensitivity"} <= by_metric.keys():
        return scores
    ends = zip(by_metric["ppv"].limits, by_metric["sensitivity"].limits, strict=True)
    least, most = (stats.hmean(np.clip(end, 0, 1)) for end in ends)
    low, high = by_metric["f1"].limits
    return (
        [score for score in scores if score is not by_metric["f1"]]
        if least <= high and low <= most
        else scores
    )


def _program_of_matrices(fillings: list[Sizes], scores: Sequence[Score]) -> Program:
    """One unknown for each confusion matrix: how many folds have it."""
    matrices = _matrices(fillings)
    least, most = {}, {}
    for score in scores:
        values, undefined = _values(score, matrices), _is_undefined(score, matrices)
        least[score], most[score] = (np.where(undefined, bound, values) for bound in score.metric.bounds)
    return Program(
        np.ones_like(matrices.tp), matrices.tp + matrices.fn, matrices.tn + matrices.fp, least, most
    )


def _program_of_totals(fillings: list[Sizes], scores: Sequence[Score]) -> Program:
    """Three unknowns for each filling: how many folds have it, and all their true positives and negatives.

    That is enough for linear scores, however large the folds are.
    """
    sizes = positives, negatives = np.array(fillings, dtype=float).T
    zero, one = np.zeros_like(positives), np.ones_like(positives)
    all_wrong = _counts(sizes, zero, zero)
    least, most = {}, {}
    for score in scores:
        start, undefined = _values(score, all_wrong), _is_undefined(score, all_wrong)
        one_right = _counts(sizes, one, zero), _counts(sizes, zero, one)
        slopes = [np.where(undefined, 0, _values(score, matrices) - start) for matrices in one_right]
        least[score], most[score] = (
            np.concatenate([np.where(undefined, bound, start), *slopes]) for bound in score.metric.bounds
        )
    # Folds get no more rows of a class right than they have.
    same = sparse.eye_array(len(fillings))
    further = sparse.block_array(
        [[-sparse.diags_array(positives), same, None], [-sparse.diags_array(negatives), None, same]]
    )
    folds, positives, negatives = (np.concatenate([each, zero, zero]) for each in (one, positives, negatives))
    return Program(folds, positives, negatives, least, most, further)


def _is_feasible(program: Program, count: int, totals: Sizes | None, seconds: float) -> bool | None:
    rows: list[tuple[Any, float, float]] = [(program.folds, count, count)]
    if totals:
        rows.append((program.positives, totals.positives, totals.positives))
        rows.append((program.negatives, totals.negatives, totals.negatives))
    for score in program.least:
        low, high = score.limits
        rows += [(program.most[score], count * low, np.inf), (program.least[score], -np.inf, count * high)]
    constraints = [optimize.LinearConstraint(*row) for row in rows]
    if program.further is not None:
        constraints.append(optimize.LinearConstraint(program.further, ub=0))
    solved = optimize.milp(
        np.zeros_like(program.folds),
        constraints=constraints,
        integrality=1,
        options={"time_limit": seconds},
    )
    found, infeasible = 0, 2
    return {found: True, infeasible: False}.get(solved.status)
