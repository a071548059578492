"""What a report needs that the scores do not say."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from protocol_audit.findings import Finding
from protocol_audit.report.document import Section

if TYPE_CHECKING:
    import pandas as pd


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

    protocols: Mapping[str, str] = field(default_factory=dict)
    """One sentence that describes each protocol, by name."""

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
