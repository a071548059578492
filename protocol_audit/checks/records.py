"""What one run is asked to do (a plan) and what it saw (a trace).

A row is known by a 64-bit id: its table's number in the high half and its position in the low half, or
-1 where it could not be followed. Sets of sites, fits and evaluations are bit masks over their numbers.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rows = NDArray[np.int64]
Moment = tuple[int, ...]
"""One execution of a site, named so that it is the same in every run: the site, loop counters, a count."""
StepKind = Literal["statistic", "fit", "evaluation", "column", "assignment", "lead"]
"""A column is made from other columns of its own rows, and an assignment is any other new column. A lead
reads later rows, as a negative shift or a centred window does."""
FitKind = Literal["model", "search", "sampler", "supervised", "preparation", "piece"]
"""A piece is a part of a vector of hand-made predictions, whose fit was not seen as such."""

UNKNOWN = -1
TABLE_SHIFT = 32
POSITION = (1 << TABLE_SHIFT) - 1

MOST_CLASSES = 30
"""Labels with more values than this are quantities."""


def bits(mask: int) -> Iterator[int]:
    """The members of a bit mask, in rising order."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def known(rows: Rows | None) -> Rows:
    """The distinct rows that could be followed, in order."""
    if rows is None:
        return np.empty(0, np.int64)
    # By sorting, since recent NumPy's `unique` hashes integers, which is far slower on long runs of them.
    ordered = np.sort(rows[rows != UNKNOWN], kind="stable")
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def among(rows: Rows, others: Rows) -> Array:
    """For each row, whether it could be followed and is one of the others."""
    others = np.append(known(others), np.iinfo(np.int64).max)
    return np.asarray(others[np.searchsorted(others, rows)] == rows)


def column_of(groups: str) -> str:
    """The column that groups are read from. `path:3` stands for the third part of each text in `path`."""
    return re.sub(r"(?<=.):[1-9]\d*(-[1-9]\d*)?$", "", groups)


@dataclass(frozen=True)
class Site:
    """An expression in the checked code."""

    file: str
    line: int
    name: str


@dataclass
class Column:
    """A column of loaded data, as it was loaded."""

    table: int
    origin: str
    name: str
    values: Array
    site: int
    bit: int = 0
    """Stands for it in the sets of columns that values are made from."""
    supplied: bool = False
    """It is the user's own data, not simulated and not a library's example."""

    @property
    def rows(self) -> Rows:
        return (self.table << TABLE_SHIFT) + np.arange(len(self.values), dtype=np.int64)


@dataclass
class Labels:
    """The true values of an evaluation or a fit, and the columns that they come from."""

    values: Array
    rows: Rows
    columns: tuple[Column, ...] = ()
    exact: bool = False
    """Each value is a function of its row's cell alone, so the effect of changing a cell is known."""
    rivals: tuple[str, ...] = ()
    """The columns that could each be the target, where that is ambiguous."""
    spans: bool = False
    """Each value may be made from several rows, as a change or a window is. `rows` holds the last."""
    home: Rows | None = None
    """The rows that the labels were shifted to, as tomorrow's value is to today."""


@dataclass
class Fit:
    site: int
    name: str
    kind: FitKind
    time: int
    feature_rows: Rows | None = None
    labels: Labels | None = None
    watched: Rows | None = None
    """Rows given for monitoring or early stopping."""
    stopped_by: Rows | None = None
    """Those of them that decide when it stops."""
    digest: int = 0
    """A checksum of its features and labels."""
    feature_digest: int = 0
    """For a search, a checksum of its features alone."""
    settings: int = 0
    """A checksum of the estimator's plain settings."""
    weighted: bool = False
    copied_at: int | None = None
    candidates: Array | None = None
    """The mean score of each candidate of a search."""
    anchors: Rows | None = None
    """The row that each sample belongs to: its own before any shift, or the last of its window."""
    certain: bool = True
    """False where its rows were inferred from a training loop, which may have begun anew unseen."""
    by_helper: bool = False
    """It is a fold of a library's cross-validation, whose training labels a probe can hold fixed."""

    @property
    def label_rows(self) -> Rows:
        return known(None if self.labels is None else self.labels.rows)


