"""Out-of-fold predictions: a row per observation, the target, and a column per candidate."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_numeric_dtype

from protocol_audit.errors import AuditError, suggest
from protocol_audit.metrics import direction_of, same_formula
from protocol_audit.tuning.curve import Scale
from protocol_audit.tuning.logs.log import LogOptions, PredictionLog, first_few, key, keyed, numbers, place
from protocol_audit.tuning.weighted_metrics import METRICS, Values

TARGET_NAMES = ("y_true", "y", "target", "truth", "label")
FEWEST_UNITS = 10
MOST_CLASSES = 20
MOST_CELLS = 20_000_000
MOST_CELLS_TO_RANK = 2_000_000

_ROW_NAMES = ("id", "row", "row_id", "index", "sample_id", "unnamed:_0")
_BOOKKEEPING = (*_ROW_NAMES, "fold", "kfold", "fold_id", "cv_fold", "split", "repeat", "group")


def read_predictions(frame: pd.DataFrame, options: LogOptions) -> PredictionLog:
    options.refuse("out-of-fold predictions", "repeats", "study")
    named = options.target if options.target is not None else _usual_target(frame)
    target, target_title = _column(frame, named, "target")
    units, groups_title = _units(frame, options.groups)
    others = [title for title in frame.columns if title not in (target_title, groups_title)]
    aside = [title for title in others if key(title) in _BOOKKEEPING]
    table = frame[[title for title in others if title not in aside]].replace([np.inf, -np.inf], np.nan)
    complete = table.notna().all()
    failed = [str(title) for title in table.columns[~complete]]
    table = table.loc[:, complete]

    name = _metric_named(options.scoring) if options.scoring else _default_metric(target, table)
    metric, higher_is_better = METRICS[name], bool(direction_of(name))
    if options.higher_is_better not in (None, higher_is_better):
        way = "higher" if higher_is_better else "lower"
        raise AuditError(f"For {name}, {way} is better. Do not state another direction.")
    if table.size > (limit := MOST_CELLS_TO_RANK if metric.needs == "ranking" else MOST_CELLS):
        raise AuditError(
            f"{len(table):,} rows × {table.shape[1]:,} candidates is past the limit of {limit:,} predictions "
            f"for {name}. Give the scores per fold instead."
        )
    if table.empty:
        raise AuditError(
            "No candidate has a prediction in every row. Fill the empty cells or remove those rows."
        )

    y, predicted, notes = _encode(target, table, name)
    if options.target is None:
        notes += (f"Column {target_title!r} is taken as the target.",)
    if aside:
        notes += (f"These columns are not taken as candidates: {', '.join(map(str, aside))}.",)
    warnings = list(_doubts(y, predicted, metric.needs, table))
    if failed:
        warnings.insert(0, f"Candidates that lack some predictions were left out: {first_few(failed)}.")
    assumed = f"Predictions are scored by {name}. --scoring chooses another."
    return PredictionLog(
        kind="out-of-fold predictions",
        candidates=tuple(map(str, table.columns)),
        scale=Scale("error (%)" if name == "error" else name, higher_is_better),
        score=metric.make(y, predicted),
        units=units,
        notes=notes,
        assumptions=() if options.scoring else (assumed,),
        warnings=tuple(warnings),
    )


def _doubts(y: Values, predicted: Values, needs: str, frame: pd.DataFrame) -> Iterator[str]:
    """Signs that the targets do not mean what the predictions take them to."""
    if (copies := frame.columns[(predicted == y[:, None]).all(axis=0)]).size:
        yield f"Column {copies[0]!r} equals the target in every row. If it is only a copy, remove it."
    if needs in ("ranking", "probabilities"):
        if (predicted[y == 1].mean(axis=0) < predicted[y == 0].mean(axis=0)).all():
            yield (
                "Every candidate gives the positive class, the one that sorts last, the lower scores. If "
                "they are scores for the other class, code that class as 1 and this one as 0."
            )
    elif needs == "labels":
        lone = np.flatnonzero((np.bincount(y)[y] == 1) & ~np.isin(y, predicted))
        if lone.size:
            yield (
                f"The target on {place(frame, lone[0])} is in no other row, and no candidate ever predicts "
                "it. It counts as an error: check that it is not mistyped."
            )


def _usual_target(frame: pd.DataFrame) -> str:
    found = [name for name in TARGET_NAMES if name in keyed(frame)]
    if len(found) > 1:
        raise AuditError(f"Any of the columns {', '.join(found)} could be the target. Name it with --target.")
    return found[0]


def _column(frame: pd.DataFrame, given: Any, role: str) -> tuple[pd.Series, Hashable]:
    """A column by its name, or values given in its place, and the title if there is one."""
    title = None
    if np.ndim(given) == 0:
        title = given if given in frame.columns else keyed(frame).get(key(given))
        if title is None:
            raise AuditError(
                f"The log has no column {given!r} for --{role}. {suggest(str(given), frame.columns)}"
            )
        column = frame[title]
    elif np.shape(given) == (len(frame),):
        column = pd.Series(np.asarray(given), index=frame.index).infer_objects()
    else:
        raise AuditError(
            f"`{role}` has shape {np.shape(given)}. Give one value for each of the {len(frame)} rows."
        )
    if (empty := np.flatnonzero(column.isin([np.inf, -np.inf]) | column.isna())).size:
        raise AuditError(
            f"{title or role!r} has no value on {place(frame, empty[0])}. Fill it in or remove the row."
        )
    return column, title


def _units(frame: pd.DataFrame, groups: Any) -> tuple[NDArray[np.intp], Hashable]:
    """What is drawn as one: a group, or all repeats of a row. Otherwise each row stands alone."""
    columns = keyed(frame)
    if groups is None:
        groups = next((columns[name] for name in ("group", *_ROW_NAMES) if name in columns), None)
    column, title = (np.arange(len(frame)), None) if groups is None else _column(frame, groups, "groups")
    units, distinct = pd.factorize(column)
    if len(distinct) == len(frame) and "repeat" in columns and frame[columns["repeat"]].nunique() > 1:
        raise AuditError(
            "The predictions come from several repeats, and a row's repeats must be resampled together. "
            "Add a column that says which row each is, and name it with --groups."
        )
    if len(distinct) < FEWEST_UNITS:
        what = "rows" if len(distinct) == len(frame) else "groups"
        raise AuditError(
            f"The log has {len(distinct)} {what}, too few to resample. Give at least {FEWEST_UNITS}."
        )
    return units, title


def _metric_named(scoring: str) -> str:
    for name in METRICS:
        if same_formula(scoring, name):
            return name
    raise AuditError(f"Predictions cannot be scored by {scoring!r}. {suggest(key(scoring), METRICS)}")


def _default_metric(target: pd.Series, table: pd.DataFrame) -> str:
    if not all(map(is_numeric_dtype, table.dtypes)):
        return "error"
    predicted = table.to_numpy(dtype=float)
    whole = not (predicted % 1).any()
    if target.nunique() == 2 and not whole:
        return "roc_auc"
    if not is_numeric_dtype(target):
        return "error"
    # Rounded quantities are whole too, but there are many, and some predictions are no row's target.
    rounded = target.nunique() > MOST_CLASSES and not np.isin(predicted, target).all()
    return "error" if whole and not rounded else "neg_mean_squared_error"


def _encode(target: pd.Series, table: pd.DataFrame, name: str) -> tuple[Values, Values, tuple[str, ...]]:
    """Targets and predictions as the metric takes them, and a note on which class is positive."""
    needs = METRICS[name].needs
    if target.nunique() < 2:
        raise AuditError("The target is the same in every row. Check --target.")
    if needs == "numbers":
        return numbers(target.to_frame("target"), ["target"])[:, 0], numbers(table, table.columns), ()

    y, classes = pd.factorize(_as_labels(target), sort=True)
    if needs != "labels" and len(classes) != 2:
        raise AuditError(
            f"{name} needs two classes, and the target has {len(classes)} "
            f"({first_few(map(_show, classes))}). Correct it, or choose another --scoring."
        )
    notes = () if needs == "labels" else (f"The positive class is {_show(classes[1])}.",)
    if needs in ("labels", "two labels"):
        predicted = np.column_stack(
            [classes.get_indexer(_as_labels(table[title])) for title in table.columns]
        )
        wrong, expected = predicted < 0, f"a class of the target ({first_few(map(_show, classes))})"
    else:
        predicted = numbers(table, table.columns)
        wrong, expected = (needs == "probabilities") & ((predicted < 0) | (predicted > 1)), "a probability"
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise AuditError(
            f"Column {table.columns[column]!r}, {place(table, row)}: {_show(table.iat[row, column])} is not "
            f"{expected}. Remove columns that are not predictions, or choose another --scoring."
        )
    return y, predicted, notes


def _as_labels(column: pd.Series) -> pd.Series:
    """So that 1, 1.0 and True are one label."""
    return column.astype(float) if is_numeric_dtype(column) else column.astype(str).str.strip()


def _show(label: Any) -> str:
    return repr(label) if isinstance(label, str) else f"{label:g}"
