"""Finds the scored rows by experiment, where they could not be followed through the code.

Run k changes the label of every row whose number has bit k set. The runs in which a scored label changes
spell that row's number. The probes that follow check the answer, since they know what labels to expect.
"""

import numpy as np

from protocol_audit.checks.judge.comparison import differs
from protocol_audit.checks.judge.experiments import Run, contrary
from protocol_audit.checks.records import TABLE_SHIFT, Array, Change, Column, Labels, Rows, Trace


def locate(trace: Trace, run: Run) -> None:
    """Fill in the rows of the trace's evaluations and leave those that cannot be decoded as they are."""
    columns = list({column.table: column for column in trace.targets}.values())
    lost = {e.moment: e for e in trace.evaluations if not e.labels.columns and e.predictions is not None}
    starts = np.cumsum([1, *(len(column.values) for column in columns)])
    codes = {moment: np.zeros(len(e.labels.values), np.int64) for moment, e in lost.items()}
    donors = [contrary(column.values) for column in columns]
    for bit in range(int(starts[-1]).bit_length()):
        chosen = [
            np.flatnonzero((start + np.arange(len(d))) >> bit & 1)
            for start, d in zip(starts, donors, strict=False)
        ]
        changes = tuple(Change(c, at, d[at]) for c, at, d in zip(columns, chosen, donors, strict=True))
        seen = {e.moment: e.labels.values for e in run(changes).evaluations}
        for moment in list(codes):
            if moment in seen and seen[moment].shape == codes[moment].shape:
                codes[moment] |= differs(lost[moment].labels.values, seen[moment]).astype(np.int64) << bit
            else:
                del codes[moment]
        if not codes:
            return
    for moment, code in codes.items():
        if code.min() >= 1 and code.max() < starts[-1] and len(np.unique(code)) > len(code) / 2:
            lost[moment].labels = _decoded(lost[moment].labels, code, columns, starts)


def _decoded(labels: Labels, code: Rows, columns: list[Column], starts: Array) -> Labels:
    owner = np.searchsorted(starts, code, side="right") - 1
    tables = np.array([column.table for column in columns], np.int64)
    rows = (tables[owner] << TABLE_SHIFT) + code - starts[owner]
    return Labels(labels.values, rows, tuple(columns[at] for at in np.unique(owner)), exact=True)
