"""From whatever users pass as data to checked data sets with splits."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from os import PathLike
from typing import Any, get_args

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import Bunch

from protocol_audit.datasets.arranging import with_splits
from protocol_audit.datasets.columns import assign_columns, declares_categorical
from protocol_audit.datasets.dataset import Dataset
from protocol_audit.datasets.features import SET_ASIDE, is_missing_word
from protocol_audit.datasets.preparation import standard_preparation
from protocol_audit.datasets.reading import read_source
from protocol_audit.datasets.source import COLUMN_LISTS, Data, Preprocess, Raw, Task, as_names
from protocol_audit.datasets.splitting import MAX_SPLITS
from protocol_audit.datasets.suite import SUITE
from protocol_audit.datasets.targets import checked_target, coding_note, encode_labels, refuse_missing_words
from protocol_audit.errors import AuditError, suggest


def load_datasets(
    data: Any = None,
    *,
    task: Task | None = None,
    splits: int | None = None,
    seed: int = 0,
    **defaults: Any,
) -> list[Dataset]:
    """The data sets in `data`, by default the built-in suite, each with at most `splits` splits.

    `data` is a source (see `Data`), a `Data`, a list of these, or a dict of them by name.
    `defaults` are settings of `Data` for the sources that do not have their own.
    """
    if splits is not None and splits < 1:
        raise AuditError(f"--splits is {splits}. It must be at least 1.")
    if task is not None and task not in get_args(Task):
        raise AuditError(f"Unknown task {task!r}. {suggest(task, get_args(Task))}")
    if isinstance(defaults.get("cv"), Iterator):
        defaults["cv"] = list(islice(defaults["cv"], MAX_SPLITS + 1))  # or the first data set would use it up
    datasets = []
    for source in _sources(data):
        source = _with_defaults(source, defaults)
        found = read_source(source, seed)
        if source.name is not None and len(found) > 1:
            raise AuditError(f"{source.source} holds {len(found)} data sets, so it cannot be given one name.")
        for raw in found:
            name = source.name or raw.name
            try:
                datasets.append(_build(replace(raw, name=name), source, task, splits, seed))
            except AuditError as error:
                raise AuditError(f"Data set {name!r}: {error}") from error
    _check_together(datasets)
    return datasets


def _with_defaults(source: Data, defaults: Mapping[str, Any]) -> Data:
    settings = {name: value for name, value in defaults.items() if getattr(source, name) is None}
    for name in COLUMN_LISTS & defaults.keys():
        settings[name] = (*as_names(getattr(source, name) or ()), *as_names(defaults[name] or ()))
    return replace(source, **settings)


def _sources(data: Any) -> list[Data]:
    if data is None or (isinstance(data, tuple) and not data):
        return [Data(name) for name in SUITE]
    if isinstance(data, Mapping) and not isinstance(data, Bunch):
        return [replace(_as_data(source), name=str(name)) for name, source in data.items()]
    several = isinstance(data, list) or (
        isinstance(data, tuple) and all(isinstance(item, str | PathLike | Data) for item in data)
    )
    return [_as_data(source) for source in (data if several else [data])]


def _as_data(source: Any) -> Data:
    return source if isinstance(source, Data) else Data(source)


def _build(raw: Raw, data: Data, task: Task | None, max_splits: int | None, seed: int) -> Dataset:
    preprocess = data.preprocess or "auto"
    if preprocess not in get_args(Preprocess):
        raise AuditError(f"unknown preprocess {preprocess!r}. {suggest(preprocess, get_args(Preprocess))}")
    raw = assign_columns(raw, data)
    y, regression = checked_target(raw.y, task)
    if regression and data.positive is not None:
        raise AuditError(
            "--positive names a class, and the target is a quantity. Leave it out, or set --task."
        )
    if not regression and not declares_categorical(data, data.target):
        refuse_missing_words(y)
    classes: tuple[Any, ...] = ()
    codes_labels = preprocess == "standard" or (preprocess == "auto" and not raw.keeps_labels)
    if not regression and (codes_labels or data.positive is not None):
        y, classes = encode_labels(y, data.positive)
    X, preparation = _as_features(raw.X, len(y)), None
    kinds, table = {}, None
    if isinstance(X, pd.DataFrame):
        kinds = {str(name): f"handed over as {dtype}" for name, dtype in X.dtypes.items()}
    notes = [*raw.notes, coding_note(classes)]
    if preprocess == "standard" or (preprocess == "auto" and raw.wants_preparation):
        as_read = X
        X, preparation, features = standard_preparation(X)
        kinds = {name: feature.kind for name, feature in features.items()}
        if preprocess == "auto" and isinstance(as_read, pd.DataFrame):
            table = as_read.loc[:, [kinds[str(name)] != SET_ASIDE for name in as_read.columns]]
        notes += [f"column {name!r} {feature.doubt}" for name, feature in features.items() if feature.doubt]
    groups = _checked_groups(raw.groups, len(y))
    if groups is not None and (blanks := [name for name in pd.unique(groups) if is_missing_word(name)]):
        notes.append(f"the rows whose group is {str(blanks[0])!r} count as one group")

    dataset = Dataset(
        raw.name,
        X,
        y,
        raw.splits,
        groups,
        regression,
        preparation,
        raw.generate,
        tuple(note for note in notes if note),
        classes=classes,
        group_name=data.groups if isinstance(data.groups, str) else "",
        feature_names=tuple(name for name, kind in kinds.items() if kind != SET_ASIDE),
        columns={**raw.roles, **kinds},
        table=table,
        time_column=raw.time if isinstance(data.time, str) else None,
    )
    return with_splits(dataset, data, raw.time, max_splits, seed)


def _as_features(X: Any, n_rows: int) -> Any:
    if sparse.issparse(X):
        X = X.tocsr()
    elif not isinstance(X, pd.DataFrame):
        X = np.asarray(X)
    if X.ndim == 0 or X.shape[0] != n_rows:
        raise AuditError(
            f"the features have shape {X.shape} and the target has {n_rows} rows. They must match."
        )
    if 0 in X.shape:
        raise AuditError("no feature is left beside the target. Check the file's separator and --drop.")
    return X


def _checked_groups(given: Any, n_rows: int) -> Any:
    if given is None:
        return None
    groups = np.asarray(given)
    if groups.shape != (n_rows,):
        raise AuditError(f"the groups have shape {groups.shape}. Give one for each of the {n_rows} rows.")
    if (missing := np.flatnonzero(pd.isna(groups))).size:
        raise AuditError(f"the group is missing in data row {missing[0] + 1}. Give every row a group.")
    return groups


def _check_together(datasets: list[Dataset]) -> None:
    if not datasets:
        raise AuditError("There is no data set. Name at least one data set, or leave it out for the suite.")
    name, count = Counter(dataset.name for dataset in datasets).most_common(1)[0]
    if count > 1:
        raise AuditError(f"{count} data sets are called {name!r}. Rename the files, or pass a dict of names.")
    kinds = {dataset.regression: dataset.name for dataset in datasets}
    if len(kinds) > 1:
        raise AuditError(
            f"{kinds[True]!r} looks like regression and {kinds[False]!r} like classification, and one audit "
            "has one metric. Audit them apart or, if both are the same kind, say which with --task."
        )
