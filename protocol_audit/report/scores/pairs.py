"""The tests in full: all methods together, every pair, and every method against a control."""

from collections.abc import Sequence
from functools import partial

from protocol_audit.report import phrases
from protocol_audit.report.document import Block, Details, Figure, Paragraph, Section, Table
from protocol_audit.report.figures.comparison import is_matrix
from protocol_audit.report.figures.matrix import matrix_figure
from protocol_audit.report.scores.report import Report
from protocol_audit.report.wording import capitalised, listed, p_value, sentences, share
from protocol_audit.stats import Comparison, Control, Pair

MOST_PAIRS = 200
LONGEST_OPEN = 28
MOST_COMPARISONS = 20


def pairs_section(report: Report) -> Section:
    blocks: list[Block] = []
    if report.reference:
        blocks += _tests(report, report.reference)
    others = [comparison for comparison in report.by_importance if comparison.role != "reference"]
    # On one data set the bias table says all there is to say of these.
    if len(report.analysis.datasets) > 1:
        blocks += [Details(other.name, _tests(report, other)) for other in others[:MOST_COMPARISONS]]
        if cut := phrases.shown_of(MOST_COMPARISONS, len(others), "audited comparisons"):
            blocks.append(Paragraph(cut))
    return Section("Tests", blocks)


def _friedman_sentence(comparison: Comparison, alpha: float) -> str:
    test = comparison.friedman
    if test is None:
        return ""
    f = "is infinite" if test.f is None else f"= {test.f:.2f}, {p_value(test.f_p, alpha)}"
    return (
        f"The Friedman test, corrected for ties, {'rejects' if test.rejects else 'does not reject'} equal "
        f"performance at α = {alpha:g} (χ²({test.df}) = {test.statistic:.2f}, {p_value(test.p, alpha)}; "
        f"Iman–Davenport F({test.f_df[0]}, {test.f_df[1]}) {f})."
    )


def omnibus_sentence(comparison: Comparison, alpha: float) -> str:
    """Of the test that must reject before any pair counts. Empty if there is none."""
    test = comparison.omnibus
    if test is None:
        return ""
    if test.name == "Friedman":
        return _friedman_sentence(comparison, alpha)
    symbol = f"{'F' if len(test.df) == 2 else 'χ²'}({', '.join(map(str, test.df))})"
    value = "is infinite" if test.statistic is None else f"= {test.statistic:.2f}"
    return (
        f"The {test.name} test {'rejects' if test.rejects else 'does not reject'} equal performance at "
        f"α = {alpha:g} ({symbol} {value}, {p_value(test.p, alpha)})."
    )


def _tests(report: Report, comparison: Comparison) -> list[Block]:
    tables: list[Block] = [_pairs(report, comparison), *_firmness(report, comparison)]
    if len(comparison.pairs) > LONGEST_OPEN and comparison.role == "reference":
        tables = [Details("Pair by pair", tables)]
    # Beside the audited comparisons, which are folded under their names, the reference needs its own.
    name = f"{comparison.name}." if comparison.role == "reference" and report.audited else ""
    blocks: list[Block] = [
        Paragraph(sentences(name, _procedure(report, comparison), _margin(report, comparison)))
    ]
    if has_own_matrix(comparison):
        caption = "Every method against every other, the best first."
        blocks.append(Figure("matrix", caption, partial(matrix_figure, report, comparison)))
    blocks += tables
    if comparison.control:
        blocks.append(_control(comparison.control, report.alpha))
    return blocks


def has_own_matrix(comparison: Comparison) -> bool:
    """Whether a matrix is drawn besides the diagram. Where it stands in for the diagram, once is enough."""
    several = len(comparison.ranks) > 2 and not phrases.is_untested(comparison)
    return comparison.role == "reference" and several and not is_matrix(comparison)


def _procedure(report: Report, comparison: Comparison) -> str:
    if phrases.is_untested(comparison):
        return "There are too few data sets to test, so the differences only describe these scores."
    name = phrases.name_of_test(comparison)
    if comparison.test == "bayes":
        return (
            f"The {name} decides: a method wins if it is better with a probability of at least "
            f"{1 - report.alpha:g}. That limits no error rate, so Wilcoxon's test with Holm's "
            "correction has to agree."
        )
    if comparison.omnibus is None:
        return f"The two-sided {name} decides."
    if not comparison.omnibus.rejects:
        follows = "So no pair is significant, whatever its own p-value."
    elif distance := comparison.critical_difference:
        follows = f"The {name} then decides each pair, with a critical difference of {distance:.2f}."
    else:
        follows = f"The {name} then decides each pair."
    return sentences(omnibus_sentence(comparison, report.alpha), _without_ties(comparison), follows)


def _without_ties(comparison: Comparison) -> str:
    """Papers mostly print Friedman's statistic without the correction."""
    test = comparison.friedman
    if test is None or comparison.omnibus is None or comparison.omnibus.name != "Friedman":
        return ""
    uncorrected = f"{test.uncorrected:.2f}"
    return "" if uncorrected == f"{test.statistic:.2f}" else f"Without the correction, χ² is {uncorrected}."


def _margin(report: Report, comparison: Comparison) -> str:
    if comparison.pairs[0].equivalence_p is None:
        return ""
    corrected = ", after Holm's correction," if len(comparison.pairs) > 1 else ""
    return (
        f"A pair is equivalent if two one-sided signed-rank tests{corrected} put its difference within "
        f"±{report.analysis.margin:g}. A significant difference can be that small too."
    )


