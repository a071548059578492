"""Whether each conclusion survives the other reasonable tests: a small table, and a sentence."""

from protocol_audit.findings import FLAGS
from protocol_audit.report import phrases
from protocol_audit.report.document import Paragraph, Section, Table
from protocol_audit.report.scores.report import Report
from protocol_audit.report.scores.standing import best_wins, plain_names
from protocol_audit.report.wording import count, sentences
from protocol_audit.stats import Comparison
from protocol_audit.stats.other_tests import Conclusion, OtherTests

MOST_ROWS = 15


def other_tests_section(report: Report) -> Section:
    check, reference = report.analysis.other_tests, report.reference
    if check is None or reference is None:
        return Section("Under other tests", [])
    summary = sentences(
        f"The {phrases.name_of_test(reference)} gives the verdict. Choosing another test after seeing this "
        "table would void its p-values.",
        *_counts(check),
    )
    return Section("Under other tests", [Paragraph(summary), _table(report, reference, check)])


def contested(report: Report) -> str:
    """Of the results that the answer states, the one that the fewest other tests share. Empty if all do."""
    check, reference = report.analysis.other_tests, report.reference
    if check is None or reference is None:
        return ""
    gravest = report.by_importance[0].id
    flags = [each for each in check.conclusions if each.comparison == gravest and each.kind in FLAGS]
    wins = {(pair.better, pair.worse) for pair in best_wins(reference)}
    stated = flags[:1] or [each for each in check.conclusions if (each.better, each.worse) in wins]
    weakest = min(stated, key=lambda each: sum(each.holds), default=None)
    if weakest is None or all(weakest.holds):
        return ""
    if flags:
        what = f"The verdict “{weakest.kind}”"
    else:
        what = f"The win over {plain_names(report, reference)[weakest.worse]}"
    tests = count(len(check.tests), "other test")
    return f"{what} holds under {sum(weakest.holds)} of {tests}{_without_gaps(check, reference)}."


def _without_gaps(check: OtherTests, reference: Comparison) -> str:
    if check.n_datasets == reference.n_datasets:
        return ""
    return f", which see only the {check.n_datasets:,} data sets without gaps"


def _counts(check: OtherTests) -> list[str]:
    counts = []
    if check.n_wins:
        counts.append(f"Wins that hold under every other test: {check.n_firm_wins:,} of {check.n_wins:,}.")
    if n_ties := check.n_pairs - check.n_wins:
        counts.append(
            f"Undecided pairs that some other test decides: {check.n_contested_ties:,} of {n_ties:,}."
        )
    return counts


def _table(report: Report, reference: Comparison, check: OtherTests) -> Table:
    shown = check.conclusions[:MOST_ROWS]
    rows = [[_worded(report, reference, each), *map(phrases.yes_or_no, each.holds)] for each in shown]
    n_listed = sum(each.comparison == reference.id for each in shown)
    if check.n_pairs > 1:
        rows.append(
            [f"Agrees, of all {check.n_pairs:,} pairs", *(f"{test.agrees_on:,}" for test in check.tests)]
        )
    strong = {
        (row, column)
        for row, each in enumerate(shown)
        for column, holds in enumerate(each.holds, start=1)
        if not holds
    }
    others = f"the other tests that suit these scores{_without_gaps(check, reference)}"
    caption = sentences(
        f"Whether the conclusion is the same under {others}.",
        "A test that takes a correction has Holm's." if check.n_pairs > 1 else "",
        phrases.shown_of(n_listed, check.n_pairs, "pairs", rest="report.json has more"),
    )
    return Table(["Conclusion", *(test.test for test in check.tests)], rows, caption, strong)


def _worded(report: Report, reference: Comparison, conclusion: Conclusion) -> str:
    if conclusion.comparison != reference.id:
        return f"{conclusion.better} over {conclusion.worse} is {conclusion.kind}"
    names = plain_names(report, reference)
    better, worse = names[conclusion.better], names[conclusion.worse]
    return f"{better} beats {worse}" if conclusion.kind == "better" else f"{better} and {worse} are undecided"
