"""Findings about the table as a whole: its protocols, its size, its scales and its pairing."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from protocol_audit.findings import Finding
from protocol_audit.scores import REFERENCE
from protocol_audit.stats.bias_messages import describe_untested
from protocol_audit.stats.bias_results import Bias
from protocol_audit.stats.layout import Layout, is_suspect
from protocol_audit.stats.pair_findings import bias_evidence
from protocol_audit.stats.ranking import typical_sizes
from protocol_audit.stats.results import Comparison
from protocol_audit.stats.table import Table
from protocol_audit.stats.wording import listed, number, shortfall


def protocol_findings(layout: Layout) -> Iterator[Finding]:
    """What cannot be audited, for want of the same method under the reference protocol."""
    methods: dict[str, list[str]] = {}
    for column in layout.base:
        methods.setdefault(layout.keys[column].protocol, []).append(layout.keys[column].method)
    if layout.mixed.any():
        parts = "; ".join(
            f"{protocol or 'not declared'}: {listed(names)}" for protocol, names in methods.items()
        )
        yield Finding(
            "mixed-protocols",
            f"The table compares columns from different or unknown protocols ({parts}). A difference between "
            "them may come from the protocol and not from the method, and the table alone cannot tell which.",
            comparison="reference",
            evidence={"protocols": methods},
        )
    elif is_suspect(protocol := next(iter(methods))):
        yield Finding(
            "warning",
            f"Every column is under {protocol} and none under {REFERENCE}, so the bias of {protocol} "
            f"cannot be measured{', and it need not be the same for each method' * (len(layout.base) > 1)}. "
            f"Add the scores under {REFERENCE}.",
            protocol=protocol,
        )
    elif len(layout.keys) == 1:
        yield Finding(
            "warning",
            f"There are scores only for {layout.keys[0].label}, so there is nothing to compare. "
            "Add another method, or the same one under another protocol.",
        )


def too_few_for_bias(
    biases: Iterable[Bias], table: Table, layout: Layout, alpha: float, seen: Mapping[str, float]
) -> Iterator[Finding]:
    """One warning for each protocol. `biases` are in the order of the layout's twins."""
    untested: dict[tuple[str, int, int], list[Bias]] = {}
    for bias, twin in zip(biases, layout.twins, strict=True):
        if not bias.testable and not bias.unchanged:
            needed = layout.datasets_needed(twin, alpha)
            untested.setdefault((bias.protocol, len(bias.datasets), needed), []).append(bias)
    for (protocol, n, needed), alike in untested.items():
        evidence = {bias.method: bias_evidence(bias) for bias in alike}
        yield Finding(
            "warning",
            describe_untested(alike, table, alpha, needed, seen.get(protocol)),
            protocol=protocol,
            evidence={"n_datasets": n, "needed": needed, "bias": evidence},
        )


def too_few_to_compare(reference: Comparison, needed: int) -> Finding:
    return Finding(
        "warning",
        "There are too few data sets to test the differences between methods: "
        f"{shortfall(reference.n_datasets, needed)}. The ranks only describe these scores.",
        comparison=reference.id,
        evidence={"n_datasets": reference.n_datasets, "needed": needed},
    )


def scale_findings(table: Table) -> Iterator[Finding]:
    if table.commensurable:
        return
    if len(table.metrics) > 1:
        cause = f"The data sets have different metrics ({listed(table.metrics)})."
    else:
        sizes = typical_sizes(table.values)
        cause = f"Scores are on different scales, from about {number(sizes.min())} to {number(sizes.max())}."
    yield Finding(
        "warning",
        f"{cause} Ranks, Friedman's test and Nemenyi's are unaffected, but the data sets with the largest "
        "scores weigh most in means, break-even biases and signed-rank tests. A metric without units, such "
        "as R², avoids this.",
    )


def pairing_findings(table: Table) -> Iterator[Finding]:
    unpaired = [
        name
        for name, splits, means in zip(table.datasets, table.splits, table.values, strict=True)
        if np.isnan(splits[:, np.isfinite(means)]).any()
    ]
    if unpaired:
        yield Finding(
            "warning",
            f"On {listed(unpaired)} the columns do not all have the same splits. Each mean is over the "
            "column's own splits, and two columns whose splits differ get no paired standard error.",
            evidence={"datasets": unpaired},
        )
