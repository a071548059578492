"""A search's log in the two forms that can be corrected, and the parts that every reader of a log needs."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import model_selection as splitters

from protocol_audit.errors import AuditError
from protocol_audit.tuning.correction import Correction, WeightedScores, correct_by_folds, correct_by_rows
from protocol_audit.tuning.curve import Scale
from protocol_audit.tuning.picks import Floats


@dataclass(frozen=True)
class LogOptions:
    """What the user says about a log. None means not said.

    `direction_of` tells from a metric's name whether higher is better, where it can.
    """

    scoring: str | None = None
    higher_is_better: bool | None = None
    repeats: int | None = None
    target: Any = None
    groups: Any = None
    study: str | None = None
    encoding: str | None = None
    direction_of: Callable[[str], bool | None] = lambda name: None

    def refuse(self, kind: str, *unused: str) -> None:
        for name in unused:
            if getattr(self, name) is not None:
                raise AuditError(f"--{name} does not apply to {kind}. Leave it out.")


def key(title: Hashable) -> str:
    """A column's title without the differences that retyping makes."""
    return re.sub(r"[\s_]+", "_", str(title).strip().casefold())


def keyed(frame: pd.DataFrame) -> dict[str, Hashable]:
    return {key(title): title for title in frame.columns}


def place(frame: pd.DataFrame, position: int) -> str:
    """Where a row is: its line in a file, or its label in a DataFrame."""
    return f"{'line' if frame.index.name == 'line' else 'row'} {frame.index[position]}"


def numbers(frame: pd.DataFrame, titles: Iterable[Hashable]) -> Floats:
    """These columns as a matrix, with NaN for empty cells."""
    columns = []
    for title in titles:
        column = pd.to_numeric(frame[title], errors="coerce")
        if (wrong := np.flatnonzero(column.isna() & frame[title].notna())).size:
            raise AuditError(
                f"Column {title!r}, {place(frame, wrong[0])}: {frame[title].iloc[wrong[0]]!r} is not a "
                "number. Correct it, or leave the cell empty if the fit failed."
            )
        columns.append(column.to_numpy(dtype=float, na_value=np.nan))
    return np.column_stack(columns)


def numbered_columns(frame: pd.DataFrame) -> dict[str, dict[int, Hashable]]:
    """Columns that differ only in their first number, under names such as ``split#_test_score``."""
    families: dict[str, dict[int, Hashable]] = defaultdict(dict)
    for name, title in keyed(frame).items():
        if match := re.search(r"(?<!_f)(?<!\d)\d+", name):
            families[f"{name[: match.start()]}#{name[match.end() :]}"][int(match[0])] = title
    return {name: dict(sorted(titles.items())) for name, titles in families.items()}


def describe_candidates(frame: pd.DataFrame, prefix: str) -> list[str]:
    """Each row's hyperparameters as text, from the columns that start with `prefix`."""
    titles = {str(title)[len(prefix) :]: title for title in frame.columns if key(title).startswith(prefix)}
    settings: list[Any] = [{}] * len(frame)
    if titles:
        settings = [
            dict(zip(titles, row, strict=True)) for row in frame[list(titles.values())].to_numpy(object)
        ]
    for name in ("params", "candidate", "name", "model"):
        if (title := keyed(frame).get(name)) is not None:
            # A dict keeps a None that the separate columns lose.
            if not titles or isinstance(frame[title].iloc[0], Mapping):
                settings = frame[title].tolist()
            else:
                settings = list(map(_with_nones, settings, frame[title]))
            break
    return [describe(setting) or place(frame, row) for row, setting in enumerate(settings)]


def _with_nones(params: dict[str, Any], text: Any) -> dict[str, Any]:
    """An empty cell is a None, rather than a setting that does not apply, if the printed dict says so."""
    return {name: None if f"'{name}': None" in str(text) else value for name, value in params.items()}


def describe(params: Any) -> str:
    if not isinstance(params, Mapping):
        return str(params)
    return ", ".join(
        f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in params.items()
        if not (isinstance(value, float) and np.isnan(value))
    )


def first_few(names: Iterable[str]) -> str:
    listed = list(names)
    return "; ".join(listed[:3]) + (f"; and {len(listed) - 3} more" if listed[3:] else "")


ASK = "Pass --higher-is-better or --lower-is-better."


class Direction(NamedTuple):
    higher: bool
    reason: str

    @property
    def assumption(self) -> str:
        way, other = ("Higher", "lower") if self.higher else ("Lower", "higher")
        return f"{way} is taken to be better, going by {self.reason}. If not, pass --{other}-is-better."


def by_name(name: str, scores: Floats, options: LogOptions) -> Direction | None:
    """What a metric's name says, such as ``fold_rmse``. None if the name is not understood."""
    words = [
        word for word in name.replace("#", "").split("_") if word not in ("fold", "folds", "split", "per")
    ]
    text = " ".join(words)
    for singular in (text, text.removesuffix("s"), text.removesuffix("es"), text.replace("ies", "y")):
        if (higher := options.direction_of(singular)) is not None:
            # Scikit-learn negates a loss, whatever it is then called.
            return Direction(higher or _negated(scores), f"the name {name!r}")
    return None


def by_convention(name: str, scores: Floats, turned: bool = False) -> Direction | None:
    """A "score" is better higher, if it looks like one of scikit-learn's or was `turned` into a loss.

    People also call error rates and losses scores, but those mostly lie below a half or above 1.
    """
    like_accuracy = np.nanmedian(scores) > 0.5 and np.nanmax(scores) <= 1
    if "score" in name and (like_accuracy or _negated(scores) or turned):
        return Direction(True, f"scikit-learn's convention for scores such as {name!r}")
    return None


