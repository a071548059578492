"""Optuna studies: the object, its storage, or the table from `trials_dataframe()`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from protocol_audit.errors import AuditError, suggest
from protocol_audit.tuning.curve import Scale
from protocol_audit.tuning.estimates import Floats
from protocol_audit.tuning.logs.cells import describe_candidates, key, keyed, numbered_columns, numbers, place
from protocol_audit.tuning.logs.folds import settle_repeats
from protocol_audit.tuning.logs.log import FoldLog, LogOptions

_BLIND_SAMPLERS = ("RandomSampler", "GridSampler", "QMCSampler", "BruteForceSampler")
_STATES = ("complete", "pruned", "fail", "running", "waiting")
_ATTRIBUTES = ("number", "value", "params", "user_attrs", "system_attrs", "intermediate_values", "state")
_WHAT_TO_LOG = (
    'In the objective, log every fold: trial.set_user_attr("fold_scores", scores.tolist()), with the same '
    "folds in every trial, and return their mean."
)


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
    states = frame[columns["state"]].map(lambda state: key(state).removeprefix("trialstate."))
    if (unknown := np.flatnonzero(~states.isin(_STATES))).size:
        raise AuditError(
            f"The state on {place(frame, unknown[0])} is {frame[columns['state']].iloc[unknown[0]]!r}. "
            f"Give one of Optuna's: {', '.join(_STATES).upper()}."
        )
    values = numbers(frame, objectives)[:, 0]
    finished = (states == "complete").to_numpy()
    states = states.where(~finished | np.isfinite(values), "fail")
    complete = (states == "complete").to_numpy()
    if not complete.any():
        raise AuditError(f"None of the study's {len(frame)} trials is complete. Run it to the end first.")

    source, scores, sign = _fold_scores(frame[complete], values[complete])
    if options.higher_is_better is None and source != "user_attrs_split#_test_score":
        raise AuditError(
            "A table of trials does not hold the study's direction. Pass --higher-is-better or "
            "--lower-is-better."
        )
    higher = sign > 0 if options.higher_is_better is None else options.higher_is_better
    repeats, notes = settle_repeats(scores.shape[1], options.repeats)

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
        scale=Scale(options.scoring or key(objectives[0]).removeprefix("value_"), higher),
        scores=scores[whole].T,
        repeats=repeats,
        notes=(f"Fold scores come from {source}. Every trial is taken to have used the same folds.", *notes),
        warnings=(f"Of {len(frame)} trials, these were left out: {counts}.",) if left_out else (),
        partial=tuple(_reasons_for_remaining_bias("pruned" in left_out, sampler)),
    )


def _reasons_for_remaining_bias(pruned: bool, sampler: str | None) -> Iterator[str]:
    if pruned:
        yield "The complete trials are those that survived pruning, on the same data."
    if sampler is None:
        yield (
            "Unless its sampler was random or a grid, the study proposed trials that suited these same folds."
        )
    elif sampler not in _BLIND_SAMPLERS:
        yield f"{sampler} proposed trials that suited these same folds."


def _fold_scores(frame: pd.DataFrame, values: Floats) -> tuple[str, Floats, int]:
    """The logged series whose mean is each trial's value, in the value's units, and the sign between them.

    That test tells fold scores from training scores, epochs and running means, whatever their names.
    """
    seen = []
    for source, scores in _series(frame):
        seen.append(source)
        logged = np.isfinite(scores).all(axis=1)
        if not logged.any():
            continue
        rounding = 0.25 * np.median(scores[logged].std(axis=1)) + 1e-9 * np.abs(values[logged])
        for offset, sign in ((0, 1), (0, -1), (1, -1)):
            turned = offset + sign * scores
            if np.all(np.abs(turned[logged].mean(axis=1) - values[logged]) <= rounding):
                unlogged = np.flatnonzero(~np.isfinite(scores).any(axis=1))
                if unlogged.size:
                    raise AuditError(
                        f"{source} is missing for {unlogged.size} complete trials, first on "
                        f"{place(frame, unlogged[0])}. {_WHAT_TO_LOG}"
                    )
                return source, turned, sign
    if seen:
        raise AuditError(
            f"The trials' values are not the means of {' or of '.join(seen)}, so those are not fold scores. "
            + _WHAT_TO_LOG
        )
    raise AuditError(f"The study has one value per trial, and that cannot be corrected. {_WHAT_TO_LOG}")


def _series(frame: pd.DataFrame) -> Iterator[tuple[str, Floats]]:
    """Everything logged as several numbers per trial: numbered columns, and columns of lists."""
    for name, titles in numbered_columns(frame).items():
        table = frame[list(titles.values())].apply(pd.to_numeric, errors="coerce")
        if name.startswith(("user_attrs", "intermediate_values")) and table.notna().any(axis=None):
            yield name, table.to_numpy(dtype=float, na_value=np.nan)
    for name, title in keyed(frame).items():
        lists = [_as_list(cell) for cell in frame[title]]
        if name.startswith(("user_attrs", "system_attrs")) and any(lists):
            yield name, pd.DataFrame(lists).to_numpy(dtype=float)


def _as_list(cell: Any) -> list[float]:
    """A list of numbers, or one as Python and NumPy print it. Anything else is empty."""
    try:
        if isinstance(cell, str):
            items = re.split(r"[,\s]+", re.sub(r"np\.float\d+|[()]", "", cell).strip("[] "))
            return [float(item) for item in items] if cell.startswith(("[", "(")) else []
        return [float(item) for item in cell]
    except (TypeError, ValueError):
        return []


def _several_objectives() -> AuditError:
    return AuditError(
        "The study has several objectives, so it has no one best score. Save one objective's fold scores as "
        "a table with a row per trial and the columns fold1, fold2, and so on."
    )
