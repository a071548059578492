"""What is odd about a data set's splits."""

from collections.abc import Iterator, Sequence
from hashlib import sha256

import numpy as np
import pandas as pd

from protocol_audit.datasets.dataset import Dataset


def split_warnings(datasets: Sequence[Dataset]) -> Iterator[str]:
    """Sentences on repeated splits, and on what stands on the wrong side of one."""
    if repeats := [text for dataset in datasets if (text := _repeats(dataset))]:
        yield (
            f"Some splits are repeated: {'; '.join(repeats)}. All are kept, so those standard errors are a "
            "little too small."
        )
    for dataset in datasets:
        yield from _misplaced(dataset)


def _repeats(dataset: Dataset) -> str:
    first_seen: dict[bytes, int] = {}
    example = ""
    for number, split in enumerate(dataset.splits, start=1):
        content = b"|".join(np.sort(side).tobytes() for side in split)
        if (first := first_seen.setdefault(sha256(content).digest(), number)) != number:
            example = example or f"split {number} repeats split {first}"
    return example and f"{dataset.name} has {len(first_seen)} distinct of {len(dataset.splits)} ({example})"


def _misplaced(dataset: Dataset) -> Iterator[str]:
    total = len(dataset.splits)
    if not dataset.regression:
        classes = pd.factorize(dataset.y)[0]
        if unseen := sum(not np.isin(classes[test], classes[train]).all() for train, test in dataset.splits):
            yield (
                f"{dataset.name}: {unseen} of its {total} splits test on a class that they do not train on. "
                "Merge or remove the rarest classes."
            )
    shared_rows = [int(np.isin(test, train).sum()) for train, test in dataset.splits]
    if any(shared_rows):
        yield (
            f"{dataset.name}: {np.count_nonzero(shared_rows)} of its {total} splits have rows on both sides "
            f"(up to {max(shared_rows)}), so even the internal protocol tests on rows that it trained on. "
            "Mend the splits."
        )
    if dataset.groups is not None:
        groups = pd.factorize(dataset.groups)[0]
        if torn := sum(np.isin(groups[test], groups[train]).any() for train, test in dataset.splits):
            yield (
                f"{dataset.name}: {torn} of its {total} splits have a group on both sides, which flatters "
                "every protocol. Use a splitter that keeps groups whole."
            )


def twin_share(dataset: Dataset) -> float | None:
    """The share of test rows that equal another row of their training set, target included.

    None where the features are no plain table.
    """
    if not isinstance(dataset.X, np.ndarray | pd.DataFrame) or dataset.X.ndim != 2:
        return None
    table = pd.DataFrame(dataset.X).reset_index(drop=True)
    try:
        hashes = pd.util.hash_pandas_object(pd.concat([table, pd.Series(dataset.y)], axis=1), index=False)
    except TypeError:  # cells that hold lists
        return None
    pattern = pd.factorize(hashes)[0]
    return float(np.mean([np.isin(pattern[test], pattern[train]).mean() for train, test in dataset.splits]))
