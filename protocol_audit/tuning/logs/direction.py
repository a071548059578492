"""Which way is better in a log that does not record it."""

from typing import NamedTuple

import numpy as np

from protocol_audit.tuning.estimates import Floats
from protocol_audit.tuning.logs.log import LogOptions

ASK = "Pass --higher-is-better or --lower-is-better."


class Direction(NamedTuple):
    higher: bool
    reason: str

    @property
    def assumption(self) -> str:
        way, other = ("Higher", "lower") if self.higher else ("Lower", "higher")
        return f"{way} is taken to be better, going by {self.reason}. If not, pass --{other}-is-better."


def by_name(name: str, scores: Floats, options: LogOptions) -> Direction | None:
    """What a metric's name says, such as ``fold_rmse``. None if the name is not understood."""
    words = [
        word for word in name.replace("#", "").split("_") if word not in ("fold", "folds", "split", "per")
    ]
    text = " ".join(words)
    for singular in (text, text.removesuffix("s"), text.removesuffix("es"), text.replace("ies", "y")):
        if (higher := options.direction_of(singular)) is not None:
            # Scikit-learn negates a loss, whatever it is then called.
            return Direction(higher or _negated(scores), f"the name {name!r}")
    return None


def by_convention(name: str, scores: Floats, turned: bool = False) -> Direction | None:
    """A "score" is better higher, if it looks like one of scikit-learn's or was `turned` into a loss.

    People also call error rates and losses scores, but those mostly lie below a half or above 1.
    """
    like_accuracy = np.nanmedian(scores) > 0.5 and np.nanmax(scores) <= 1
    if "score" in name and (like_accuracy or _negated(scores) or turned):
        return Direction(True, f"scikit-learn's convention for scores such as {name!r}")
    return None


def _negated(scores: Floats) -> bool:
    return bool(np.nanmax(scores) <= 0 and np.nanmin(scores) < 0)
