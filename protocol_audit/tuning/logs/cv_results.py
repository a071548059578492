"""Scikit-learn's `cv_results_`, and any table with a row per candidate and a column per fold."""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protocol_audit.errors import AuditError, suggest
from protocol_audit.tuning.curve import Scale
from protocol_audit.tuning.logs.log import (
    ASK,
    FoldLog,
    LogOptions,
    by_convention,
    by_name,
    describe_candidates,
    first_few,
    key,
    keyed,
    numbered_columns,
    numbers,
    place,
    repeats_of,
    settle_repeats,
)
from protocol_audit.tuning.picks import Floats

_FOLD_COLUMN = re.compile(r"(?:split|fold)_?#(?!_train)(?:_test)?(?:_(.+))?")


def fold_columns(frame: pd.DataFrame) -> dict[str, dict[int, Hashable]]:
    """The columns of test scores, by metric and fold."""
    matches = ((_FOLD_COLUMN.fullmatch(name), titles) for name, titles in numbered_columns(frame).items())
    return {match[1] or "score": titles for match, titles in matches if match}


def describe_search(search: Any, options: LogOptions) -> tuple[LogOptions, str | None]:
    """The options completed from a fitted search, and the name of its only metric."""
    repeats = options.repeats
    if hasattr(search, "cv") and (known := repeats_of(search.cv)) is not None:
        if repeats not in (None, known):
            raise AuditError(f"The search's cv has {known} repeats, not {repeats}. Leave `repeats` out.")
        repeats = known
    scoring, refit = getattr(search, "scoring", None), getattr(search, "refit", None)
    metric = options.scoring or (refit if isinstance(refit, str) else None)
    return replace(options, repeats=repeats, scoring=metric), scoring if isinstance(scoring, str) else None


def read_cv_results(frame: pd.DataFrame, options: LogOptions, metric_name: str | None = None) -> FoldLog:
    options.refuse("a table of fold scores", "groups", "study")
    metric, titles = _choose_metric(fold_columns(frame), options.scoring)
    if metric == "score" and metric_name and options.scoring and key(options.scoring) != key(metric_name):
        raise AuditError(f"The search scored {metric_name}, not {options.scoring}. Leave `scoring` out.")
    if missing := sorted(set(range(min(1, *titles), max(titles))) - set(titles)):
        raise AuditError(f"The log has no column for fold {missing[0]}. Save every fold's scores.")
    repeats, assumed = settle_repeats(len(titles), options.repeats)

    frame, partial = _deciding_round(frame)
    if "generation" in keyed(frame):
        partial += ("Later candidates were bred from those that did well on these same folds.",)
    scores = numbers(frame, titles.values())
    names = np.array(describe_candidates(frame, "param_"), dtype=object)
    scores[_failed_with_zero(frame, scores)] = np.nan
    complete = np.isfinite(scores).all(axis=1)
    warnings = _check_means(frame, metric, scores)
    if not complete.all():
        warnings += (
            f"{np.sum(~complete)} of {len(frame)} candidates lack a score on some fold, as a failed fit "
            f"does, and were left out: {first_few(names[~complete])}.",
        )
    higher, guessed = _direction(frame[complete], metric, titles, scores[complete], options)
    return FoldLog(
        kind="cv_results_",
        candidates=tuple(names[complete]),
        scale=Scale(metric if metric != "score" else options.scoring or metric_name or "score", higher),
        scores=scores[complete].T,
        repeats=repeats,
        assumptions=(*guessed, *assumed),
        warnings=warnings,
        partial=partial,
    )


def _choose_metric(
    metrics: dict[str, dict[int, Hashable]], scoring: str | None
) -> tuple[str, dict[int, Hashable]]:
    if list(metrics) == ["score"] or (len(metrics) == 1 and scoring is None):
        return next(iter(metrics.items()))
    if scoring is None:
        raise AuditError(
            f"The log has several metrics: {', '.join(metrics)}. Name the one that chose the winner with "
            "--scoring."
        )
    if key(scoring) not in metrics:
        raise AuditError(f"The log has no metric {scoring!r}. {suggest(scoring, metrics)}")
    return key(scoring), metrics[key(scoring)]


