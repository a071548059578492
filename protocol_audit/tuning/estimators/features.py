"""Igel's evolutionary feature selection, as a scikit-learn search."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata
from sklearn import model_selection as splitters
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline
from sklearn.utils import assert_all_finite, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from protocol_audit.datasets import Rows, Split
from protocol_audit.errors import AuditError
from protocol_audit.tuning.estimators.base import ChoosingEstimator, as_table, draw_seed, require_estimator
from protocol_audit.tuning.evolution import Evolution, Population, evolve, parsimony
from protocol_audit.tuning.picks import Floats, History

FEWEST_FRESH_ROWS = 10


def fixed_splits(cv: Any, rows: Rows, classifier: bool, seed: int) -> list[Split]:
    """A share gives one hold-out set, and a number that many shuffled folds. Groups stay whole."""
    grouped = rows.groups is not None
    if isinstance(cv, Integral):
        by_group = splitters.StratifiedGroupKFold if classifier else splitters.GroupKFold
        by_row = splitters.StratifiedKFold if classifier else splitters.KFold
        cv = (by_group if grouped else by_row)(cv, shuffle=True, random_state=seed)
    elif isinstance(cv, Real):
        if not 0 < float(cv) < 1:
            raise AuditError(f"`cv` is {cv}. Give a number of folds, or the share to hold out, such as 0.5.")
        by_row = splitters.StratifiedShuffleSplit if classifier else splitters.ShuffleSplit
        cv = (splitters.GroupShuffleSplit if grouped else by_row)(1, test_size=cv, random_state=seed)
    positions = np.arange(len(rows.y))
    splits = splitters.check_cv(cv, rows.y, classifier=classifier).split(*rows)
    return [Split(positions[train], positions[test]) for train, test in splits]


def dealt_splits(
    splits: list[Split], rows: Rows, classifier: bool, parts: int, rng: np.random.Generator
) -> list[list[Split]]:
    """Deal the test rows into `parts`, so that no row, and no group, is scored in two generations."""
    first_split = np.full(len(rows.y), -1)
    for number, split in reversed(list(enumerate(splits))):
        first_split[split.test] = number
    tested = rng.permutation(np.flatnonzero(first_split >= 0))
    # Dealing in order of split and class gives every part its share of both.
    classes = pd.factorize(rows.y)[0] if classifier else np.zeros(len(rows.y))
    tested = tested[np.lexsort((classes[tested], first_split[tested]))]
    part = np.full(len(rows.y), -1)
    part[tested] = pd.factorize(tested if rows.groups is None else rows.groups[tested])[0] % parts

    dealt = [[Split(train, test[part[test] == number]) for train, test in splits] for number in range(parts)]
    fewest = min(len(split.test) for generation in dealt for split in generation)
    if fewest < FEWEST_FRESH_ROWS:
        raise AuditError(
            f"With fresh=True, {len(tested)} evaluation rows are dealt among {parts} generations, which "
            f"leaves {fewest} to score a split on. That needs {FEWEST_FRESH_ROWS}: run fewer generations, "
            "use a hold-out set (cv=0.5) or give more rows."
        )
    return dealt


Mask = NDArray[np.bool_]


class KeepFeatures(TransformerMixin, BaseEstimator):
    """Keeps the columns for which `features` is true."""

    def __init__(self, features: ArrayLike) -> None:
        self.features = features

    def fit(self, X: Any, y: Any = None) -> Self:
        validate_data(self, X, skip_check_array=True)
        self.support_ = np.asarray(self.features, dtype=float) >= 0.5
        if self.support_.shape != X.shape[1:]:
            raise AuditError(
                f"The features were chosen among {self.support_.size} columns, and these rows have "
                f"{X.shape[1]}. Encode categories beforehand, so that every split has the same columns."
            )
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        require_columns(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return _columns(X, self.support_)


class Evaluation(NamedTuple):
    features: Mask
    generation: int
    scores: Floats
    fitness: float


class EstimatorFitness:
    """Minus the mean score over some splits, plus the parsimony term. It keeps every evaluation.

    `splits` holds one list of splits for all generations, or a list for each.
    """

    def __init__(
        self,
        estimator: Any,
        rows: Rows,
        splits: Sequence[Sequence[Split]],
        scorer: Any,
        parsimony: float,
        jobs: int | None,
    ) -> None:
        self._estimator, self._rows, self._splits = estimator, rows, splits
        self._scorer, self._parsimony, self._jobs = scorer, parsimony, jobs
        self._known: dict[bytes, float] = {}
        self.evaluations: list[Evaluation] = []
        self.first_failure: Exception | None = None

    def __call__(self, individuals: Population, generation: int) -> Floats:
        fresh = len(self._splits) > 1
        splits = self._splits[generation if fresh else 0]
        if fresh:
            self._known.clear()
        # Many individuals recur, and one with no feature cannot be fitted: it loses every bout.
        new = {
            mask.tobytes(): mask for mask in individuals if mask.any() and mask.tobytes() not in self._known
        }
        if new:
            masks = np.array(list(new.values()))
            batches = np.array_split(masks, min(effective_n_jobs(self._jobs), len(masks)))
            results = Parallel(self._jobs)(
                delayed(_scores)(self._estimator, self._rows, splits, self._scorer, batch)
                for batch in batches
            )
            scores = np.concatenate([scores for scores, _ in results])
            self.first_failure = self.first_failure or next((error for _, error in results if error), None)
            penalty = self._parsimony * parsimony(masks, sum(len(split.test) for split in splits))
            fitness = penalty - scores.mean(axis=1)
            self._known.update(zip(new, fitness, strict=True))
            self.evaluations += map(Evaluation, masks, [generation] * len(masks), scores, fitness)
        return np.array([self._known.get(mask.tobytes(), np.nan) for mask in individuals])


def require_columns(X: Any) -> None:
    """Refuse anything but rows × features, whatever they hold."""
    check_array(X, dtype=None, accept_sparse=True, ensure_all_finite=False)


def _columns(X: Any, mask: Mask) -> Any:
    return X.iloc[:, mask] if isinstance(X, pd.DataFrame) else X[:, mask]


def _scores(
    estimator: Any, rows: Rows, splits: Sequence[Split], scorer: Any, masks: Population
) -> tuple[Floats, Exception | None]:
    """A score for each mask and split, NaN where the estimator failed, and the first failure."""
    scores, failure = np.full((len(masks), len(splits)), np.nan), None
    for column, split in enumerate(splits):
        train, test = rows.take(split.train), rows.take(split.test)
        for row, mask in enumerate(masks):
            try:
                model = clone(estimator).fit(_columns(train.X, mask), train.y)
                scores[row, column] = scorer(model, _columns(test.X, mask), test.y)
            except Exception as error:  # Some subsets do not suit some estimators, as PCA(5) shows.
                failure = failure or error
    return np.where(np.isfinite(scores), scores, np.nan), failure


class EvolutionaryFeatureSearch(ChoosingEstimator):
    """Evolves the subset of features on which an estimator scores best (Igel 2013).

    Uniform crossover and bit-flip mutation breed one child for each parent, and an elitist tournament picks
    the next parents. Like any long search it over-fits its fitness: measure that with `tuning_curve`, and
    limit it with `FinalSelection` or `fresh=True`.

    An estimator that takes no missing values refuses them in every column, chosen or not. Under the `median`
    protocol, a feature is kept if most of the selections kept it.

    Parameters
    ----------
    estimator : any classifier or regressor.
    cv : a number of shuffled folds, the share of rows in one hold-out set, a splitter or a list of splits.
    scoring : a scorer, or its name. Default: the estimator's `score`.
    population, generations : the number of parents, and of generations after the random first one.
    crossover, mutation : the chance that a pair is crossed, and that a bit flips (default: 1 / features).
    opponents : the bouts that each individual fights in the tournament.
    parsimony : the weight of the penalty, features used / (all features × rows scored). At 1 it only
        breaks ties in accuracy. Scale it with a score that is far smaller than that, or set it to 0.
    fresh : deal the evaluation rows among the generations, so that none is scored in two. Parents are then
        scored again in each generation, and the result is the last generation's fittest. It needs 10 rows
        for each split and generation.
    n_jobs, random_state : as in scikit-learn.

    Attributes
    ----------
    support_ : the chosen features, as a mask. `best_params_` is ``{"features": support_}``.
    best_estimator_ : a pipeline that keeps these features, fitted on all the rows.
    best_score_ : their mean score, without the penalty. It chose them, so it is optimistic.
    cv_results_ : each subset fitted, in order: "params", "generation", "n_features", "fitness" (lower is
        fitter), "mean_test_score" and, unless `fresh`, "split<k>_test_score" and "rank_test_score".

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> X = np.random.default_rng(0).normal(size=(60, 4))
    >>> search = EvolutionaryFeatureSearch(LinearRegression(), cv=0.5, random_state=0)
    >>> search.fit(X, X[:, 2]).support_.tolist()
    [False, False, True, False]
    """

    def __init__(
        self,
        estimator: Any,
        *,
        cv: Any = 5,
        scoring: Any = None,
        population: int = 20,
        generations: int = 20,
        crossover: float = 0.8,
        mutation: float | None = None,
        opponents: int = 2,
        parsimony: float = 1.0,
        fresh: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.scoring = scoring
        self.population = population
        self.generations = generations
        self.crossover = crossover
        self.mutation = mutation
        self.opponents = opponents
        self.parsimony = parsimony
        self.fresh = fresh
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Evolve and fit. `groups` keeps rows together in the splits."""
        settings = self._settings()
        rows, seed = self._rows(X, y, groups), draw_seed(self.random_state)
        require_columns(rows.X)
        rng, classifier = np.random.default_rng(seed), is_classifier(self.estimator)
        if classifier:
            check_classification_targets(rows.y)
        splits = fixed_splits(self.cv, rows, classifier, seed)
        schedule = (
            dealt_splits(splits, rows, classifier, self.generations + 1, rng) if self.fresh else [splits]
        )
        scorer = check_scoring(self.estimator, self.scoring)
        fitness = EstimatorFitness(self.estimator, rows, schedule, scorer, self.parsimony, self.n_jobs)

        generations = evolve(fitness, rows.X.shape[1], settings, rng)
        if np.isnan(next(generations).losses).all() and fitness.first_failure:
            raise fitness.first_failure  # The estimator's own message is the useful one.
        for _ in generations:
            pass  # the fitness keeps every evaluation
        working = [each.features for each in fitness.evaluations if not np.isnan(each.fitness)]
        if fitness.first_failure and not np.any(working, axis=0).all():
            # A column that the estimator cannot take, as for a missing value, must not just be bred out.
            clone(self.estimator).fit(rows.X, rows.y)
        if not working:
            raise AuditError(
                "No subset of the features got a score. Check that `scoring` suits the target, or raise "
                "`population`."
            )

        self.cv_results_ = self._results(fitness.evaluations)
        self.best_index_ = int(self._history().leading()[-1])
        self.support_ = fitness.evaluations[self.best_index_].features.copy()
        self.best_params_ = {"features": self.support_}
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        self.best_estimator_ = self.estimator_for(self.best_params_).fit(rows.X, rows.y)
        failure = fitness.first_failure
        self.warnings_ = (f"The estimator failed on some subsets: {failure!r}",) if failure else ()
        return self

    def estimator_for(self, params: dict[str, Any]) -> Pipeline:
        """An unfitted model on these features. The search itself need not be fitted."""
        return Pipeline([("keep", KeepFeatures(params["features"])), ("estimator", clone(self.estimator))])

    def _call(self, method: str, X: Any, *others: Any) -> Any:
        # Which columns survived should not decide whether a missing value is refused. The tags of a
        # composite, such as a pipeline with an imputer, do not say what it takes.
        composite = any(hasattr(part, "fit") for part in self.estimator.get_params().values())
        if not composite and not get_tags(self.estimator).input_tags.allow_nan:
            assert_all_finite(as_table(X), input_name="X")
        return super()._call(method, X, *others)

    @property
    def _wrapped(self) -> Any:
        return self.estimator

    def _settings(self) -> Evolution:
        require_estimator("estimator", self.estimator)
        if not isinstance(self.parsimony, Real) or not self.parsimony >= 0:
            raise AuditError(f"`parsimony` is {self.parsimony!r}. Give a number, 0 or more.")
        if isinstance(self.scoring, list | tuple | set | dict):
            raise AuditError("`scoring` holds several metrics, and a fitness is one number. Give one.")
        return Evolution(
            self.population, self.generations, self.crossover, self.mutation, self.opponents, self.fresh
        )

    def _history(self) -> History:
        return History(self.cv_results_["fitness"], self.cv_results_["generation"], comparable=not self.fresh)

    def _results(self, evaluations: list[Evaluation]) -> dict[str, Any]:
        features, generation, scores, fitness = map(np.array, zip(*evaluations, strict=True))
        means = scores.mean(axis=1)
        results = {
            "params": [{"features": mask} for mask in features],
            "generation": generation,
            "n_features": features.sum(axis=1),
            "fitness": fitness,
            "mean_test_score": means,
        }
        if self.fresh:  # Scores on different rows make no table of folds.
            return results
        by_split = {f"split{number}_test_score": column for number, column in enumerate(scores.T)}
        return results | by_split | {"rank_test_score": rankdata(-np.nan_to_num(means, nan=-np.inf), "min")}
