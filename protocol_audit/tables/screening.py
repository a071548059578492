"""Finds rows and columns that were read as scores but hold something else, by their numbers alone.

A line is a method or a data set. One that is computed from the others, such as their mean, is set aside.
One that lies far outside the range of the others waits for the user's word.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protocol_audit.errors import Fix, NeedsFlags
from protocol_audit.metrics import meaning_of
from protocol_audit.tables.cells import Floats
from protocol_audit.tables.options import ReadingLog, each, quoted, some
from protocol_audit.tables.titles import CENTRE, words

FAR = {True: 2, False: 5}
"""By whether higher is better: a score is far outside a range if it lies beyond it by this factor. A poor
method may have half the accuracy of a good one, but five times its error."""

FAR_FROM_ONE = 20
"""The same, where there is only one other line to show the range."""

EDGE = 4
"""A summary of the whole table stands among this many first or last lines."""

LARGEST_GROUP, MOST_LINES = 15, 300
"""Means of groups of lines are looked for up to these sizes."""

BY_CHANCE = 1e-3
"""A line that real scores would match more often than this is asked about, and not set aside."""

_STATISTICS: dict[str, Callable[..., Any]] = {
    "mean": np.nanmean,
    "sum": np.nansum,
    "standard deviation": lambda lines, axis: np.nanstd(lines, axis=axis, ddof=1),
    "spread": np.nanstd,
    "median": np.nanmedian,
    "maximum": np.nanmax,
    "minimum": np.nanmin,
}
_EXTREMES = ("median", "maximum", "minimum")
_BASELINE = re.compile(r"(?i)zero ?r|majority|dummy|random|baseline|chance|naive|constant|featureless|prior")
"""Such a method is meant to be poor or constant."""


class Doubt(NamedTuple):
    """Why a line may hold no scores. If it is `certain`, the line is set aside.

    It is `slight` if a hard data set would look the same.
    """

    what: str
    certain: bool = False
    slight: bool = False


def screen(records: pd.DataFrame, log: ReadingLog) -> pd.DataFrame:
    """The records without indices and summaries. Raises if any other line is in doubt.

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
    doubts: dict[tuple[str, str], Doubt] = {}

    def take_out(lines: pd.DataFrame, kind: str, found: Iterator[tuple[int, Doubt]]) -> pd.DataFrame:
        doubts.update({(kind, lines.index[at]): why for at, why in found if lines.index[at] not in kept})
        return lines.drop(index=[name for own, name in doubts if own == kind], errors="ignore")

    # Lines may be constant, zero or mostly missing. Their statistics are then NaN, and raise no doubt.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning), np.errstate(all="ignore"):
        _refuse_fractions(scores, "method", kept)
        scores = take_out(scores, "method", _derived(scores, resolution))
        scores = take_out(scores.T, noun, _derived(scores.T, resolution.T, are_datasets=True)).T
        scores = take_out(scores, "method", _stray_methods(scores, higher))
        if one_scale and len(scores) > 1:
            if higher:
                _refuse_fractions(scores.T, noun, kept)
            take_out(scores.T, noun, _stray_datasets(scores.T, higher))
    _settle(doubts, log)
    gone = {kind: [name for own, name in doubts if own == kind] for kind in ("method", noun)}
    return records[~records["label"].isin(gone["method"]) & ~records[row].isin(gone[noun])]


