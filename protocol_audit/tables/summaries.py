"""Rows and columns that sum up or describe the scores, and are none themselves."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from protocol_audit.errors import Fix, NeedsFlags
from protocol_audit.metrics import is_metric
from protocol_audit.tables import cells
from protocol_audit.tables.options import Session, quoted, some
from protocol_audit.tables.values import roughly
from protocol_audit.tables.vocabulary import counts_something, fold, is_cost, is_summary, may_name_a_method

_SUMMARY = ", as a summary of the scores"
_STATISTICS = (np.mean, np.median, np.min, np.max, np.sum, np.std, lambda x: np.std(x, ddof=1))


def keep_scores(
    names: Sequence[str],
    texts: Callable[[int], list[str]],
    *,
    what: str,
    are_methods: bool,
    source: str,
    session: Session,
) -> list[int]:
    """The positions of the rows or columns (`what`) that hold scores. `texts` gives the cells of one."""
    folded = {*map(fold, names)}
    found = {position: _reason(position, names, folded, texts, session) for position in range(len(names))}
    reasons = {position: reason for position, reason in found.items() if reason}
    kept = [position for position in found if position not in reasons]
    for position in (position for position in reasons if are_methods and reasons[position] == _SUMMARY):
        name = names[position]
        if may_name_a_method(name) and _could_be_scores(texts(position), [texts(other) for other in kept]):
            raise NeedsFlags(
                f"{source}: the {what} {name!r} is titled like a summary, but its numbers could be a "
                "method's scores.",
                Fix("it is a method", ("--keep", name)),
                Fix("it is none", ("--exclude", name)),
            )
    for reason in dict.fromkeys(reasons.values()):
        aside = dict.fromkeys(names[position] for position in reasons if reasons[position] == reason)
        session.set_aside(source, what, quoted(aside), reason)
    titled_as_metrics = [names[p] for p in kept if is_metric(names[p]) and not session.keep.get(names[p])]
    if what == "column" and 0 < len(titled_as_metrics) < len(kept):
        session.caveats.append(
            f"{source}: {some(quoted(titled_as_metrics))} could name a metric, but was compared like the "
            "other columns. Settle it with --exclude NAME or --keep NAME."
        )
    return kept


def _reason(
    position: int, names: Sequence[str], folded: set[str], texts: Callable[[int], list[str]], session: Session
) -> str:
    """Why this row or column is set aside, as the end of a sentence. Empty if it is not."""
    name = names[position]
    if session.exclude.get(name):
        return ", as --exclude asks"
    if session.keep.get(name):
        return ""
    if is_summary(name) or _is_about_another(name, folded):
        return _SUMMARY
    describes = is_cost(name) or _is_count(position, names, texts) or _has_units(texts(position))
    return ", as a description and no score" if describes else ""


def _is_about_another(name: str, folded: set[str]) -> bool:
    """As ``SVM rank`` is, beside ``SVM``."""
    found = re.fullmatch(r"(?i)(.+?)[ _(]+(?:rank|time|runtime|p[- _]?value)\)?|rank[ _](.+)", name)
    return bool(found and fold(found[1] or found[2]) in folded)


def _is_count(position: int, names: Sequence[str], texts: Callable[[int], list[str]]) -> bool:
    """A single letter, such as ``d``, is a method's name where all scores are whole numbers."""
    if not counts_something(names[position]) or not _all_whole(texts(position)):
        return False
    return len(names[position]) > 1 or not all(_all_whole(texts(other)) for other in range(len(names)))


def _has_units(texts: list[str]) -> bool:
    """As a line of prices or of sizes such as ``3.1M`` has."""
    present = [text for text in texts[:20] if not cells.is_missing(text)]
    return 2 * sum(map(cells.is_quantity, present)) > len(present)


def _all_whole(texts: list[str]) -> bool:
    return all(cells.is_whole(text.rstrip("kKM")) or cells.is_missing(text) for text in texts)


def _could_be_scores(own: list[str], others: list[list[str]]) -> bool:
    """On the scale of the others, and not one of their statistics."""
    if not others:
        return False
    values, rest = _numbers(own), np.array([_numbers(other) for other in others]).T
    rows = [(value, row[np.isfinite(row)]) for value, row in zip(values, rest, strict=True)]
    rows = [(value, row) for value, row in rows if np.isfinite(value) and len(row) > 1]
    digit = 10.0 ** -max(len(text.replace(",", ".").partition(".")[2].partition(" ")[0]) for text in own)
    for statistic in _STATISTICS:
        agree = sum(abs(statistic(row) - value) <= digit + 0.02 * np.ptp(row) for value, row in rows)
        if agree >= 0.75 * len(rows):
            return False
    alike = sum(np.abs(row).min() / 2 <= abs(value) <= np.abs(row).max() * 2 for value, row in rows)
    return bool(2 * alike > len(rows))


def _numbers(texts: list[str]) -> NDArray[np.float64]:
    return np.array([roughly(text) for text in texts[:200]])
