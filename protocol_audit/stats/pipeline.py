"""From the scores table to an `Analysis`."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from protocol_audit.errors import AuditError
from protocol_audit.findings import FLAGS, Finding, warning
from protocol_audit.known_tests import Correction, Test
from protocol_audit.stats.aggregates import MOST_AGGREGATED, aggregates
from protocol_audit.stats.analysis import Analysis, Claim, Missing, MissingCells
from protocol_audit.stats.bias import Redrawn, measure_bias, redrawn_biases
from protocol_audit.stats.break_even import break_evens
from protocol_audit.stats.claims import answer, pose
from protocol_audit.stats.comparisons import Comparer
from protocol_audit.stats.effect_sizes import effect_sizes
from protocol_audit.stats.findings import (
    PairFindings,
    cut_findings,
    pairing_findings,
    protocol_findings,
    scale_findings,
    too_few_for_bias,
    too_few_to_compare,
)
from protocol_audit.stats.firmness import measure_firmness
from protocol_audit.stats.layout import Layout
from protocol_audit.stats.missing import resolve_missing
from protocol_audit.stats.options import (
    check_effect,
    check_options,
    check_table,
    find_control,
    find_highlighted,
)
from protocol_audit.stats.other_tests import other_tests
from protocol_audit.stats.results import Bias, Column, Comparison, MeasuredBias
from protocol_audit.stats.table import Key, Table, read_scores, tidy
from protocol_audit.stats.variants import observed
from protocol_audit.stats.verdicts import DatasetEvidence


def analyse(
    scores: pd.DataFrame,
    *,
    alpha: float = 0.05,
    test: Test = "nemenyi",
    correction: Correction | None = None,
    margin: float | None = None,
    control: str | None = None,
    highlight: str | Sequence[str] = (),
    seed: int = 0,
    averaged: pd.DataFrame | None = None,
    averaged_draws: Mapping[str, int] | None = None,
    single_draw: Collection[str] = (),
    redraws: pd.DataFrame | None = None,
    claims: Iterable[Claim] = (),
    bias_from: Sequence[MeasuredBias] | None = None,
    missing: Missing | None = None,
    firmness: bool = True,
) -> Analysis:
    """Rank and test the columns of a scores table, measure each protocol's bias, and give the verdicts.

    Args:
        scores: As `protocol_audit.scores` describes.
        alpha: The level of every test; intervals have level 1 − alpha.
        test: What decides a pair: a name in `known_tests.TESTS`.
        correction: For the number of pairs; Holm's by default. It turns Nemenyi's test into Dunn's.
        margin: The largest difference that does not matter, in the units of the scores.
        control: A method or label to set every other column against as well.
        highlight: Methods or labels for the figures to point out.
        seed: For the altered tables that measure firmness, and for the bootstrap. No verdict depends on it.
        averaged: `dataset, method, protocol, split, score`, averaged over draws of the selection, for
            protocols that rest on one. Bias is tested on these.
        averaged_draws: By protocol, the number of draws in that average, if they are fewer than the splits.
            The test then allows for the skew that remains.
        single_draw: Protocols, beside those known by name, that reuse one selection on every split.
            Without `averaged` scores, their test allows for skew.
        redraws: `dataset, method, protocol, draw, split, score` with other groups of selections.
        claims: A paper's claims, to be answered.
        bias_from: Biases of an earlier run, to hold break-even biases against.
        missing: What to do about cells without a score.
        firmness: False saves the time of measuring it, and of trying the other tests.
    """
    rule = check_options(alpha, test, missing, correction, margin)
    scores = tidy(scores, "scores", "higher_is_better")
    averaged = None if averaged is None or averaged.empty else tidy(averaged, "averaged")
    table = read_scores(scores, averaged, single_draw, averaged_draws or {})
    table, gaps = resolve_missing(table, missing, rule)
    layout = Layout.of(table)
    check_effect(test, correction, margin, n_methods=len(layout.base), n_datasets=len(table.datasets))
    check_table(table, layout, rule, control)
    questions, highlighted = pose(claims, layout), find_highlighted(highlight, layout)
    evidence = DatasetEvidence(layout, observed(table), rule)
    redrawn: Redrawn = {}
    if redraws is not None and not redraws.empty:
        redrawn = redrawn_biases(scores, tidy(redraws, "redraws", "draw"), table.sign)
    biases = _biases(table, evidence, redrawn)

    comparer = Comparer(table, evidence, None if control is None else find_control(control, layout))
    decided = {plan: [matrix[0] for matrix in evidence.codes(plan)] for plan in layout.plans}
    found = {plan: codes for plan, (codes, _) in decided.items()}
    firm = measure_firmness(table, evidence, found if firmness else {}, seed)
    comparisons = tuple(
        comparer.compare(plan, codes, beats, firm.of.get(plan.id, {}))
        for plan, (codes, beats) in decided.items()
    )
    reference = comparisons[0] if len(layout.base) > 1 else None
    break_even, unpriced = break_evens(comparer, reference, bias_from or ()) if reference else ((), 0)

    findings, unlisted = PairFindings(evidence, comparisons, biases, break_even).listed()
    findings = _with_table_findings(findings, comparer, reference, biases, gaps)
    findings += cut_findings(unlisted, unpriced, firm.skipped)

    kept = set(table.datasets)
    datasets = tuple(name for name in scores["dataset"].unique() if name in kept)
    return Analysis(
        metric=table.metric,
        unit=table.unit,
        higher_is_better=table.higher_is_better,
        alpha=alpha,
        test=rule.test,
        commensurable=table.commensurable,
        datasets=datasets,
        columns=_columns(table, scores, datasets),
        comparisons=comparisons,
        bias=tuple(biases.values()),
        findings=tuple(findings),
        break_even=break_even,
        answers=tuple(answer(question, comparisons) for question in questions),
        missing=gaps,
        draws=firm.draws,
        correction=correction,
        margin=rule.margin,
        highlighted=highlighted,
        other_tests=other_tests(table, evidence, found, reference, highlighted)
        if reference and firmness
        else None,
        effect_sizes=effect_sizes(table, reference, alpha, highlighted) if reference else (),
        aggregates=aggregates(table, reference.leading(MOST_AGGREGATED, highlighted), alpha, seed)
        if reference
        else None,
    )


def _with_table_findings(
    of_pairs: Sequence[Finding],
    comparer: Comparer,
    reference: Comparison | None,
    biases: Mapping[str, Bias],
    gaps: MissingCells | None,
) -> list[Finding]:
    """The flags come first, then mixed protocols, the other verdicts and the warnings."""
    table, layout = comparer.table, comparer.evidence.layout
    n_flags = sum(finding.kind in FLAGS for finding in of_pairs)
    overall = list(protocol_findings(layout))
    findings = [
        *of_pairs[:n_flags],
        *(finding for finding in overall if finding.kind != "warning"),
        *of_pairs[n_flags:],
        *(finding for finding in overall if finding.kind == "warning"),
        *too_few_for_bias(biases.values(), layout, comparer.evidence.alpha),
    ]
    if reference and not reference.testable:
        findings.append(too_few_to_compare(reference, comparer.needed(layout.plans[0])))
    if gaps:
        findings.append(warning("missing-cells", changes_verdict=gaps.changes_verdict))
    return [*findings, *scale_findings(table), *pairing_findings(table)]


def _biases(table: Table, evidence: DatasetEvidence, redrawn: Redrawn) -> dict[str, Bias]:
    """By the audited column's label, in the order of the layout's twins."""
    biases = {}
    for number, twin in enumerate(evidence.layout.twins):
        label = table.labels[twin.column]
        if np.isnan(evidence.biases[0, number]).all():
            raise AuditError(
                f"{label} and {table.labels[twin.reference]} have no data set in common, so no bias can be "
                "measured. Check that the data sets have the same names under both protocols."
            )
        biases[label] = measure_bias(table, evidence, number, redrawn)
    return biases


def _columns(table: Table, scores: pd.DataFrame, datasets: Sequence[str]) -> tuple[Column, ...]:
    """In the order of the scores table. The standard error is over splits, or else as printed."""
    errors = table.errors.copy()
    for row, splits in enumerate(table.splits):
        counts = np.isfinite(splits).sum(axis=0)
        if (several := counts > 1).any():
            errors[row, several] = np.nanstd(splits[:, several], axis=0, ddof=1) / np.sqrt(counts[several])
    rows, names = pd.Index(table.datasets).get_indexer(datasets), np.array(datasets, dtype=object)

    def by_dataset(cells: np.typing.NDArray[np.float64]) -> dict[str, float]:
        known = np.isfinite(cells)
        return dict(zip(names[known], cells[known].tolist(), strict=True))

    position = {key: index for index, key in enumerate(table.keys)}
    keys = [Key(*names) for names in scores[["method", "protocol"]].drop_duplicates().to_numpy()]
    return tuple(
        Column(
            key.method,
            key.protocol,
            by_dataset(table.sign * table.values[rows, position[key]] + 0.0),
            by_dataset(errors[rows, position[key]]),
        )
        for key in keys
        if key in position
    )
