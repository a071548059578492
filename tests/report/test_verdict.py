import json

import pandas as pd
import pytest

from protocol_audit.api.result import build_result
from protocol_audit.report.context import Context
from protocol_audit.report.spread import gather


@pytest.mark.parametrize(
    ("name", "lead"),
    [
        ("published", "Spurious significance: KRR beats GPC and KLR only under the median protocol"),
        ("self", "Spurious significance: KRR (median) beats KRR (internal)"),
        ("masked", "A real difference is masked: Good beats Weak"),
        ("no-evidence", "No evidence of bias from the median protocol, and it is at most 0."),
        ("one-data-set", "Too few data sets to test for a bias of the median protocol. On heart, SVM"),
        ("three-data-sets", "Too few data sets to test"),
        ("one-row", "There are too few data sets to test"),
        ("one-column", "There is one method"),
        ("two", "method 1 is significantly better than method 2 on 20 data sets"),
        ("identical", "There is no significant difference among 4 methods on 8 data sets (Friedman p = 1)"),
        ("contradiction", "A ranks first and is significantly better than B on 12 data sets"),
        ("mixed", "Mixed protocols: Ours (median) beats SVM (internal) and Forest (copied)"),
    ],
)
def test_the_first_sentence_is_the_outcome(result_of, report_of, name, lead):
    assert result_of(name).verdict.startswith(lead)
    assert result_of(name).verdict.splitlines() == report_of(name).document.verdict


def test_the_published_numbers_reach_the_reader(result_of, report_of):
    assert "Friedman p = 0.93" in result_of("published").verdict
    assert "flatters KRR by 0.19 points" in result_of("published").verdict
    words = {text.get_text() for text in report_of("published").figure("diagram-median-KRR").axes[0].texts}
    assert {"CD = 0.92", "1.23", "2.38", "Audited: only KRR under median. Friedman p = 0.0031."} <= words


def test_one_data_set_gets_the_shift_its_range_and_the_rows_seen(result_of, report_of):
    result, report = result_of("one-data-set"), report_of("one-data-set")
    means = result.scores[result.scores["method"] == "SVM"].groupby("protocol")["score"].mean()
    assert f"scores {means['internal'] - means['median']:.2f} points better" in result.verdict
    assert "over 4 groups of selections" in result.verdict
    assert "90% of the test rows under median" in result.verdict
    assert "spurious" not in report.markdown.lower()
    assert report.document.figures[0].name == "scores-by-split"


def test_a_few_data_sets_get_the_interval_for_those_data_sets(result_of):
    result = result_of("three-data-sets")
    limits = max(result.bias, key=lambda bias: bias.mean).conservative
    assert f"conservative 95% interval {limits.low:.2f} to {limits.high:.2f} on these" in result.verdict


def test_the_upper_limit_covers_every_method_and_a_baseline_is_not_cleared(result_of, report_of):
    result = result_of("no-evidence")
    assert f"at most {max(bias.at_most for bias in result.bias):.3f} points" in result.verdict
    assert "Dummy under median" not in result.verdict
    assert "No protocol changes Dummy" in report_of("no-evidence").markdown


def test_a_method_that_tunes_itself_is_not_passed_off_as_free_of_bias(make_table):
    honest = make_table([("LogisticCV", "internal")])
    scores = pd.concat([honest, honest.assign(protocol="median")])
    verdict = build_result(scores, Context(self_tuning=["LogisticCV"])).verdict
    assert "LogisticCV tunes itself" in verdict
    assert "evidence" not in verdict


def test_a_protocol_that_could_not_be_audited_is_named(make_table):
    verdict = build_result(make_table([("A", "median"), ("B", "median")])).verdict
    assert "the bias of median cannot be measured" in verdict


def test_claims_are_answered_in_the_verdict(result_of, awkward_names):
    assert "The claim that New (median) beats SVM (median) is spurious." in result_of("spurious").verdict
    assert f"beats {awkward_names[4]} (median) holds." in result_of("awkward").verdict


def test_a_table_of_mixed_protocols_gets_its_break_even_and_is_never_spurious(result_of, report_of):
    result, report = result_of("mixed"), report_of("mixed")
    (at_risk,) = (win for win in result.break_even if win.at_risk)
    assert f"is {at_risk.bias:.2f} points for {at_risk.better} over {at_risk.worse}" in result.verdict
    assert "at risk" in result.verdict
    assert f"> {at_risk.request}" in report.markdown
    assert "spurious" not in report.markdown


def test_choices_and_notes_are_told(result_of, report_of):
    assert "The choice changes the verdict." in result_of("gaps").verdict
    assert "Two names were matched by hand." in result_of("gaps").verdict
    assert "Row 14, 'Mean', was set aside." in report_of("gaps").markdown
    assert "against the control, method 3" in report_of("control").markdown


def test_bold_never_rewards_a_flattered_score(report_of):
    (table,) = next(s.blocks for s in report_of("spurious").document.sections if s.title == "Scores")
    assert len(table.strong) == 13
    for row, column in table.strong:
        cells = zip(table.header[1:], table.rows[row][1:], strict=True)
        honest = [float(cell.split()[0]) for title, cell in cells if "internal" in title]
        assert float(table.rows[row][column].split()[0]) == min(honest)


def test_hyperparameters_of_every_kind_are_summarised():
    settings = [
        {"C": 1, "depth": None, "layers": [8, 4], "widths": [0.5, 2.0], "fit": True},
        {"C": 100, "depth": 3, "layers": [8, 4], "widths": [1.0, 4.0], "fit": True, "degree": 2},
        {"C": 10, "depth": 5, "layers": [8], "widths": [1.0, 1.0], "fit": False},
    ]
    spreads = gather(pd.DataFrame({"dataset": "a", "params": map(json.dumps, settings)}))
    assert {name: spread["a"].describe() for name, spread in spreads.items()} == {
        "C": "10 (1 to 100)",
        "depth": "4 (3 to 5), None ×1",
        "layers": "[8, 4] ×2, [8] ×1",
        "widths": "1 (0.5 to 4) over all elements",
        "fit": "True ×2, False ×1",
        "degree": "2, unset ×2",
    }
