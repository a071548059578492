"""Optuna studies: the object, its storage, or the table from `trials_dataframe()`."""

import re
from ast import literal_eval
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import kendalltau

from protocol_audit.errors import AuditError, suggest
from protocol_audit.tuning.curve import Scale
from protocol_audit.tuning.logs.log import (
    ASK,
    Direction,
    FoldLog,
    LogOptions,
    by_convention,
    by_name,
    describe_candidates,
    key,
    keyed,
    numbered_columns,
    numbers,
    place,
    settle_repeats,
)
from protocol_audit.tuning.picks import Floats

_WHAT_TO_LOG = (
    'In the objective, log every fold: trial.set_user_attr("fold_scores", scores.tolist()), with the same '
    "folds in every trial, and return their mean."
)
_CONSTRAINTS = "system_attrs_constraints"
_CONVERSIONS = ((0, 1), (0, -1), (1, -1), (0, 100), (100, -100), (100, -1))
"""The offsets and factors by which objectives turn a mean score into a loss or a percentage."""


class TrialScores(NamedTuple):
    """`logged` has a row per trial and a column per fold. `scores` is the same in the units of the values."""

    source: str
    logged: Floats
    offset: int
    factor: int

    @property
    def scores(self) -> Floats:
        return self.offset + self.factor * self.logged

    def misfit(self, values: Floats) -> float:
        """How far its means are from the values, at worst, as a multiple of what rounding could explain."""
        whole = np.isfinite(self.logged).all(axis=1)
        if not whole.any():
            return np.inf
        scores, values = self.scores[whole], values[whole]
        rounding = 0.25 * np.median(scores.std(axis=1)) + 1e-9 * np.abs(values) + np.finfo(float).tiny
        with np.errstate(over="ignore"):
            return float(np.max(np.abs(scores.mean(axis=1) - values) / rounding))


def fold_scores(frame: pd.DataFrame, values: Floats) -> TrialScores:
    """The logged series whose means come closest to the trials' values.

    That test tells fold scores from training scores, epochs and running means, whatever their names.
    """
    series = dict(_series(frame))
    if not series:
        raise AuditError(
            f"The study has one value per trial, and that cannot be corrected. {_WHAT_TO_LOG} If it has "
            "trial.report(score, fold), give its storage file: trials_dataframe() leaves those scores out."
        )
    readings = (TrialScores(*each, *conversion) for each in series.items() for conversion in _CONVERSIONS)
    best = min(readings, key=lambda reading: round(reading.misfit(values), 6))
    if best.misfit(values) > 1:
        raise AuditError(
            f"The trials' values are not the means of {' or of '.join(series)}, so those are not fold "
            f"scores. {_WHAT_TO_LOG}"
        )
    if (unlogged := np.flatnonzero(~np.isfinite(best.logged).any(axis=1))).size:
        raise AuditError(
            f"{best.source} is missing for {unlogged.size} complete trials, first on "
            f"{place(frame, unlogged[0])}. {_WHAT_TO_LOG}"
        )
    return best


def infeasible(frame: pd.DataFrame) -> NDArray[np.bool_]:
    """The trials that break a constraint, which in Optuna is to have a value above zero."""
    broken = np.zeros(len(frame), dtype=bool)
    for name, title in keyed(frame).items():
        if name == _CONSTRAINTS:  # a sampler's constraints_func logs them all in one list
            broken |= [any(value > 0 for value in _as_list(cell)) for cell in frame[title]]
        elif name.startswith(f"{_CONSTRAINTS}:"):
            broken |= numbers(frame, [title])[:, 0] > 0
    return broken


def _series(frame: pd.DataFrame) -> Iterator[tuple[str, Floats]]:
    """Everything logged as several numbers per trial: numbered columns, and columns of lists."""
    for name, titles in numbered_columns(frame).items():
        table = frame[list(titles.values())].apply(pd.to_numeric, errors="coerce")
        if name.startswith(("user_attrs", "intermediate_values")) and table.notna().any(axis=None):
            yield name, table.to_numpy(dtype=float, na_value=np.nan)
    for name, title in keyed(frame).items():
        lists = [_as_list(cell) for cell in frame[title]]
        if name.startswith(("user_attrs", "system_attrs_terminator")) and any(lists):
            yield name, pd.DataFrame(lists).to_numpy(dtype=float)


