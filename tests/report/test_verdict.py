import json
from pathlib import Path

import pandas as pd
import pytest

from protocol_audit import compare
from protocol_audit.errors import AuditError
from protocol_audit.report.context import Context
from protocol_audit.report.figures.spread import gather
from protocol_audit.report.result import build_result
from protocol_audit.report.scores.assembly import opening_with_figure
from protocol_audit.report.scores.bias import bias_section
from protocol_audit.report.scores.scores import scores_table
from protocol_audit.stats import MeasuredBias


@pytest.mark.parametrize(
    ("name", "lead"),
    [
        ("published", "Spurious significance: KRR beats GPC and KLR only thanks to reusing median"),
        ("self", "Spurious significance: reusing median hyperparameters (median) flatters KRR by 0.38"),
        ("masked", "A real difference is masked: Good beats Weak"),
        ("no-evidence", "No evidence of bias from reusing median hyperparameters (median), and it is at"),
        ("three-data-sets", "Too few data sets to test"),
        ("one-row", "There are too few data sets to test"),
        ("one-column", "There is one method"),
        ("two", "method 1 beats method 2 on 20 data sets"),
        ("identical", "The test cannot tell the 4 methods apart on 8 data sets (Friedman p = 1)"),
        ("contradiction", "A ranks first and beats B on 12 data sets"),
        ("mixed", "Mixed protocols: Ours (median) beats SVM (internal) and Forest (copied)"),
    ],
)
def test_the_first_sentence_is_the_outcome(result_of, report_of, name, lead):
    assert result_of(name).verdict.startswith(lead)
    assert str(result_of(name)) == str(report_of(name).document)


def test_the_published_numbers_reach_the_reader(result_of, report_of):
    assert "Friedman p = 0.93" in result_of("published").verdict
    assert "flatters it by 0.19 points of error" in result_of("published").verdict
    words = {text.get_text() for text in report_of("published").figure("diagram-median-KRR").axes[0].texts}
    assert {"CD = 0.92", "1.23", "2.38", "Audited: only KRR under median. Friedman p = 0.0031."} <= words


def test_a_few_data_sets_get_the_interval_for_those_data_sets(result_of):
    result = result_of("three-data-sets")
    limits = max(result.bias, key=lambda bias: bias.mean).conservative
    assert f"{limits.low:.2f} to {limits.high:.2f}" in str(result)


def test_the_upper_limit_covers_every_method_and_a_baseline_is_not_cleared(result_of):
    result = result_of("no-evidence")
    assert f"at most {max(bias.at_most for bias in result.bias):.3f} points" in result.verdict
    assert "Dummy (median)" not in str(result)
    assert "changed nothing for Dummy: there is no search" in str(result)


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
    assert f"{at_risk.bias:.2f} points of error would erase the win of {at_risk.better}" in result.verdict
    assert "at risk" in result.verdict
    assert at_risk.message in report.data["referee"][0]
    assert f"> {report.data['referee'][0]}" in report.markdown
    assert "spurious" not in report.markdown


def test_choices_and_notes_are_told(result_of, report_of):
    assert "The choice changes the verdict." in result_of("gaps").verdict
    assert "Two names were matched by hand." in result_of("gaps").verdict
    assert "Row 14, 'Mean', was set aside." in report_of("gaps").text
    assert "against the control, method 3" in report_of("control").text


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


def test_the_control_is_in_the_verdict_and_the_paragraph(result_of, report_of):
    control = result_of("control").comparisons["reference"].control
    (sentence,) = (line for line in result_of("control").verdict.splitlines() if "control, method 3" in line)
    worse, _, better = sentence.partition("method 3 ")[2].partition("loses to")
    assert any(other.significant for other in control.others)
    for other in control.others:
        assert (other.label in better) == (other.significant and other.rank_gap > 0)
        assert (other.label in worse) == (other.significant and other.rank_gap < 0)
    assert report_of("control").text.count(sentence) == 2


@pytest.mark.parametrize(
    ("metric", "upper", "words"),
    [
        ("error (%)", 9, "The measured bias, up to 9.00 points of error, puts 2 of 2 wins at risk."),
        ("error (%)", None, "puts 1 of 2 wins at risk"),
        ("error (%)", 0.001, "The measured bias puts no win at risk."),
        ("RMSE", 9, "If these scores are in RMSE, the measured bias"),
    ],
)
def test_the_verdict_says_which_wins_are_at_risk(make_table, metric, upper, words):
    scores = make_table([("Ours", "median"), ("SVM", "internal"), ("Forest", "copied")], spread=0)
    scores["score"] -= 2 * (scores["method"] == "Ours") - 0.3 * (scores["method"] == "Forest")
    lower, higher = sorted(win.bias for win in build_result(scores).break_even)
    upper = upper or (lower + higher) / 2
    assert words in build_result(scores, bias_from=[MeasuredBias("KRR", "median", metric, 0, upper)]).verdict


