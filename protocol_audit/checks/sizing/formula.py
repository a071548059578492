"""Works out how a reported number follows from labels and predictions, so that it can be computed again.

No name is trusted. A formula counts only if it gives the script's own number, in every run.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy import special, stats
from sklearn import metrics

from protocol_audit.checks.records import Array, Claim, Evaluation, Trace, bits
from protocol_audit.metrics import DEFINITIONS, Counts, Definition

Answer = Literal["classes", "quantities", "ranks", "probabilities"]
Summary = Literal["mean", "pooled", "median", "root of the mean square"]
Fold = tuple[Array, Array]
"""True labels, and the model's answers for them."""

_DEFINED = {definition.name: definition for definition in DEFINITIONS}
# A number with more decimals than these was not rounded by the script.
_ROUNDED = 6
# Folds as many as these are single rows or batches, which are far cheaper to score together.
_MANY_FOLDS = 50
# These show many numbers as one text or table, and the accuracy is among them or follows from them.
_TABLES = ("classification_report", "confusion_matrix", "from_predictions", "from_estimator")


@dataclass(frozen=True)
class Metric:
    """One way to score a fold. `function` takes the labels, the answers and the positive class."""

    definition: Definition
    takes: Answer
    function: Callable[[Array, Array, Any], Any]
    named: str
    """A word in the names of the library's functions for it."""
    variant: str = ""

    @property
    def label(self) -> str:
        return f"{self.variant} {self.definition.label}".strip()


def _of_library(name: str, takes: Answer, function: Any, variant: str = "", **options: Any) -> Metric:
    named = function.__name__.removesuffix("_score").removesuffix("_loss")
    return Metric(_DEFINED[name], takes, lambda y, given, _: function(y, given, **options), named, variant)


def _of_two_classes(name: str, named: str) -> Metric:
    def function(labels: Array, answers: Array, positive: Any) -> Any:
        true, called = labels == positive, answers == positive
        counts = Counts(*map(np.sum, (true & called, ~true & called, true & ~called, ~true & ~called)))
        return _DEFINED[name].from_counts(counts)  # type: ignore[misc]

    return Metric(_DEFINED[name], "classes", function, named)


def _of_positive(name: str, takes: Answer, function: Any) -> Metric:
    named = function.__name__.removesuffix("_score").removesuffix("_score_loss")
    return Metric(_DEFINED[name], takes, lambda y, given, positive: function(y == positive, given), named)


def _log_loss(labels: Array, answers: Array, positive: Any) -> Any:
    if answers.ndim == 1:
        return metrics.log_loss(labels == positive, answers, labels=[False, True])
    return metrics.log_loss(labels, answers)


