"""Finds rows and columns that were read as scores but hold something else, by their numbers alone.

A line is a method or a data set. A running index and the mean of the others are set aside. Any other line
that does not look like the rest waits for the user's word.
"""

import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protocol_audit.errors import Fix, NeedsFlags
from protocol_audit.metrics import meaning_of
from protocol_audit.tables.cells import Floats
from protocol_audit.tables.options import ReadingLog, each, quoted, some
from protocol_audit.tables.titles import CENTRE, words

Mask = NDArray[np.bool_]

FAR = {True: 2, False: 5}
"""By whether higher is better: a score is far outside a range if it lies beyond it by this factor. A poor
method may have half the accuracy of a good one, but five times its error."""

CLOSE, CLEAR, LOOSE = 0.85, 0.7, 0.3
"""How well a line may follow the usual ups and downs, as a correlation of ranks."""

FEWEST_CELLS = 7
"""Shorter lines often run against each other by chance."""

BY_CHANCE = 1e-3
"""A mean that real scores would match more often than this is asked about, and not set aside."""

LARGEST_GROUP, MOST_LINES = 15, 300
"""A mean may sum up only a group of lines before it. Such means are looked for up to these sizes."""

_BASELINE = re.compile(r"(?i)zero ?r|majority|dummy|random|baseline|chance|naive|constant|featureless|prior")
"""Such a method is meant to be poor or constant."""

_OPPOSED = "falls where the others rise, as an error does beside accuracies"


class Doubt(NamedTuple):
    """Why a line may hold no scores. If it is `certain`, the line is set aside.

    It is `slight` if real scores often look the same, so that to keep it is offered first.
    """

    name: str
    kind: str
    what: str
    certain: bool = False
    slight: bool = False


def screen(records: pd.DataFrame, log: ReadingLog) -> pd.DataFrame:
    """The records without indices and means. Raises if any other line is in doubt.

    `records` needs a column `label`. A run wrote nothing but scores, so its tables are not doubted.
    """
    if records["from_run"].all():
        return records
    row, noun = ("dataset", "data set") if records["dataset"].nunique() > 1 else ("split_name", "split")
    means = records.groupby(["label", row], sort=False)[["score", "resolution"]].mean()
    order = {"index": records["label"].unique(), "columns": records[row].unique()}
    scores, resolution = (means[column].unstack().reindex(**order) for column in means)
    # A dry run gets here without a direction.
    higher = "higher_is_better" not in records or bool(records["higher_is_better"].iloc[0])
    one_scale = not any(meaning_of(name).has_units for name in records["metric"].unique())
    kept = {*log.keep.among([*scores.index, *scores.columns])}
    kept |= {*records.loc[records["method"].isin(log.keep.among(records["method"].unique())), "label"]}
    doubts: list[Doubt] = []

    def without(lines: pd.DataFrame, found: Iterator[Doubt]) -> pd.DataFrame:
        new = [doubt for doubt in found if doubt.name not in kept]
        doubts.extend(new)
        return lines.drop(index=[doubt.name for doubt in new])

    # Lines may be constant, zero or mostly missing. Their statistics are then NaN, and raise no doubt.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning), np.errstate(all="ignore"):
        _refuse_fractions(scores, "method", kept)
        scores = without(scores, _derived(scores, resolution, "method"))
        scores = without(scores.T, _derived(scores.T, resolution.T, noun)).T
        scores = without(scores, _stray_methods(scores, higher))
        if one_scale and len(scores) > 1:
            if higher:
                _refuse_fractions(scores.T, noun, kept)
            scores = without(scores.T, _stray_datasets(scores.T, noun, higher)).T
    _settle(doubts, log)
    return records[records["label"].isin(scores.index) & records[row].isin(scores.columns)]


def _settle(doubts: list[Doubt], log: ReadingLog) -> None:
    questions = {}
    for name, kind, what, certain, _ in doubts:
        if certain:
            # No title bears this out, so it stands beside the verdict, in Python too.
            log.assumptions.append(
                f"Set aside {name!r}, which {what}. If it is a {kind}, pass --keep {name!r}."
            )
        else:
            questions[name] = f"{name!r} was read as a {kind}, but {what}."
    if questions:
        subject = f"{some(quoted(questions), 3)} {'hold' if len(questions) > 1 else 'holds'}"
        fixes = [
            Fix(f"{subject} something else", each("--exclude", questions)),
            Fix(f"{subject} scores like the others", each("--keep", questions)),
        ]
        if all(doubt.slight or doubt.certain for doubt in doubts):
            fixes.reverse()
        raise NeedsFlags("\n".join(questions.values()), *fixes)


