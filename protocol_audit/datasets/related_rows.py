"""Finds rows that belong together although nobody said so: copies, and groups such as a patient's visits.

`run` and `check` both ask here. Only values count, never what a column is called.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protocol_audit.datasets.dataset import Indices, Split
from protocol_audit.datasets.features import are_stamps, is_free_text, is_row_number
from protocol_audit.datasets.probe import (
    FEWEST_ROWS,
    Floats,
    Gap,
    Probe,
    is_ordered,
    ranks_of,
    sample_size,
    target_matrix,
)

# A twin counts as a copy if independent columns would give that row one less often than this. Columns are
# seldom independent, so copies must also be most of the twins, and must share their labels.
_BY_CHANCE = 0.01
_LABELS_DIFFER = 0.25
# Classic data sets, such as iris, hold a pair or two. Fewer copies than these barely move a score.
_FEWEST_COPIES, _LEAST_SHARE = 3, 0.01
# A row that makes up this share of a table, such as all zeros, is what most rows look like, and no copy.
_COMMON_PATTERN = 0.1
# Texts as long as this do not recur by chance, unless they are the names of a few categories.
_DOCUMENT = 20

# With fewer values a column is an ordinary category, and could hardly be split by anyway.
_FEWEST_GROUPS = 6
_LEAST_LIKENESS = 0.1
_MOST_PROBED = 3
# In a wide table, whole numbers are tried only near its ends, where identifiers stand.
_COLUMNS_AT_EACH_END = 30
_MOST_COMPARED = 40

# The parts of "scans/p017_left.png" are scans, p017, left and png. Those of "S01T03" are S01 and T03.
_PART = r"[^\W\d_]*\d+|[^\W\d_]+"
_MOST_PARTS = 10
# A part with more groups than this share of the texts, as the first word of a town does, adds nothing.
_FEWER_THAN_TEXTS = 0.75
_NAMES_PARTS = re.compile(r"(.+):([1-9]\d*)(?:-([1-9]\d*))?", re.DOTALL)


class Grouping(NamedTuple):
    """A way to group the rows: by a column, or by parts of its texts, as in ``path:3`` and ``path:1-3``.

    `codes` has a number for each row, which is -1 where the cell is empty.
    """

    name: str
    column: str
    codes: Indices

    @property
    def n_groups(self) -> int:
        return len(np.unique(self.codes[self.codes >= 0]))


def copies(features: pd.DataFrame, y: NDArray[Any]) -> Indices | None:
    """A number for each row, which copies of one record share. None if chance explains the equal rows."""
    n_rows = len(y)
    content, compared = np.zeros(n_rows, dtype=np.int64), []
    for _, column in features.items():
        cells, distinct = pd.factorize(column, use_na_sentinel=False)
        if len(distinct) == n_rows and _is_key(column):
            continue
        compared.append((cells, distinct))
        content = pd.factorize(content * n_rows + cells)[0]
        if content.max() == n_rows - 1:
            return None
    if not compared:
        return None
    n_twins = np.bincount(content)[content] - 1
    chance = np.prod([_chance_of_cell(cells, distinct, n_twins) for cells, distinct in compared], axis=0)
    is_copy = (n_twins > 0) & (n_twins < _COMMON_PATTERN * n_rows) & (n_rows * chance < _BY_CHANCE)
    is_repeat = pd.Series(content).duplicated().to_numpy()
    repeats = np.flatnonzero(is_copy & is_repeat)
    if len(repeats) < max(_FEWEST_COPIES, _LEAST_SHARE * n_rows, is_repeat.sum() / 2):
        return None
    labels, originals = pd.factorize(y)[0], np.flatnonzero(~is_repeat)[content[repeats]]
    shares = np.bincount(labels) / n_rows
    if np.mean(labels[repeats] != labels[originals]) > _LABELS_DIFFER * (1 - shares @ shares):
        return None
    return np.asarray(pd.factorize(np.where(is_copy, content, n_rows + np.arange(n_rows)))[0])


def is_original(copy_sets: Indices | None, n_rows: int) -> NDArray[np.bool_]:
    """Which rows are the first of their copies."""
    if copy_sets is None:
        return np.ones(n_rows, dtype=bool)
    return np.asarray(~pd.Series(copy_sets).duplicated())


def joined_by_copies(groups: NDArray[Any], copy_sets: Indices) -> Indices | None:
    """The groups, with those that share a copy as one. None if that joins none of them, or most."""
    from scipy.sparse import csgraph, csr_matrix  # slow to load, and `check` has no use for it

    codes, names = pd.factorize(groups)
    holds = csr_matrix((np.ones(len(codes)), (codes, copy_sets)))
    count, joined = csgraph.connected_components(holds @ holds.T, directed=False)
    return np.asarray(joined[codes]) if max(len(names) / 2, 4) < count < len(names) else None


def share_torn(codes: Indices, splits: Sequence[Split]) -> float:
    """The share of test rows that have a training row with their code."""
    shares = [np.isin(codes[test], codes[train][codes[train] >= 0]).mean() for train, test in splits[:20]]
    return float(np.mean(shares))


def _is_key(distinct: pd.Series) -> bool:
    """A running number or a unique name tells copies apart, though no model learns from it."""
    return is_row_number(distinct) if is_ordered(distinct.dtype) else not is_free_text(distinct)


def _chance_of_cell(cells: Indices, distinct: pd.Index, n_twins: Indices) -> Floats:
    """For each row, the chance that another has the same cell, its twins aside."""
    chance = (np.bincount(cells)[cells] - n_twins) / len(cells)
    if not is_ordered(distinct.dtype) and len(distinct) > len(cells) / 4:
        is_document = np.array([len(str(text)) >= _DOCUMENT for text in distinct])
        chance[is_document[cells]] = 0
    return np.asarray(chance)


def group_values(table: pd.DataFrame, name: str) -> tuple[str, pd.Series] | None:
    """The column and the values that a name such as ``path:3`` stands for. None if it names no parts."""
    match = _NAMES_PARTS.fullmatch(name)
    if not match or match[1] not in table.columns:
        return None
    return match[1], _joined(_parts(table[match[1]]), int(match[2]), int(match[3] or match[2]))


def _parts(column: pd.Series) -> pd.Series:
    return column.astype(object).map(lambda cell: re.findall(_PART, str(cell)), na_action="ignore")


def _joined(parts: pd.Series, first: int, last: int) -> pd.Series:
    return parts.map(lambda own: " ".join(own[first - 1 : last]) or None, na_action="ignore")


def hidden_groups(
    table: pd.DataFrame,
    y: NDArray[Any],
    regression: bool,
    features: Collection[str] | None = None,
    splits: Sequence[Split] | None = None,
    declared: NDArray[Any] | None = None,
    may_be_subjects: Callable[[Indices], bool] = lambda codes: True,
) -> tuple[Grouping, Gap] | None:
    """The likeliest grouping on whose new groups the probe scores materially worse than on known ones.

    `table` has every column but the target, and `features` names those that a model gets, by default all.
    Groups that the `splits` keep whole are passed over. The probe keeps `declared` groups whole too.
    """
    used = table if features is None else table[list(features)]
    suspects = likely_groups(table, y, regression, features)
    if splits is not None:
        suspects = [grouping for grouping in suspects if share_torn(grouping.codes, splits[:3]) > 0.1]
    suspects = [grouping for grouping in suspects if may_be_subjects(grouping.codes)]
    for grouping in suspects[:_MOST_PROBED]:
        rows = _whole_groups(grouping.codes, sample_size(used.shape[1]))
        codes, sample = grouping.codes[rows], used.iloc[rows]
        if not _looks_like_subjects(grouping.codes, rows, target_matrix(y[rows], regression)):
            if _looks_like_categories(grouping.codes):
                continue
            # What a town has in common may rightly be learned. It leaks only through what varies within it.
            sample = sample.loc[:, _varies_within(sample, codes) & (sample.columns != grouping.column)]
        probe = Probe(sample, y[rows], regression)
        gap = probe.gap(probe.folds(None if declared is None else declared[rows]), probe.folds(codes), codes)
        if gap.is_material:
            return grouping, gap
    return None


def likely_groups(
    table: pd.DataFrame, y: NDArray[Any], regression: bool, features: Collection[str] | None = None
) -> list[Grouping]:
    """The groupings whose rows are alike in their target or their features, the most alike first."""
    groupings = list(_groupings(table))
    if not groupings:
        return []
    used = table if features is None else table[list(features)]
    ranks = ranks_of(used.iloc[:, :: used.shape[1] // _MOST_COMPARED + 1])
    values, target = ranks.to_numpy(), target_matrix(y, regression)
    scored: list[tuple[float, bool, int, Grouping]] = []
    for grouping in groupings:
        rows = _whole_groups(grouping.codes, sample_size(1))
        if not regression and _restates_classes(grouping.codes[rows], y[rows]):
            continue
        is_number = is_ordered(table[grouping.column].dtype)
        others = values[rows][:, ranks.columns != grouping.column]
        of_target, of_features = (
            _likeness(part, grouping.codes[rows], is_number) for part in (target[rows], others)
        )
        if max(of_target, of_features) >= _LEAST_LIKENESS:
            # Of two that group the rows alike, the name is the identifier, and the number its attribute.
            scored.append((-round(of_target + of_features, 2), is_number, len(scored), grouping))
    return [grouping for *_, grouping in sorted(scored)]


def _restates_classes(codes: Indices, y: NDArray[Any]) -> bool:
    """Whether most classes have one group, so that a new group would be a class that was never seen."""
    in_largest_group = pd.DataFrame({"class": y, "group": codes}).value_counts().groupby("class").max()
    return bool(in_largest_group.sum() > 0.9 * len(y))


def _groupings(table: pd.DataFrame) -> Iterator[Grouping]:
    """Every column, or part of one, whose values repeat as the names of groups would."""
    for position, (name, dtype) in enumerate(table.dtypes.items()):
        is_near_end = min(position, table.shape[1] - 1 - position) < _COLUMNS_AT_EACH_END
        if dtype.kind in "bmM" or (is_ordered(dtype) and not is_near_end):
            continue
        column = table[name]
        if is_ordered(dtype) and (column.dropna() % 1 != 0).any():
            continue
        codes, distinct = pd.factorize(column, sort=is_ordered(dtype))
        if _repeats(codes):
            yield Grouping(name, name, codes)
        has_parts = not is_ordered(dtype) and len(distinct) > np.sqrt(len(column))
        if has_parts and not is_free_text(column) and not are_stamps(column):
            yield from _groupings_by_parts(name, codes, pd.Series(distinct))


def _groupings_by_parts(name: str, codes: Indices, distinct: pd.Series) -> Iterator[Grouping]:
    """Each part of the texts alone, and each with all the parts before it, where that makes other groups."""
    parts = islice(zip_longest(*_parts(distinct)), _MOST_PARTS)
    leading = np.zeros(len(distinct), dtype=np.int64)
    for number, part in enumerate(parts, start=1):
        alone = pd.factorize(np.array(part, dtype=object))[0]
        before, leading = leading, pd.factorize(leading * (len(distinct) + 1) + alone)[0]
        ways = {f"{name}:{number}": alone}
        if leading.max() > max(alone.max(), before.max()):
            ways[f"{name}:1-{number}"] = leading
        for way, of_distinct in ways.items():
            of_rows = np.where(codes < 0, -1, of_distinct[codes])
            if of_distinct.max() + 1 <= _FEWER_THAN_TEXTS * len(distinct) and _repeats(of_rows):
                yield Grouping(way, name, of_rows)


def _repeats(codes: Indices) -> bool:
    """Whether there are enough groups, most rows share theirs with another, and none holds half of them."""
    sizes = np.bincount(codes[codes >= 0])
    shared = sizes[sizes > 1]
    return bool(
        len(shared) >= _FEWEST_GROUPS
        and shared.sum() >= max(len(codes) / 2, FEWEST_ROWS)
        and shared.max() < len(codes) / 2
    )


def _whole_groups(codes: Indices, size: int) -> Indices:
    """About `size` rows. A plain sample of a large table would leave one row of each small group."""
    rows = np.flatnonzero(codes >= 0)
    if len(rows) <= size:
        return rows
    random, sizes = np.random.default_rng(0), np.bincount(codes[rows])
    most_of_each = max(size // int(np.count_nonzero(sizes)), 20)
    order = random.permutation(len(sizes))
    is_chosen = np.zeros(len(sizes), dtype=bool)
    is_chosen[order] = np.cumsum(np.minimum(sizes[order], most_of_each)) <= size
    rows = rows[is_chosen[codes[rows]]]
    return rows[random.random(len(rows)) < most_of_each / sizes[codes[rows]]]


def _likeness(values: Floats, codes: Indices, is_number: bool) -> float:
    """The share of the columns' variance that lies between groups: their intraclass correlation.

    Where the groups are numbers, only the steps from one to the next count. A quantity such as age moves the
    other columns smoothly, while patient 17 is no more like patient 18 than like any other.
    """
    groups = pd.DataFrame(values).groupby(codes)
    means, sizes = groups.mean().to_numpy(), groups.size().to_numpy()
    total, n_rows, n_groups = values.var(axis=0).sum(), len(codes), len(sizes)
    if not total > 0 or not 1 < n_groups < n_rows:
        return 0.0
    between = (sizes @ (means - values.mean(axis=0)) ** 2).sum()
    within = (n_rows * total - between) / (n_rows - n_groups)
    if not is_number:
        return float(1 - within / total)
    # Each step is weighted by its precision, and what the noise of its two means explains is taken off.
    noise = 1 / sizes[1:] + 1 / sizes[:-1]
    steps = (np.diff(means, axis=0) ** 2).sum(axis=1) - within * noise
    return float(min(np.average(steps, weights=1 / noise) / 2, total - within) / total)


def _looks_like_subjects(codes: Indices, sample: Indices, target: Floats) -> bool:
    """Whether the groups are units that were sampled, as people are, and not categories such as towns.

    More rows bring more people but no more towns, so subjects are many and small. They also show in how the
    table was made: their rows stand together, or are equally many, or are just a few. Groups that fix the
    target are subjects in any case.
    """
    sizes = np.bincount(codes[codes >= 0])
    sizes = sizes[sizes > 0]
    if len(sizes) >= 10 and _likeness(target, codes[sample], is_number=False) >= 0.8:
        return True
    are_even = sizes.var() < sizes.mean() / 3
    return bool(len(sizes) >= sizes.mean() and (_stand_together(codes) or are_even or sizes.mean() <= 5))


def _looks_like_categories(codes: Indices) -> bool:
    """Whether a few groups hold most of the rows and are scattered through the file, as brands are."""
    sizes = np.unique(codes[codes >= 0], return_counts=True)[1]
    of_typical_row = sizes @ sizes / sizes.sum()
    are_few, are_lopsided = of_typical_row**2 > sizes.sum(), of_typical_row > 1.5 * sizes.mean()
    return bool(are_few and are_lopsided and not _stand_together(codes))


def _stand_together(codes: Indices) -> bool:
    return bool(np.count_nonzero(np.diff(codes)) < 1.5 * len(np.unique(codes[codes >= 0])))


def _varies_within(features: pd.DataFrame, codes: Indices) -> NDArray[np.bool_]:
    _, first, group = np.unique(codes, return_index=True, return_inverse=True)
    cells = features.astype(object).where(features.notna(), None).to_numpy()
    return np.asarray((cells != cells[first[group]]).any(axis=0))
