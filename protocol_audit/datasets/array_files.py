"""Readers for files that hold arrays and their splits: `.npz`, and Rätsch's `benchmarks.mat`."""

from typing import IO, Any

import numpy as np
import pandas as pd
from scipy.io import loadmat

from protocol_audit.datasets.dataset import Split
from protocol_audit.datasets.source import Raw
from protocol_audit.datasets.splitting import as_splits
from protocol_audit.errors import AuditError


def read_npz(stored: IO[bytes], name: str) -> Raw:
    with np.load(stored, allow_pickle=False) as file:
        arrays = {key.lower(): file[key] for key in file.files}
    if not {"x", "y"} <= arrays.keys() or ("train" in arrays) != ("test" in arrays):
        raise AuditError(
            f"it holds the arrays {sorted(arrays)}. Save 'x' (rows × features) and 'y' and, for fixed "
            "splits, both 'train' and 'test' (one row of 0-based indices per split)."
        )
    splits = _stored_splits(arrays["train"], arrays["test"], len(arrays["x"])) if "train" in arrays else ()
    return Raw(name, arrays["x"], arrays["y"], splits, arrays.get("groups"))


def read_mat(stored: IO[bytes]) -> list[Raw]:
    structs = {
        name: value[0, 0]
        for name, value in loadmat(stored).items()
        if isinstance(value, np.ndarray) and value.dtype.names and value.shape == (1, 1)
    }
    fields = {"x", "t", "train", "test"}
    incomplete = [name for name, struct in structs.items() if not fields <= set(struct.dtype.names)]
    if incomplete or not structs:
        raise AuditError(
            f"{f'the struct {incomplete[0]!r} is incomplete' if incomplete else 'it holds no struct'}. "
            "Each data set must be a struct with the fields x, t, train and test, as in benchmarks.mat."
        )
    return [_from_patterns(name, struct) for name, struct in structs.items()]


def _stored_splits(train: Any, test: Any, n_rows: int) -> tuple[Split, ...]:
    train, test = np.atleast_2d(train), np.atleast_2d(test)
    if len(train) != len(test):
        raise AuditError(
            f"'train' has {len(train)} rows and 'test' has {len(test)}. Each needs one row per split."
        )
    return as_splits(zip(train, test, strict=True), n_rows)


def _from_patterns(name: str, struct: Any) -> Raw:
    """Give every use of a pattern a row of its own.

    The file lists each distinct pattern once, so an index on both sides of a split means two
    identical rows, not one row that leaks.
    """
    patterns, labels = struct["x"], struct["t"].ravel()
    train, test = (struct[side].astype(np.float64) - 1 for side in ("train", "test"))
    if min(train.min(), test.min()) < 0 or max(train.max(), test.max()) >= len(patterns):
        raise AuditError(f"the splits of {name!r} must count its rows from 1 to {len(patterns)}, and do not.")
    splits = _stored_splits(train, test, len(patterns))
    uses = [np.concatenate(split) for split in splits]
    copies = np.max([np.bincount(used, minlength=len(patterns)) for used in uses], axis=0).clip(min=1)
    first_copy = np.cumsum(copies) - copies
    random = np.random.RandomState(0)
    row_splits = []
    for split, used in zip(splits, uses, strict=True):
        # Identical rows are interchangeable: deal them at random, or training would always get the first.
        dealt = pd.Series(used).sample(frac=1, random_state=random)
        rows = (first_copy[used] + dealt.groupby(dealt).cumcount().sort_index().to_numpy()).astype(np.int32)
        row_splits.append(Split(rows[: len(split.train)], rows[len(split.train) :]))
    return Raw(name, patterns.repeat(copies, axis=0), labels.repeat(copies), tuple(row_splits))