@dataclass
class Evaluation:
    """A place where labels met predictions."""

    site: int
    moment: Moment
    name: str
    time: int
    labels: Labels
    predictions: Array | None
    """None for a score that a library computed while choosing, such as `best_score_`."""
    margins: Array | None = None
    """The continuous output behind predicted classes, which shows smaller changes."""
    parts: Array | None = None
    """The models behind each prediction, where they differ from row to row."""
    models: int = 0
    fits: int = 0
    steps: int = 0
    feature_rows: Rows | None = None
    by_library: bool = False
    """The predictions come from a model object rather than from plain arithmetic."""
    pieced: bool = False
    """The predictions were put together one by one, so each may have its own training rows."""
    lagged: bool = False
    """The features are made from the target column, as in forecasting."""
    from_neighbours: bool = False
    """Some feature is made from neighbouring rows, by a shift or a window."""
    marked: bool = False
    chosen: bool = False
    """A search handed it back as that of its winner."""
    anchors: Rows | None = None
    columns: int = 0
    """The loaded columns that the predictions are made from."""
    updates: int = 0
    """How many gradient steps came before. Batches with the same count were predicted by one model."""
    trained: bool = False
    """It is a loss that a gradient step followed."""
    presumed: bool = False
    """Only its arithmetic suggests that it is one, so it counts only in a script with no other."""


@dataclass(frozen=True)
class Claim:
    """A number, or a table of numbers, and the evaluations behind it."""

    scores: int
    value: float | None = None
    tied: bool = False
    """It comes from one of these evaluations, which all gave the same value."""
    loose: bool = False
    """It comes from some of these evaluations."""
    picked_at: int | None = None
    """Where it was taken as the best of several values."""
    label: str = ""
    """The words just before it, or its key."""
    mean: float | None = None
    """That of a short table, such as the scores of all folds."""
    spread: bool = False
    """It says how far the scores lie apart, as a standard deviation does, and is not itself a score."""


@dataclass
class Output:
    site: int
    chain: tuple[int, ...]
    text: str
    time: int
    claims: tuple[Claim, ...]
    drawn: bool = False


@dataclass
class Step:
    """A statistic, a fit, an evaluation, or a column made from other columns."""

    site: int
    time: int
    digest: int
    kind: StepKind


@dataclass
class Choice:
    """A comparison between scores."""

    site: int
    time: int
    scores: int


@dataclass
class Cut:
    """A place that took some of the rows, or decided at random where rows go."""

    site: int
    time: int
    rows: Rows | None
    """None for a shuffle."""
    by_library: bool = False
    scores: int = 0
    """The evaluations whose errors, row by row, decided which rows it took."""


@dataclass
class Windows:
    """The windows that one site cuts from series."""

    width: int
    step: int = 1
    """The least distance between two of them."""
    series: list[Rows] = field(default_factory=list)


@dataclass
class Recording:
    """What a later run needs in order to repeat this one."""

    strata: dict[Moment, Any] = field(default_factory=dict)
    states: dict[Moment, Any] = field(default_factory=dict)
    selections: dict[Moment, tuple[int, Rows]] = field(default_factory=dict)
    generated: dict[Moment, Any] = field(default_factory=dict)
    numbers: dict[int, list[Array] | None] = field(default_factory=dict)
    """Every number that each site computed across rows; None where there were too many to keep."""
    results: dict[Moment, bytes] = field(default_factory=dict)
    """Those of the sites that are held, pickled."""


