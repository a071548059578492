"""Tells what kind of log it is given, and hands it to that kind's reader."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from protocol_audit.errors import AuditError
from protocol_audit.io import as_pandas, read_frame
from protocol_audit.searches.kinds import all_results
from protocol_audit.tuning.logs.cv_results import describe_search, fold_columns, read_cv_results
from protocol_audit.tuning.logs.log import Log, LogOptions, describe, first_few, key, keyed
from protocol_audit.tuning.logs.predictions import TARGET_NAMES, read_predictions
from protocol_audit.tuning.logs.studies import is_trials_table, open_study, read_study, read_trials

_STORAGE = (".db", ".sqlite", ".sqlite3", ".log", ".journal")
_PICKLES = (".pkl", ".pickle", ".joblib")
_WHAT_TO_LOG = (
    "Log each candidate's score on every fold, in columns such as split0_test_score or fold1 "
    "(pd.DataFrame(search.cv_results_).to_csv(...) does), or give out-of-fold predictions with a column per "
    "candidate and name the true values with --target."
)


def read_log(log: Any, options: LogOptions) -> Log:
    """Read a file, a table, `cv_results_`, a fitted search, an Optuna study, or an array of predictions."""
    log = as_pandas(log)
    if isinstance(log, str | os.PathLike):
        return _read_file(Path(log), options)
    if isinstance(log, Pipeline):
        return read_log(log[-1], options)
    if hasattr(log, "fit"):
        return _read_search(log, options)
    if hasattr(log, "trials_dataframe"):
        options.refuse("an Optuna study", "target", "study")
        return read_study(log, options)
    if not isinstance(log, pd.DataFrame | Mapping | np.ndarray):
        raise AuditError(
            f"A {type(log).__name__} is not a log. Give a path, a DataFrame, a fitted search or an Optuna "
            "study."
        )
    try:
        frame = pd.DataFrame(log)
    except ValueError as error:
        raise AuditError(f"The log is not a table: {error}. Give columns of equal length.") from error
    return _read_table(frame, options)


def _read_search(search: Any, options: LogOptions) -> Log:
    if not hasattr(search, "study_") and not hasattr(search, "cv_results_"):
        raise AuditError(f"This {type(search).__name__} has no cv_results_. Give a search, and fit it first.")
    options.refuse("a fitted search", "target", "study")
    options, metric = describe_search(search, options)
    if hasattr(search, "study_"):
        return read_study(search.study_, replace(options, scoring=options.scoring or metric))
    frame = pd.DataFrame(all_results(search))
    if not fold_columns(frame):
        raise AuditError(
            f"This {type(search).__name__} keeps one value per candidate, and that cannot be corrected. "
            "Measure its optimism with `protocol-audit tuning --learner` instead."
        )
    log = read_cv_results(frame, options, metric)
    if callable(getattr(search, "refit", None)):
        rule = (
            f"The search's own rule chose {describe(search.best_params_)}. The correction is for picking the "
            "best mean score."
        )
        return replace(log, warnings=(*log.warnings, rule))
    return log


def _read_file(path: Path, options: LogOptions) -> Log:
    if not path.is_file():
        raise AuditError(
            f"{path} {'is a folder' if path.is_dir() else 'does not exist'}. Give the log's file."
        )
    if path.suffix.lower() in _STORAGE:
        options.refuse("an Optuna study", "target")
        return read_study(open_study(path, options.study), options, sampler_known=False)
    frame, notes = _table_in(path, options.encoding)
    try:
        log = _read_table(frame, options)
    except AuditError as error:
        raise AuditError(f"{path}: {error}") from error
    return replace(log, notes=(*log.notes, *notes))


def _table_in(path: Path, encoding: str | None) -> tuple[pd.DataFrame, list[str]]:
    """The table, and notes on what was set aside."""
    if path.suffix.lower() in _PICKLES:
        raise AuditError(
            f"{path} is a pickle, which runs code when it is opened. Load it yourself and pass the search to "
            "protocol_audit.corrected_score, or save its cv_results_ as CSV."
        )
    if path.suffix.lower() != ".json":
        return read_frame(path, encoding=encoding, may_mix=_holds_settings)
    try:
        return pd.read_json(path, dtype=False, precise_float=True, encoding=encoding or "utf-8-sig"), []
    except (ValueError, TypeError, LookupError) as error:
        raise AuditError(f"Cannot read {path} ({error}). Save it again, or as CSV.") from error


def _holds_settings(title: str) -> bool:
    """Columns in which a word may stand among numbers, as ``scale`` does among values of gamma."""
    return key(title).startswith(("param", "user_attrs", "system_attrs"))


def _read_table(frame: pd.DataFrame, options: LogOptions) -> Log:
    if frame.empty:
        raise AuditError("The log is empty. Check that the search finished before it was saved.")
    if frame.columns.has_duplicates:
        title = frame.columns[frame.columns.duplicated()][0]
        raise AuditError(f"The log has two columns named {title!r}. Rename or remove one.")
    if options.target is None and is_trials_table(frame):
        return read_trials(frame, options)
    if options.target is None and fold_columns(frame):
        return read_cv_results(frame, options)
    if options.target is not None or set(TARGET_NAMES) & set(keyed(frame)):
        return read_predictions(frame, options)
    if {"fold", "split"} & set(keyed(frame)):
        raise AuditError(f"The log has a row for each fold, and needs a column for each. {_WHAT_TO_LOG}")
    if any(word in name for name in keyed(frame) for word in ("score", "value", "loss")):
        raise AuditError(f"The log has one value per candidate, and that cannot be corrected. {_WHAT_TO_LOG}")
    raise AuditError(
        f"No scores per fold are among the columns ({first_few(map(str, frame.columns))}). {_WHAT_TO_LOG}"
    )
