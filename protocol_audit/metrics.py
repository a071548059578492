"""All that is known of a metric: its names, direction, bounds and unit, and how it is computed.

A metric is one row of `DEFINITIONS`. `meaning_of` reads a name, such as ``Top-1 Acc. (%)``, by that table,
and `resolve_metric` turns a ``--scoring`` into the `Metric` that scores an audit's models.

scikit-learn is imported only where a score is computed, so that reading a table does not wait for it.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from protocol_audit.errors import AuditError, suggest

ERROR = "error"
ERROR_IN_PERCENT = "error (%)"


class Counts(NamedTuple):
    """The confusion matrix of two classes, and the scores that follow from it.

    The counts may be arrays, to score many matrices at once. As in scikit-learn, 0 / 0 is 0.

    >>> counts = Counts(tp=30, fp=10, fn=20, tn=40)
    >>> float(counts.sensitivity()), float(counts.ppv())
    (0.6, 0.75)
    """

    tp: Any
    fp: Any
    fn: Any
    tn: Any

    def accuracy(self) -> Any:
        return _ratio(self.tp + self.tn, self.tp + self.fp + self.fn + self.tn)

    def error(self) -> Any:
        return 1 - self.accuracy()

    def sensitivity(self) -> Any:
        return _ratio(self.tp, self.tp + self.fn)

    def specificity(self) -> Any:
        return _ratio(self.tn, self.tn + self.fp)

    def ppv(self) -> Any:
        return _ratio(self.tp, self.tp + self.fp)

    def npv(self) -> Any:
        return _ratio(self.tn, self.tn + self.fn)

    def balanced_accuracy(self) -> Any:
        return (self.sensitivity() + self.specificity()) / 2

    def f1(self) -> Any:
        return _ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    def jaccard(self) -> Any:
        return _ratio(self.tp, self.tp + self.fp + self.fn)

    def gmean(self) -> Any:
        return np.sqrt(self.sensitivity() * self.specificity())

    def mcc(self) -> Any:
        tp, fp, fn, tn = (np.asarray(count, dtype=float) for count in self)
        return _ratio(tp * tn - fp * fn, np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)))

    def kappa(self) -> Any:
        tp, fp, fn, tn = (np.asarray(count, dtype=float) for count in self)
        return _ratio(2 * (tp * tn - fp * fn), (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


def _ratio(part: Any, whole: Any) -> Any:
    return part / np.where(whole == 0, 1, whole)


def specificity(y: Any, predicted: Any) -> float:
    """The share of negative rows that are called negative. The positive class is 1."""
    return float(_counted(y, predicted).specificity())


def ppv(y: Any, predicted: Any) -> float:
    """The share of the rows called positive that are positive. The positive class is 1."""
    return float(_counted(y, predicted).ppv())


def npv(y: Any, predicted: Any) -> float:
    """The share of the rows called negative that are negative. The positive class is 1."""
    return float(_counted(y, predicted).npv())


def _best_guess(y: Any, predicted: Any, metric: str) -> float:
    from_counts = _BY_SPELLING[metric].from_counts
    assert from_counts is not None
    return max(float(from_counts(_counted(y, np.full(len(y), guess)))) for guess in (0, 1))


def _counted(y: Any, predicted: Any) -> Counts:
    positive, called = np.asarray(y) == 1, np.ravel(predicted) == 1
    cells = positive & called, ~positive & called, positive & ~called, ~positive & ~called
    return Counts(*(int(cell.sum()) for cell in cells))


@dataclass(frozen=True)
class Definition:
    """One metric, as it is known under any of its names.

    `label` is what a sentence calls it. `aliases` are its other names, in lower case and without spaces or
    punctuation. `scoring` computes it: the name of a scikit-learn scorer, or a function of the true and
    the predicted classes. `from_counts` computes it from a confusion matrix.

    A `mean_of_rows` is the same whether test sets are scored one by one or together. A metric that
    `needs_both_classes` is undefined on rows of a single class, and one that `depends_on_positive`
    changes when the two classes change places. A `one_sided` metric counts only one kind of mistake, so
    nothing should be tuned for it alone.
    """

    name: str
    label: str
    higher_is_better: bool
    bounds: tuple[float, float]
    aliases: str = ""
    scoring: str | Callable[[Any, Any], float] | None = None
    from_counts: Callable[[Counts], Any] | None = None
    mean_of_rows: bool = False
    needs_both_classes: bool = False
    depends_on_positive: bool = False
    one_sided: bool = False


HIGHER, LOWER = True, False
SHARE, CORRELATION = (0.0, 1.0), (-1.0, 1.0)
FROM_ZERO, UP_TO_ONE, UNBOUNDED = (0.0, math.inf), (-math.inf, 1.0), (-math.inf, math.inf)
_OF_ROWS: dict[str, Any] = {"mean_of_rows": True}
_OF_CLASSES: dict[str, Any] = {"needs_both_classes": True}
_OF_POSITIVE: dict[str, Any] = {"needs_both_classes": True, "depends_on_positive": True}
_ONE_SIDED: dict[str, Any] = {**_OF_POSITIVE, "one_sided": True}


def _named_only(names: str, higher_is_better: bool, bounds: tuple[float, float]) -> list[Definition]:
    """Metrics that tables name and that no audit computes. Aliases follow a name after ``=``."""
    spellings = (entry.split("=") for entry in names.split())
    return [
        Definition(name, name.replace("_", " "), higher_is_better, bounds, " ".join(aliases))
        for name, *aliases in spellings
    ]


_OF_QUANTITIES = (
    Definition("r2", "R²", HIGHER, UP_TO_ONE, "r² rsq rsquared", "r2"),
    Definition("explained_variance", "explained variance", HIGHER, UP_TO_ONE, "", "explained_variance"),
    Definition("mse", "mean squared error", LOWER, FROM_ZERO, "squarederror meansquarederror",
               "neg_mean_squared_error", **_OF_ROWS),
    Definition("rmse", "root mean squared error", LOWER, FROM_ZERO, "rootsquarederror rootmeansquarederror",
               "neg_root_mean_squared_error"),
    Definition("mae", "mean absolute error", LOWER, FROM_ZERO, "absoluteerror meanabsoluteerror",
               "neg_mean_absolute_error", **_OF_ROWS),
    Definition("mape", "mean absolute percentage error", LOWER, FROM_ZERO, "absolutepercentageerror",
               "neg_mean_absolute_percentage_error", **_OF_ROWS),
    Definition("msle", "mean squared log error", LOWER, FROM_ZERO, "squaredlogerror",
               "neg_mean_squared_log_error", **_OF_ROWS),
    Definition("rmsle", "root mean squared log error", LOWER, FROM_ZERO, "rootmeansquaredlogerror",
               "neg_root_mean_squared_log_error"),
    Definition("poisson_deviance", "Poisson deviance", LOWER, FROM_ZERO, "", "neg_mean_poisson_deviance",
               **_OF_ROWS),
    Definition("gamma_deviance", "gamma deviance", LOWER, FROM_ZERO, "", "neg_mean_gamma_deviance",
               **_OF_ROWS),
)  # fmt: skip

DEFINITIONS = (
    # Of predicted classes.
    Definition("error", "error", LOWER, SHARE, "err errors misclassification misclassificationerror ce mmce "
               "incorrect", "accuracy", Counts.error, **_OF_ROWS),
    Definition("accuracy", "accuracy", HIGHER, SHARE, "acc correct", "accuracy", Counts.accuracy, **_OF_ROWS),
    Definition("balanced_accuracy", "balanced accuracy", HIGHER, SHARE, "bacc balacc balancedacc",
               "balanced_accuracy", Counts.balanced_accuracy, **_OF_CLASSES),
    Definition("sensitivity", "sensitivity", HIGHER, SHARE, "recall tpr truepositiverate", "recall",
               Counts.sensitivity, **_ONE_SIDED),
    Definition("specificity", "specificity", HIGHER, SHARE, "tnr truenegativerate", specificity,
               Counts.specificity, **_ONE_SIDED),
    Definition("ppv", "PPV", HIGHER, SHARE, "precision positivepredictivevalue", ppv, Counts.ppv,
               **_ONE_SIDED),
    Definition("npv", "NPV", HIGHER, SHARE, "negativepredictivevalue", npv, Counts.npv, **_ONE_SIDED),
    Definition("f1", "F1", HIGHER, SHARE, "fmeasure fscore", "f1", Counts.f1, **_OF_POSITIVE),
    Definition("jaccard", "Jaccard index", HIGHER, SHARE, "iou", "jaccard", Counts.jaccard, **_OF_POSITIVE),
    Definition("mcc", "MCC", HIGHER, CORRELATION, "matthewscorrcoef matthewscorrelationcoefficient",
               "matthews_corrcoef", Counts.mcc, **_OF_CLASSES),
    Definition("kappa", "kappa", HIGHER, CORRELATION, "cohenkappa cohenskappa kappastatistic", None,
               Counts.kappa, **_OF_CLASSES),
    Definition("gmean", "G-mean", HIGHER, SHARE, "", None, Counts.gmean, **_OF_CLASSES),
    # Of rankings and probabilities.
    Definition("roc_auc", "AUC", HIGHER, SHARE, "auc auroc aucroc areaunderroc", "roc_auc", **_OF_CLASSES),
    Definition("average_precision", "average precision", HIGHER, SHARE, "avgprecision", "average_precision",
               **_OF_POSITIVE),
    Definition("log_loss", "log loss", LOWER, FROM_ZERO, "crossentropy", "neg_log_loss", **_OF_ROWS),
    # With more than two classes, Brier's score reaches 2.
    Definition("brier", "Brier score", LOWER, (0.0, 2.0), "brierloss brierscoreloss", "neg_brier_score",
               **_OF_ROWS),
    *_OF_QUANTITIES,
    *_named_only("auprc=aupr=prauc=aucpr=areaunderprc map=meanaverageprecision ndcg mrr bleu rouge rougel "
                 "miou=meaniou dice nmi cindex success exact_match hits meteor chrf top_k_accuracy",
                 HIGHER, SHARE),
    *_named_only("ari ssim pearson spearman correlation_coefficient", HIGHER, CORRELATION),
    *_named_only("d2_absolute_error d2_log_loss d2_brier", HIGHER, UP_TO_ONE),
    *_named_only("psnr cider log_likelihood log_evidence reward return", HIGHER, UNBOUNDED),
    *_named_only("hamming_loss ece eer", LOWER, SHARE),
    *_named_only("median_absolute_error max_error relative_absolute_error root_relative_squared_error nrmse "
                 "smape mase crps deviance perplexity=ppl wer cer fid lpips press latency predict_time "
                 "time runtime=runningtime fit_time=traintime=trainingtime", LOWER, FROM_ZERO),
    *_named_only("loss nll regret", LOWER, UNBOUNDED),
)  # fmt: skip

_BY_SPELLING = {
    spelling: definition
    for definition in DEFINITIONS
    for spelling in (definition.name.replace("_", ""), *definition.aliases.split())
}

# The words that may stand beside a metric's name. The first kind leave it the same metric.
_FILLERS = frozenset(
    "mean avg average rate score scores value values result results performance in percent pct "  # noqa: SIM905
    "classification classif regr prediction overall metric metrics summary".split()
)
_AVERAGES = frozenset(("macro", "micro", "weighted", "samples", "ovr", "ovo"))
_VARIANTS = _AVERAGES | {"balanced", "top", "median", "best", "final", "s", "sec", "seconds", "ms"}
_PARTS_OF_THE_DATA = {
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("generalisation", "generalization"), "generalisation"),
    **{word: word for word in ("dev", "eval", "cv", "oof", "holdout")},
}
_GENERIC = frozenset(("score", "scores", "value", "values", "result", "results", "performance", "mean"))
_STATED_DIRECTION = re.compile(r"[↑↓]|(higher|lower) is better", re.IGNORECASE)


@dataclass(frozen=True)
class Meaning:
    """What a metric's name says. `definition` is None unless the whole name is understood.

    `variant` holds the words that make it one kind of that metric, as ``macro`` and ``top 5`` do, and
    `rows` those that say where it was measured. scikit-learn's ``neg_`` makes a loss `negated`.
    """

    name: str
    definition: Definition | None = None
    variant: frozenset[str] = frozenset()
    rows: frozenset[str] = frozenset()
    negated: bool = False

    @property
    def higher_is_better(self) -> bool | None:
        return None if self.definition is None else self.definition.higher_is_better != self.negated

    @property
    def in_percent(self) -> bool:
        """The mean absolute percentage error is a fraction in scikit-learn, whatever its name."""
        is_mape = self.definition is not None and self.definition.name == "mape"
        return "%" in self.name or ("percent" in self.name.casefold() and not is_mape)

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest score that there can be, in the name's own unit and sign."""
        low, high = self.definition.bounds if self.definition else UNBOUNDED
        whole = 100 if self.in_percent else 1
        return (-high * whole, 0 - low * whole) if self.negated else (low * whole, high * whole)

    @property
    def is_share(self) -> bool:
        """Whether it lies between -1 and 1 at the widest, so that larger values are percentages."""
        return self.definition is not None and self.definition.bounds in (SHARE, CORRELATION)

    @property
    def has_units(self) -> bool:
        """Whether it is known and no share, so that each data set may have a scale of its own."""
        return self.definition is not None and not self.is_share

    @property
    def is_share_of_errors(self) -> bool:
        """Whether a difference in it is a difference in the error rate."""
        return self.definition is not None and self.definition.name in (ERROR, "accuracy")

    @property
    def is_of_quantities(self) -> bool | None:
        """Whether it scores quantities, and not classes. None for a metric that no audit computes."""
        return self.definition in _OF_QUANTITIES if self.definition and self.definition.scoring else None

    @property
    def is_mean_of_rows(self) -> bool:
        return self.definition is not None and self.definition.mean_of_rows

    @property
    def depends_on_positive(self) -> bool:
        """An average over the classes, such as ``f1_macro``, does not."""
        return bool(self.definition and self.definition.depends_on_positive and not self.variant & _AVERAGES)

    @property
    def label(self) -> str:
        """What a sentence calls it, without its unit or a ``neg_``. A name in a table is kept as it is."""
        plain = self.name.removesuffix(" (%)").removeprefix("neg_")
        if self.definition is None or self.rows or plain in ("recall", "precision"):
            return plain.replace("_", " ")
        if not self.variant:
            return self.definition.label
        if self.variant <= _AVERAGES:
            return " ".join([*sorted(self.variant), self.definition.label])
        return plain.replace("_", " ")


