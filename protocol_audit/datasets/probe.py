"""The probe: a small forest that scores a sample of a table in a fraction of a second.

Its score is a skill: 1 less its squared error over that of a constant guess. So 1 is perfect and 0 is
guessing, for classes and quantities alike. It serves to compare two ways of reading or splitting one table,
and says nothing of what the user's learner would score.

scikit-learn is imported only once a probe is needed, since `check` mostly gets by without.
"""

from collections.abc import Collection, Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protocol_audit.datasets.dataset import Rows, Split
from protocol_audit.datasets.features import MAX_CATEGORIES, is_free_text

FEWEST_ROWS = 20
"""With fewer, any difference between two scores could be chance."""

FOLDS = 4
_TREES, _MOST_TRIED_IN_A_NODE = 12, 16
_MOST_ROWS, _MOST_CELLS, _ROWS_OF_WIDE_TABLES = 1200, 1_000_000, 300
_MOST_INPUTS = 100
_MOST_CLASSES = 10
_HASHED_WORDS = 256

# A material gap is a tenth of the scale, or half of that if it doubles the error.
_LARGE_GAP, _SMALL_GAP = 0.1, 0.05
_STANDARD_ERRORS = 2

Floats = NDArray[np.float64]


class Gap(NamedTuple):
    """The probe's skill where related rows are mixed at random, and where they are kept apart."""

    mixed: float
    apart: float
    standard_error: float

    @property
    def size(self) -> float:
        """Doing worse than a guess takes away no more skill than there was."""
        return self.mixed - max(self.apart, 0)

    @property
    def is_material(self) -> bool:
        is_large = self.size >= _LARGE_GAP or self.size >= max(_SMALL_GAP, 1 - self.mixed)
        return is_large and self.mixed - self.apart >= _STANDARD_ERRORS * self.standard_error


class Probe:
    """The features and the target of a sample, as the forest takes them."""

    def __init__(self, features: pd.DataFrame, y: NDArray[Any], regression: bool) -> None:
        self.y, self.regression = y, regression
        self.target = target_matrix(y, regression)
        self.inputs, self.owners = _inputs(features)

    def folds(self, groups: NDArray[Any] | None = None) -> list[Split]:
        from protocol_audit.datasets.splitting import random_folds

        if groups is not None and len(pd.unique(groups)) < FOLDS:
            groups = None
        return random_folds(Rows(self.y, self.y, groups), FOLDS, not self.regression, seed=0)

    def skill(self, splits: Sequence[Split], columns: Collection[str] | None = None) -> float:
        return float(1 - np.nanmean(self._errors(splits, columns)))

    def gap(self, mixed: Sequence[Split], apart: Sequence[Split], units: NDArray[Any] | None = None) -> Gap:
        """Both scores, on the rows that both test. Rows that share a unit count as one observation."""
        errors = self._errors(mixed)
        if (skill := float(1 - np.nanmean(errors))) < _SMALL_GAP:  # there is none to lose
            return Gap(skill, skill, 0.0)
        errors = np.array([errors, self._errors(apart)])
        if units is not None:
            # Holding out whole groups moves the training mean away from them. Even a guess pays for that.
            by_guess = [np.nanmean(self._errors(splits, columns=())) for splits in (mixed, apart)]
            errors /= np.array(by_guess)[:, None]
        tested = ~np.isnan(errors).any(axis=0)
        if not tested.any():
            return Gap(0.0, 0.0, 0.0)
        errors = errors[:, tested]
        excess = errors[1] - errors[0]
        deviations = excess - excess.mean()
        if units is not None:
            deviations = np.bincount(pd.factorize(units[tested])[0], deviations)
        with_mixed, with_apart = 1 - errors.mean(axis=1)
        return Gap(float(with_mixed), float(with_apart), float(np.linalg.norm(deviations) / len(excess)))

    def _errors(self, splits: Sequence[Split], columns: Collection[str] | None = None) -> Floats:
        """Each row's squared error, in units of the target's variance. NaN for a row that is never tested."""
        inputs = self.inputs if columns is None else self.inputs[:, pd.Index(self.owners).isin(columns)]
        errors = np.full(len(self.y), np.nan)
        for train, test in splits:
            predicted = _predictions(inputs[train], self.target[train], inputs[test])
            errors[test] = ((predicted - self.target[test]) ** 2).sum(axis=1)
        return errors