def _deciding_round(frame: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """A halving search's last round with a choice to make. Other rounds' scores come from other resources."""
    columns = keyed(frame)
    if not {"iter", "n_resources"} <= set(columns):
        return frame, ()
    rounds = numbers(frame, [columns["iter"]])[:, 0]
    each, sizes = np.unique(rounds[np.isfinite(rounds)], return_counts=True)
    if len(each) == 1 and each[0] > 0:  # as scikit-learn saves it from 1.10
        if sizes[0] < 2:
            raise AuditError(
                "The log holds only the last round of a halving search, which had one candidate left. "
                "Save the search's all_cv_results_ instead."
            )
        return frame, ("This is a halving search's last round, so its candidates had already been chosen.",)
    if len(each) < 2 or sizes.max() < 2:
        return frame[rounds == each.max(initial=0)], ()
    deciding = np.flatnonzero(sizes > 1)[-1]
    reason = "Only the last round of this halving search is used."
    if deciding < len(each) - 1:
        reason = (
            f"This halving search ends with one candidate, so round {deciding + 1} of {len(each)}, which "
            "picked it, is used. Its scores come from fewer resources than the search's own best score."
        )
    if deciding:
        reason += (
            f" Its {sizes[deciding]} candidates had already been chosen from {sizes[0]} on the same data."
        )
    return frame[rounds == each[deciding]], (reason,)


def _failed_with_zero(frame: pd.DataFrame, scores: Floats) -> NDArray[np.bool_]:
    """With ``error_score=0`` a failed fit beats every negated loss. It is known by never being scored."""
    title = keyed(frame).get("mean_score_time")
    times = numbers(frame, [title])[:, 0] if title is not None else np.ones(len(frame))
    failed: NDArray[np.bool_] = (times == 0) & (scores == 0).all(axis=1)
    return failed


def _check_means(frame: pd.DataFrame, metric: str, scores: Floats) -> tuple[str, ...]:
    """A logged mean that is not the folds' mean points to lost or edited columns."""
    title = keyed(frame).get(f"mean_test_{metric}")
    if title is None:
        return ()
    scores = np.where(np.isfinite(scores), scores, np.nan)
    gaps = np.abs(numbers(frame, [title])[:, 0] - scores.mean(axis=1))
    wrong = np.flatnonzero(gaps > 0.1 * scores.std(axis=1) + 1e-3 * np.abs(scores.mean(axis=1)))
    if not wrong.size:
        return ()
    return (
        f"{title} is not the mean of the {scores.shape[1]} folds for {wrong.size} candidates, first on "
        f"{place(frame, wrong[0])}. The folds were used; check that none is missing.",
    )


def _direction(
    frame: pd.DataFrame, metric: str, titles: dict[int, Hashable], scores: Floats, options: LogOptions
) -> tuple[bool, tuple[str, ...]]:
    """Whether higher is better: from the ranks, the user's word or the names. A sentence if it is assumed."""
    title, stated = keyed(frame).get(f"rank_test_{metric}"), options.higher_is_better
    if not len(frame):  # The log is about to be refused for that.
        return True, ()
    if title is not None:
        ranks, means = numbers(frame, [title])[:, 0], scores.mean(axis=1)
        if lead := means[np.argmin(ranks)] - means[np.argmax(ranks)]:
            if stated is not None and stated != (lead > 0):
                flag, way = ("--higher-is-better", "lower") if stated else ("--lower-is-better", "higher")
                raise AuditError(f"{title} shows that {way} scores are better in this log. Leave out {flag}.")
            return bool(lead > 0), ()
    if stated is not None:
        return stated, ()
    column = key(next(iter(titles.values())))
    found = by_name(key(options.scoring or metric), scores, options)
    if re.match(r"split\d+_test_", column) and (found is None or found.higher):
        return True, ()
    if found := found or by_convention(column, scores):
        return found.higher, (found.assumption,)
    raise AuditError(f"The log does not say which way is better. {ASK}")
