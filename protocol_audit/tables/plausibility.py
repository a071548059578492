"""Doubts about columns and rows that were read as scores, but do not look like them."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from protocol_audit.scores import label
from protocol_audit.tables.options import Session, quoted, some
from protocol_audit.tables.values import Floats

FAR = 20
"""A column is suspect if its scores are this many times larger or smaller than the typical one's."""
FAR_IF_WHOLE = 3
"""The same for a column of whole numbers in a table of fractions."""


def doubt_scores(scores: pd.DataFrame, session: Session) -> None:
    rows, datasets = pd.factorize(scores["dataset"])
    names = map(label, scores["method"].tolist(), scores["protocol"].tolist())
    columns, labels = pd.factorize(np.array(list(names), dtype=object))
    sums, counts = np.zeros((2, len(datasets), len(labels)))
    np.add.at(sums, (rows, columns), scores["score"].to_numpy())
    np.add.at(counts, (rows, columns), 1)
    means = sums / np.where(counts, counts, np.nan)
    _doubt_scales(means, labels, session)
    _doubt_last_rows(means, datasets, float(scores["resolution"].max()), session)


def _doubt_scales(means: Floats, labels: Sequence[str], session: Session) -> None:
    """Fractions beside percentages, or a column that counts something."""
    sizes = np.where(means == 0, np.nan, np.abs(means))
    sizes = sizes[np.isfinite(sizes).any(axis=1)]
    if not sizes.size:
        return
    ratios = sizes / np.nanquantile(sizes, 0.5, axis=1, method="lower", keepdims=True)

    def beyond(factor: float, among: np.typing.ArrayLike = True) -> list[str]:
        far = ((ratios > factor) | (ratios < 1 / factor)).sum(axis=0) > 0.75 * np.isfinite(ratios).sum(axis=0)
        return [name for name in compress(labels, np.logical_and(far, among)) if not session.keep.get(name)]

    whole = ~(means % 1 > 0).any(axis=0)
    if odd := beyond(FAR):
        session.caveats.append(
            f"The numbers of {some(quoted(odd))} differ from the others by a factor of over {FAR}. Check "
            "that all columns are in the same units, and leave out any without scores with --exclude NAME."
        )
    if counts := [name for name in beyond(FAR_IF_WHOLE, whole & ~whole.all()) if name not in odd]:
        session.caveats.append(
            f"The whole numbers of {some(quoted(counts))} were compared as scores, but look like counts. "
            "Settle it with --exclude NAME or --keep NAME."
        )


def _doubt_last_rows(means: Floats, datasets: Sequence[str], resolution: float, session: Session) -> None:
    """A summary under a title that is not known."""
    n, k = means.shape
    for position in range(max(n - 3, 4), n):
        name, row, above = datasets[position], means[position], np.ma.masked_invalid(means[:position])
        tolerance = np.fmax(resolution, 1e-9 * np.abs(row))
        centre, spread = above.mean(axis=0).filled(np.nan), above.std(axis=0).filled(np.nan)
        is_mean = (np.abs(row - centre) <= tolerance).all() and (spread > 10 * tolerance).all()
        like_ranks = ((row >= 1) & (row <= k)).all() and abs(row.sum() - k * (k + 1) / 2) <= 0.05 * k
        is_rank = like_ranks and ((above >= 1) & (above <= k)).mean() < 0.1
        if (is_mean or is_rank) and not session.keep.get(name):
            session.caveats.append(
                f"The row {name!r} was read as a data set, but looks like the mean "
                f"{'of' if is_mean else 'ranks of'} the rows above it. If it is, pass --exclude {name!r}."
            )