def _settle(doubts: dict[tuple[str, str], Doubt], log: ReadingLog) -> None:
    open_doubts = {}
    for (kind, name), (what, certain, _) in doubts.items():
        if certain:
            # No title bears this out, so it stands beside the verdict, in Python too.
            log.assumptions.append(
                f"Set aside {name!r}, which {what}. If it is a {kind}, pass --keep {name!r}."
            )
        else:
            open_doubts[name] = f"{name!r} was read as a {kind}, but {what}."
    if open_doubts:
        subject = f"{some(quoted(open_doubts), 3)} {'hold' if len(open_doubts) > 1 else 'holds'}"
        fixes = [
            Fix(f"{subject} something else", each("--exclude", open_doubts)),
            Fix(f"{subject} scores like the others", each("--keep", open_doubts)),
        ]
        if all(doubt.slight or doubt.certain for doubt in doubts.values()):
            fixes.reverse()
        raise NeedsFlags("\n".join(open_doubts.values()), *fixes)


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
        low, high = np.nanmin(others, axis=0), np.nanmax(others, axis=0)
        known = np.isfinite(line + low)
        # The title already speaks for a summary, so a rough match will do.
        slack = 0.05 * (high - low) + 0.005 * np.abs(line)
        matches = (np.abs(statistic(others, axis=0) - line) <= slack for statistic in _STATISTICS.values())
        on_scale = (line >= low / FAR[True]) & (line <= high * FAR[True])
        return bool(on_scale[known].mean() > 0.5 and all(match[known].mean() < 0.75 for match in matches))


def _derived(
    table: pd.DataFrame, resolution: pd.DataFrame, are_datasets: bool = False
) -> Iterator[tuple[int, Doubt]]:
    """The lines that are a running index, or a statistic of the others."""
    lines, digits = table.to_numpy(), resolution.loc[table.index, table.columns].to_numpy()
    left = list(range(len(lines)))
    # From the outside inwards, since a mean is not taken over the standard deviation beside it.
    edges = [*left[::-1][:EDGE], *left[:EDGE]]
    for position in dict.fromkeys([*edges, *(left if len(left) <= MOST_LINES else ())]):
        line, rest = lines[position], [other for other in left if other != position]
        if _is_index(line) and (lines % 1 > 0).any():
            doubt: Doubt | None = Doubt("is a running index", certain=line[0] in (0, 1))
        elif len(rest) < 2:
            return
        elif are_datasets and position in edges and _is_mean_rank(line, lines[rest]):
            doubt = Doubt("holds the mean ranks", certain=True)
        else:
            doubt = _statistic_in(position, rest, lines, np.fmax(digits[position], 1e-9 * np.abs(line)))
        if not doubt and are_datasets and _may_be_a_mean(table.index[position], line, lines[rest]):
            doubt = Doubt("may be a mean of others")
        if doubt:
            left.remove(position)
            yield position, doubt


def _is_index(line: Floats) -> bool:
    """A few whole numbers may rise in step by chance, unless they count from the start."""
    return bool(
        len(line) > (2 if line[0] in (0, 1) else 5) and line[0] % 1 == 0 and (np.diff(line) == 1).all()
    )


def _statistic_in(position: int, rest: list[int], lines: Floats, rounding: Floats) -> Doubt | None:
    line = lines[position]
    if not (np.abs(line) > 10 * rounding).any():
        return None  # Scores that round to nothing match many a statistic.
    for group, name, n_tries in _groups(position, rest):
        scale = len(group) if name == "sum" else 1
        slack = 1.001 * rounding * np.sqrt(scale)
        misses = np.abs(line - _STATISTICS[name](lines[group], axis=0)) / slack
        known = np.isfinite(misses)
        if (misses > 1).any() or known.sum() < 2 or (lines[group] == line)[:, known].all(axis=1).any():
            continue
        chance = n_tries * _chance(scale * lines[group][:, known], slack[known])
        if chance < (20 * BY_CHANCE if known.sum() > 2 else BY_CHANCE):
            others = "the others" if len(group) == len(rest) else f"the {len(group)} beside it"
            # Methods that tie on some data sets can match an extreme, and an oracle is compared on purpose.
            return Doubt(f"equals the {name} of {others}", chance < BY_CHANCE and name not in _EXTREMES)
    return None


def _groups(position: int, rest: list[int]) -> Iterator[tuple[list[int], str, int]]:
    """The lines that this one could sum up, a statistic, and how many such tries could match by luck."""
    before, after = [p for p in rest if p < position], [p for p in rest if p > position]
    for group, beyond in ((before, after), (after, before)):
        if len(group) > 1 and len(beyond) < EDGE:
            yield from ((group, name, 1) for name in _STATISTICS if not (beyond and name in _EXTREMES))
    if len(rest) < MOST_LINES:
        for size in range(2, min(len(before), LARGEST_GROUP) + 1):
            yield before[-size:], "mean", len(rest)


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