_BY_CLASS = {"f1": metrics.f1_score, "ppv": metrics.precision_score, "sensitivity": metrics.recall_score}
_AVERAGES = ("macro", "weighted")
# Where several give the script's number, the first is taken.
METRICS = (
    Metric(_DEFINED["accuracy"], "classes", lambda y, given, _: np.mean(y == given), "accuracy"),
    Metric(_DEFINED["error"], "classes", lambda y, given, _: np.mean(y != given), "accuracy"),
    _of_library("balanced_accuracy", "classes", metrics.balanced_accuracy_score),
    _of_two_classes("f1", "f1"),
    _of_two_classes("sensitivity", "recall"),
    _of_two_classes("ppv", "precision"),
    _of_two_classes("specificity", "recall"),
    _of_two_classes("npv", "precision"),
    _of_two_classes("jaccard", "jaccard"),
    _of_two_classes("gmean", "geometric_mean"),
    *(_of_library(name, "classes", f, a, average=a) for name, f in _BY_CLASS.items() for a in _AVERAGES),
    _of_library("mcc", "classes", metrics.matthews_corrcoef),
    _of_library("kappa", "classes", metrics.cohen_kappa_score),
    _of_positive("roc_auc", "ranks", metrics.roc_auc_score),
    # Of predicted classes, the AUC is the balanced accuracy.
    Metric(_DEFINED["roc_auc"], "classes", lambda y, p, _: metrics.balanced_accuracy_score(y, p), "roc_auc"),
    _of_library("roc_auc", "probabilities", metrics.roc_auc_score, multi_class="ovr"),
    _of_library("roc_auc", "probabilities", metrics.roc_auc_score, "one-against-one", multi_class="ovo"),
    _of_positive("average_precision", "ranks", metrics.average_precision_score),
    Metric(_DEFINED["log_loss"], "probabilities", _log_loss, "log_loss"),
    _of_positive("brier", "probabilities", metrics.brier_score_loss),
    _of_library("r2", "quantities", metrics.r2_score),
    _of_library("mse", "quantities", metrics.mean_squared_error),
    _of_library("rmse", "quantities", metrics.root_mean_squared_error),
    _of_library("mae", "quantities", metrics.mean_absolute_error),
    _of_library("mape", "quantities", metrics.mean_absolute_percentage_error),
    _of_library("median_absolute_error", "quantities", metrics.median_absolute_error),
    _of_library("msle", "quantities", metrics.mean_squared_log_error),
    _of_library("rmsle", "quantities", metrics.root_mean_squared_log_error),
    _of_library("explained_variance", "quantities", metrics.explained_variance_score),
    Metric(_DEFINED["pearson"], "quantities", lambda y, given, _: np.corrcoef(y, given)[0, 1], "pearson"),
    Metric(_DEFINED["spearman"], "quantities", lambda y, given, _: stats.spearmanr(y, given)[0], "spearman"),
)
_SUMMARIES: dict[Summary, Callable[[Array], Any]] = {
    "mean": np.nanmean,
    "median": np.nanmedian,
    "root of the mean square": lambda scores: np.sqrt(np.nanmean(scores**2)),
}
# As it is, in percent, and negated as scikit-learn's scorers give a loss.
_FACTORS = (1, 100, -1)


@dataclass(frozen=True)
class Shown:
    """A number that one run showed, and the evaluations that it may be made of."""

    value: float | None
    evaluations: list[Evaluation]

    @classmethod
    def of(cls, trace: Trace, claim: Claim) -> "Shown":
        evaluations = [trace.evaluations[number] for number in bits(claim.scores)]
        is_table = all(own.name in _TABLES for own in evaluations)
        value = claim.mean if claim.value is None and not is_table else claim.value
        return cls(value, [own for own in evaluations if own.predictions is not None])

    def readings(self) -> Iterator[list[Evaluation]]:
        """All the evaluations or, where several score the same rows, those of one candidate."""
        yield self.evaluations
        folds = len({own.labels.rows.tobytes() for own in self.evaluations})
        if folds < len(self.evaluations):
            yield list({own.labels.rows.tobytes(): own for own in self.evaluations}.values())
            yield from (self.evaluations[at : at + folds] for at in range(0, len(self.evaluations), folds))