def _refuse_fractions(lines: pd.DataFrame, kind: str, kept: set[str]) -> None:
    """Fractions would lose to percentages by a factor of a hundred, whichever are the better."""
    highest, typical = lines.max(axis=1), lines.median(axis=1)
    fractions = (highest <= 1) & (lines.min(axis=1) >= 0) & (lines % 1 > 0).any(axis=1)
    percentages = highest.between(1, 100, inclusive="right")
    # Counts and costs also lie between 1 and 100, but do not come near the fractions once divided.
    ratios = typical[percentages] / typical[fractions].median()
    alike = ratios.between(100 / FAR[True], 100 * FAR[True])
    names = [name for name in lines.index[fractions] if name not in kept]
    if not names or not alike.any() or kept & {*ratios.index[alike]}:
        return
    larger = list(ratios.index[alike])
    fewer = min(names, larger, key=len)
    raise NeedsFlags(
        f"The {kind} {names[0]!r} has scores of at most 1, but {larger[0]!r} has scores about a hundred "
        "times as large.",
        Fix(
            f"{names[0]!r} has fractions beside percentages",
            each("--to-percent", names),
            effect="converts them",
        ),
        Fix(f"{fewer[0]!r} holds something else", each("--exclude", fewer)),
        *([Fix("all are on one scale", each("--keep", names))] if kind != "method" else []),
    )


def could_be_a_method(line: Floats, others: Floats) -> bool:
    """Whether a line that is titled like a summary is on the others' scale, yet none of their statistics."""
    if len(others) < 2:
        return False
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        low, median, high = np.nanquantile(others, [0, 0.5, 1], axis=0)
        statistics = np.array([low, median, high, np.nanmean(others, axis=0)])
        known = np.isfinite(line + low)
        # The title already speaks for a summary, so a rough match will do.
        matches = np.abs(statistics - line) <= 0.05 * (high - low) + 0.005 * np.abs(line)
        on_scale = (line >= low / FAR[True]) & (line <= high * FAR[True])
        return bool(on_scale[known].mean() > 0.5 and matches[:, known].mean(axis=1).max() < 0.75)


def _derived(table: pd.DataFrame, resolution: pd.DataFrame, kind: str) -> Iterator[Doubt]:
    """The lines that are a running index, or a mean of others. Those at the end are found first."""
    lines, digits = table.to_numpy(), resolution.loc[table.index, table.columns].to_numpy()
    left = np.ones(len(lines), dtype=bool)
    for position in reversed(range(len(lines))):
        # A summary of the whole table stands at either end of it.
        at_an_end = min(position, len(lines) - position) < LARGEST_GROUP
        if len(lines) > MOST_LINES and not at_an_end:
            continue
        name, line = table.index[position], lines[position]
        left[position] = False
        before = lines[max(position - LARGEST_GROUP, 0) : position]
        groups = [lines[left]] if at_an_end else []
        groups += [before[-size:] for size in range(2, len(before) + 1)]
        if _is_index(line) and (lines % 1 > 0).any():
            yield Doubt(name, kind, "is a running index", certain=line[0] in (0, 1))
        elif found := _mean_among(groups, line, np.fmax(digits[position], 1e-9 * np.abs(line))):
            size, chance = found
            others = "the others" if size == left.sum() else f"the {size} beside it"
            yield Doubt(name, kind, f"equals the mean of {others}", size == left.sum() and chance < BY_CHANCE)
        elif kind != "method" and {*words(name)} & {*CENTRE, "overall", "total"}:
            # A weighted mean, or one over more data sets than are shown, matches nothing in the table.
            yield Doubt(name, kind, "may be a mean of others")
        else:
            left[position] = True


def _is_index(line: Floats) -> bool:
    """A few whole numbers may rise in step by chance, unless they count from the start."""
    return bool(
        len(line) > (2 if line[0] in (0, 1) else 5) and line[0] % 1 == 0 and (np.diff(line) == 1).all()
    )


