"""Checks a target, tells classes from quantities, and codes class labels."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protocol_audit.datasets.preparation import spelled_twice
from protocol_audit.datasets.source import Task
from protocol_audit.errors import AuditError

MAX_INFERRED_CLASSES = 20
CODED = "classes are coded"


def checked_target(given: Any, task: Task | None) -> tuple[NDArray[Any], bool]:
    """The target as a vector, and whether it is a quantity."""
    values = np.asarray(given)
    if values.ndim == 2 and 1 in values.shape:
        values = values.ravel()
    if values.ndim != 1:
        raise AuditError(f"the target has shape {values.shape}. Give one value per row.")
    if values.dtype == object:
        values = pd.Series(values).infer_objects().to_numpy()
    numeric = values.dtype.kind in "fiu"
    missing = np.flatnonzero(~np.isfinite(values) if numeric else pd.isna(values))
    if missing.size:
        raise AuditError(
            f"the target is missing in {missing.size} of {len(values)} rows, first in data row "
            f"{missing[0] + 1}. Fill them in or remove those rows."
        )
    distinct = pd.unique(values)
    if len(distinct) < 2:
        found = f"only one class or value, {distinct.tolist()[0]!r}" if len(distinct) else "no rows"
        raise AuditError(f"the target has {found}. Check --target: there must be at least two.")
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
    return values, regression


def encode_labels(labels: NDArray[Any]) -> tuple[NDArray[np.int64], list[str]]:
    """Classes as 0, 1, ... in sorted order, and a note that gives the codes."""
    if twins := spelled_twice(labels):
        raise AuditError(
            f"the target has the classes {' and '.join(map(repr, twins))}, which differ only in case, spaces"
            " or a full stop. Spell them alike or, if they are different classes, use --preprocess none."
        )
    codes, classes = pd.factorize(labels, sort=True)
    names = classes.tolist()
    if names == list(range(len(names))) or names == [-1, 1]:
        return codes.astype(np.int64), []
    shown = ", ".join(f"{name!r} as {code}" for code, name in enumerate(names[:6]))
    return codes.astype(np.int64), [f"{CODED} {shown}{', ...' * (len(names) > 6)}"]
