"""The scores table as arrays, paired by name."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from protocol_audit.errors import AuditError
from protocol_audit.metrics import meaning_of
from protocol_audit.protocols import Protocol, resolve_protocols
from protocol_audit.protocols.names import is_all
from protocol_audit.scores import label
from protocol_audit.stats.ranking import Floats, Indices, Noise, typical_sizes

NEGLIGIBLE_SHARE = 0.25
"""Without a margin, a shift matters if it exceeds this share of the honest score's standard error."""

CELL = ["dataset", "method", "protocol"]


class Key(NamedTuple):
    """A column. An `averaged` one stands in for the column of the same name when bias is tested."""

    method: str
    protocol: str
    averaged: bool = False

    @property
    def label(self) -> str:
        return label(self.method, self.protocol)


@dataclass(frozen=True)
class Table:
    """Data sets and columns are sorted by name, so that the order of the rows changes nothing.

    Scores are oriented: higher is better. `values` holds the means, and −inf for a missing cell. `splits`
    holds each data set's splits × columns, with NaN for a missing score. `errors` and `resolution` are as
    printed, and `test_ratio` is each data set's test rows per training row; all NaN where unknown.
    `few_draws` counts the selections behind each column that rests on few. `protocols` has those of a
    known kind. `metric_kind` is what a run's metric computes, whatever its user called it.
    """

    datasets: tuple[str, ...]
    keys: tuple[Key, ...]
    values: Floats
    splits: tuple[Floats, ...]
    errors: Floats
    resolution: Floats
    test_ratio: Floats
    metrics: tuple[str, ...]
    higher_is_better: bool
    few_draws: Mapping[Key, int]
    protocols: Mapping[str, Protocol]
    metric_kind: str = ""

    @cached_property
    def noise(self) -> Noise:
        return Noise.of(self.values)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(key.label for key in self.keys)

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def metric(self) -> str:
        return " / ".join(self.metrics)

    @property
    def unit(self) -> str:
        return "points" if len(self.metrics) == 1 and meaning_of(self.metric).in_percent else ""

    @cached_property
    def commensurable(self) -> bool:
        """Whether a mean over data sets means anything. Shares and percentages always have one scale."""
        sizes = typical_sizes(self.values)
        if len(self.metrics) > 1:
            return False
        # Within a factor of ten, no one data set decides a mean.
        if not sizes.size or sizes.max() <= 10 * sizes.min():
            return True
        # A known metric without an upper bound is in the units of the target, or of time.
        meaning = meaning_of(self.metric_kind or self.metric)
        has_units = meaning.definition is not None and np.isinf(meaning.definition.bounds[1])
        return bool(sizes.max() <= 100 and not has_units)

    @cached_property
    def standard_errors(self) -> Floats:
        """Of each cell: over its splits, or else as printed."""
        errors = self.errors.copy()
        for row, splits in enumerate(self.splits):
            if len(splits) > 1:
                counts = np.isfinite(splits).sum(axis=0)
                several = counts > 1
                errors[row, several] = np.nanstd(splits[:, several], axis=0, ddof=1) / np.sqrt(
                    counts[several]
                )
        return errors

    def subset(self, rows: Indices, columns: Indices) -> "Table":
        cells = np.ix_(rows, columns)
        return replace(
            self,
            datasets=tuple(self.datasets[row] for row in rows),
            keys=tuple(self.keys[column] for column in columns),
            values=self.values[cells],
            splits=tuple(self.splits[row][:, columns] for row in rows),
            errors=self.errors[cells],
            resolution=self.resolution[cells],
            test_ratio=self.test_ratio[rows],
        )


def tidy(frame: pd.DataFrame, name: str, *extra: str) -> pd.DataFrame:
    """Check a table of scores, and give its names one type."""
    needed = ["dataset", "method", "score", *extra]
    if absent := [column for column in needed if column not in frame]:
        raise AuditError(f"The {name} table has no column {absent[0]!r}. It needs {', '.join(needed)}.")
    frame = frame.reset_index(drop=True)
    frame = frame.assign(protocol=frame.get("protocol", ""), split=frame.get("split", 1))
    frame["protocol"] = frame["protocol"].fillna("")
    identity = [*CELL, "split", *(["draw"] if "draw" in extra else [])]
    for column in identity:
        if frame[column].isna().any():
            raise AuditError(f"A row of the {name} table has no {column}. Fill it in, or remove the row.")
    frame[CELL] = frame[CELL].astype(str)
    frame["score"] = pd.to_numeric(frame["score"], errors="coerce").astype(float)
    for wrong, problem, fix in (
        (~np.isfinite(frame["score"]), "is not a finite number", "Correct it, or remove the row"),
        (frame.duplicated(identity), "appears twice", "Give each repeat its own split"),
    ):
        if wrong.any():
            row = frame[wrong].iloc[0]
            raise AuditError(
                f"The score of {label(row['method'], row['protocol'])} on {row['dataset']}, "
                f"split {row['split']}, {problem} in the {name} table. {fix}."
            )
    return frame