def _is_mean_rank(line: Floats, datasets: Floats) -> bool:
    k = len(line)
    if not (((line >= 1) & (line <= k)).all() and ((datasets >= 1) & (datasets <= k)).mean() < 0.1):
        return False
    ranks = pd.DataFrame(datasets).rank(axis=1).mean().to_numpy()
    # Papers break ties in their own ways.
    return any(np.abs(line - oriented).max() <= 0.05 * k for oriented in (ranks, k + 1 - ranks))


def _may_be_a_mean(name: str, line: Floats, others: Floats) -> bool:
    """A weighted mean, or one over more data sets than are shown, matches no statistic of the table."""
    if not {*words(name)} & {*CENTRE, "overall", "total"}:
        return False
    return not ((line < np.nanmin(others, axis=0)) | (line > np.nanmax(others, axis=0))).any()


def _stray_methods(table: pd.DataFrame, higher: bool) -> Iterator[tuple[int, Doubt]]:
    """Each data set has its own level, so methods are held against each other within it."""
    lines = table.to_numpy()
    if lines.shape[1] < 2:
        return
    typical = np.nanmedian(lines[_with_decimals(lines)], axis=0)
    # An error of zero is a perfect score, and no sign of another scale.
    relative = np.where((typical > 0) & (higher | (lines != 0)), lines / typical, np.nan)
    outside = _far_outside(relative, _with_decimals(lines), FAR[higher], FAR[higher])
    if outside[_with_decimals(lines)].mean() > 0.5:
        return  # The methods share no range, as the residuals of optimisers do not.
    # A method may fail on a few data sets.
    outside |= (_scattered(relative, outside) | _beyond_the_scale(lines, higher)).mean(axis=1) >= 0.25
    reasons = dict(_constants(lines)) | dict(_oddities(lines, outside))
    for position, what in sorted(reasons.items()):
        ahead = (lines[position] > typical) if higher else (lines[position] < typical)
        if not (_BASELINE.search(table.index[position]) and ahead.mean() < 0.25):
            yield position, Doubt(what)


def _stray_datasets(table: pd.DataFrame, higher: bool) -> Iterator[tuple[int, Doubt]]:
    lines = table.to_numpy()
    if len(lines) < 3 or all(name.isdecimal() for name in table.index):
        return
    # An easy data set may have next to no errors.
    outside = _far_outside(lines, _with_decimals(lines), FAR[higher] if higher else np.inf, FAR[higher])
    if outside.sum() > max(1, len(lines) / 5):
        outside[:] = False  # Each data set has a level of its own.
    outside |= np.any(_scattered(lines, outside) | _beyond_the_scale(lines, higher), axis=1)
    usual = pd.Series(np.nanmean(lines[~outside], axis=0))
    for position, what in _oddities(lines, outside):
        # A hard data set has lower scores, but favours the same methods as the others do.
        agrees = usual.rank().corr(pd.Series(lines[position]).rank()) > 0.7
        yield (
            position,
            Doubt(what, slight=agrees and (np.nanmedian(lines[position]) < usual.median()) == higher),
        )


def _with_decimals(lines: Floats) -> NDArray[np.bool_]:
    """The lines that are no counts. In a table of whole numbers, all."""
    fractional = (lines % 1 > 0).any(axis=1)
    return np.asarray(fractional if fractional.any() else ~fractional)


def _far_outside(lines: Floats, trusted: NDArray[np.bool_], below: float, above: float) -> NDArray[np.bool_]:
    """The lines of which half the scores lie far outside the range that the others share.

    The range starts as that of the middle line, and takes in every line that is not far from it.
    """
    levels = np.nanmedian(lines, axis=1)
    usable = trusted & (levels > 0)
    if not usable.any():
        return np.zeros(len(lines), dtype=bool)
    if len(lines) < 3:
        below = above = FAR_FROM_ONE
    inside = levels == np.nanquantile(levels[usable], 0.5, method="lower")
    while True:
        low, high = np.nanmin(lines[inside]), np.nanmax(lines[inside])
        far = (lines > high * above) | (lines < low / below)
        grown = inside | (2 * far.sum(axis=1) < np.maximum(np.isfinite(lines).sum(axis=1), 1))
        if (grown == inside).all():
            return np.asarray(~inside)
        inside = grown