@lru_cache(maxsize=1 << 12)
def meaning_of(name: str) -> Meaning:
    """Reads a name as one known metric with words around it, of which none may be unknown.

    >>> meaning_of("Test macro-F1 (%)").definition.name, meaning_of("neg_log_loss").bounds
    ('f1', (-inf, 0.0))
    >>> meaning_of("error reduction").definition is None
    True
    """
    if re.match(r"\s*(1|100)\s*[-−/]", name):
        return Meaning(name)  # as in 1 - AUC
    words = _words(_STATED_DIRECTION.sub("", name))
    minus = name.lstrip().startswith(("-", "−"))
    # The longest spelling first, since "average precision" is no average of the precision.
    for length in range(min(len(words), 6), 0, -1):
        for start in range(len(words) - length + 1):
            definition = _BY_SPELLING.get("".join(words[start : start + length]))
            before, after = words[:start], words[start + length :]
            around = [word for word in before if word not in ("neg", "negative")] + after
            if definition and all(map(_may_stand_beside, around)):
                variant = frozenset(word for word in around if word in _VARIANTS or word.isdigit())
                rows = frozenset(_PARTS_OF_THE_DATA[word] for word in around if word in _PARTS_OF_THE_DATA)
                negated = minus or len(around) < len(before) + len(after)
                return Meaning(name, definition, variant, rows, negated)
    return Meaning(name, negated=name.startswith("neg_"))