def twins(honest, audited, **columns):
    rows = [
        (f"set {row}", "kNN", protocol, split, score)
        for protocol, table in (("internal", honest), ("median", audited))
        for row, scores in enumerate(table)
        for split, score in enumerate(scores, 1)
    ]
    scores = pd.DataFrame(rows, columns=["dataset", "method", "protocol", "split", "score"])
    return build_result(scores.assign(metric="error (%)", higher_is_better=False, **columns))


def test_a_protocol_that_changed_nothing_says_just_that():
    assert twins([[0, 0]], [[0, 0]], params='{"k": 3}').verdict.splitlines() == [
        "The median protocol changed nothing for kNN: the same settings and scores as under internal.",
        "The error on set 0 is 0% for kNN (internal).",
    ]
    table = bias_section(twins([[1, 2]], [[1, 2]], n_train=80, n_test=20)._report).blocks[-1]
    assert table.rows[0][-1] == "no change"
    assert "0 to 0" not in table.rows[0]
    other_settings = twins([[1, 2]], [[1, 2]], params=['{"k": 3}'] * 3 + ['{"k": 5}'])
    assert "changed nothing for kNN: the same scores as under internal." in other_settings.verdict
    assert "Too few data sets" in twins([[1, 2]], [[2, 1]]).verdict


def test_each_method_is_told_which_protocols_left_it_alone(make_table):
    honest = make_table([("A", "internal"), ("B", "internal"), ("C", "internal")], n=8)
    median = honest.assign(protocol="median", score=honest["score"] - (honest["method"] != "C"))
    scores = pd.concat([honest, median, honest.assign(protocol="best-seed")])
    verdict = build_result(scores, firmness=False).verdict
    assert "No score changed for A or B under best-seed, nor for C under best-seed or median." in verdict


def test_the_published_bias_stands_beside_the_expected_one_only_where_they_differ(result_of):
    (bias,) = result_of("averaged").bias
    row = str(result_of("averaged")).splitlines()[3]
    assert row.index(f"{bias.expected.mean:.2f}") < row.index(f"{bias.mean:.2f}")
    scores = result_of("averaged").scores
    same = build_result(scores, averaged=scores[scores["protocol"] != "internal"], firmness=False)
    assert same.bias[0].expected
    assert "published" not in str(same)


def test_shifts_that_cancel_are_zero_and_not_rounding_noise():
    result = twins([[20.1], [30.2], [40.7]], [[20.2], [30.4], [40.4]])
    assert result.bias[0].mean == result.comparisons["median/kNN/self"].pairs[0].mean_difference == 0
    assert "kNN is 0 points" in result.verdict


def test_a_protocol_that_harms_is_not_said_to_flatter_by_a_negative_amount():
    result = twins([[10 + n] for n in range(8)], [[12 + 1.1 * n] for n in range(8)])
    assert result.verdict.startswith("No evidence of flattering bias")
    assert "at most 0 points" in result.verdict
    assert "harmed" in str(result)


def test_a_run_that_changed_nothing_clears_no_claim(tmp_path):
    idle, table = twins([[1], [2], [3]], [[1], [2], [3]]), "data,A (median),B\nx,1,2\ny,3,4\n"
    for source in (idle, idle.save(tmp_path)):
        with pytest.raises(AuditError, match="no measured bias"):
            compare(table, metric="error (%)", bias_from=source)


@pytest.mark.parametrize("option", [{"alpha": "0.1"}, {"alpha": None}, {"sd_of": "5"}])
def test_a_number_given_as_text_is_a_clear_error(option):
    with pytest.raises(AuditError, match=repr(*option.values())):
        compare("data,A,B\nx,1,2\ny,3,4\n", metric="error", **option)


def test_only_a_check_of_firmness_that_fails_is_told():
    table = Path(__file__).parents[2] / "examples" / "compare" / "submission.txt"
    verdict = compare(table, higher_is_better=False).verdict
    assert "The win over GPC is not firm: it holds in 53% of tables redrawn" in verdict
    assert "digits" not in verdict


@pytest.mark.parametrize(
    ("sd_of", "called"), [(None, "the spread that was given"), (4, "its standard error")]
)
def test_a_spread_of_unstated_kind_is_not_captioned_a_standard_error(sd_of, called):
    result = compare("data,A,B\nx,1.5 ± 0.2,2.5 ± 0.4\ny,3.5 ± 0.2,4.5 ± 0.4\n", metric="error", sd_of=sd_of)
    assert called in scores_table(result._report).caption


def test_the_figure_beside_the_answer_shows_the_method_that_it_names():
    honest = 1.7 * pd.Series(range(6, 19))
    # Each is flattered, but all by too little to pass another.
    scores = {}
    for handicap, (method, bias) in enumerate({"A": 0.1, "B": 0.3, "C": 0.2}.items()):
        scores[f"{method} (internal)"] = honest + handicap
        scores[f"{method} (median)"] = honest + handicap - bias * honest / 16
    result = compare(pd.DataFrame(scores).rename(index=lambda n: f"set {chr(97 + n)}"), metric="error")
    assert "flatters B by" in result.verdict.splitlines()[0]
    assert opening_with_figure(result._report).figure.name == "diagram-median-B-self"
