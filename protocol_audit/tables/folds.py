"""Rows that are the folds or seeds of one data set, which must never be tested as if they were data sets."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from protocol_audit.errors import Fix, NeedsFlags
from protocol_audit.tables.options import ReadingLog, Rows, each, no_effect, quoted, some
from protocol_audit.tables.titles import SPLIT, role_of

_FOLD_NUMBER = re.compile(r"(\d+)(?:st|nd|rd|th)[ _-]fold|(?:fold|cv)[\s_#=:.-]*(\d+)", re.IGNORECASE)
_SEED = re.compile(r"seed|random.?state", re.IGNORECASE)

MOST_FOLDS = 10
"""More splits than this are taken for repeats of as many folds. A smaller test share narrows every
interval, so it is never assumed."""


def find_splits(records: pd.DataFrame, log: ReadingLog) -> pd.DataFrame:
    """Move names such as ``Fold 1`` from the data sets to the splits."""
    options, names = log.options, list(records["dataset"].unique())
    if options.rows:
        return _as_stated(records, options.rows)
    if options.dataset_column or records["from_run"].any() or len(names) < 2:
        return records
    parts = {name: " ".join(found) for name in names if (found := SPLIT.findall(name))}
    stems = {name: _dataset_in(name) for name in parts}
    counts = Counter(stems.values())
    if len(counts) == len(parts) or 2 * len(parts) <= len(names):
        _assume_datasets(names, log)
        return records
    if others := [name for name in names if name not in parts]:
        raise NeedsFlags(
            f"{some(quoted(parts), 3)} look like the splits of a data set, but {some(quoted(others))} not.",
            Fix("those others are summaries or a hold-out set", each("--exclude", others)),
            Fix("all are separate data sets", ("--rows", "datasets")),
        )
    log.notes.append(
        f"Read {some(quoted(parts), 3)} as splits, and not as data sets. To undo that, pass --rows datasets."
    )
    # What one name alone has beside its split, as "Fold 3 (best)" does, is a remark and no data set.
    ((usual, n_usual),) = counts.most_common(1)
    if n_usual + len(counts) - 1 == len(parts) and n_usual > len(counts):
        stems = dict.fromkeys(stems, usual)
    splits = (records["dataset"].map(parts) + " " + records["split"]).str.strip()
    return records.assign(dataset=records["dataset"].map(stems), split=splits)


def _dataset_in(name: str) -> str:
    """What is left of ``iris_fold_3`` or ``Fold 3 (n = 15)`` without its split and its remarks."""
    rest = re.sub(r"\([^()]*\d[^()]*\)", " ", SPLIT.sub(" ", name))
    return " ".join(rest.strip(" _,.:/()-").split()) or "data"


def _as_stated(records: pd.DataFrame, rows: Rows) -> pd.DataFrame:
    if rows == "datasets":
        names = (records["dataset"] + " " + records["split"]).str.strip()
        return records.assign(dataset=names, split="", split_title="")
    if not records["split"].any():
        return records.assign(dataset="data", split=records["dataset"], split_title=rows)
    if records["dataset"].nunique() > 1:
        raise no_effect("--rows", "the table names both its data sets and their splits")
    return records.assign(split_title=rows)


def _assume_datasets(names: list[str], log: ReadingLog) -> None:
    """Rows that are merely numbered, as 1, 2, 3 or "Pli 1", "Pli 2", could be either."""
    numbered = [re.fullmatch(r"(\D*?)[\s_#-]*(\d+)", name) for name in names]
    stems = {found[1] if found else None for found in numbered}
    numbers = sorted(int(found[2]) for found in numbered if found)
    counting = len(stems) == 1 and numbers in ([*range(len(names))], [*range(1, len(names) + 1)])
    if counting and role_of(stems.pop() or "")[0] != "dataset":
        log.assumptions.append(
            "The rows are only numbered, and are taken to be separate data sets. If they are the folds or "
            "seeds of one, these tests overstate the evidence: pass --rows folds or --rows seeds."
        )


def settle_test_share(records: pd.DataFrame, log: ReadingLog) -> float | None:
    """The share of the rows that each split tests on. None unless these are the splits of one data set."""
    n_splits = records["split"].nunique()
    if records["dataset"].nunique() > 1 or n_splits < 2:
        return None
    log.used.add("test_share")
    words = " ".join([*records["split_title"].unique(), *records["split_name"].unique()])
    seeds_only = bool(_SEED.search(words)) and not re.search(r"(?i)fold|split|resample", words)
    if seeds_only or (re.search(r"(?i)run|trial|rep|iter", words) and "fold" not in words.lower()):
        log.assumptions.append(
            f"If the {n_splits} {'seeds' if seeds_only else 'runs'} share one split, they show only how "
            "training varies. Seeds on one split say nothing about other data: a difference that holds "
            "for every seed may vanish on another test set."
        )
    if stated := log.options.test_share:
        return stated
    if share := _share_in_table(records):
        return share
    n_folds = min(_count_folds(records) or n_splits, MOST_FOLDS)
    log.assumptions.append(
        f"Each split is assumed to test on 1/{n_folds} of the rows, as in {n_folds}-fold cross-validation. "
        "If it is another share, state it with --test-share: a larger one widens the intervals."
    )
    return 1 / n_folds


def _share_in_table(records: pd.DataFrame) -> float | None:
    """From both sizes, or from one that is a fraction, as scikit-learn's `test_size` may be."""
    train, test = records["n_train"].mean(), records["n_test"].mean()
    for share in (test / (train + test), test, 1 - train):
        if np.isfinite(share) and 0 < share < 1:
            return float(share)
    return None


def _count_folds(records: pd.DataFrame) -> int:
    """Within one repeat. Zero unless the folds have numbers of their own."""
    numbers = {*records["fold"]} - {""}
    if not numbers:
        found = map(_FOLD_NUMBER.search, records["split_name"].unique())
        numbers = {int(match[1] or match[2]) for match in found if match}
    return len(numbers) if len(numbers) > 1 else 0
