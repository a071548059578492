"""The one seam between the observer and libraries.

An adapter declares what a library's names mean, and overrides a method where a name is not enough. The
defaults are the conventions that most libraries share, and serve for any library without an adapter.
`calls` and `flow` are the observer's `Calls` and `Flow`.
"""

import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar, Literal

import numpy as np

from protocol_audit.checks.records import Array, FitKind, Rows
from protocol_audit.checks.watch.op import Op

Kind = Literal["number", "text", "array", "series", "frame", "list", "tuple", "dict", "none", "other"]
Patches = Mapping[str, Callable[[Any, Any], None]]
_VALIDATION_SETS = ("eval_set", "valid_sets", "evals", "validation_data")


class Adapter:
    packages: Collection[str] = ()
    preload: bool = True
    """Whether it can be imported once for all runs. That must start no thread, which a fork would lose."""
    kinds: ClassVar[Mapping[str, Kind]] = {}
    """Its classes that hold data. A series or frame has `index`, `iloc` and, if a frame, `columns`."""

    readers: tuple[str, ...] = ("read", "load", "fetch")
    """How the names of functions that load data begin."""
    splits: Collection[str] = ()
    """Functions that return pieces of each argument, and accept one more argument to cut alike."""
    shuffles: Collection[str] = ()
    """Calls that decide which rows go where, and so are to blame for a bad split."""
    datasets: Collection[str] = ()
    """Classes that bundle features with labels."""
    fits: Collection[str] = ("fit", "partial_fit", "fit_transform", "fit_predict")
    """Methods that learn."""
    trainers: Collection[str] = ()
    """Functions that learn, and return the model or its scores."""
    predictions: Collection[str] = (
        *("predict", "predict_proba", "predict_log_proba", "decision_function", "score_samples"),
        "forecast",
    )
    scores: Collection[str] = ("score", "evaluate")
    """Methods that take features and labels, and keep their predictions to themselves."""
    best_scores: Collection[str] = ("best_score_", "best_score")
    """Attributes in which a search or early stopping keeps the score of its winner."""
    score_tables: Collection[str] = ("cv_results_",)
    """Attributes or methods that give the scores of all candidates or rounds."""
    whole: Collection[str] = ("transform", "train")
    """Further calls that are understood as a whole, so that the script's code inside them is not watched."""
    scalable: bool = False
    """Whether a probe may put a scaled copy in the place of one of its values."""

    @functools.cached_property
    def opaque(self) -> set[str]:
        return {*self.fits, *self.trainers, *self.predictions, *self.scores, *self.whole}

    # Calls

    def patches(self) -> Patches:
        """By module name, a function of `calls` and the module, to run once the script has imported it."""
        return {}

    def describe(self, op: Op) -> None:
        """Name a call of one of the library's objects, which has no name of its own."""

    def prepare(self, calls: Any, op: Op) -> None:
        """Look at a call before it is made."""

    def observe(self, calls: Any, op: Op) -> bool:
        """Deal with a finished call, or return False to leave it to the declarations above."""
        return False

    def follow(self, flow: Any, op: Op, inputs: Any) -> Any:
        """The tag of a result, where the library's rules say which rows it stands for."""
        return None

    def is_metric(self, op: Op) -> bool:
        return False

    def is_drawing(self, op: Op) -> bool:
        return "._plot" in op.module or "plotting" in op.module

    def archive(self, op: Op) -> str | None:
        """The file that a subscript reads from, for archives that load their members on demand."""
        return None

    # Estimators

    def training_data(self, op: Op) -> tuple[Any, Any]:
        """The features, or a dataset, and the labels that a fit is given."""
        return op.argument(0, "X", "x"), op.argument(1, "y", "Y")

    def validation_data(self, estimator: Any, op: Op) -> list[tuple[Any, Any]]:
        """The same for each set that a fit watches. A pipeline puts a step's name before the keyword."""
        pairs: list[tuple[Any, Any]] = []
        for name, value in op.by_name().items():
            if name.endswith(("y_val", "eval_y")):
                pairs += [(None, labels) for labels in (value if type(value) is tuple else [value])]
            elif name.endswith(_VALIDATION_SETS) and value is not None:
                for entry in value if isinstance(value, list) else [value]:
                    pairs.append((entry[0], entry[1]) if isinstance(entry, tuple | list) else (entry, None))
        return pairs

    def stops_on(self, estimator: Any, op: Op) -> slice | None:
        """Which of the watched sets can stop a fit early, or None if it runs to its end."""
        settings = {**getattr(estimator, "__dict__", {}), **op.by_name()}
        by_setting = any(name.startswith("early_stopping") and value for name, value in settings.items())
        return slice(None) if by_setting or callbacks(estimator, op, "earlystop") else None

    def role(self, estimator: Any, has_labels: bool, method: str) -> FitKind | None:
        """What a fitted object is, or None if it learned nothing that matters."""
        if hasattr(estimator, "best_params_"):
            return "search"
        return "model" if has_labels and hasattr(estimator, "predict") else "preparation"

    def candidates(self, search: Any) -> Array | None:
        """The mean score of each candidate of a search."""
        results = getattr(search, "cv_results_", {})
        means = [column for name, column in results.items() if name.startswith("mean_test")]
        return np.asarray(means[0], float) if means else None

    def score_columns(self, table: Any) -> list[Any]:
        """The held-out scores in one of `score_tables`."""
        return [column for name, column in table.items() if "test" in name and not name.startswith("rank")]

    def attribute(self, calls: Any, op: Op) -> bool:
        """Deal with one of `best_scores` or `score_tables`, or return False if it is nothing special."""
        return bool(calls.models.kept_score(op))

    def predict(self, estimator: Any, features: Any) -> Any:
        return estimator.predict(features)

    # Values

    def is_view(self, value: Any) -> bool:
        """Whether an object is a view of a frame, such as a group-by or a window."""
        return False

    def picked(self, base: Any, key: Any, size: int) -> Any:
        """For a series, a frame or a view: the positions that a subscript picks, or None for columns."""
        return None

    def as_array(self, value: Any) -> Array:
        return np.asarray(value)

    def take(self, value: Any, positions: Rows) -> Any:
        return value[positions]

    def row_hashes(self, value: Any, index: bool = False) -> Array:
        array = self.as_array(value)
        if array.dtype.kind == "O":
            array = array.astype(str)
        return np.array([hash(row.tobytes()) for row in array.reshape(len(array), -1)])

    def column_names(self, value: Any) -> list[Any] | None:
        """None if columns go by position. An empty list if none of them can hold labels."""
        return None

    def copy_column(self, source: Any, target: Any, name: str) -> Any:
        """The `target` frame with this column of the `source` in place of its own."""
        target[name] = source[name].to_numpy()
        return target

    def reorder_column(self, value: Any, key: Any, order: Rows) -> Any:
        """The data with one column in this order, or None if its cells can be assigned to."""
        return None


