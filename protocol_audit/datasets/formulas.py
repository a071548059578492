"""Finds a target that was calculated from a few columns: a total, a mean, a product, a ratio or a grade.

The probe cannot, since trees only approximate a sum. Least squares finds one exactly, and on logarithms it
finds a product. What tells a formula from a good predictor is that it leaves nothing over but rounding.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protocol_audit.datasets.dataset import Indices
from protocol_audit.datasets.probe import FEWEST_ROWS, Floats, target_matrix

_MOST_ROWS, _MOST_COLUMNS, _MOST_PAIRS = 3000, 60, 10
# With fewer rows for each column, some combination would fit by chance.
_ROWS_FOR_A_COLUMN, _ROWS_FOR_A_GRADED_COLUMN = 4, 20

# Mean absolute errors, in units of the target's mean deviation. A fish's weight follows closely from its
# three dimensions, and that is a prediction. So any error at all has to be explained by rounding.
_EXACT, _ROUNDED = 1e-6, 0.15
# Numbers with fewer values are counts or codes, which nobody rounded.
_FEWEST_ROUNDED_VALUES = 10
# The shares of rows that may break a formula, as slips of the pen do, and that may be in the wrong grade.
_SLIPS, _MISGRADED = 0.05, 0.005


def formula_columns(features: pd.DataFrame, y: NDArray[Any], regression: bool, scale: float = 1) -> list[str]:
    """The fewest columns from which the target can be calculated. Empty if there are none.

    `scale` is the share of the target's spread that counts as unknown, which in a series is small.
    """
    rows = np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS]
    numbers, y = features.iloc[rows].select_dtypes("float").reset_index(drop=True), y[rows]
    found = []
    for as_logarithms in (False, True):
        table = numbers.where(numbers > 0) if as_logarithms else numbers
        target = pd.Series(y, dtype=float)
        if as_logarithms and regression:
            target = target.where(target > 0)
        table = _complete_part(table[target.notna()], target)
        if len(table) < max(FEWEST_ROWS, len(y) / 4) or table.empty:
            continue
        values, target_values = table.to_numpy(), target[table.index].to_numpy()
        terms = None
        if regression or not as_logarithms:  # classes may be a small count, such as of medals
            terms = _terms_of_quantity(values, target_values, as_logarithms, scale)
        if terms is None and not regression:
            terms = _terms_of_grades(np.log(values) if as_logarithms else values, y[table.index])
        if terms is not None:
            found.append(list(table.columns[terms]))
    return min(found, key=len, default=[])


def _complete_part(table: pd.DataFrame, target: pd.Series) -> pd.DataFrame:
    """The columns that leave half of the rows complete, on those rows. Of many, the most correlated."""
    is_known = np.abs(table.to_numpy()) < 1e100  # or its square would overflow
    by_gaps = np.argsort(-is_known.sum(axis=0), kind="stable")
    n_complete = np.logical_and.accumulate(is_known[:, by_gaps], axis=1).sum(axis=0)
    columns = np.sort(by_gaps[n_complete >= len(table) / 2])
    table = table.iloc[is_known[:, columns].all(axis=1), columns]
    table = table.loc[:, table.max() > table.min()]
    most = min(_MOST_COLUMNS, len(table) // _ROWS_FOR_A_COLUMN)
    if table.shape[1] > most > 0:
        strength = np.abs(_centred(target[table.index].to_numpy()) @ _standardised(table.to_numpy()))
        table = table.iloc[:, np.sort(np.argsort(-strength)[:most])]
    return table


def _terms_of_quantity(values: Floats, y: Floats, as_logarithms: bool, scale: float) -> Indices | None:
    both = np.column_stack([values, y])
    steps = np.array([[_step(column) for column in both.T]])
    if as_logarithms:
        steps, both = np.minimum(steps, both) / both, np.log(both)
    rounding = (steps**2).mean(axis=0) / 12  # the variance of each column's rounding error
    kept = _rows_without_slips(both[:, :-1], both[:, -1])
    # Where most rows have one value, the rest must not pass for slips.
    is_unusual = y != np.median(y)
    if not is_unusual.any() or is_unusual[kept].sum() < 0.8 * is_unusual.sum():
        return None
    values, y = both[kept, :-1], both[kept, -1]
    spread = scale * np.abs(y - np.median(y)).mean()
    fitting = []
    for terms, weights in _ever_fewer_terms(values, y):
        residuals = _centred(y - values[:, terms] @ weights)
        is_rounding = residuals.var() <= 2 * (rounding[-1] + weights**2 @ rounding[terms])
        error = np.abs(residuals).mean()
        if error < (_ROUNDED if is_rounding else _EXACT) * spread:
            fitting.append((terms, error))
    if not fitting:
        return None
    least = min(error for _, error in fitting) + _EXACT * spread
    return [terms for terms, error in fitting if error <= 2 * least][-1]


def _step(column: Floats) -> float:
    """The unit to which these numbers may have been rounded."""
    distinct = np.unique(column)
    return float(np.diff(distinct).min()) if len(distinct) > _FEWEST_ROUNDED_VALUES else 0.0


def _rows_without_slips(values: Floats, y: Floats) -> Indices:
    """The rows that fit best, by least trimmed squares."""
    inputs, kept = np.column_stack([_standardised(values), np.ones(len(y))]), np.arange(len(y))
    for _ in range(3):
        residuals = y - inputs @ np.linalg.lstsq(inputs[kept], y[kept])[0]
        kept = np.argsort(np.abs(residuals))[: len(y) - int(_SLIPS * len(y))]
    return kept


def _terms_of_grades(values: Floats, y: NDArray[Any]) -> Indices | None:
    """The terms of a sum with whole weights, such as close − open, of which the classes are ranges."""
    codes = pd.factorize(y)[0]
    sums = [*_fitted_sums(values, y), *_best_pairs(values, codes)]
    for terms, weights in sorted(sums, key=lambda each: len(each[0])):
        total = np.asarray(values[:, terms] @ weights, dtype=float).round(9)
        if len(y) >= _ROWS_FOR_A_GRADED_COLUMN * len(terms) and _are_ranges_of(total, codes):
            return terms
    return None


def _fitted_sums(values: Floats, y: NDArray[Any]) -> Iterator[tuple[Indices, Floats]]:
    """The weights of a discriminant analysis on ever fewer columns, rounded to small whole numbers."""
    inputs, classes = _standardised(values), target_matrix(y, regression=False)
    fitted = inputs @ np.linalg.lstsq(inputs, classes)[0]
    ordered = classes @ np.linalg.svd(fitted, full_matrices=False)[2][0]
    for terms, weights in _ever_fewer_terms(values, ordered):
        shares = weights / (np.abs(weights).max() or 1)
        for whole in (np.sign(shares), np.round(2 * shares), np.round(3 * shares)):
            if whole.all():
                yield terms, whole


def _best_pairs(values: Floats, codes: Indices) -> Iterator[tuple[Indices, Floats]]:
    """The sums and differences of two columns that vary most between the classes.

    A fit may pass them over where other columns tell the classes apart too.
    """
    centred, pairs = _centred(values), np.column_stack(np.triu_indices(values.shape[1], 1))
    means = pd.DataFrame(centred).groupby(codes).transform("mean").to_numpy()
    for weights in np.array([[1.0, 1.0], [1.0, -1.0]]):
        between, total = (
            (rows.T @ rows)[pairs[:, :, None], pairs[:, None, :]] @ weights @ weights
            for rows in (means, centred)
        )
        for best in np.argsort(-between / np.maximum(total, 1e-9))[:_MOST_PAIRS]:
            yield pairs[best], weights


def _are_ranges_of(total: Floats, codes: Indices) -> bool:
    """Whether the classes were cut from this number.

    Classes that are merely easy to tell apart have a valley between them. A cut runs through the crowd.
    """
    sizes = np.bincount(codes)
    by_mean = np.argsort(np.bincount(codes, total) / sizes)
    order, sizes = np.argsort(total, kind="stable"), sizes[by_mean]
    n_wrong = np.count_nonzero(codes[order] != np.repeat(by_mean, sizes))
    if n_wrong > min(_MISGRADED * len(codes), 0.1 * (len(codes) - sizes.max())):
        return False
    total, widenings = total[order], []
    step = np.diff(np.unique(total)).min(initial=np.ptp(total))
    for cut, reach in zip(sizes.cumsum(), np.minimum(sizes[:-1], sizes[1:]) // 6, strict=False):
        if reach >= 3:
            below, across, above = np.diff(total[cut + reach * np.array([-3, -1, 1, 3])])
            widenings.append(across / ((below + above) / 2 + step or 1))
    return bool(widenings and np.mean(widenings) <= 1.5)


def _ever_fewer_terms(values: Floats, y: Floats) -> Iterator[tuple[Indices, Floats]]:
    """Backward elimination: all the columns with their weights, then all but the least needed, and so on."""
    inputs, spreads = _standardised(values), values.std(axis=0)
    terms = np.flatnonzero(spreads > 0)
    # The small ridge is for columns that are sums of others.
    gram, moments = inputs.T @ inputs / len(y) + 1e-10 * np.eye(len(spreads)), _centred(y) @ inputs / len(y)
    while len(terms):
        part = gram[np.ix_(terms, terms)]
        weights = np.linalg.solve(part, moments[terms])
        yield terms, weights / spreads[terms]
        terms = np.delete(terms, np.argmin(weights**2 / np.diag(np.linalg.inv(part))))


def _centred(values: Floats) -> Floats:
    return np.asarray(values - values.mean(axis=0))


def _standardised(values: Floats) -> Floats:
    spreads = values.std(axis=0)
    return np.asarray(_centred(values) / np.where(spreads > 0, spreads, 1))
