"""What users say about their data, and what readers hand back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from protocol_audit.datasets.dataset import Generator, Split

Preprocess = Literal["auto", "standard", "none"]
Task = Literal["classification", "regression"]

DATA_SETTINGS = (
    *("target", "positive", "groups", "time", "gap", "drop", "categorical"),
    *("max_rows", "cv", "preprocess", "encoding", "allow", "missing_code", "space", "header", "transpose"),
)
COLUMN_LISTS = frozenset({"drop", "categorical", "allow", "missing_code"})


def as_names(given: Any) -> Sequence[Any]:
    """A list of names or codes, which may have been given as just one."""
    if given is None:
        return ()
    return [given] if isinstance(given, str | int | float) else list(given)


def comma_separated(given: str | Sequence[str]) -> list[str]:
    return [name.strip() for name in given.split(",")] if isinstance(given, str) else list(given)


@dataclass(frozen=True, eq=False)
class Data:
    """One source of data with its own settings. What is left out is taken from the audit, whose `drop`,
    `categorical`, `allow` and `missing_code` always apply too.

    Parameters
    ----------
    source
        A file, a folder, a built-in set's name, ``"openml:ID"``, a DataFrame, or ``(X, y)``.
    name
        The data set's name in the report. By default, the file's stem.
    target
        The column to predict.
    groups
        A column's name, or one value per row. A group never stands on both sides of a split.
    drop
        Columns that are no features, such as identifiers.
    categorical
        Columns whose numbers are codes. Text columns are categorical anyway.
    max_rows
        Use a seeded sample of at most this many rows.
    cv
        A scheme such as ``"4x5"``, a scikit-learn splitter, or a list of ``(train, test)`` indices.
    preprocess
        ``"standard"`` imputes, encodes and scales on the training rows; ``"none"`` changes nothing;
        ``"auto"`` prepares tables and the built-in suite, and leaves arrays alone.
    encoding
        Of a CSV or ARFF file that is not UTF-8.
    time
        A column's name, or one number or date per row. Splits then run forwards in time.
    gap
        How long before a test period its training rows end: a duration such as ``"7d"`` or, where the times
        are numbers, a number.
    positive
        Which of two classes counts as positive in scores such as F1. By default, the last in sorted order.
    allow
        Columns that are meant as they stand: they are not set aside, and do not stop the audit.
    missing_code
        Values that stand for "missing", such as -9999, or ``"age=99"`` for one column alone. Rows with such
        a target are left out.
    space
        The two columns of coordinates, as ``"east,north"``. Blocks of the map then serve as groups.
    header
        The names of the columns, for a file whose first line is already data.
    transpose
        Whether the table has a column for each sample, as tables of genes do.
    """

    source: Any = field(repr=False)
    name: str | None = None
    target: str | None = None
    groups: Any = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    max_rows: int | None = None
    cv: Any = None
    preprocess: Preprocess | None = None
    encoding: str | None = None
    time: Any = None
    gap: float | str | None = None
    positive: Any = None
    allow: Sequence[str] = ()
    missing_code: Sequence[float | str] = ()
    space: str | Sequence[str] | None = None
    header: str | Sequence[str] | None = None
    transpose: bool | None = None


@dataclass(frozen=True, eq=False)
class Raw:
    """A source as it was read. In a table, `y` is None and the target is still a column of `X`."""

    name: str
    X: Any
    y: Any = None
    splits: tuple[Split, ...] = ()
    groups: Any = None
    wants_preparation: bool = False
    generate: Generator | None = None
    notes: tuple[str, ...] = ()
    time: Any = None
    roles: Mapping[str, str] = field(default_factory=dict)
    """What each column that is no feature stands for."""
    default_target: str | None = None
    unused: Any = None
    """The columns that were dropped, which may still name the subjects or the time."""
    space: Any = None
    group_column: Any = None
    kept_rows: Any = None
    """The places in the source of the rows, if some were left out."""
