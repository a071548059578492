"""Doubts about columns and rows that were read as scores, but do not look like them."""

import numpy as np
import pandas as pd

from protocol_audit.scores import label
from protocol_audit.tables.options import Session, quoted, some

FAR = 20
"""A column is suspect if its scores are this many times larger or smaller than the typical one's."""


def doubt_scores(scores: pd.DataFrame, session: Session) -> None:
    cells = scores.groupby(["dataset", "method", "protocol"], sort=False)
    means = cells["score"].mean().unstack(["method", "protocol"]).reindex(scores["dataset"].unique())
    means.columns = [label(*column) for column in means.columns]
    if means.shape[1] > 1:
        _doubt_scales(means, session)
        _doubt_last_rows(means, float(scores["resolution"].max()), session)


def _doubt_scales(means: pd.DataFrame, session: Session) -> None:
    """Fractions beside percentages, or a column that counts something."""
    sizes = means.abs().where(means != 0)
    typical = sizes.quantile(0.5, axis=1, interpolation="lower")
    ratios = sizes.div(typical, axis=0)
    far = ((ratios > FAR) | (ratios < 1 / FAR)).sum() > 0.75 * ratios.count()
    if odd := [name for name in means.columns[far] if not session.keep.get(name)]:
        session.caveats.append(
            f"The numbers of {some(quoted(odd))} differ from the others by a factor of over {FAR}. Check "
            "that all columns are in the same units, and leave out any that holds no scores with --exclude "
            "NAME."
        )


def _doubt_last_rows(means: pd.DataFrame, resolution: float, session: Session) -> None:
    """A summary under a title that is not known."""
    n, k = means.shape
    for position in range(max(n - 3, 4), n):
        name, row, above = means.index[position], means.iloc[position], means.iloc[:position]
        tolerance = np.fmax(resolution, 1e-9 * row.abs())
        is_mean = ((row - above.mean()).abs() <= tolerance).all() and (above.std() > 10 * tolerance).all()
        like_ranks = row.between(1, k).all() and abs(row.sum() - k * (k + 1) / 2) <= 0.05 * k
        is_rank = like_ranks and ((above >= 1) & (above <= k)).to_numpy().mean() < 0.1
        if (is_mean or is_rank) and not session.keep.get(name):
            session.caveats.append(
                f"The row {name!r} was read as a data set, but looks like the mean "
                f"{'of' if is_mean else 'ranks of'} the rows above it. If it is, pass --exclude {name!r}."
            )
