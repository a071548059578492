"""Applies the guards to the methods and then to the data sets, and says what they found."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from protocol_audit import metrics
from protocol_audit.errors import Fix, NeedsFlags
from protocol_audit.tables.options import Session, each, some
from protocol_audit.tables.plausibility.datasets import stray_datasets
from protocol_audit.tables.plausibility.derived import find_derived
from protocol_audit.tables.plausibility.methods import stray_methods
from protocol_audit.tables.plausibility.strays import Stray
from protocol_audit.tables.values import Floats
from protocol_audit.tables.vocabulary import CENTRE, words

_MEANS = CENTRE | {"overall", "aggregate", "total"}


@dataclass
class _Lines:
    """The methods, or the data sets, as the rows of one array."""

    noun: str
    names: list[str]
    scores: Floats
    resolution: Floats

    def without(self, names: Sequence[str]) -> "_Lines":
        kept = [position for position, name in enumerate(self.names) if name not in names]
        return _Lines(self.noun, [self.names[p] for p in kept], self.scores[kept], self.resolution[kept])

    def turned(self, noun: str, names: list[str]) -> "_Lines":
        return _Lines(noun, names, self.scores.T, self.resolution.T)


def without_non_scores(records: pd.DataFrame, session: Session) -> pd.DataFrame:
    """The records without indices and summaries. Raises if any other line is in doubt.

    `records` needs a column `label`. A run wrote nothing but scores, so its tables are not doubted.
    """
    if records["from_run"].all():
        return records
    # A dry run gets here without a direction.
    higher_is_better = "higher_is_better" not in records or bool(records["higher_is_better"].iloc[0])
    one_dataset = records["dataset"].nunique() == 1
    row = "split_name" if one_dataset else "dataset"
    means = records.groupby(["label", row], sort=False)[["score", "resolution"]].mean()
    labels, rows = list(records["label"].unique()), list(records[row].unique())
    scores, resolution = (means[c].unstack().reindex(index=labels, columns=rows).to_numpy() for c in means)
    verdicts = _Verdicts(records, session)
    # Lines may be constant, zero or mostly missing. Their statistics are then NaN, and raise no doubt.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning), np.errstate(all="ignore"):
        methods = verdicts.without_derived(_Lines("method", labels, scores, resolution))
        datasets = verdicts.without_derived(methods.turned("split" if one_dataset else "data set", rows))
        datasets = verdicts.without_other_means(datasets)
        methods = datasets.turned("method", methods.names)
        methods = verdicts.without_strays(
            methods, [*stray_methods(methods.scores, methods.names, higher_is_better)]
        )
        datasets = methods.turned(datasets.noun, datasets.names)
        if records["metric"].nunique() == 1 and len(methods.names) > 1:
            has_units = metrics.meaning_of(records["metric"].iloc[0]).has_units
            verdicts.without_strays(datasets, [*stray_datasets(datasets.scores, has_units, higher_is_better)])
    verdicts.refuse_doubts()
    aside = verdicts.aside
    return records[
        ~records["label"].isin(aside.get("method", [])) & ~records[row].isin(aside.get(datasets.noun, []))
    ]


class _Verdicts:
    """What has been set aside or doubted so far. Such lines take no part in judging the rest."""

    def __init__(self, records: pd.DataFrame, session: Session) -> None:
        self._session = session
        self._method = dict(records[["label", "method"]].drop_duplicates().to_numpy())
        self._doubts: dict[str, str] = {}
        self.aside: dict[str, list[str]] = {}

    def _is_kept(self, name: str) -> bool:
        return bool(self._session.keep.get(name, self._method.get(name, "")))

    def without_derived(self, lines: _Lines) -> _Lines:
        gone = []
        for position, what, plain in find_derived(lines.scores, lines.resolution, lines.noun == "method"):
            name = lines.names[position]
            if self._is_kept(name):
                continue
            gone.append(name)
            if plain:
                self.aside.setdefault(lines.noun, []).append(name)
                # No title bears this out, so it stands beside the verdict, in Python too.
                self._session.assumptions.append(
                    f"Set aside {name!r}, whose numbers are {what}. "
                    f"If it is a {lines.noun}, pass --keep {name!r}."
                )
            else:
                self._doubts[name] = f"{name!r} was read as a {lines.noun}, but equals {what}."
        return lines.without(gone)

    def without_other_means(self, lines: _Lines) -> _Lines:
        """A weighted mean, or one over more data sets than are shown, matches no statistic of the table."""
        for position, name in enumerate(lines.names):
            if _MEANS & {*words(name)} and len(lines.names) > 2 and not self._is_kept(name):
                line, others = lines.scores[position], np.delete(lines.scores, position, axis=0)
                if not ((line < np.nanmin(others, axis=0)) | (line > np.nanmax(others, axis=0))).any():
                    self._doubts[name] = f"{name!r} was read as a {lines.noun}, but may be a mean of others."
        return lines.without([*self._doubts])

    def without_strays(self, lines: _Lines, strays: list[Stray]) -> _Lines:
        strays = [stray for stray in strays if not self._is_kept(lines.names[stray.position])]
        for position, what, refused in strays:
            if refused:
                name = lines.names[position]
                self._doubts[name] = f"{name!r} was read as a {lines.noun}, but {what}."
        for what in dict.fromkeys(stray.what for stray in strays if not stray.refused):
            names = [repr(lines.names[s.position]) for s in strays if s.what == what and not s.refused]
            self._session.caveats.append(
                f"Counted as a {lines.noun}, though it {what}: {some(names, 4)}. "
                "Settle it with --exclude NAME or --keep NAME."
            )
        return lines.without([*self._doubts])

    def refuse_doubts(self) -> None:
        if self._doubts:
            subject = "they hold" if len(self._doubts) > 1 else "it holds"
            raise NeedsFlags(
                "\n".join(self._doubts.values()),
                Fix(f"{subject} something else", each("--exclude", self._doubts)),
                Fix(f"{subject} scores like the others", each("--keep", self._doubts)),
            )
