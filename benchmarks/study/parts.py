"""What every part of the study hands to the report."""

from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from protocol_audit.report.document import Figure
from protocol_audit.report.result import build_result
from study.columns import table_of


class Claim(NamedTuple):
    statement: str
    published: str
    ours: str
    holds: bool


@dataclass
class Part:
    title: str
    blocks: list = field(default_factory=list)
    claims: list = field(default_factory=list)
    tables: dict = field(default_factory=dict)

    def add_table(self, title, columns):
        self.tables[title] = columns
        self.blocks.append(table_of(title, columns))

    def add_diagram(self, name, caption, result, comparison="reference"):
        self.blocks.append(Figure(name, caption, lambda: result.plot(comparison).figure))


def ranked(scores, methods):
    """The honest comparison of just these methods."""
    return build_result(scores[scores["method"].isin(methods) & (scores["protocol"] == "internal")])


def ranked_as_published(**columns_by_protocol):
    """The same statistics on the published means."""
    rows = [
        {"dataset": dataset, "method": column.name, "protocol": protocol, "score": mean}
        for protocol, columns in columns_by_protocol.items()
        for column in columns
        for dataset, mean in column.theirs["mean"].items()
    ]
    return build_result(pd.DataFrame(rows).assign(split=1, metric="error (%)", higher_is_better=False))


def outcome(comparison):
    """Mean ranks, best first, and the p-value of the comparison's first test."""
    ranks = ", ".join(f"{label.split(' (')[0]} {rank:.2f}" for label, rank in comparison.ranks.items())
    p = comparison.friedman.p if comparison.friedman else comparison.pairs[0].p
    return f"{ranks}; p = {p:.2g}"
