"""Checks a target, tells classes from quantities, and codes class labels."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from protocol_audit.datasets.features import is_missing_word, spelled_twice
from protocol_audit.datasets.source import Task
from protocol_audit.errors import AuditError, Fix, NeedsFlags

MAX_INFERRED_CLASSES = 20
_DASHES = ("-", "–", "−")
_MOST_SHOWN = 6

# R prints a time that was cut short as "12+".
_CENSORED = re.compile(r"\d+(?:\.\d*)?\+")
_SURVIVAL = (
    "the target is a survival outcome: a time, and whether the event was seen by then. An audit has no score"
    " for censored times. Predict the event within a fixed time instead, on the rows followed for that long."
)
_MULTI_LABEL = (
    "the target is multi-label: a row can have several classes at once. An audit predicts one value for each"
    " row. Give each label a column of yes and no, and audit one at a time with the others dropped."
)
_LEAVE_OUT = Fix("those rows are to be left out", ("--missing-code", "NA"))


def checked_target(given: Any, task: Task | None) -> tuple[NDArray[Any], bool]:
    """The target as a vector, and whether it is a quantity."""
    values = _as_vector(given)
    _refuse_gaps(values, given)
    distinct = pd.unique(values)
    if len(distinct) < 2:
        found = f"only one class or value, {distinct.tolist()[0]!r}" if len(distinct) else "no rows"
        raise AuditError(f"the target has {found}. Check --target: there must be at least two.")
    if sum(bool(_CENSORED.fullmatch(text)) for text in distinct if isinstance(text, str)) >= 3:
        raise AuditError(_SURVIVAL)
    return values, _is_quantity(values, distinct, task)


def _as_vector(given: Any) -> NDArray[Any]:
    values: NDArray[Any]
    values = given.toarray() if sparse.issparse(given) else np.asarray(given, dtype=_dtype_of(given))
    if values.ndim == 2 and 1 in values.shape:
        values = values.ravel()
    if values.dtype.names or values.ndim == 2:
        raise several_targets(pd.DataFrame(values).infer_objects())
    if values.ndim != 1:
        raise AuditError(f"the target has shape {values.shape}. Give one value per row.")
    if values.dtype == object:
        if any(isinstance(cell, list | set | tuple | np.ndarray) for cell in values):
            raise AuditError(_MULTI_LABEL)
        values = pd.Series(values).infer_objects().to_numpy()
    return values


def _refuse_gaps(values: NDArray[Any], given: Any) -> None:
    missing = np.flatnonzero(~np.isfinite(values) if values.dtype.kind in "fiu" else pd.isna(values))
    if missing.size:
        raise NeedsFlags(
            f"the target is missing in {missing.size} of {len(values)} rows, first in data row"
            f" {missing[0] + 1}. Fill them in or remove those rows.",
            *([_LEAVE_OUT] if isinstance(given, pd.Series) and given.isna().any() else []),
        )


def _is_quantity(values: NDArray[Any], distinct: NDArray[Any], task: Task | None) -> bool:
    """The task decides where it is known, and then the values have to suit it."""
    numeric = values.dtype.kind in "fiu"
    fractional = numeric and bool((values != np.round(values)).any())
    if task == "regression" and not numeric:
        raise AuditError(
            f"a regressor needs numbers, but the target holds {distinct.tolist()[0]!r}. "
            "Check --target, or audit a classifier."
        )
    if task == "classification" and fractional:
        raise AuditError(
            "a classifier needs class labels, but the target holds fractional numbers. "
            "Check --target, or audit a regressor."
        )
    many = len(distinct) > MAX_INFERRED_CLASSES
    regression = task == "regression" if task else fractional or (numeric and many)
    if not regression and many and len(distinct) > len(values) / 2:
        raise AuditError(
            f"the target has {len(distinct)} classes in {len(values)} rows, so it looks like a quantity or an"
            " identifier. Check --target, or audit a regressor."
        )
    return regression


def _dtype_of(given: Any) -> Any:
    """Lists of labels that differ in length make no rectangular array."""
    is_ragged = isinstance(given, list) and len({np.size(cell) for cell in given}) > 1
    return object if is_ragged else None


def several_targets(targets: pd.DataFrame) -> AuditError:
    """The refusal of a target with several columns, which says what kind of problem that is."""
    is_binary = targets.nunique() <= 2
    if is_binary.all():
        return AuditError(_MULTI_LABEL)
    if len(is_binary) == 2 and is_binary.any():
        times = pd.to_numeric(targets.loc[:, ~is_binary].iloc[:, 0], errors="coerce")
        if times.min() >= 0:
            return AuditError(_SURVIVAL)
    return AuditError(
        f"the target has {targets.shape[1]} columns, which makes this a multi-output problem. An audit"
        " predicts one value for each row: audit one column at a time, with the others dropped."
    )


def refuse_doubtful_classes(labels: NDArray[Any], column: str | None) -> None:
    """Stop at texts that may not be classes of their own. `column` is the target's name, if it has one."""
    if labels.dtype.kind not in "OU":
        return
    distinct = pd.unique(labels).tolist()
    declare = [Fix("each is a class of its own", ("--categorical", column))] if column else []
    # Beside a plus, or as one of only two, a dash is the negative class.
    signs = len(distinct) == 2 or "+" in distinct
    if blanks := [text for text in distinct if is_missing_word(text) and not (signs and text in _DASHES)]:
        rows = np.flatnonzero(pd.Series(labels).isin(blanks))
        raise NeedsFlags(
            f"the target is missing in {rows.size} of {len(labels)} rows, first as {blanks[0]!r} in data row "
            f"{rows[0] + 1}. Fill them in or remove those rows.",
            *([_LEAVE_OUT._replace(flags=("--missing-code", blanks[0])), *declare] if column else []),
        )
    if column and (twins := spelled_twice(labels)):
        raise NeedsFlags(
            f"the target has the classes {' and '.join(map(repr, twins))}, which differ only in case, spaces"
            " or a full stop. If they are one class, spell them alike.",
            *declare,
        )
    parts = [set(re.split(r"\s*[|;,]\s*", str(text))) for text in distinct]
    if column and sum(len(own) > 1 and own <= set(distinct) for own in parts) >= 2:
        raise NeedsFlags(_MULTI_LABEL, declare[0]._replace(when="each combination is to be one class"))


