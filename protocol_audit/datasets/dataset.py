"""A data set, its splits and its preparation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protocol_audit.findings import Finding

Indices = NDArray[np.integer[Any]]
Generator = Callable[[int, int], tuple[NDArray[np.float64], NDArray[Any]]]


class Split(NamedTuple):
    train: Indices
    test: Indices


class Rows(NamedTuple):
    """Features, targets and groups as a learner gets them."""

    X: Any
    y: NDArray[Any]
    groups: NDArray[Any] | None = None

    def take(self, indices: Indices) -> "Rows":
        X = self.X.iloc[indices] if hasattr(self.X, "iloc") else self.X[indices]
        return Rows(X, self.y[indices], None if self.groups is None else self.groups[indices])


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows with the splits that every learner and protocol shares.

    `preparation` is an unfitted transformer, or None for features that are used as they are.
    `generate(n_rows, seed)` draws fresh rows, where the distribution is known.
    `notes` say how the source was read and split, and `splitting` is the phrase for the latter.
    `time` is there where the splits run forwards, with `gap` in its unit. Unless it was declared, it is only
    the order of the rows. `row_numbers` are their places in the source, if they were sorted or sampled.
    `classes` holds the user's label for each code, where `y` is coded.
    `columns` says what each column of a table was read as, and `feature_names` are those of `X`.
    `hidden` rows belong to no split, and no protocol may touch them.
    `table` holds the features as they were read, for a learner that picks or encodes its own columns. It is
    there where `X` was prepared by default. `time_column` and `group_column` are for such a learner that
    asks for them. `series` numbers the subjects that are forecast, where those are no groups.
    `findings` are what the screen saw that a reader of the scores should know.
    """

    name: str
    X: Any = field(repr=False)
    y: NDArray[Any] = field(repr=False)
    splits: tuple[Split, ...] = field(repr=False)
    groups: NDArray[Any] | None = field(default=None, repr=False)
    regression: bool = False
    preparation: Any = field(default=None, repr=False)
    generate: Generator | None = field(default=None, repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)
    classes: tuple[Any, ...] = field(default=(), repr=False)
    feature_names: tuple[str, ...] = field(default=(), repr=False)
    columns: Mapping[str, str] = field(default_factory=dict, repr=False)
    splitting: str = field(default="", repr=False)
    group_name: str = field(default="", repr=False)
    time: NDArray[np.float64] | None = field(default=None, repr=False)
    time_declared: bool = field(default=False, repr=False)
    gap: float = field(default=0.0, repr=False)
    row_numbers: Indices | None = field(default=None, repr=False)
    hidden: Indices | None = field(default=None, repr=False)
    table: pd.DataFrame | None = field(default=None, repr=False)
    time_column: pd.Series | None = field(default=None, repr=False)
    group_column: pd.Series | None = field(default=None, repr=False)
    series: Indices | None = field(default=None, repr=False)
    findings: tuple[Finding, ...] = field(default=(), repr=False)

    @property
    def rows(self) -> Rows:
        return Rows(self.X, self.y, self.groups)

    @cached_property
    def sorted_classes(self) -> NDArray[Any] | None:
        """The values of `y`, in the order in which scikit-learn numbers them. None for a quantity."""
        return None if self.regression else np.unique(self.y)

    @cached_property
    def visible(self) -> Indices:
        """All the rows that a protocol may use, in order of time."""
        rows = np.arange(len(self.y), dtype=np.int32)
        return self.in_order(rows if self.hidden is None else np.delete(rows, self.hidden))

    @cached_property
    def n_units(self) -> int:
        """How many independent things were observed: groups, or else rows."""
        return len(self.y) if self.groups is None else len(pd.unique(self.groups))

    @property
    def places(self) -> Indices:
        """Where each row stood before the rows were sorted or sampled."""
        return np.arange(len(self.y)) if self.row_numbers is None else self.row_numbers

    def with_notes(self, *notes: str) -> "Dataset":
        return replace(self, notes=(*self.notes, *filter(None, notes)))

    def in_order(self, rows: Indices) -> Indices:
        return rows if self.time is None else rows[np.argsort(self.time[rows], kind="stable")]

    def prepare(self, learn_rows: Indices, *other_rows: Indices) -> list[Rows]:
        """Each set of rows, through a preparation that is fitted on `learn_rows` alone."""
        from sklearn.base import clone

        parts = [self.rows.take(rows) for rows in (learn_rows, *other_rows)]
        if self.preparation is None:
            return parts
        fitted = clone(self.preparation).fit(parts[0].X)
        return [part._replace(X=fitted.transform(part.X)) for part in parts]
