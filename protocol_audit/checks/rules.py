"""The rules of the check, by the kind of finding that breaking one makes. `report/` has their words."""

from typing import Literal

_LEAKS = (
    *("scored-rows-in-training", "resampled-before-split", "features-from-scored-labels"),
    *("chosen-on-scored-rows", "stopped-on-scored-rows", "search-score-reported", "depends-on-scored-labels"),
    *("duplicate-rows", "overlapping-windows", "groups-on-both-sides", "trained-on-later-rows", "look-ahead"),
)
_WARNINGS = ("prepared-on-scored-rows", "possible-groups", "proxy-feature", "possible-look-ahead")
_DOUBTS = (
    *("crashed", "out-of-time", "no-evaluation", "no-such-metric", "result-unclear", "no-training"),
    *("target-unknown", "column-unknown", "not-repeatable", "probe-failed", "too-few-probed", "suspected"),
    "reaches-outside",
    "not-followed",
)

RULES: dict[str, Literal["leak", "warning", "unverified"]] = {
    **dict.fromkeys(_LEAKS, "leak"),
    **dict.fromkeys(_WARNINGS, "warning"),
    **dict.fromkeys(_DOUBTS, "unverified"),
}
