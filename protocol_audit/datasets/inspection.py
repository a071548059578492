"""What is odd about a data set's splits."""

from collections.abc import Iterator
from hashlib import sha256

import numpy as np
import pandas as pd

from protocol_audit.datasets.dataset import Dataset


def split_warnings(dataset: Dataset) -> Iterator[str]:
    """Sentences on repeated splits, and on rows or groups that stand on both sides of one."""
    total = len(dataset.splits)
    first_seen: dict[bytes, int] = {}
    repeats = []
    for number, split in enumerate(dataset.splits, start=1):
        content = b"|".join(np.sort(side).tobytes() for side in split)
        if (first := first_seen.setdefault(sha256(content).digest(), number)) != number:
            repeats.append((number, first))
    if repeats:
        yield (
            f"{dataset.name}: only {total - len(repeats)} of its {total} splits are distinct (split"
            f" {repeats[0][0]} repeats split {repeats[0][1]}). All are kept, so its standard errors are a"
            " little too small."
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
