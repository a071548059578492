"""What a report needs that the scores do not say."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from protocol_audit.findings import Finding
from protocol_audit.report.document import Section

if TYPE_CHECKING:
    import pandas as pd

    from protocol_audit.protocols import Protocol


# Names of columns whose plural is plain. Any other is spoken of as "groups".
_KINDS_OF_GROUP = frozenset(
    "animal author customer device donor hospital household participant patient person player recording "  # noqa: SIM905
    "school session site speaker store student subject user video".split()
) | {"spatial block"}


@dataclass(frozen=True)
class DataFacts:
    """How a run split one data set.

    `n_units` counts the groups, or else the rows, and `units_tested` those in a typical test set.
    """

    n_rows: int
    n_units: int
    units_tested: float
    n_splits: int
    splitting: str
    grouped: bool
    group_name: str
    in_time: bool
    is_prepared: bool
    positive: str | None

    @property
    def groups(self) -> str:
        """Such as "subjects", for a column called ``subject_id``."""
        noun = re.sub(r"[\W_]*(id|no|number|name|#)$", "", self.group_name.strip().lower())
        return f"{noun}s" if noun in _KINDS_OF_GROUP else "groups"

    @property
    def new_rows(self) -> str:
        """What the honest score speaks of."""
        # Copies of a record are kept together like a group, but nobody thinks of them as one.
        if self.grouped and self.group_name != "distinct record":
            return f"{'later ' if self.in_time else ''}rows from new {self.groups}"
        return "later rows" if self.in_time else "new rows"


@dataclass(frozen=True)
class MethodFacts:
    """`tuned` names its hyperparameters. `matched` says that its inner folds respect groups and time.

    `pipeline` names its steps in words, and last its model.
    """

    tuned: Sequence[str]
    n_candidates: int | None
    matched: bool
    pipeline: Sequence[str] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Context:
    """How the scores came about. A published table leaves most of it empty."""

    title: str = ""
    """By default, one made from the names of the methods."""

    from_run: bool = False
    """Whether the scores were measured here. Only then is `scores.csv` written."""

    findings: Sequence[Finding] = ()
    """Added to those of the statistics: repeated splits, searches at a bound, failed fits."""

    caveats: Sequence[str] = ()
    """Sentences that belong in the verdict, such as a choice on missing cells that changes it."""

    notes: Sequence[str] = ()
    """Sentences on how the input was read, such as the rows that were set aside."""

    protocols: Mapping[str, Protocol] = field(default_factory=dict)
    """Those of a run, by name."""

    tried_all: bool = False
    """Whether the protocols are all those that apply."""

    every_score: pd.DataFrame | None = None
    """A run's scores in all its metrics."""

    predictions: Callable[[], pd.DataFrame] | None = None
    data_facts: Mapping[str, DataFacts] = field(default_factory=dict)
    method_facts: Mapping[str, MethodFacts] = field(default_factory=dict)

    threshold_by: str | None = None
    """The metric by which the models picked their decision thresholds, if they picked any."""

    dummy: str | None = None
    """The method that ignores the features, if there is one."""

    exposure: pd.DataFrame | None = None
    """Columns `dataset`, `method`, `protocol` and `share`: the share of test rows, from 0 to 1, that
    the selections saw. NaN for a method without a search."""

    selections: pd.DataFrame | None = None
    """Columns `dataset`, `method`, `split`, `selection_score` and `params` (JSON text)."""

    self_tuning: Collection[str] = ()
    """Methods that tune themselves where no protocol reaches, so that their bias goes unmeasured."""

    baselines: Collection[str] = ()
    """Methods without a search, which no protocol changes."""

    command: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    """Libraries beyond those that every report names."""

    datasets: Sequence[Mapping[str, Any]] = ()
    """One mapping for each data set, with the same keys, such as `name`, `rows` and `features`."""

    sections: Sequence[Section] = ()
    """Placed after the sections on bias."""

    data: Mapping[str, Any] = field(default_factory=dict)
    """Further keys of `report.json`."""
