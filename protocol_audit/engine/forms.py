"""The forms in which a learner can be given a data set, and the order in which to try them.

A learner cannot be asked whether it wants the table or prepared numbers, or whether it can take the user's
labels. So its first task on a data set tries each form in turn, and the one that works serves for the rest.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.utils import get_tags

from protocol_audit.datasets import Dataset
from protocol_audit.metrics import Metric
from protocol_audit.searches import Procedure
from protocol_audit.searches.labels import are_codes, as_array, wants_labels
from protocol_audit.searches.parts import parts_of, steps_of

Features = Literal["usual", "table", "column", "table and time", "table and groups", "table and both"]
"""The data set's own `X` with its preparation; its table as read; the table's only column, as a vectoriser
of text takes it; or the table with the column of times, of groups, or both."""

_FEATURES = {
    "usual": "prepared numbers",
    "table": "the table's columns as they are",
    "column": "the table's only column as it is",
    "table and time": "the table's columns as they are, with the column of times",
    "table and groups": "the table's columns as they are, with the column of groups",
    "table and both": "the table's columns as they are, with the columns of groups and times",
}
# These errors say only that a form was the wrong one.
_WRONG_FORM = re.compile("convert string to float|only supported for data ?frames")


class Form(NamedTuple):
    """`classes` are "usual" where nothing calls for the user's labels, and "codes" where those failed."""

    features: Features = "usual"
    classes: Literal["usual", "labels", "codes"] = "usual"

    def describe(self) -> str:
        """What is unusual about it, as the object of a sentence. Empty if nothing is."""
        features = "" if self.features == "usual" else _FEATURES[self.features]
        classes = "the classes as 0, 1, ... since it fails on the labels" if self.classes == "codes" else ""
        return ", and ".join(part for part in (features, classes) if part)


def forms_to_try(dataset: Dataset, procedure: Procedure, metrics: Sequence[Metric]) -> list[Form]:
    """The likeliest first."""
    features = _features_to_try(dataset, procedure.estimator)
    # Codes are faster, and are all the same to our own learners.
    suit_codes = procedure.is_built_in and not any(wants_labels(metric.scoring) for metric in metrics)
    if suit_codes or are_codes(dataset.classes):
        return [Form(each) for each in features]
    return [form for each in features for form in (Form(each, "labels"), Form(each, "codes"))]


def dataset_in(form: Form, dataset: Dataset) -> Dataset:
    if form.classes == "labels":
        dataset = replace(dataset, y=as_array(dataset.classes)[dataset.y])
    if form.features == "usual":
        return dataset
    table = dataset.X if dataset.table is None else dataset.table
    if form.features == "column":
        table = table.iloc[:, list(map(str, table.columns)).index(dataset.feature_names[0])]
    for column in _further_columns(dataset).get(form.features, ()):
        table = table.copy()
        table[column.name] = column.array
    return replace(dataset, X=table, preparation=None)


def _further_columns(dataset: Dataset) -> dict[Features, list[Any]]:
    """The columns that are no features, but that a learner gets if it fails without them."""
    groups, time = dataset.group_column, dataset.time_column
    ways: dict[Features, list[Any]] = {
        "table and time": [time],
        "table and groups": [groups],
        "table and both": [groups, time],
    }
    return {way: columns for way, columns in ways.items() if all(each is not None for each in columns)}


def explain_failures(reasons: Mapping[Form, str]) -> str:
    """Why the likeliest form failed, and then each other reason that may be the one to mend."""
    first, *others = reasons
    text, told = reasons[first], {reasons[first]}
    for form in others:
        if reasons[form] not in told and not _WRONG_FORM.search(reasons[form]) and len(told) < 3:
            told.add(reasons[form])
            given = _FEATURES[form.features] if form.features != first.features else "classes coded 0, 1, ..."
            text = f"{text.rstrip('.')}. Given {given}: {reasons[form]}"
    return text


def _features_to_try(dataset: Dataset, estimator: Any) -> list[Features]:
    table = dataset.X if dataset.preparation is None else dataset.table
    if not isinstance(table, pd.DataFrame):
        return ["usual"]
    unprepared: list[Features] = [] if table is dataset.X else ["table"]
    if len(dataset.feature_names) == 1:
        unprepared.append("column")
    unprepared += _further_columns(dataset)
    if table is dataset.X:
        return ["usual", *unprepared]
    has_steps = any(len(steps_of(part)) > 1 for part in parts_of(estimator))
    # A pipeline that can be fitted on a table with text in it has picked or encoded its own columns.
    shows_itself = has_steps and any(_is_text(column) for _, column in table.items())
    if shows_itself or _declares_columns(estimator):
        return [*unprepared, "usual"]
    return ["usual", *unprepared]


def _is_text(column: pd.Series) -> bool:
    """Whether most of its values are something that no model could take for numbers."""
    if pd.api.types.is_numeric_dtype(column):
        return False
    values = column.dropna().head(1000).astype(str)
    return bool(pd.to_numeric(values, errors="coerce").isna().mean() > 0.5)


def _declares_columns(estimator: Any) -> bool:
    """Whether it says that it picks or encodes columns. Prepared numbers could fit it, and mean otherwise."""
    for part in parts_of(estimator):
        categorical = getattr(part, "categorical_features", None)
        if isinstance(part, ColumnTransformer) or pd.api.types.is_list_like(categorical):
            return True
        steps = [
            step for step in steps_of(part) if not hasattr(step, "fit_resample")
        ]  # samplers take anything
        if len(steps) > 1 and hasattr(steps[0], "__sklearn_tags__"):
            takes = get_tags(steps[0]).input_tags
            if takes.string or takes.categorical:
                return True
    return False