def _negated(scores: Floats) -> bool:
    return bool(np.nanmax(scores) <= 0 and np.nanmin(scores) < 0)


MOST_FOLDS_ASSUMED_DISJOINT = 10

_DISJOINT = (
    splitters.KFold,
    splitters.StratifiedKFold,
    splitters.GroupKFold,
    splitters.StratifiedGroupKFold,
    splitters.LeaveOneOut,
    splitters.LeaveOneGroupOut,
    splitters.PredefinedSplit,
    splitters.TimeSeriesSplit,
)
_OVERLAPPING = (
    splitters.ShuffleSplit,
    splitters.StratifiedShuffleSplit,
    splitters.GroupShuffleSplit,
    splitters.LeavePOut,
    splitters.LeavePGroupsOut,
)
_OVERLAP = (
    "The search's splits share test rows ({}), so no fold is untouched by the choice of the winner. Search "
    "with KFold or RepeatedKFold, or give out-of-fold predictions with the row's number as --groups."
)


def repeats_of(cv: Any) -> int | None:
    """How many times a search's `cv` passes over the rows, or None if that cannot be told."""
    if cv is None or isinstance(cv, (Integral, *_DISJOINT)):
        return 1
    if isinstance(cv, splitters.RepeatedKFold | splitters.RepeatedStratifiedKFold):
        return int(cv.n_repeats)
    if isinstance(cv, _OVERLAPPING):
        if isinstance(cv, splitters.ShuffleSplit | splitters.StratifiedShuffleSplit) and cv.n_splits == 1:
            return 1
        raise AuditError(_OVERLAP.format(type(cv).__name__))
    if isinstance(cv, Sequence):
        return _repeats_in([set(map(int, test)) for _, test in cv])
    return None


def _repeats_in(tests: list[set[int]]) -> int:
    rows = set().union(*tests)
    repeats, left_over = divmod(sum(map(len, tests)), len(rows))
    folds = len(tests) // repeats
    passes = (set().union(*tests[start : start + folds]) for start in range(0, len(tests), folds))
    if left_over or len(tests) % repeats or any(covered != rows for covered in passes):
        raise AuditError(_OVERLAP.format("its own list of splits"))
    return repeats


def settle_repeats(splits: int, repeats: int | None) -> tuple[int, tuple[str, ...]]:
    """The number of repeats among `splits` scores per candidate, and a sentence if it is assumed."""
    if splits < 2:
        raise AuditError(
            "The log has one score per candidate, from a single validation set, and that cannot be "
            "corrected. Search with k-fold cross-validation, or give each candidate's predictions for the "
            "validation rows."
        )
    if repeats is None:
        if splits > MOST_FOLDS_ASSUMED_DISJOINT:
            raise AuditError(
                f"The log has {splits} scores per candidate, which may be repeated cross-validation. Repeats "
                "share rows, and taking them for folds would hide the bias. Say how many there were with "
                "--repeats N, or --repeats 1 if no row was tested twice."
            )
        return 1, (
            f"The {splits} splits are taken to be folds with no test row in common. For repeated "
            "cross-validation, pass --repeats. ShuffleSplit's scores cannot be corrected.",
        )
    if repeats < 1 or splits % repeats or splits // repeats < 2:
        raise AuditError(
            f"{splits} scores per candidate do not make {repeats} repeats of at least two folds. Check "
            "--repeats."
        )
    return repeats, ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Log(ABC):
    """`warnings` say what was left out, and `notes` how the log was read.

    `assumptions` stand in for what the log does not record, so the verdict states them.
    `partial` holds the reasons, if any, for which a correction will remove only part of the bias.
    """

    kind: str
    candidates: tuple[str, ...]
    scale: Scale
    notes: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    partial: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self.candidates) < 2:
            count = "only one candidate" if self.candidates else "no candidate"
            raise AuditError(
                " ".join([f"The log has {count} with complete results.", *self.warnings])
                + " A correction needs at least two to choose between."
            )

    def correct(self, seed: int = 0) -> Correction:
        """The correction, in the log's own units and direction."""
        if self.scale.higher_is_better:
            return self._correct(1, seed)
        negated = self._correct(-1, seed)
        low, high = negated.interval
        # Subtracting from zero avoids a negative zero.
        return replace(
            negated, scores=0 - negated.scores, corrected=0 - negated.corrected, interval=(0 - high, 0 - low)
        )

    @property
    @abstractmethod
    def resampled(self) -> str:
        """What the bootstrap draws, such as ``5 folds``."""

    @abstractmethod
    def _correct(self, sign: int, seed: int) -> Correction: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class FoldLog(Log):
    """`scores` has one row per fold and one column per candidate."""

    scores: Floats
    repeats: int = 1

    @property
    def resampled(self) -> str:
        folds = f"{len(self.scores) // self.repeats} folds"
        return folds if self.repeats == 1 else f"{folds} within each of {self.repeats} repeats"

    def _correct(self, sign: int, seed: int) -> Correction:
        return correct_by_folds(sign * self.scores, self.repeats, seed)


@dataclass(frozen=True, eq=False, kw_only=True)
class PredictionLog(Log):
    """`units` numbers the rows; those with the same number are drawn together."""

    score: WeightedScores
    units: NDArray[np.intp]

    @property
    def resampled(self) -> str:
        units, rows = int(self.units.max()) + 1, len(self.units)
        return f"{rows:,} rows" if units == rows else f"{units:,} groups of {rows:,} rows"

    def _correct(self, sign: int, seed: int) -> Correction:
        return correct_by_rows(lambda weights: sign * self.score(weights), self.units, seed)