def _mean_among(groups: list[Floats], line: Floats, rounding: Floats) -> tuple[int, float] | None:
    """The size of the first group whose mean this line is, and the chance of such a match by luck."""
    if not (np.abs(line) > 10 * rounding).any():
        return None  # Scores that round to nothing match many a mean.
    for group in groups:
        misses = np.abs(line - np.nanmean(group, axis=0)) / rounding
        known = np.isfinite(misses)
        if (misses > 1.001).any() or known.sum() < 2 or (group == line)[:, known].all(axis=1).any():
            continue
        chance = len(groups) * _chance(group[:, known], rounding[known])
        if chance < 20 * BY_CHANCE:
            return len(group), chance
    return None


def _chance(group: Floats, tolerance: Floats) -> float:
    """Roughly, how often another line like these would come as close to a given one in every cell.

    It would have to match their level once, and then their scatter about that level in each further cell.
    Lines that run in parallel have no scatter, and so a match among them proves little.
    """
    centred = group - np.nanmean(group, axis=0)
    levels = np.nanmean(centred, axis=1, keepdims=True)
    scatter = np.nanstd(centred - levels, axis=0, ddof=1)
    by_cell = np.fmin(1, tolerance / scatter)
    if np.median(by_cell) == 1:
        return 1.0
    return float(np.prod(np.sort(by_cell)[1:]) * np.fmin(1, tolerance.mean() / np.nanstd(centred, ddof=1)))


def _stray_methods(table: pd.DataFrame, higher: bool) -> Iterator[Doubt]:
    """Each data set has its own level, so methods are held against each other within it."""
    lines = table.to_numpy()
    if lines.shape[1] < 2:
        return
    measured = ~_are_counts(lines)
    typical = np.nanmedian(lines[measured], axis=0)
    # An error of zero is a perfect score, and no sign of another scale.
    relative = np.where((typical > 0) & (higher | (lines != 0)), lines / typical, np.nan)
    outside = _far_outside(relative, measured, FAR[higher], FAR[higher])
    if outside[measured].mean() > 0.5:
        return  # The methods share no range, as the residuals of optimisers do not.
    if higher:
        outside |= _beyond_the_scale(lines).mean(axis=1) >= 0.25
    outside = _with_stray_counts(lines, outside, higher)
    agreement = _agreement(lines)
    opposed = _opposed(lines, agreement)
    unrelated = (agreement < LOOSE) & (np.nanmedian(agreement) > CLOSE and lines.shape[1] >= FEWEST_CELLS)
    constant = _are_constant(table)
    ahead = (lines > typical if higher else lines < typical).mean(axis=1) >= 0.25
    cut_off = _cut_off(outside)
    for position, name in enumerate(table.index):
        if _BASELINE.search(name) and not ahead[position]:
            continue
        if outside[position]:
            yield Doubt(name, "method", _ranges(lines[position], lines[~outside]))
        elif constant[position]:
            yield Doubt(name, "method", f"is {table.loc[name].max():g} throughout")
        elif cut_off[position]:
            yield Doubt(name, "method", "stands among those that hold other numbers, apart from the scores")
        elif opposed[position]:
            yield Doubt(name, "method", _OPPOSED)
        elif unrelated[position] and ahead[position]:
            # A method that only guesses need not follow the others either, but it is never ahead of them.
            yield Doubt(name, "method", "does not rise and fall with the others", slight=True)


def _stray_datasets(table: pd.DataFrame, kind: str, higher: bool) -> Iterator[Doubt]:
    lines = table.to_numpy()
    if len(lines) < 3 or all(name.isdecimal() for name in table.index):
        return
    # An easy data set may have next to no errors.
    outside = _far_outside(lines, ~_are_counts(lines), FAR[higher] if higher else np.inf, FAR[higher])
    beyond = np.asarray(_beyond_the_scale(lines).any(axis=1))
    outside |= beyond
    if outside.sum() > max(1, len(lines) / 5):
        outside = beyond & higher  # Each data set has a level of its own, and losses have no limit.
    outside = _with_stray_counts(lines, outside, higher)
    agreement = _agreement(lines)
    opposed = _opposed(lines, agreement)
    for position, name in enumerate(table.index):
        if outside[position]:
            # A hard data set has worse scores, but favours the same methods as the others do.
            is_worse = (np.nanmedian(lines[position]) < np.nanmedian(lines)) == higher
            what = _ranges(lines[position], lines[~outside])
            yield Doubt(name, kind, what, slight=is_worse and agreement[position] > CLEAR)
        elif opposed[position]:
            yield Doubt(name, kind, _OPPOSED, slight=True)