def _words(name: str) -> list[str]:
    """``top5`` is two words, and so is ``negmse``."""
    spaced = re.sub(r"(?<![a-z])(top(?=\d)|negative|neg)", r"\1 ", name.casefold())
    return re.findall(r"[^\W_]+|±", spaced)


def _may_stand_beside(word: str) -> bool:
    return word in _FILLERS or word in _VARIANTS or word in _PARTS_OF_THE_DATA or word.isdigit()


def is_metric(name: str) -> bool:
    """An arrow alone does not make one: it may stand beside a data set's name."""
    return meaning_of(name).definition is not None


def is_generic(name: str) -> bool:
    """As ``score``, ``value`` and ``test_score`` are."""
    words = _words(name)
    return bool(_GENERIC & {*words}) and all(_may_stand_beside(word) and not word.isdigit() for word in words)


def arrow_in(name: str) -> bool | None:
    """The direction that a name states outright, by an arrow or in words."""
    stated = _STATED_DIRECTION.search(name)
    return None if stated is None else stated[0].lower().startswith(("↑", "higher"))


def direction_of(name: str) -> bool | None:
    """True where higher is better. None unless the name states it, or is understood as a whole."""
    stated = arrow_in(name)
    return meaning_of(name).higher_is_better if stated is None else stated


