"""Finds scored rows that have a twin in training, by their content as it was loaded."""

import numpy as np

from protocol_audit.checks.judge.splits import RowValues, Split, all_values, label_columns
from protocol_audit.checks.records import TABLE_SHIFT, Array, Column, Rows, Trace

# A twin counts as a copy if independent columns would give that row one less often than this. Columns are
# seldom independent, so copies must also be most of the twins, and must share their labels.
_BY_CHANCE = 0.01
_LABELS_DIFFER = 0.25
# Classic data sets, such as iris, hold a pair or two. Fewer copies than these barely move a score.
_FEWEST_COPIES, _LEAST_SHARE = 3, 0.02
# Texts as long as this do not recur by chance, unless they are the names of a few categories.
_DOCUMENT = 20

Feature = list[tuple[Rows, Array]]
"""The rows and values of one column in each table."""


def copies(trace: Trace, splits: list[Split]) -> list[Array] | None:
    """For each split, which scored rows have a copy in training. None if chance explains the twins."""
    features = _features(trace, splits)
    if not features or not splits[-1].evaluation.labels.columns:
        return None
    rows, codes = np.concatenate([rows for rows, _ in features[0]]), _contents(features)
    content = RowValues(rows, codes)
    found = [_has_twin(content, split) for split in splits]
    twins = sum(int(mask.sum()) for mask in found)
    fewest = max(_FEWEST_COPIES, _LEAST_SHARE * sum(map(len, found)), twins / 2)
    if twins < fewest:
        return None
    chance = RowValues(rows, _chance(features, codes))
    found = [
        mask & (len(split.training.rows) * chance.at(split.scored.rows) < _BY_CHANCE)
        for mask, split in zip(found, splits, strict=True)
    ]
    if sum(int(mask.sum()) for mask in found) < fewest:
        return None
    return found if _share_labels(trace, splits, found, content) else None


def contents(trace: Trace, splits: list[Split]) -> RowValues:
    """A number for each row, which its copies share."""
    features = _features(trace, splits)
    return RowValues(np.concatenate([rows for rows, _ in features[0]]), _contents(features))


def _has_twin(content: RowValues, split: Split) -> Array:
    """A row that itself stands on both sides is a leak of another kind, which the probes name."""
    scored, training = split.scored.rows, split.training.rows
    return np.isin(content.at(scored), content.at(training)) & ~np.isin(scored, training)


def _features(trace: Trace, splits: list[Split]) -> list[Feature]:
    """Each loaded column that the predictions are made from, in every table that the rows come from."""
    own = splits[-1].evaluation
    sides = [side for split in splits for side in (split.scored, split.training)]
    tables = np.unique(np.concatenate([side.rows for side in sides]) >> TABLE_SHIFT).tolist()
    if all(table in trace.contents for table in tables):
        # As long texts, since a whole image is as unlikely to recur as a document.
        texts = {table: np.char.zfill(trace.contents[table].astype(str), _DOCUMENT) for table in tables}
        return [[((table << TABLE_SHIFT) + np.arange(len(texts[table])), texts[table]) for table in tables]]
    labels = {(column.table, column.name) for column in label_columns(trace, own.labels)}
    by_name: dict[str, dict[int, Column]] = {}
    for column in trace.columns:
        is_feature = column.bit & own.columns and (column.table, column.name) not in labels
        if column.table in tables and is_feature and not _is_identifier(column.values):
            by_name.setdefault(column.name, {})[column.table] = column
    shared = [columns for columns in by_name.values() if len(columns) == len(tables)]
    return [[(columns[table].rows, columns[table].values) for table in tables] for columns in shared]


def _is_identifier(values: Array) -> bool:
    """A running number or a unique key tells copies apart, though no model learns from it."""
    if values.dtype.kind == "f":
        return bool((np.diff(values) > 0).all() and (values % 1 == 0).all())
    return not any(" " in text for text in values[:50]) and len(np.unique(values)) == len(values)


def _contents(features: list[Feature]) -> Array:
    """A number for each row, which equal rows share."""
    codes = np.zeros(sum(len(rows) for rows, _ in features[0]), np.int64)
    for feature in features:
        cells = np.unique(all_values(feature), return_inverse=True)[1]
        distinct, codes = np.unique(codes * len(codes) + cells, return_inverse=True)
        if len(distinct) == len(codes):
            break
    return codes


def _chance(features: list[Feature], codes: Array) -> Array:
    """For each row, the chance that another equals it if columns were independent, its twins aside."""
    twins, chance = np.bincount(codes)[codes] - 1, np.ones(len(codes))
    for feature in features:
        values = all_values(feature)
        _, cells, counts = np.unique(values, return_inverse=True, return_counts=True)
        frequency = (counts[cells] - twins) / len(codes)
        if values.dtype.kind == "U" and len(counts) > len(codes) / 4:
            frequency = np.where(np.char.str_len(values) >= _DOCUMENT, 0, frequency)
        chance *= frequency
    return chance


def _share_labels(trace: Trace, splits: list[Split], found: list[Array], content: RowValues) -> bool:
    """Whether twins differ in their labels far less often than any two rows do."""
    columns = label_columns(trace, splits[-1].evaluation.labels)
    labels, differing = RowValues.of_names([(column.rows, column.values) for column in columns]), []
    for split, mask in zip(splits, found, strict=True):
        twin = dict(zip(content.at(split.training.rows), labels.at(split.training.label_rows), strict=True))
        theirs = np.array([twin[code] for code in content.at(split.scored.rows[mask])])
        differing.append((theirs != labels.at(split.scored.label_rows[mask])) & ~np.isnan(theirs))
    shares = np.unique(labels.numbers, return_counts=True)[1] / len(labels.numbers)
    return bool(np.concatenate(differing).mean() <= _LABELS_DIFFER * (1 - shares @ shares))