@dataclass(frozen=True)
class Formula:
    """A metric, how the scores of folds are summed up, and the unit."""

    metric: Metric
    summary: Summary
    factor: float
    classes: Array

    @property
    def label(self) -> str:
        return {100: "{} (%)", -1: "negative {}"}.get(int(self.factor), "{}").format(self.metric.label)

    @property
    def bounds(self) -> list[float]:
        return sorted(self.factor * bound for bound in self.metric.definition.bounds)

    def answers(self, own: Evaluation) -> Array:
        """What the metric takes from an evaluation, with one entry for each row."""
        assert own.predictions is not None
        given, takes = own.predictions, self.metric.takes
        if takes in ("ranks", "probabilities") and own.margins is not None:
            given = own.margins
        given = given.reshape(-1) if given.size == len(given) else given
        if takes == "classes":
            return self._as_classes(given)
        if takes == "quantities":
            return given
        given = given[:, 1] if given.shape[1:] == (2,) else given
        if takes == "ranks":
            # Unlike raw outputs, ranks can be compared between the models of different runs.
            return np.asarray(stats.rankdata(given, axis=0) / len(given))
        if given.min() >= 0 and given.max() <= 1:
            return given
        return np.asarray(special.expit(given) if given.ndim == 1 else special.softmax(given, axis=1))

    def _as_classes(self, given: Array) -> Array:
        if given.ndim > 1:
            return np.asarray(self.classes[given.argmax(axis=1)])
        is_probability = given.dtype.kind == "f" and len(self.classes) == 2 and bool((given % 1).any())
        return self.classes[(given > 0.5).astype(int)] if is_probability else given

    def score(self, folds: Sequence[Fold]) -> float:
        """The number that the script would show for these folds. NaN if the metric does not fit them."""
        if self.summary == "pooled":
            folds = [(np.concatenate([y for y, _ in folds]), np.concatenate([given for _, given in folds]))]
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            scores = np.array([self._score_of(*fold) for fold in folds if len(fold[0])])
            return self.factor * float(_SUMMARIES.get(self.summary, np.mean)(scores))

    def _score_of(self, labels: Array, answers: Array) -> float:
        try:
            return float(self.metric.function(labels, answers, self.classes[-1]))
        except (ValueError, TypeError):  # as for an AUC of one class
            return np.nan

    def score_of(self, evaluations: list[Evaluation]) -> float:
        try:
            return self.score([(own.labels.values, self.answers(own)) for own in evaluations])
        except (ValueError, TypeError, IndexError):  # the answers are of another kind
            return np.nan

    def reading(self, shown: Shown) -> list[Evaluation] | None:
        """The evaluations from which this formula gives the number that was shown."""
        if shown.value is None:
            return shown.evaluations if _is_table(shown) and self.label == "accuracy" else None
        return next((each for each in shown.readings() if _agree(self.score_of(each), shown.value)), None)


def formulas(shown: Shown) -> Iterator[Formula]:
    """Every formula that gives this number, the likeliest first."""
    if not shown.evaluations:
        return
    classes = np.unique(np.concatenate([own.labels.values for own in shown.evaluations]))
    summaries: list[Summary] = ["mean", "pooled", "root of the mean square", "median"]
    if len(shown.evaluations) > _MANY_FOLDS:
        summaries[:2] = ["pooled", "mean"]
    name = shown.evaluations[-1].name
    ordered = sorted(METRICS, key=partial(_distance, name))
    for summary in summaries if len(shown.evaluations) > 1 else summaries[:1]:
        for metric in ordered:
            for factor in _FACTORS:
                formula = Formula(metric, summary, factor, classes)
                if _fits(formula, shown) and formula.reading(shown) is not None:
                    yield formula


def _distance(name: str, metric: Metric) -> int:
    """The name of the script's function decides between metrics that agree, as all do on perfect answers."""
    is_named = metric.named in name or name.removeprefix("neg_") in metric.named
    return -len(metric.named) - (metric.variant in name and metric.variant != "") if is_named else 0


def _fits(formula: Formula, shown: Shown) -> bool:
    """Whether the metric is of the right kind for these labels, and can take this value."""
    low, high = formula.bounds
    if shown.value is not None and not low <= shown.value <= high:
        return False
    if formula.metric.takes == "quantities":
        return formula.classes.dtype.kind == "f"
    if formula.classes.dtype.kind == "f" and (formula.classes % 1).any():
        return False
    needs_two = formula.metric.definition.depends_on_positive and not formula.metric.variant
    return len(formula.classes) == 2 or not (needs_two or formula.metric.takes == "ranks")


def _is_table(shown: Shown) -> bool:
    return all(own.name in _TABLES for own in shown.evaluations)


def _agree(computed: float, shown: float) -> bool:
    decimals = len(np.format_float_positional(shown).partition(".")[2])
    # At least two digits have to agree, or 1.0 and 0.5 would be taken for anything rounded.
    rounding = 0.5001 * 10.0 ** -max(decimals, 2 - int(np.log10(max(abs(shown), 1)) + (abs(shown) > 1)))
    return abs(computed - shown) <= max(1e-5 * abs(shown), rounding if decimals <= _ROUNDED else 0)