def _as_list(cell: Any) -> list[float]:
    """A list or dict of numbers, or one as Python and NumPy print it. Anything else is empty."""
    try:
        if isinstance(cell, str):
            if not cell.startswith(("[", "(", "{")):
                return []
            text = re.sub(r"np\.float\d+|[()]", "", cell)
            cell = literal_eval(text) if text.startswith("{") else re.split(r"[,\s]+", text.strip("[], "))
        return [float(item) for item in (cell.values() if isinstance(cell, Mapping) else cell)]
    except (TypeError, ValueError, SyntaxError):
        return []


_BLIND_SAMPLERS = ("RandomSampler", "GridSampler", "QMCSampler", "BruteForceSampler")
_STATES = ("complete", "pruned", "fail", "running", "waiting")
_ATTRIBUTES = ("number", "value", "params", "user_attrs", "system_attrs", "intermediate_values", "state")


def is_trials_table(frame: pd.DataFrame) -> bool:
    columns = keyed(frame)
    return "state" in columns and any(name.startswith("value") for name in columns)


def open_study(path: Path, name: str | None) -> Any:
    """A study from an SQLite or journal file, which is left as it is."""
    try:
        import optuna
        from optuna.storages import JournalStorage, RDBStorage
        from optuna.storages.journal import JournalFileBackend
    except ImportError:
        raise AuditError(
            f"Reading {path} needs Optuna. Install protocol-audit[optuna], or save study.trials_dataframe() "
            "as CSV."
        ) from None
    try:
        storage: Any
        if path.suffix.lower() in (".log", ".journal"):
            storage = JournalStorage(JournalFileBackend(str(path)))
        else:
            import sqlite3

            def connect() -> sqlite3.Connection:
                return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)

            storage = RDBStorage("sqlite://", engine_kwargs={"creator": connect}, skip_table_creation=True)
        names = optuna.get_all_study_names(storage)
    except Exception as error:  # Each storage backend has errors of its own.
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise AuditError(
            f"{path} is not an Optuna storage that can be read ({cause}). Save study.trials_dataframe() as "
            "CSV."
        ) from error
    if not names:
        raise AuditError(f"{path} holds no Optuna study. Check the path.")
    if name is None and len(names) > 1:
        raise AuditError(f"{path} holds several studies: {', '.join(names)}. Name one with --study.")
    if name is not None and name not in names:
        raise AuditError(f"{path} has no study {name!r}. {suggest(name, names)}")
    return optuna.load_study(study_name=name or names[0], storage=storage)


def read_study(study: Any, options: LogOptions, sampler_known: bool = True) -> FoldLog:
    if len(study.directions) > 1:
        raise _several_objectives()
    higher = study.direction.name == "MAXIMIZE"
    if options.higher_is_better not in (None, higher):
        raise AuditError(f"The study's direction is to {study.direction.name.lower()}. Do not state another.")
    frame = study.trials_dataframe(attrs=_ATTRIBUTES)
    if frame.empty:
        raise AuditError("The study has no trials. Run it first.")
    sampler = type(study.sampler).__name__ if sampler_known else None
    return read_trials(frame, replace(options, higher_is_better=higher, study=None), sampler)


