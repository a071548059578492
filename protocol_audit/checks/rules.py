"""The rules of the check: the kind of finding that breaking one makes, its title and its remedy."""

from dataclasses import dataclass
from typing import Literal

from protocol_audit.checks.marker import MARKER_LINE


@dataclass(frozen=True)
class Rule:
    kind: Literal["leak", "warning", "unverified"]
    title: str
    fix: str


_MARK = f"add this line where the reported score is computed: {MARKER_LINE}"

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
        "Give this line the labels of training rows only, and no feature that is made from the label.",
    ),
    "duplicate-rows": Rule(
        "leak",
        "Identical rows stand on both sides of the split",
        "Drop the duplicates before the split, or split by groups so that copies stay together.",
    ),
    "overlapping-windows": Rule(
        "leak",
        "Windows overlap across the split",
        "Split the series in time or by recording, without shuffling, and then cut the windows.",
    ),
    "groups-on-both-sides": Rule(
        "leak",
        "A group stands on both sides of the split",
        "Split by group, with GroupKFold or GroupShuffleSplit.",
    ),
    "trained-on-later-rows": Rule(
        "leak",
        "The model is trained on rows later than the scored ones",
        "Sort by time and train on earlier rows only, as TimeSeriesSplit does.",
    ),
    "look-ahead": Rule(
        "leak",
        "A feature looks ahead in time",
        "Make features from the past only: positive shifts, trailing windows and forward filling.",
    ),
    "prepared-on-scored-rows": Rule(
        "warning",
        "Preprocessing is fitted on scored rows",
        "Fit it on the training rows only; in cross-validation, put it in the Pipeline.",
    ),
    "possible-groups": Rule(
        "warning",
        "A column looks like groups that the split ignores",
        "If these rows belong together, split by group, with GroupKFold or GroupShuffleSplit.",
    ),
    "proxy-feature": Rule(
        "warning",
        "A feature is a proxy for the target",
        "Drop the column, unless it is really known at the time of prediction.",
    ),
    "possible-look-ahead": Rule(
        "warning",
        "A feature reads later values of another column",
        "Use past values only, unless the later ones are really known in advance.",
    ),
    "crashed": Rule("unverified", "The code failed", "Make it run from this folder with these arguments."),
    "out-of-time": Rule(
        "unverified", "The time limit was reached", "Raise --timeout, or use --max-rows or --trace-only."
    ),
    "reaches-outside": Rule(
        "unverified",
        "The script cannot be rerun safely",
        "Read the data from a file instead, and skip uploads and other programs when the variable "
        "PROTOCOL_AUDIT is set.",
    ),
    "no-evaluation": Rule(
        "unverified", "No reported evaluation was seen", f"If the script has a result, {_MARK}"
    ),
    "no-such-metric": Rule(
        "unverified",
        "The named metric was not seen",
        "Give --metric a function's name or words of the output.",
    ),
    "result-unclear": Rule(
        "unverified", "It is unclear which score is the result", f"Name the result with --metric, or {_MARK}"
    ),
    "no-training": Rule("unverified", "No training was seen", "Check a script that both fits and scores."),
    "target-unknown": Rule(
        "unverified",
        "The source of the labels is unknown",
        "Name their column with --target, or pass the data to protocol_audit.check_function.",
    ),
    "column-unknown": Rule(
        "unverified",
        "The column for groups or time cannot be used",
        "Give --groups or --time a column of the table that the scored rows come from.",
    ),
    "not-repeatable": Rule(
        "unverified",
        "Runs are not repeatable",
        "Seed whatever draws on the clock or the system's entropy, and turn on deterministic algorithms.",
    ),
    "probe-failed": Rule(
        "unverified", "The probes were inconclusive", f"Name the labels with --target, or {_MARK}"
    ),
    "too-few-probed": Rule(
        "unverified",
        "Too few of the scored rows could be probed",
        "Check with fewer folds or with --max-rows, or use cross_val_predict, whose folds take one run.",
    ),
    "not-followed": Rule(
        "unverified",
        "The check could not follow the code",
        "This is a limit of the check, not a fault of the script. Writing the step in another way may help.",
    ),
    "suspected": Rule(
        "unverified", "A leak is possible but not shown", "Keep the scored rows' labels out of this step."
    ),
}

# The remedy, where one cause needs another than its rule gives.
BY_CAUSE = {
    "overlapping-cuts": "Take these rows from those that the other side has left.",
    "copied": "Split first, then copy or augment the training rows only.",
    "line-unknown": "Follow the labels from where they are loaded: only the score may use the scored ones.",
    "filtered-by-errors": "Split first, and drop rows from the training side only.",
    "column-from-label": "Leave this column out of the features, or make it without the target.",
    "search": "Search on the training rows only, or nest it: cross_val_score(search, X, y).",
    "refused": "Write inside the script's folder, or skip the write when PROTOCOL_AUDIT is set.",
    "unreadable-times": "Convert the column to dates in the script, or write it as year-month-day.",
    "labels-from-feature": "Pass the features and labels to protocol_audit.check_function.",
    "needs-probes": "Run without --trace-only.",
    "kin-unsettled": "Keep related rows on one side of the split.",
    "cache-needs-network": "Move that file away and check again.",
    "unguarded-files": "Write by a relative path, or skip this line when PROTOCOL_AUDIT is set.",
    "read-back": "Go on with the data in memory, instead of reading it back.",
}