def _shown(pairs: Sequence[Pair]) -> list[Pair]:
    """Those with a verdict first; otherwise as they come, which is by rank."""
    return sorted(pairs, key=lambda pair: pair.verdict in (None, "confirmed"))[:MOST_PAIRS]


def _pairs(report: Report, comparison: Comparison) -> Table:
    pairs = _shown(comparison.pairs)
    columns = {
        "Method": [pair.better for pair in pairs],
        "Against": [pair.worse for pair in pairs],
        "Rank gap": [phrases.fixed(pair.rank_gap) for pair in pairs],
        f"Mean difference{report.unit_note}": [phrases.cell(pair.mean_difference) for pair in pairs],
        "Wins / ties / losses": [f"{pair.wins} / {pair.ties} / {pair.losses}" for pair in pairs],
    }
    columns |= _test_columns(report, comparison, pairs)
    if not phrases.is_untested(comparison):
        columns["Outcome"] = [_outcome(pair) for pair in pairs]
    caption = sentences(
        "A positive difference favours the first of the pair. Wins, ties and losses count data sets.",
        phrases.shown_of(len(pairs), len(comparison.pairs), "pairs, those of the best methods"),
    )
    strong = {(row, len(columns) - 1) for row, pair in enumerate(pairs) if pair.significant}
    return Table(list(columns), list(zip(*columns.values(), strict=True)), caption, strong)


def _test_columns(report: Report, comparison: Comparison, pairs: Sequence[Pair]) -> dict[str, list[str]]:
    if any(pair.bayes for pair in pairs):
        chances = phrases.probability_columns([pair.bayes for pair in pairs], report.analysis)
        return chances | {"Wilcoxon–Holm p": [phrases.bare_p(pair.p, report.alpha) for pair in pairs]}
    if phrases.is_untested(comparison):
        return {}
    p: dict[str, list[float | None]] = {}
    if comparison.test in ("nemenyi", "wilcoxon") and comparison.correction in (None, "holm"):
        # These two are the field's usual tests, so each is shown beside the other.
        p["Nemenyi"] = [pair.nemenyi_p for pair in pairs]
        p["Wilcoxon"] = [pair.wilcoxon_p for pair in pairs]
        if len(comparison.ranks) > 2 or pairs[0].p != pairs[0].wilcoxon_p:
            p["Wilcoxon–Holm"] = [pair.wilcoxon_holm_p for pair in pairs]
    else:
        p[capitalised(comparison.test_title)] = [pair.p for pair in pairs]
    p["Equivalence"] = [pair.equivalence_p for pair in pairs]
    return {
        f"{name} p": [phrases.bare_p(value, report.alpha) for value in values]
        for name, values in p.items()
        if values[0] is not None
    }


def _outcome(pair: Pair) -> str:
    if pair.bayes:
        words = ["better" if pair.significant else "undecided"]
    else:
        words = ["significant" if pair.significant else "not significant"]
    if pair.equivalent:
        words = ["significant", "within the margin"] if pair.significant else ["equivalent"]
    return ", ".join([*words, pair.verdict] if pair.verdict else words)


def _firmness(report: Report, comparison: Comparison) -> list[Block]:
    checked = [pair for pair in comparison.pairs if pair.firmness]
    pairs = _shown(checked)
    checks = [pair.firmness for pair in pairs if pair.firmness]
    columns = {
        "Winner": [pair.better for pair in pairs],
        "Loser": [pair.worse for pair in pairs],
        "Splits resampled": [phrases.cell(check.resampled, share) for check in checks],
        "Digits unrounded": [phrases.cell(check.rounding, share) for check in checks],
        "Redrawn from standard errors": [phrases.cell(check.standard_errors, share) for check in checks],
        "Lost without": [
            phrases.ABSENT if c.hinges_on is None else listed(c.hinges_on, "or", 3) or "no one data set"
            for c in checks
        ],
    }
    known = {title: texts for title, texts in columns.items() if set(texts) - {phrases.ABSENT}}
    if len(known) <= 2:
        return []
    draws = report.analysis.draws
    caption = sentences(
        "How firm each result is.",
        f"A share is of {draws:,} altered tables, and counts those in which the result holds."
        if draws
        else "",
        phrases.shown_of(len(pairs), len(checked), "pairs"),
    )
    return [Table(list(known), list(zip(*known.values(), strict=True)), caption)]


def _control(control: Control, alpha: float) -> Table:
    rows, strong = [], set()
    for row, other in enumerate(control.others):
        p = [phrases.bare_p(value, alpha) for value in (other.p, other.bonferroni_p, other.adjusted_p)]
        rows.append([other.label, phrases.fixed(other.rank_gap), phrases.cell(other.z), *p])
        if other.bonferroni_significant:
            strong.add((row, 4))
        if other.significant:
            strong.add((row, 5))
    caption = (
        f"Every method against the control, {control.label}. A positive gap ranks ahead of it. The "
        f"Bonferroni–Dunn critical difference is {control.critical_difference:.2f}. Bold is significant, "
        "and the last column decides."
    )
    header = ["Method", "Rank gap", "z", "p", "Bonferroni–Dunn p", f"{control.correction.title()} p"]
    return Table(header, rows, caption, strong)