def kinds_of(names: Iterable[str], declared: Iterable[Protocol] = ()) -> dict[str, Protocol]:
    """The protocols whose workings are known: those of a run, and those of a table with a known name."""
    kinds = {protocol.name: protocol for protocol in declared}
    for name in set(names) - kinds.keys():
        with suppress(AuditError):
            if not is_all(name):
                kinds[name] = replace(resolve_protocols(name)[-1], name=name)
    return kinds


def count_draws(
    keys: Sequence[Key], kinds: Mapping[str, Protocol], averaged_draws: Mapping[str, int]
) -> dict[Key, int]:
    """The number of selections behind each column that rests on few, as one of an unknown kind may."""
    counts = {}
    for key in keys:
        if key.averaged and key.protocol in averaged_draws:
            counts[key] = averaged_draws[key.protocol]
        elif not key.averaged and (key.protocol not in kinds or kinds[key.protocol].rests_on_one_draw):
            counts[key] = 1
    return counts


def read_scores(
    scores: pd.DataFrame,
    averaged: pd.DataFrame | None,
    protocols: Iterable[Protocol],
    averaged_draws: Mapping[str, int],
) -> Table:
    """Pivot a `tidy` scores table."""
    if scores.empty:
        raise AuditError("The scores table is empty. Give at least one score.")
    directions = scores["higher_is_better"].unique().tolist()
    if directions not in ([True], [False]):
        raise AuditError(
            "higher_is_better must be True in every row of the scores table, or False in every row. "
            "Compare scores of different directions separately."
        )
    frame = scores.assign(averaged=False)
    if averaged is not None and not averaged.empty:
        frame = pd.concat([frame, _stand_ins(scores, averaged)], ignore_index=True)

    dataset, datasets = pd.factorize(frame["dataset"], sort=True)
    by_column = frame.groupby(["method", "protocol", "averaged"])
    column = by_column.ngroup().to_numpy()
    keys = tuple(Key(method, protocol, bool(mean)) for method, protocol, mean in by_column.size().index)
    _refuse_shared_labels(keys)
    # A line is one split of one data set. Each data set's lines are adjacent, and begin at its start.
    split, split_names = pd.factorize(frame["split"], sort=True)
    lines, line = np.unique(dataset * len(split_names) + split, return_inverse=True)
    starts = np.searchsorted(lines // len(split_names), np.arange(len(datasets)))

    def spread_out(name: str) -> Floats:
        cells = np.full((len(lines), len(keys)), np.nan)
        if name in frame:
            cells[line, column] = pd.to_numeric(frame[name]).to_numpy(dtype=float, na_value=np.nan)
        return cells

    def cell_means(cells: Floats) -> Floats:
        counts = np.add.reduceat(~np.isnan(cells), starts, dtype=int)
        return np.asarray(np.add.reduceat(np.nan_to_num(cells), starts) / np.where(counts, counts, np.nan))

    oriented = spread_out("score") * (1 if directions[0] else -1)
    means = cell_means(oriented)
    counts = np.maximum(np.add.reduceat(~np.isnan(oriented), starts, dtype=int), 1)
    metrics = frame["metric"].dropna().unique() if "metric" in frame else []
    kinds = kinds_of((key.protocol for key in keys), protocols)
    return Table(
        datasets=tuple(datasets),
        keys=keys,
        values=np.where(np.isnan(means), -np.inf, means),
        splits=tuple(np.split(oriented, starts[1:])),
        errors=np.sqrt(cell_means(spread_out("se") ** 2) / counts),
        resolution=cell_means(spread_out("resolution")) / np.sqrt(counts),
        test_ratio=np.fmax.reduce(cell_means(spread_out("n_test") / spread_out("n_train")), axis=1),
        metrics=tuple(sorted(str(metric) for metric in metrics if metric)) or ("score",),
        higher_is_better=bool(directions[0]),
        few_draws=count_draws(keys, kinds, averaged_draws),
        protocols=kinds,
    )


def _stand_ins(scores: pd.DataFrame, averaged: pd.DataFrame) -> pd.DataFrame:
    """The averaged scores, on exactly the splits that were reported.

    A column is averaged only if all its data sets are. A lone split without an average keeps its score.
    """
    identity = [*CELL, "split"]
    both = scores[[*identity, "score"]].merge(
        averaged[[*identity, "score"]], how="left", on=identity, suffixes=("_reported", "")
    )
    both["covered"] = both.groupby(CELL)["score"].transform("count") > 0
    both = both[both.groupby(["method", "protocol"])["covered"].transform("all")]
    return both[identity].assign(score=both["score"].fillna(both["score_reported"]), averaged=True)


def _refuse_shared_labels(keys: Sequence[Key]) -> None:
    labels = pd.Index([key.label for key in keys if not key.averaged])
    if labels.has_duplicates:
        raise AuditError(f"Two columns would be labelled {labels[labels.duplicated()][0]!r}. Rename one.")
