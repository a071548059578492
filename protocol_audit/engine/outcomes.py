"""How a task ends: in an outcome, which is stored with its warnings, or in a failure."""

import logging
import re
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from protocol_audit.engine.forms import Form
from protocol_audit.errors import AuditError
from protocol_audit.searches.settings import Setting
from protocol_audit.searches.user_code import is_users_file


@dataclass(frozen=True)
class Outcome:
    """What a task found, in values that JSON can carry.

    `score` is in the audit's metric, and `selection_score` is the search's own criterion.
    `further_scores` are in the audit's other metrics, and `hidden_scores` in all of them, on the lockbox.
    `sizes` count the training and test rows, where a sampler may have changed them.
    `curves` hold scores after each evaluation of a search, where `tuning` follows one.
    `checksums` stand for the predictions and the candidates' scores, so that a change in any of them shows.
    `form` is that in which the learner was given the data, and `n_failed` counts the candidates that raised.
    `code` is the `Footprint` of the user's code, on which the outcome depends besides its key.
    """

    setting: Setting
    score: float | None = None
    selection_score: float | None = None
    branch: str = ""
    tuned_itself: bool = False
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0
    code: dict[str, str] = field(default_factory=dict)
    further_scores: tuple[float, ...] = ()
    hidden_scores: tuple[float, ...] = ()
    sizes: tuple[int, ...] = ()
    shortcuts: tuple[str, ...] = ()
    predictions: str = field(default="", repr=False)
    curves: dict[str, list[float]] = field(default_factory=dict, repr=False)
    checksums: tuple[float, ...] = field(default=(), repr=False)
    form: Form = Form()  # noqa: RUF009
    n_failed: int = 0

    def agrees_with(self, other: "Outcome") -> bool:
        """Whether two runs of one task found the same, but for rounding."""
        found = ("form", "setting", "score", "further_scores", "hidden_scores", "checksums", "curves")
        return all(_are_alike(getattr(self, name), getattr(other, name)) for name in found)


@dataclass(frozen=True)
class Failure:
    """`raised` is False when the task hung or took its worker down."""

    reason: str
    raised: bool = True


def _are_alike(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return _are_alike(sorted(one.items()), sorted(other.items()))
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_are_alike, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return bool(np.isclose(one, other, rtol=1e-9, atol=0, equal_nan=True))
    return bool(one == other)


def checksum(values: Any) -> float:
    """A weighted sum, which any changed value moves. Unlike a digest, it can be compared up to rounding."""
    values = np.ravel(values)
    if values.dtype.kind not in "biuf":
        values = pd.util.hash_array(values.astype(str).astype(object)) % 1000
    weights = 2 + np.sin(np.arange(len(values)))
    return float(weights @ np.nan_to_num(values.astype(float), nan=-1, posinf=-2, neginf=-3))


def describe_error(error: BaseException) -> str:
    """One line, with the place in the user's own code where there is one."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    if isinstance(error, AuditError):
        return " ".join(lines)
    if "Traceback (most recent call last):" in lines:
        # A search whose every fit failed quotes their tracebacks.
        causes = [line for line in lines if re.match(r"[\w.]+(Error|Exception)\b", line)]
        return f"every fit of the search failed with {(causes or lines)[-1]}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users_file(frame.filename)]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}{place}: {' '.join(lines)[:400]}"


@contextmanager
def quietly() -> Iterator[list[warnings.WarningMessage]]:
    """Collects warnings, and holds back log lines such as Optuna's one per trial."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.resetwarnings()  # scikit-learn installs every filter anew for each tree of a forest
            warnings.simplefilter("always")
            yield caught
    finally:
        logging.disable(level)