def same_metric(first: str, second: str) -> bool:
    """Whether scores under these names may be compared: the names are equal, or are listed aliases.

    >>> same_metric("Acc.", "mean accuracy"), same_metric("top-1 accuracy", "top-5 accuracy")
    (True, False)
    >>> same_metric("val_auc", "test_auc"), same_formula("val_auc", "test_auc")
    (False, True)
    """
    return same_formula(first, second) and meaning_of(first).rows == meaning_of(second).rows


def same_formula(first: str, second: str) -> bool:
    """Whether the names stand for one metric, on whichever rows it was measured."""
    one, other = meaning_of(first), meaning_of(second)
    if one.definition is None or other.definition is None:
        return re.sub(r"[\s_]", "", first.casefold()) == re.sub(r"[\s_]", "", second.casefold())
    return (one.definition, one.variant, one.negated) == (other.definition, other.variant, other.negated)


@dataclass(frozen=True)
class Metric:
    """A score of an audit, which can be taken of a model on some rows.

    `name` is only what it is called. `kind` is the standard name of what it computes, and decides all else.
    `scoring` is the same measure as a scikit-learn scorer, for which higher is always better.

    A predictive value is undefined unless some row is called by the class `needs_calls_of`. scikit-learn
    counts that as 0, which would drag down the mean over small test sets.
    """

    name: str
    higher_is_better: bool
    scoring: Any = field(repr=False)
    kind: str = "score"
    needs_calls_of: int | None = None

    def __call__(self, model: Any, X: Any, y: Any) -> float:
        score = self.raw(model, X, y)
        if not math.isfinite(score):
            raise AuditError(
                f"{self.name} is {score} on these {len(y)} rows. Use larger test sets (--cv) or another"
                " --scoring."
            )
        return score

    def raw(self, model: Any, X: Any, y: Any) -> float:
        """The score, or NaN where these rows leave it undefined, as one class does the AUC."""
        from sklearn.metrics import get_scorer

        if self.kind == ERROR_IN_PERCENT:
            return 100 * float(np.mean(refusing_nan(np.ravel(model.predict(X))) != y))
        definition = self.meaning.definition
        if definition and definition.needs_both_classes and len(pd.unique(np.asarray(y))) < 2:
            return math.nan  # scikit-learn would count the absent class as missed
        if self.needs_calls_of is not None and self.needs_calls_of not in model.predict(X):
            return math.nan
        try:
            score = float(get_scorer(self.scoring)(model, X, y))
        except ValueError:
            _check_predictions(model, X)
            if np.isin(getattr(model, "classes_", []), y).all():
                raise
            return math.nan  # log loss, for one, wants every class among the rows
        # scikit-learn's metrics refuse a prediction of NaN, and the user's may count it as a miss.
        if not (math.isfinite(score) and isinstance(self.scoring, str)):
            _check_predictions(model, X, getattr(self.scoring, "_response_method", _METHODS))
        return self.from_scorer(score) if math.isfinite(score) else math.nan

    def without_calls_as_zero(self) -> Self:
        """For where no more rows can be taken together."""
        return replace(self, needs_calls_of=None)

    def for_dummy(self) -> Self | None:
        """The metric as it scores a guess that ignores the features, or None if such a guess is perfect.

        Always to guess the commoner class scores 0 in F1 or PPV, which a model would beat on pure noise.
        So a metric of the positive class scores the better of the two constant guesses.
        """
        from sklearn.metrics import make_scorer

        definition = self.meaning.definition
        if not (definition and definition.from_counts and self.meaning.depends_on_positive):
            return self
        if definition.name in ("sensitivity", "specificity"):
            return None
        if self.own_class is not None:
            return self
        return replace(self, scoring=make_scorer(_best_guess, metric=definition.name), needs_calls_of=None)

    @property
    def meaning(self) -> Meaning:
        return meaning_of(self.kind)

    @property
    def own_class(self) -> Any:
        """The class that its scorer was told to count as positive, or None."""
        return getattr(self.scoring, "_kwargs", {}).get("pos_label")

    @property
    def is_poolable(self) -> bool:
        """Whether it looks at predictions alone. A plain function may look at the features or the model."""
        return isinstance(self.scoring, str) or hasattr(self.scoring, "_score_func")

    @property
    def needs_probabilities(self) -> bool:
        """Whether it may call `predict_proba`, as log loss does. A plain function may call anything."""
        from sklearn.metrics import get_scorer

        method = getattr(get_scorer(self.scoring), "_response_method", "predict_proba")
        return method in ("predict_proba", ["predict_proba"], ("predict_proba",))

    def from_scorer(self, value: float) -> float:
        """A value of `scoring`, such as a search's best score, in this metric's units."""
        if self.kind == ERROR_IN_PERCENT:
            return 100 * (1 - value)
        return value if self.higher_is_better else -value


