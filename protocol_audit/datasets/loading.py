"""From whatever users pass as data to checked data sets with splits."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from os import PathLike
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import Bunch

from protocol_audit.datasets.arrangement import with_splits
from protocol_audit.datasets.columns import assign_columns, matching, target_name
from protocol_audit.datasets.dataset import Dataset, Indices, Split
from protocol_audit.datasets.features import (
    NUMBERS,
    SAVED_INDEX,
    SET_ASIDE,
    Feature,
    as_table,
    is_missing_word,
    read_feature,
    why_it_names_rows,
)
from protocol_audit.datasets.missing_codes import refuse_missing_codes
from protocol_audit.datasets.preparation import standard_preparation
from protocol_audit.datasets.readers import read_source
from protocol_audit.datasets.related_rows import Grouping, copies, group_values, is_original
from protocol_audit.datasets.screen import Screened, screen, warnings_on_array
from protocol_audit.datasets.source import COLUMN_LISTS, Data, Preprocess, Raw, Task, as_names
from protocol_audit.datasets.space import spatial_blocks
from protocol_audit.datasets.splitting import MAX_SPLITS
from protocol_audit.datasets.suite import SUITE
from protocol_audit.datasets.targets import (
    checked_target,
    coding_note,
    encode_labels,
    refuse_doubtful_classes,
)
from protocol_audit.errors import AuditError, Fix, NeedsFlags, suggest
from protocol_audit.findings import Finding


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
    found: list[tuple[Raw, Data]] = []
    for source in _sources(data):
        source = _with_defaults(source, defaults)
        raws = read_source(source, seed)
        if source.name is not None and len(raws) > 1:
            raise AuditError(f"{source.source} holds {len(raws)} data sets, so it cannot be given one name.")
        found += [(replace(raw, name=source.name or raw.name), source) for raw in raws]
    datasets = []
    for raw, source in found:
        source = _without_others_columns(source, raw, [other for other, _ in found if other is not raw])
        try:
            datasets.append(_build(raw, source, task, splits, seed))
        except NeedsFlags as refusal:
            raise NeedsFlags(f"Data set {raw.name!r}: {refusal.problem}", *refusal.fixes) from None
        except AuditError as error:
            raise AuditError(f"Data set {raw.name!r}: {error}") from error
    _check_together(datasets)
    return datasets


def _with_defaults(source: Data, defaults: Mapping[str, Any]) -> Data:
    settings = {name: value for name, value in defaults.items() if getattr(source, name) is None}
    for name in COLUMN_LISTS:
        settings[name] = (*as_names(getattr(source, name)), *as_names(defaults.get(name)))
    return replace(source, **settings)


def _without_others_columns(data: Data, raw: Raw, others: list[Raw]) -> Data:
    """A flag holds for every data set, but may name a column that only some of them have."""

    def has(table: Raw, name: str) -> bool:
        is_table = isinstance(table.X, pd.DataFrame)
        return is_table and bool(
            matching([*table.X.columns, *table.X.index.names, target_name(table.y)], name)
        )

    own: dict[str, Any] = {}
    for setting in ("drop", "categorical", "allow"):
        names = getattr(data, setting)
        own[setting] = [
            name for name in names if has(raw, name) or not any(has(other, name) for other in others)
        ]
    if others and not isinstance(raw.X, pd.DataFrame):
        own["missing_code"] = ()
    return replace(data, **own)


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
    y, regression, classes = _target(raw, data, task)
    X = _as_features(raw.X, len(y))
    dataset = Dataset(
        raw.name,
        X,
        y,
        raw.splits,
        _checked_groups(raw.groups, len(y)),
        regression,
        generate=raw.generate,
        notes=raw.notes,
        classes=classes,
        group_name=data.groups if isinstance(data.groups, str) else "",
        time_column=raw.time if "time" in raw.roles.values() else None,
        group_column=raw.group_column,
    )
    dataset = dataset.with_notes(coding_note(classes), _note_on_blank_group(dataset.groups))
    if raw.space is not None:
        blocks, note = spatial_blocks(raw.space, y, regression)
        dataset = replace(dataset, groups=blocks, group_name="spatial block").with_notes(note)
    prepares = preprocess == "standard" or (preprocess == "auto" and raw.wants_preparation)
    table = None
    if isinstance(X, pd.DataFrame):
        dataset, table, copy_sets = _with_columns_read(dataset, raw, data, prepares)
    else:
        copy_sets = copies(pd.DataFrame(X), y) if _is_users_matrix(raw, X) else None
        if prepares:
            features, preparation = standard_preparation(X, {})
            dataset = replace(dataset, X=features, preparation=preparation)

    declared_groups = dataset.groups
    dataset = with_splits(dataset, data, raw.time, copy_sets, max_splits, seed)
    findings: Iterable[Finding] = ()
    if table is not None:
        findings, subjects = screen(_screened(dataset, table, declared_groups, copy_sets, raw, data))
        if subjects is not None and dataset.time is not None:
            dataset = _with_series(dataset, table, subjects)
    elif _is_users_matrix(raw, X):
        findings = warnings_on_array(dataset)
    dataset = replace(dataset, findings=(*dataset.findings, *findings))
    if raw.kept_rows is not None:
        dataset = replace(dataset, row_numbers=raw.kept_rows[dataset.places])
    return dataset


def _target(raw: Raw, data: Data, task: Task | None) -> tuple[NDArray[Any], bool, tuple[Any, ...]]:
    """The target, whether it is a quantity, and the label of each code."""
    y, regression = checked_target(raw.y, task)
    if regression:
        if data.positive is not None:
            raise AuditError(
                "--positive names a class, and the target is a quantity. Leave it out, or set --task."
            )
        return y, True, ()
    if not _is_declared(raw.y):
        refuse_doubtful_classes(y, target_name(raw.y) if "target" in raw.roles.values() else None)
    codes, classes = encode_labels(y, data.positive)
    return codes, False, classes


def _is_declared(column: Any) -> bool:
    return isinstance(getattr(column, "dtype", None), pd.CategoricalDtype)


def _is_users_matrix(raw: Raw, X: Any) -> bool:
    """A published benchmark's rows are not the user's to mend. The report lists their share of duplicates."""
    is_matrix = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "fiub"
    return is_matrix and not (raw.splits and raw.name in SUITE)


def _with_columns_read(
    dataset: Dataset, raw: Raw, data: Data, prepares: bool
) -> tuple[Dataset, pd.DataFrame, Indices | None]:
    """The data set without its identifiers; every column as the screen takes it; and the sets of copies."""
    features = {str(name): read_feature(column) for name, column in raw.X.items()}
    unused = {str(name): read_feature(column) for name, column in raw.unused.items()}
    table = as_table(features | unused)
    copy_sets = copies(table[list(features)], dataset.y)

    allowed = _allowed(raw, data)
    reasons = _identifiers(features, allowed, is_original(copy_sets, len(table)), prepares)
    features = {name: feature for name, feature in features.items() if name not in reasons}
    notes = [f"column {name!r} is set aside, since {why}; --allow keeps it" for name, why in reasons.items()]
    refuse_missing_codes(_numbers(table, features, raw), allowed)

    as_read = raw.X.loc[:, [str(name) in features for name in raw.X.columns]]
    if prepares:
        X, preparation = standard_preparation(as_read, features)
        is_default = data.preprocess in (None, "auto")
        blanked = _with_blanks(raw.X, reasons) if is_default else None
        dataset = replace(dataset, X=X, preparation=preparation, table=blanked)
        kinds = {name: feature.kind for name, feature in features.items()}
        notes += [f"column {name!r} {feature.doubt}" for name, feature in features.items() if feature.doubt]
    else:
        dataset = replace(dataset, X=_with_blanks(raw.X, reasons))
        kinds = {str(name): f"handed over as {dtype}" for name, dtype in as_read.dtypes.items()}
    columns = {**raw.roles, **dict.fromkeys(reasons, SET_ASIDE), **kinds}
    dataset = replace(dataset, feature_names=tuple(features), columns=columns)
    return dataset.with_notes(*notes), table, copy_sets


def _screened(
    dataset: Dataset,
    table: pd.DataFrame,
    groups: NDArray[Any] | None,
    copy_sets: Indices | None,
    raw: Raw,
    data: Data,
) -> Screened:
    """What the screen sees: each record once, since copies would make any column pass for groups."""
    own_sets = None if copy_sets is None else copy_sets[dataset.places]
    rows = np.flatnonzero(is_original(own_sets, len(dataset.y)))
    places = dataset.places[rows]
    # A few splits show what all of them keep apart.
    splits = [Split(*(np.flatnonzero(np.isin(rows, side)) for side in split)) for split in dataset.splits[:3]]
    return Screened(
        dataset.name,
        table.iloc[places],
        list(dataset.feature_names),
        dataset.y[rows],
        dataset.regression,
        groups=None if groups is None else groups[places],
        splits=splits,
        allowed=_allowed(raw, data),
        runs_in_time=dataset.time is not None,
        lies_in_space=raw.space is not None,
        has_scheme=data.cv is not None,
    )


def _with_series(dataset: Dataset, table: pd.DataFrame, subjects: Grouping) -> Dataset:
    """A forecast of the same subjects has to beat each one's own last value."""
    by_parts = None if subjects.name == subjects.column else group_values(table, subjects.name)
    names = table[subjects.column] if by_parts is None else by_parts[1]
    note = f"each value of {subjects.name!r} counts as a series, with a last value of its own"
    return replace(dataset, series=pd.factorize(names)[0][dataset.places]).with_notes(note)