@dataclass
class Trace:
    sites: list[Site] = field(default_factory=list)
    fits: list[Fit] = field(default_factory=list)
    evaluations: list[Evaluation] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    targets: list[Column] = field(default_factory=list)
    """The columns that labels probably come from, where their rows could not be followed."""
    column_names: list[str] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)
    """The loaded columns, in the first run only and unless `too_large`."""
    contents: dict[int, Array] = field(default_factory=dict)
    """A hash of each row, for tables such as images whose columns are not listed."""
    too_large: bool = False
    declared: dict[str, list[tuple[Rows, Array]]] = field(default_factory=dict)
    """The rows and values of the columns for groups and time, each time they were loaded or made."""
    cuts: list[Cut] = field(default_factory=list)
    windows: dict[int, Windows] = field(default_factory=dict)
    settings_at: int | None = None
    """Where a model was given numbers that are written into the script."""
    recording: Recording = field(default_factory=Recording)
    splits: list[tuple[Rows, Rows]] = field(default_factory=list)
    """The two sides of each `train_test_split`."""
    unscored: list[Rows] = field(default_factory=list)
    """Rows that have labels and were predicted by a model not fitted on them."""
    last_output: Output | None = None
    """The last time that anything was printed or saved, scores or not."""
    loaded_model: int | None = None
    sampled: bool = False
    exaggerated: int = 0
    repaired: set[int] = field(default_factory=set)
    """The sites at which a repair took effect."""
    faults: list[tuple[Site, str]] = field(default_factory=list)
    """The operations that the observer failed to follow, each with its error."""
    error: str | None = None
    error_at: Site | None = None
    refused: bool = False
    """The error came from a write that the check did not let through."""
    guarded: bool = True
    """The kernel kept compiled code and other programs from writing to the user's files."""


@dataclass(frozen=True)
class Change:
    """In `column`, the cells at `positions` take the loaded values of the cells at `donors`."""

    column: Column
    positions: Rows
    donors: Rows


@dataclass(frozen=True)
class Order:
    """A place for each row, along which a splitter is to cut. Rows that share a place stay together."""

    rows: Rows
    """In rising order."""
    places: Array
    forwards: bool
    """The places are times, so models may learn from earlier ones only."""

    def at(self, rows: Rows) -> Array:
        found = np.searchsorted(self.rows, rows).clip(max=len(self.rows) - 1)
        return np.where(self.rows[found] == rows, self.places[found], np.nan)


@dataclass(frozen=True)
class Repairs:
    """How a run closes the script's leaks from outside. The sets hold the sites of calls."""

    order: Order | None = None
    split_at: int = 0
    """A shuffle in the script's own code, which gives way to the order as a library's splitters do."""
    nested: frozenset[int] = frozenset()
    """Searches that are also scored as a whole, on outer folds."""
    deferred: frozenset[int] = frozenset()
    """Samplers that wait until a model is fitted, and then get its training rows alone."""
    withheld: frozenset[int] = frozenset()
    """Fits that do not get `rows`."""
    rows: Rows | None = None


@dataclass(frozen=True)
class RunPlan:
    target: str | None = None
    max_rows: int | None = None
    packages: tuple[str, ...] = ()
    groups: str | None = None
    time: str | None = None
    changes: tuple[Change, ...] = ()
    recording: Recording | None = None
    pin_selections: bool = False
    exaggerate: int = 0
    """Scale the numbers that the changes moved: +1 favours later ones, -1 earlier ones."""
    hold_training: bool = False
    """Each fold of a library's cross-validation is fitted on the unchanged labels."""
    repairs: Repairs | None = None
    held: frozenset[int] = frozenset()
    """Sites whose results are recorded in a run without changes, and put back in a run with them."""


@dataclass(frozen=True)
class Program:
    """The code to check. `payload` holds a pickled function with its data."""

    kind: Literal["script", "module", "notebook", "function"]
    name: str
    args: tuple[str, ...] = ()
    payload: bytes = b""
    imports: tuple[str, ...] = ()
    path: tuple[str, ...] = ()
    sources: tuple[tuple[str, str], ...] = ()
    """The text of code that has no file, such as the cells of a running notebook."""
