"""The section of critical-difference diagrams."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import partial

from protocol_audit.report import phrases
from protocol_audit.report.document import Block, Details, Figure, Paragraph, Section, Table
from protocol_audit.report.figures.comparison import comparison_figure, is_matrix
from protocol_audit.report.scores.report import FLAGS, Report
from protocol_audit.report.wording import count, sentences
from protocol_audit.stats import Comparison

MOST_OPEN = 4
MOST_LISTED = 60


def drawn_comparisons(report: Report) -> dict[str, Comparison]:
    """By the name of its figure, the most important first. Large diagrams are slow, so they are fewer."""
    if report.on_splits:  # ranks on a few data sets only repeat the order of the means
        return {}
    measured = {(bias.method, bias.protocol) for bias in report.measured_bias}
    worth_it = [each for each in report.by_importance if _is_worth_drawing(report, each, measured)]
    chosen = worth_it[: 10 if len(report.methods) <= 12 else 4]
    if report.reference and all(comparison.role != "reference" for comparison in chosen):
        chosen.append(report.reference)
    names = file_names("diagram", (comparison.id for comparison in chosen))
    return {names[comparison.id]: comparison for comparison in chosen}


def _is_worth_drawing(report: Report, comparison: Comparison, measured: Collection[tuple[str, str]]) -> bool:
    if comparison.method and (comparison.method, comparison.protocol) not in measured:
        return False
    if len(report.analysis.datasets) == 1:
        return comparison.role in ("reference", "self")
    # Without a verdict, a method against itself only repeats the forest plot.
    repeats_forest = comparison.role == "self" and not comparison.pairs[0].verdict
    return not (report.reference and repeats_forest)


def diagrams_section(report: Report) -> Section:
    drawn = drawn_comparisons(report)
    figures = [
        Figure(
            name,
            _caption(report, comparison, explain=not number),
            partial(comparison_figure, report, comparison),
        )
        for number, (name, comparison) in enumerate(drawn.items())
    ]
    n_open = min(max(1, sum(map(_is_flagged, drawn.values()))), MOST_OPEN)
    blocks: list[Block] = [*figures[:n_open]]
    if folded := figures[n_open:]:
        blocks.append(Details(count(len(folded), "more diagram"), folded))
    if len(report.analysis.comparisons) > 1 and len(report.analysis.datasets) > 1:
        blocks.append(_overview(report))
        if len(drawn) < len(report.analysis.comparisons):
            blocks.append(
                Paragraph("Not every comparison is drawn here. In Python, result.plot(id) draws any.")
            )
    return Section("Diagrams", blocks)


def _is_flagged(comparison: Comparison) -> bool:
    return any(pair.verdict in FLAGS for pair in comparison.pairs)


def _caption(report: Report, comparison: Comparison, explain: bool) -> str:
    datasets = count(comparison.n_datasets, "data set")
    if is_matrix(comparison):
        return f"{comparison.name}: every pair over {datasets}, the best methods first."
    where = ", below the axis, and the reference above it" if report.reference_for(comparison) else ""
    parts = [f"{comparison.name}: mean ranks over {datasets}{where}."]
    if len(comparison.ranks) == 2:
        parts.append("Beside them is the difference on each data set.")
    elif explain and not phrases.is_untested(comparison):
        parts.append(_meaning_of_bars(comparison))
    return sentences(*parts)


def _meaning_of_bars(comparison: Comparison) -> str:
    if control := comparison.control:
        return (
            f"A bar marks the methods that the {phrases.name_of_control_test(control)} cannot tell from it."
        )
    text = f"The methods that a bar marks do not differ by the {phrases.name_of_test(comparison)}."
    if comparison.critical_difference:
        text += " A pair differs if Friedman's test rejects and its ranks are at least CD apart."
    return text


def _overview(report: Report) -> Table:
    comparisons = report.by_importance[:MOST_LISTED]
    rows = []
    for comparison in sorted(comparisons, key=lambda comparison: comparison.role != "reference"):
        verdicts = Counter(pair.verdict for pair in comparison.pairs if pair.verdict)
        rows.append(
            [
                comparison.name,
                comparison.id,
                "too few data sets"
                if phrases.is_untested(comparison)
                else phrases.omnibus(comparison, report.alpha),
                f"{sum(pair.significant for pair in comparison.pairs):,}",
                ", ".join(f"{n:,} {verdict}" for verdict, n in sorted(verdicts.items())) or phrases.ABSENT,
            ]
        )
    caption = sentences(
        "Every comparison. Methods that a comparison does not name are as in the reference.",
        phrases.shown_of(len(rows), len(report.analysis.comparisons), "comparisons"),
    )
    strong = {(row, 4) for row, cells in enumerate(rows) if any(flag in cells[4] for flag in FLAGS)}
    return Table(["Comparison", "id", "Test", "Significant pairs", "Verdicts"], rows, caption, strong)


def file_names(prefix: str, names: Iterable[str]) -> dict[str, str]:
    """By name, a stem that suits any file system and LaTeX, and that no other name has in any letter case."""
    stems: dict[str, str] = {}
    taken = set()
    for name in names:
        stem = base = "-".join([prefix, *re.findall("[A-Za-z0-9]+", name)])[:80]
        number = 1
        while stem.casefold() in taken:
            number += 1
            stem = f"{base}-{number}"
        taken.add(stem.casefold())
        stems[name] = stem
    return stems