def _with_blanks(table: pd.DataFrame, set_aside: Mapping[str, str]) -> pd.DataFrame:
    """The table with zeros for its identifiers, so that a pipeline finds every column where it expects it.

    A saved index goes altogether, since whoever wrote the pipeline read that as an index.
    """
    blanked = table.loc[:, [set_aside.get(str(name)) != SAVED_INDEX for name in table.columns]]
    if names := [name for name in blanked.columns if str(name) in set_aside]:
        blanked = blanked.copy()
        blanked[names] = 0
    return blanked


def _allowed(raw: Raw, data: Data) -> set[str]:
    """The columns that the user vouches for. The time is one, where it has stayed among the features."""
    columns = [*raw.X.columns, *raw.roles, target_name(raw.y)]
    names = [*data.allow, data.time] if isinstance(data.time, str) else data.allow
    return {str(column) for name in names for column in matching(columns, name)}


def _identifiers(
    features: Mapping[str, Feature], allowed: set[str], originals: NDArray[np.bool_], prepares: bool
) -> dict[str, str]:
    """Why each identifier is one. In a table that is handed over as it is, texts are left to the learner."""
    suspects = {name: feature for name, feature in features.items() if prepares or feature.kind == NUMBERS}
    reasons = {name: why_it_names_rows(name, feature, originals) for name, feature in suspects.items()}
    reasons = {name: why for name, why in reasons.items() if why and name not in allowed}
    if len(reasons) == len(features):
        name, why = next(iter(reasons.items()))
        raise NeedsFlags(
            f"no feature is left once column {name!r} is set aside, since {why}.",
            Fix("it is a feature", ("--allow", name)),
        )
    return reasons


def _numbers(table: pd.DataFrame, features: Mapping[str, Feature], raw: Raw) -> pd.DataFrame:
    """The columns in which a number could stand for a missing value, the target first."""
    numbers = table[[name for name, feature in features.items() if feature.kind == NUMBERS]]
    y = np.ravel(raw.y)
    if y.dtype.kind not in "fiu" or _is_declared(raw.y):
        return numbers
    return pd.concat([pd.Series(y, name=target_name(raw.y)), numbers], axis=1)


def _note_on_blank_group(groups: NDArray[Any] | None) -> str:
    blanks = [] if groups is None else [name for name in pd.unique(groups) if is_missing_word(name)]
    return f"the rows whose group is {str(blanks[0])!r} count as one group" if blanks else ""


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
