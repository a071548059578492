"""The fix for a failed fit whose cause lies in how the data was handed over."""

import re
import shlex

from protocol_audit.datasets.dataset import Dataset
from protocol_audit.datasets.features import SET_ASIDE


def advice_for(failure: str, dataset: Dataset) -> str:
    """A sentence to append, with its leading space, or nothing."""
    if "'groups' parameter should not be None" in failure:
        if dataset.groups is None:
            return " Name the column of groups with --groups."
        return (
            " Groups reach folds inside another estimator only under"
            " sklearn.set_config(enable_metadata_routing=True)."
        )
    for name, kind in dataset.columns.items():
        if kind == SET_ASIDE and re.search(rf"['\"]{re.escape(name)}['\"]|not a column of", failure):
            return f" Column {name!r} was set aside as an identifier; --allow {shlex.quote(name)} keeps it."
    if "could not convert string to float" in failure and dataset.preparation is None:
        return " Encode the text in its pipeline, or pass --preprocess standard."
    return ""
