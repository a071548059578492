"""Every kind of finding that a check can make, with its remedy."""

from dataclasses import dataclass
from typing import Literal

from protocol_audit.leakage.marker import MARKER_LINE


@dataclass(frozen=True)
class Rule:
    kind: Literal["leak", "warning", "unverified"]
    title: str
    fix: str


_MARK = f"Add this line where the reported score is computed: {MARKER_LINE}"

RULES = {
    "scored-rows-in-training": Rule(
        "leak", "Scored rows are in the training data", "Score rows that the model was not fitted on."
    ),
    "resampled-before-split": Rule(
        "leak",
        "Rows are resampled before the split",
        "Split first and resample the training rows only, for example in an imbalanced-learn Pipeline.",
    ),
    "features-from-scored-labels": Rule(
        "leak",
        "Features are chosen or built with the scored labels",
        "Do this step on the training rows only; in cross-validation, put it in the Pipeline.",
    ),
    "chosen-on-scored-rows": Rule(
        "leak",
        "A choice is made on the scored rows",
        "Choose on validation rows or inner folds of the training data, then score the winner once.",
    ),
    "stopped-on-scored-rows": Rule(
        "leak",
        "Early stopping watches the scored rows",
        "Stop on validation rows that are set aside from the training data.",
    ),
    "search-score-reported": Rule(
        "leak",
        "A search's best score is the result",
        "Score the winner on held-out rows, or nest the search: cross_val_score(search, X, y).",
    ),
    "depends-on-scored-labels": Rule(
        "leak",
        "Predictions depend on the scored labels",
        "Set the scored rows aside first, and use their labels for the final score only.",
    ),
    "prepared-on-scored-rows": Rule(
        "warning",
        "Preprocessing is fitted on scored rows",
        "Fit it on the training rows only; in cross-validation, put it in the Pipeline.",
    ),
    "crashed": Rule("unverified", "The code failed", "Make it run from this folder with these arguments."),
    "out-of-time": Rule(
        "unverified", "The time limit was reached", "Raise --timeout, or use --max-rows or --trace-only."
    ),
    "no-evaluation": Rule("unverified", "No reported evaluation was seen", _MARK),
    "no-such-metric": Rule(
        "unverified",
        "The named metric was not seen",
        "Give --metric a function's name or words of the output.",
    ),
    "result-unclear": Rule(
        "unverified",
        "It is unclear which score is the result",
        f"Name the result with --metric. Or: {_MARK}",
    ),
    "no-training": Rule("unverified", "No training was seen", "Check a script that both fits and scores."),
    "target-unknown": Rule(
        "unverified",
        "The source of the labels is unknown",
        "Name their column with --target, or pass the data to protocol_audit.check_function.",
    ),
    "not-repeatable": Rule(
        "unverified",
        "Runs are not repeatable",
        "Seed whatever draws on the clock or the system's entropy, and turn on deterministic algorithms.",
    ),
    "probe-failed": Rule(
        "unverified", "The probes were inconclusive", f"Name the labels with --target. Or: {_MARK}"
    ),
    "suspected": Rule(
        "unverified",
        "A leak is possible but not shown",
        "Keep the scored rows' labels out of this step.",
    ),
}
