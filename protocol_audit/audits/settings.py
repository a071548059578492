"""The settings of a study, as plain data."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from protocol_audit.datasets.source import Preprocess, Task
from protocol_audit.known_tests import Correction, Test
from protocol_audit.protocols import Protocol

InnerCV = Literal["own", "match"]


@dataclass(frozen=True, eq=False)
class Settings:
    """The fields of `Study`, which documents them."""

    learners: Any = None
    data: Any = None
    _: KW_ONLY
    protocols: str | Protocol | Sequence[str | Protocol] = ("median",)
    claims: str | Sequence[str] = ()
    target: str | None = None
    positive: Any = None
    groups: Any = None
    time: Any = None
    gap: float | str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    max_rows: int | None = None
    cv: Any = None
    preprocess: Preprocess | None = None
    encoding: str | None = None
    task: Task | None = None
    splits: int | None = None
    scoring: Any = None
    lockbox: int | None = None
    inner_cv: InnerCV = "own"
    shortcuts: bool = True
    seed: int = 0
    explain: bool = False
    draws: int = 5
    alpha: float = 0.05
    test: Test = "nemenyi"
    correction: Correction | None = None
    margin: float | None = None
    control: str | None = None
    highlight: str | Sequence[str] = ()
    title: str = ""