def read_trials(frame: pd.DataFrame, options: LogOptions, sampler: str | None = None) -> FoldLog:
    options.refuse("a table of Optuna trials", "groups", "study")
    columns = keyed(frame)
    objectives = [title for name, title in columns.items() if re.fullmatch(r"values?(_.+)?", name)]
    if len(objectives) != 1:
        raise _several_objectives()
    values = numbers(frame, objectives)[:, 0]
    states = _states(frame, values)
    complete = (states == "complete").to_numpy()

    found = fold_scores(frame[complete], values[complete])
    source, scores, metric = found.source, found.scores, key(objectives[0]).removeprefix("value_")
    repeats, assumed = settle_repeats(scores.shape[1], options.repeats)
    higher = options.higher_is_better
    if higher is None and source == "user_attrs_split#_test_score":  # OptunaSearchCV's
        higher = found.factor > 0
    elif higher is None:
        direction = _direction(frame[complete], found, key(options.scoring or metric), options)
        higher, assumed = direction.higher, (direction.assumption, *assumed)

    names = describe_candidates(frame, "params_")
    if "number" in columns:
        names = [
            f"trial {number}: {name}" for number, name in zip(frame[columns["number"]], names, strict=True)
        ]
    whole = np.isfinite(scores).all(axis=1)
    left_out = states[~complete].value_counts().to_dict()
    if not whole.all():
        left_out["complete but for a fold"] = int(np.sum(~whole))
    counts = ", ".join(
        f"{count} {'failed' if state == 'fail' else state}" for state, count in left_out.items()
    )
    return FoldLog(
        kind="Optuna study",
        candidates=tuple(np.array(names, dtype=object)[complete][whole]),
        scale=Scale(options.scoring or metric, higher),
        scores=scores[whole].T,
        repeats=repeats,
        notes=(f"Fold scores come from {source}. Every trial is taken to have used the same folds.",),
        assumptions=assumed,
        warnings=(f"Of {len(frame)} trials, these were left out: {counts}.",) if left_out else (),
        partial=tuple(_reasons_for_remaining_bias("pruned" in left_out, sampler)),
    )


def _states(frame: pd.DataFrame, values: Floats) -> pd.Series:
    """Optuna's states, but a trial counts as complete only if it could have won."""
    written = frame[keyed(frame)["state"]]
    states = written.map(lambda state: key(state).removeprefix("trialstate."))
    if (unknown := np.flatnonzero(~states.isin(_STATES))).size:
        raise AuditError(
            f"The state on {place(frame, unknown[0])} is {written.iloc[unknown[0]]!r}. "
            f"Give one of Optuna's: {', '.join(_STATES).upper()}."
        )
    states = states.mask((states == "complete") & ~np.isfinite(values), "fail")
    if not (states == "complete").any():
        raise AuditError(f"None of the study's {len(frame)} trials is complete. Run it to the end first.")
    states = states.mask((states == "complete") & infeasible(frame), "infeasible")
    if not (states == "complete").any():
        raise AuditError("Every complete trial breaks a constraint, so none wins. Run more trials.")
    return states


def _reasons_for_remaining_bias(pruned: bool, sampler: str | None) -> Iterator[str]:
    if pruned:
        yield "The complete trials are those that survived pruning, on the same data."
    if sampler is None:
        yield (
            "Unless its sampler was random or a grid, the study proposed trials that suited these same folds."
        )
    elif sampler not in _BLIND_SAMPLERS:
        yield f"{sampler} proposed trials that suited these same folds."


def _direction(frame: pd.DataFrame, found: TrialScores, metric: str, options: LogOptions) -> Direction:
    """A table of trials has lost the study's direction, but the names of what was logged may tell it."""
    name, turned = found.source.removeprefix("user_attrs_"), found.factor < 0
    if logged := by_name(name, found.logged, options):
        return logged._replace(higher=logged.higher != turned)
    if named := by_name(metric, found.scores, options):
        return named
    if usual := by_convention(name, found.logged, turned):
        # A convention is weak evidence. Samplers move towards better values, so a drift can overrule it.
        title = keyed(frame).get("number")
        order = np.arange(len(frame)) if title is None else numbers(frame, [title])[:, 0]
        decline = kendalltau(order, found.logged.mean(axis=1), nan_policy="omit", alternative="less")
        if not decline.pvalue < 0.05:
            return usual._replace(higher=not turned)
    raise AuditError(f"A table of trials does not hold the study's direction. {ASK}")


def _several_objectives() -> AuditError:
    return AuditError(
        "The study has several objectives, so it has no one best score. Save one objective's fold scores as "
        "a table with a row per trial and the columns fold1, fold2, and so on."
    )
