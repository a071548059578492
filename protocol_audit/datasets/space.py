"""Blocks in space, as wide as the target is correlated, to serve as groups."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.distance import pdist

from protocol_audit.datasets.dataset import Indices
from protocol_audit.datasets.probe import Floats, target_matrix
from protocol_audit.errors import AuditError

# Two rows count as unrelated at a distance where the correlation of their targets is below this.
_UNRELATED = 0.05
_MOST_ROWS, _DISTANCES = 2000, 60
# Five folds want a few blocks each.
_ENOUGH_BLOCKS, _FEWEST_PLACES = 15, 5


def spatial_blocks(coordinates: pd.DataFrame, y: NDArray[Any], regression: bool) -> tuple[Indices, str]:
    """The number of each row's square block, and a note on their size."""
    places = _places(coordinates)
    reach = correlation_range(places, target_matrix(y, regression))
    enough = min(_ENOUGH_BLOCKS, len(np.unique(places, axis=0)))
    side = reach
    while (blocks := _blocks(places, side)).max() + 1 < enough:
        side *= 0.9
    units = " and ".join(repr(name) for name in coordinates.columns)
    note = f"its rows form {blocks.max() + 1:,} square blocks, {side:.3g} wide in the units of {units}"
    if side == reach:
        return blocks, f"{note}, which is about as far as the target is correlated"
    return blocks, (
        f"{note}; the target is correlated as far as {reach:.3g}, but wider blocks would be too few, so the"
        " score may still flatter a distant region"
    )


def correlation_range(places: Floats, target: Floats) -> float:
    """The distance at which the correlogram of the target first falls to about zero."""
    rows = np.random.default_rng(0).permutation(len(places))[:_MOST_ROWS]
    distances = pdist(places[rows])
    products = (target[rows] @ target[rows].T)[np.triu_indices(len(rows), 1)]
    if not distances.any():
        return float(np.ptp(places, axis=0).max())
    # Bands with equally many pairs at first would be too wide to see a short range, so they grow.
    edges = np.unique(np.quantile(distances[distances > 0], np.geomspace(0.002, 1, _DISTANCES)))
    correlations = (
        pd.Series(products).groupby(np.searchsorted(edges, distances).clip(max=len(edges) - 1)).mean()
    )
    smoothed = correlations.rolling(5, center=True, min_periods=1).mean()
    unrelated = smoothed.index[smoothed < _UNRELATED]
    return float(edges[unrelated[0] if len(unrelated) else -1])


def _places(coordinates: pd.DataFrame) -> Floats:
    places = coordinates.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if not np.isfinite(places).all():
        row, column = np.argwhere(~np.isfinite(places))[0]
        raise AuditError(
            f"--space needs a number in every row, and column {coordinates.columns[column]!r} has none in"
            f" data row {row + 1}. Fill it in, or remove that row."
        )
    if (count := len(np.unique(places, axis=0))) < _FEWEST_PLACES:
        raise AuditError(f"--space finds only {count} different places, and folds need {_FEWEST_PLACES}.")
    return np.asarray(places)


def _blocks(places: Floats, side: float) -> Indices:
    cells = np.floor((places - places.min(axis=0)) / side)
    return np.asarray(pd.factorize(cells[:, 0] + 1j * cells[:, 1])[0])