def _beyond_the_scale(lines: Floats, higher: bool) -> NDArray[np.bool_]:
    """The cells above 1 or 100, where most lines come near that and stay within it, as shares do."""
    tops = np.nanmax(lines, axis=1)
    for bound in (1, 100) if higher else ():
        if np.nanmedian(tops) > bound / 4 and (tops <= bound).mean() > 0.6:
            return np.asarray(lines > 1.1 * bound)
    return np.zeros(lines.shape, dtype=bool)


def _scattered(lines: Floats, outside: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The cells far above all others in a line that varies by far larger factors, as a cost does."""
    logs = np.log(np.where(lines > 0, lines, np.nan))
    # Without the most extreme cell, which may be one method's failure.
    distances = np.abs(logs - np.nanmedian(logs, axis=1, keepdims=True))
    scatter = np.sort(np.nan_to_num(distances), axis=1)[:, -2]
    tops = np.nanmax(lines, axis=1)
    found = np.zeros(lines.shape, dtype=bool)
    widest = int(np.argmax(np.where(outside, 0, scatter)))
    others = ~outside & (np.arange(len(lines)) != widest)
    if others.sum() > 1 and np.median(scatter[others]) < np.log(FAR[False]):
        stands_out = scatter[widest] > max(np.log(FAR[True]), 2 * np.median(scatter[others]))
        found[widest] = stands_out & (lines[widest] > FAR[True] * tops[others].max())
    return found


def _oddities(lines: Floats, outside: NDArray[np.bool_]) -> Iterator[tuple[int, str]]:
    """The lines that do not look like the others, each with the reason as the end of a sentence."""
    if outside.all():
        return
    low, high = np.nanmin(lines[~outside]), np.nanmax(lines[~outside])
    # Factors say nothing of scores that may be negative.
    for position in np.flatnonzero(outside & (low >= 0)):
        own = f"{np.nanmin(lines[position]):g} to {np.nanmax(lines[position]):g}"
        yield int(position), f"runs from {own}, where the others run from {low:g} to {high:g}"
    inside = np.flatnonzero(~outside)[:MOST_LINES]
    for position in inside[_opposed(lines[inside])]:
        yield int(position), "falls where the others rise, as an error does beside accuracies"


def _constants(lines: Floats) -> Iterator[tuple[int, str]]:
    """The lines of one value, or of zeros and ones, among lines that vary."""
    values = [np.unique(line[np.isfinite(line)]) for line in lines]
    if lines.shape[1] > 3 and len(lines) > 2 and np.median([*map(len, values)]) > 3 and (lines % 1 > 0).any():
        for position, own in enumerate(values):
            if np.isfinite(lines[position]).sum() > 3 and (len(own) == 1 or {*own} == {0, 1}):
                yield position, f"is {' or '.join(f'{value:g}' for value in own)} throughout"


def _opposed(lines: Floats) -> NDArray[np.bool_]:
    """The lines that fall where most others rise: either clearly, or as the mirror image of one of them."""
    complete = lines[:, np.isfinite(lines).all(axis=0)]
    if len(complete) < 3 or complete.shape[1] < 5:
        return np.zeros(len(lines), dtype=bool)
    correlations = np.corrcoef(pd.DataFrame(complete).rank(axis=1))
    np.fill_diagonal(correlations, np.nan)
    usual = np.nanmedian(correlations, axis=1)
    clearly = (usual < -0.7) & (np.nanmedian(correlations[usual >= 0][:, usual >= 0]) > 0.7)
    mirrors = np.any(np.corrcoef(complete) < -0.999, axis=1) & (usual < 0)
    return np.asarray(clearly | mirrors)