def _are_constant(table: pd.DataFrame) -> Mask:
    """The lines of one value, among measured lines that vary."""
    n_values = table.nunique(axis=1)
    others_vary = len(table) > 2 and n_values.median() > 3 and (table % 1 > 0).any(axis=None)
    return np.asarray((n_values == 1) & (table.count(axis=1) > 3) & others_vary)


def _cut_off(outside: Mask) -> Mask:
    """Descriptions come in a block. These are the few lines that such a block parts from the scores."""
    runs = np.cumsum(outside)
    longest = np.bincount(runs, weights=~outside).argmax()
    apart = ~outside & (runs != longest)
    return np.asarray(apart & (apart.sum() < outside.sum()))


def _ranges(line: Floats, others: Floats) -> str:
    own, usual = (f"{np.nanmin(scores):g} to {np.nanmax(scores):g}" for scores in (line, others))
    return f"runs from {own}, where the others run from {usual}"


def _with_stray_counts(lines: Floats, outside: Mask, higher: bool) -> Mask:
    """Among whole numbers, one far cell is enough. Accuracies on a hundred rows are whole, but never far."""
    counts = _are_counts(lines)
    usual = lines[~outside & ~counts]
    if not len(usual) or np.nanmin(usual) < 0:
        return np.zeros(len(lines), dtype=bool)  # Factors say nothing of scores that may be negative.
    far = (lines > 2 * np.nanmax(usual)) | (higher & (lines < np.nanmin(usual) / 2))
    return np.asarray(outside | (counts & far.any(axis=1)))


def _are_counts(lines: Floats) -> Mask:
    """The lines of whole numbers, where nearly every score of the other lines has decimals."""
    whole = ~(lines % 1 > 0).any(axis=1)
    others = lines[~whole]
    return np.asarray(whole & ((others[np.isfinite(others)] % 1 > 0).mean() > 0.6))


def _far_outside(lines: Floats, trusted: Mask, below: float, above: float) -> Mask:
    """The lines of which half the scores lie far outside the range that the others share.

    The range starts as that of the middle line, and takes in every line that is not far from it.
    """
    levels = np.nanmedian(lines, axis=1)
    usable = trusted & (levels > 0)
    if not usable.any():
        return np.zeros(len(lines), dtype=bool)
    if len(lines) < 3:
        below = above = 20  # One other line shows little of the range.
    inside = levels == np.nanquantile(levels[usable], 0.5, method="lower")
    while True:
        low, high = np.nanmin(lines[inside]), np.nanmax(lines[inside])
        far = (lines > high * above) | (lines < low / below)
        grown = inside | (2 * far.sum(axis=1) < np.maximum(np.isfinite(lines).sum(axis=1), 1))
        if (grown == inside).all():
            return np.asarray(~inside)
        inside = grown


def _beyond_the_scale(lines: Floats) -> Mask:
    """The cells above 1 or 100, where most lines come near that and stay within it, as shares do."""
    tops = np.nanmax(lines, axis=1)
    for bound in (1, 100):
        if np.nanmedian(tops) > bound / 10 and (tops <= bound).mean() > 0.6:
            return np.asarray(lines > 1.1 * bound)
    return np.zeros(lines.shape, dtype=bool)


def _agreement(lines: Floats) -> Floats:
    """How each line's ranks correlate with the usual ones. NaN unless lines clearly follow those."""
    ranks = pd.DataFrame(lines).rank(axis=1, pct=True).to_numpy()
    usual = np.where(np.isnan(ranks), np.nan, np.nanmedian(ranks, axis=0))
    # pandas would correlate the lines one by one, which takes seconds for a long table.
    own, usual = (
        (side - np.nanmean(side, axis=1, keepdims=True)) / np.nanstd(side, axis=1, keepdims=True)
        for side in (ranks, usual)
    )
    correlations = np.nanmean(own * usual, axis=1)
    telling = min(lines.shape) > 2 and np.median(correlations[correlations > 0]) > CLEAR
    return np.asarray(correlations if telling else np.full(len(lines), np.nan))


def _opposed(lines: Floats, agreement: Floats) -> Mask:
    """The lines that fall where the others rise: clearly, or as the complement of one of them."""
    known = {*map(tuple, lines.round(9).tolist())}
    opposed = (agreement < -CLEAR) & (lines.shape[1] >= FEWEST_CELLS)
    for position in np.flatnonzero(agreement < 0):
        opposed[position] |= any(tuple((whole - lines[position]).round(9)) in known for whole in (1, 100))
    return np.asarray(opposed)