@dataclass(frozen=True)
class MetricScorer:
    """A metric as a search's `scoring`: its own value, negated if lower is better."""

    metric: Metric

    def __call__(self, model: Any, X: Any, y: Any) -> float:
        score = self.metric(model, X, y)
        return score if self.metric.higher_is_better else -score


_METHODS = ("predict", "predict_proba", "decision_function")


def _check_predictions(model: Any, X: Any, methods: Any = _METHODS) -> None:
    for method in np.ravel(methods):
        if hasattr(model, method):
            refusing_nan(getattr(model, method)(X))


def refusing_nan(predictions: Any) -> Any:
    if np.any(pd.isna(predictions)):
        raise AuditError("it predicted NaN. Look for missing values in its input, or a fit that diverged.")
    return predictions


def resolve_metrics(scoring: Any, regression: bool) -> list[Metric]:
    """The metrics of one scorer, a list of them, or a dict of them by name. The first one leads."""
    if isinstance(scoring, Mapping):
        metrics = [
            replace(resolve_metric(each, regression), name=str(name)) for name, each in scoring.items()
        ]
    else:
        given = scoring if isinstance(scoring, list | tuple) else [scoring]
        metrics = [resolve_metric(each, regression) for each in given]
    by_name: dict[str, Metric] = {}
    for metric in metrics or [resolve_metric(None, regression)]:
        if by_name.setdefault(metric.name, metric) != metric:
            raise AuditError(
                f"Two scorers are called {metric.name!r}. Name them in a dict, as scoring={{...}}."
            )
    return list(by_name.values())