class ArrayLibrary(Adapter):
    """A library of data structures, whose `transform` or `fit` is no estimator's."""

    fits = ()
    predictions = ()
    scores = ()
    whole = ()
    best_scores = ()
    score_tables = ()


def callbacks(estimator: Any, op: Op, *words: str) -> list[Any]:
    """The callbacks of a fit that have one of these words in the name of their class."""
    given = op.by_name().get("callbacks") or getattr(estimator, "callbacks", None) or ()
    unnamed = [entry[-1] if type(entry) is tuple else entry for entry in given]
    return [entry for entry in unnamed if any(word in type(entry).__name__.lower() for word in words)]


def wrap(owner: Any, name: str, wrapper: Callable[..., Any], static: bool = False) -> None:
    """Replace a function by `wrapper`, which gets the original as its first argument."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def patched(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, staticmethod(patched) if static else patched)


DEFAULT = Adapter()
REGISTERED: dict[str, Adapter] = {}
_BY_CLASS: dict[type, Adapter] = {}


def register(*adapters: Adapter) -> None:
    REGISTERED.update({package: adapter for adapter in adapters for package in adapter.packages})
    _BY_CLASS.clear()


def for_call(op: Op) -> Adapter:
    return REGISTERED.get(op.package, DEFAULT)


def for_value(value: Any) -> Adapter:
    """The adapter of the value's class, or of the nearest class that it derives from."""
    cls = type(value)
    if cls not in _BY_CLASS:
        packages = (str(base.__module__).partition(".")[0] for base in cls.__mro__)
        _BY_CLASS[cls] = next((REGISTERED[name] for name in packages if name in REGISTERED), DEFAULT)
    return _BY_CLASS[cls]