def encode_labels(labels: NDArray[Any], positive: Any = None) -> tuple[NDArray[np.int64], tuple[Any, ...]]:
    """Classes as 0, 1, ... in sorted order but with the positive one last, and the label of each code."""
    codes, distinct = pd.factorize(labels, sort=True)
    classes = tuple(distinct.tolist())
    if positive is not None and _position_of(positive, classes) == 0:
        codes, classes = 1 - codes, classes[::-1]
    return codes.astype(np.int64), classes


def coding_note(classes: tuple[Any, ...]) -> str:
    """Empty where the codes are what anyone would expect."""
    if classes in (tuple(range(len(classes))), (-1, 1)):
        return ""
    shown = [f"{name!r} as {code}" for code, name in enumerate(classes[:_MOST_SHOWN])]
    if len(classes) > _MOST_SHOWN:
        shown.append("...")
    note = f"classes are coded {', '.join(shown)}"
    return f"{note}; the positive class is {classes[1]!r}" if len(classes) == 2 else note


def _position_of(positive: Any, classes: tuple[Any, ...]) -> int:
    if len(classes) != 2:
        raise AuditError(
            f"--positive chooses between two classes, and the target has {len(classes)}. Leave it out, and "
            "use a score for several classes, such as f1_macro."
        )
    if positive in classes:
        return classes.index(positive)
    # A command line gives text, whatever the labels are.
    number = pd.to_numeric(str(positive), errors="coerce")
    for position, label in enumerate(classes):
        if label in (positive, number) or str(label).strip().casefold() == str(positive).strip().casefold():
            return position
    raise AuditError(
        f"--positive is {positive!r}, but the classes are {classes[0]!r} and {classes[1]!r}. Give either."
    )