def resolve_metric(scoring: Any = None, regression: bool = False) -> Metric:
    """By default the error in percent, or R² for regression, which is comparable across data sets."""
    from sklearn.metrics import get_scorer_names

    if scoring is None:
        scoring = "r2" if regression else ERROR
    if callable(scoring):
        return _from_scorer(scoring)
    name = str(scoring).strip().lower()
    if name in get_scorer_names():
        return Metric(name, True, name, name)
    definition = _BY_SPELLING.get("".join(_words(name)))
    if definition is None or definition.scoring is None:
        ours = [each.name for each in DEFINITIONS if each.scoring]
        known = dict.fromkeys([*ours, *get_scorer_names()])
        raise AuditError(f"Unknown --scoring {scoring!r}. {suggest(name, known)}")
    if definition.name == ERROR:
        if regression:
            raise AuditError(
                "The error rate is a score for classes. For regression use --scoring r2, or another."
            )
        return Metric(ERROR_IN_PERCENT, False, "accuracy", ERROR_IN_PERCENT)
    called = {"ppv": 1, "npv": 0}.get(definition.name)
    return Metric(name, definition.higher_is_better, _scorer_of(definition.scoring), definition.name, called)


@lru_cache
def _scorer_of(scoring: str | Callable[[Any, Any], float]) -> Any:
    """Made once, so that a metric that is asked for twice is equal to itself."""
    from sklearn.metrics import make_scorer

    return scoring if isinstance(scoring, str) else make_scorer(scoring)


def _from_scorer(scorer: Any) -> Metric:
    if _is_scikit_learns(scorer):
        raise AuditError(
            f"{scorer.__name__} is a metric, not a scorer, so its direction is unknown. "
            f"Pass make_scorer({scorer.__name__}, greater_is_better=...)."
        )
    function = getattr(scorer, "_score_func", scorer)
    sign = "neg_" if getattr(scorer, "_sign", 1) < 0 else ""
    name = sign + getattr(function, "__name__", "score")
    # What users call their own function says nothing of what it computes.
    kind = name if _is_scikit_learns(function) else f"{sign}score"
    average = getattr(scorer, "_kwargs", {}).get("average")
    return Metric(name, True, scorer, f"{kind}_{average}" if average in _AVERAGES else kind)


def _is_scikit_learns(function: Any) -> bool:
    home = getattr(function, "__module__", "")
    return home.startswith("sklearn.metrics.") and hasattr(function, "__name__")
