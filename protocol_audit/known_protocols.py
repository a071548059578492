"""The protocols that are known by name, one row each.

The command line, the reader of tables and the report's wording all read this table, so it imports nothing
heavy. A new protocol that the fields of `Protocol` can express is one row here.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class KnownProtocol:
    words: str
    """What it does, fit to be the subject of a sentence or to follow "from"."""

    fields: Mapping[str, Any]
    """Those in which its `Protocol` differs from the honest one."""

    detail: str = ""
    """The field that a colon sets, as in ``median:10``."""


# Where two cannot be combined, `all` prefers the earlier, which is the commoner in papers.
PROTOCOLS = {
    "internal": KnownProtocol("nested cross-validation", {}),
    "ignore-groups": KnownProtocol("ignoring groups in the split", {"ignore_groups": True}),
    "ignore-time": KnownProtocol("ignoring time in the split", {"ignore_time": True}),
    "before-split": KnownProtocol("preprocessing before the split", {"before_split": True}, "before_split"),
    "tune-once": KnownProtocol("tuning once on all rows", {"select_on": "all-rows"}),
    "median": KnownProtocol(
        "reusing median hyperparameters", {"select_on": "first-splits", "selections": 5}, "selections"
    ),
    "median-fresh": KnownProtocol(
        "reusing median hyperparameters from fresh data",
        {"select_on": "fresh-rows", "selections": 5},
        "selections",
    ),
    "first-split": KnownProtocol("reusing the first split's hyperparameters", {"select_on": "first-splits"}),
    "best-on-test": KnownProtocol("tuning on the test rows", {"validate_on": "test"}),
    "best-seed": KnownProtocol("reporting the best seed", {"seeds": 5}, "seeds"),
    "best-cv-score": KnownProtocol("reporting the search's own best score", {"report": "selection-score"}),
    "threshold-on-test": KnownProtocol("picking the threshold on the test rows", {"threshold_on": "test"}),
}


def spellings() -> list[str]:
    """How each flawed protocol is written, as in ``median[:N]``."""
    suffixes = {"": "", "before_split": "[:STEP]"}
    return [name + suffixes.get(known.detail, "[:N]") for name, known in PROTOCOLS.items() if known.fields]