def sample_size(n_columns: int) -> int:
    """How many rows of a table this wide the probe takes."""
    return int(np.clip(_MOST_CELLS // max(n_columns, 1), _ROWS_OF_WIDE_TABLES, _MOST_ROWS))


def target_matrix(y: NDArray[Any], regression: bool) -> Floats:
    """The target with a total variance of 1: a quantity as ranks, so that outliers decide nothing,
    and classes as a column for each."""
    if regression:
        matrix = pd.Series(y).rank().to_numpy()[:, None]
    else:
        codes = pd.factorize(y)[0]
        commonest = np.argsort(-np.bincount(codes), kind="stable")
        matrix = codes[:, None] == commonest[: 1 if len(commonest) == 2 else _MOST_CLASSES]
    centred = matrix - matrix.mean(axis=0)
    return np.asarray(centred / (np.sqrt(centred.var(axis=0).sum()) or 1))


def is_ordered(dtype: Any) -> bool:
    """Whether a column of this type holds numbers or dates, and not names."""
    return bool(dtype.kind in "biufmM")


def ranks_of(features: pd.DataFrame) -> pd.DataFrame:
    """The columns of numbers and dates as ranks from 0 to 1, with missing values below them all."""
    ordered = features.loc[:, [is_ordered(dtype) for dtype in features.dtypes]]
    if dates := [name for name, dtype in ordered.dtypes.items() if dtype.kind in "mM"]:
        ordered = pd.concat([ordered.drop(columns=dates), ordered[dates].rank()], axis=1)
    numbers = pd.DataFrame(ordered.to_numpy(dtype=float, na_value=np.nan), columns=ordered.columns)
    return numbers.rank(pct=True).fillna(-0.5)


def _inputs(features: pd.DataFrame) -> tuple[NDArray[np.float32], list[str]]:
    """A matrix of numbers, and for each of its columns the feature that it was made of."""
    ranks = ranks_of(features)
    blocks, owners = [ranks.to_numpy()], list(ranks.columns)
    for name in features.columns.difference(ranks.columns, sort=False):
        blocks.append(_encoded(features[name]))
        owners += [name] * blocks[-1].shape[1]
    return np.hstack(blocks).astype(np.float32), owners


def _encoded(column: pd.Series) -> NDArray[Any]:
    from sklearn.feature_extraction.text import HashingVectorizer

    if is_free_text(column):
        words = HashingVectorizer(n_features=_HASHED_WORDS, alternate_sign=False, binary=True, norm=None)
        return np.asarray(words.transform(column.astype(str).fillna("")).toarray())
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    counts = np.bincount(codes)
    if len(counts) <= MAX_CATEGORIES:
        return np.asarray(codes[:, None] == np.arange(len(counts)))
    # Several numberings in random order let a tree single out any category, at the cost of few columns.
    random = np.random.default_rng(0)
    return np.asarray(random.random((len(counts), 4))[codes])


def _predictions(inputs: NDArray[Any], target: Floats, new_inputs: NDArray[Any]) -> Floats:
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    if inputs.shape[1] == 0:
        return np.asarray(target.mean(axis=0))
    if inputs.shape[1] > _MOST_INPUTS:
        covariances = (inputs - inputs.mean(axis=0)).T @ (target - target.mean(axis=0))
        strength = np.linalg.norm(covariances, axis=1) / (inputs.std(axis=0) + 1e-9)
        strongest = np.argsort(-strength)[:_MOST_INPUTS]
        inputs, new_inputs = inputs[:, strongest], new_inputs[:, strongest]
    inputs, new_inputs = np.asfortranarray(inputs), np.ascontiguousarray(new_inputs)
    tried = min(ceil(0.7 * inputs.shape[1]), _MOST_TRIED_IN_A_NODE)
    random, total = np.random.RandomState(0), np.zeros((len(new_inputs), target.shape[1]))
    # On so few rows, scikit-learn's forest would spend most of its time in checking them for each tree.
    with config_context(skip_parameter_validation=True):
        for _ in range(_TREES):
            tree = ExtraTreeRegressor(min_samples_leaf=2, max_features=tried, random_state=random)
            tree.fit(inputs, target, check_input=False)
            total += tree.predict(new_inputs, check_input=False).reshape(total.shape)
    return total / _TREES
