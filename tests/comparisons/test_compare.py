import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from protocol_audit import AuditError, compare
from protocol_audit.tables import Options, read_tables

PUBLISHED = Path(__file__).parents[2] / "data" / "published"
INTERNAL, MEDIAN = (
    pd.read_csv(PUBLISHED / f"{name}_error.csv", index_col=0).map(lambda cell: float(cell.split()[0]))
    for name in ("internal", "median")
)
CLAIM = INTERNAL.iloc[:, :2].join(MEDIAN["KRR (median)"])


def reference(table, **options):
    return compare(table, **{"higher_is_better": False} | options).comparisons["reference"]


def kinds(result):
    return {finding.kind for finding in result.findings}


def test_ranks_and_tests_agree_with_scipy():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(15, 4)).round(1) + np.arange(4) / 2)
    found = reference(table.add_prefix("m"), alpha=0.01)
    assert [found.ranks[f"m{i}"] for i in table] == pytest.approx(list(table.round(6).rank(axis=1).mean()))
    assert found.friedman.p == pytest.approx(stats.friedmanchisquare(*table.round(6).T.to_numpy()).pvalue)
    q = stats.studentized_range.ppf(0.99, 4, np.inf)
    assert found.critical_difference == pytest.approx(q * np.sqrt(4 * 5 / (12 * 15)))


def test_no_bar_joins_a_pair_that_wilcoxon_separates():
    table = pd.DataFrame({"A": 0, "B": range(1, 13), "C": [*range(21, 30), -40, -41, -42]})
    found = reference(table, test="wilcoxon")
    assert [(pair.better, pair.worse) for pair in found.pairs if pair.significant] == [("A", "B")]
    assert sorted(map(sorted, found.groups)) == [["A", "C"], ["B", "C"]]


@pytest.mark.parametrize("n", [2, 13, 60])
def test_columns_equal_but_for_floating_point_noise_tie(n):
    column = np.linspace(0.1, 0.9, n)
    (pair,) = reference(pd.DataFrame({"A": column, "B": (column + 0.7) - 0.7})).pairs
    assert (pair.p, pair.ties) == (1, n)


def test_accuracy_and_error_give_the_same_ranks():
    assert reference(1 - CLAIM / 100, higher_is_better=True).ranks == reference(CLAIM).ranks


def test_a_table_with_only_the_biased_column_is_never_spurious():
    result = compare(CLAIM, metric="error")
    assert kinds(result) == {"mixed-protocols"}
    for win in result.break_even:
        for factor, survives in ((0.98, True), (1.02, False)):
            charged = CLAIM.assign(**{win.better: CLAIM[win.better] + factor * win.bias})
            assert reference(charged).pair(win.better, win.worse).significant is survives
    assert [win.at_risk for win in result.break_even] == [None, None]


def test_a_win_over_a_copied_baseline_is_not_confirmed():
    errors = INTERNAL.iloc[:, 0]
    table = pd.DataFrame({"A (internal)": errors, "A (median)": MEDIAN.iloc[:, 0], "B": errors + 1})
    assert "confirmed" in kinds(compare(table, metric="error", protocols="internal"))
    assert kinds(compare(table, metric="error", protocols={"B": "copied"})) == {"mixed-protocols"}


@pytest.fixture(scope="module")
def earlier():
    return compare(INTERNAL.iloc[:, 2:], MEDIAN.iloc[:, 2:], metric="error (%)")


@pytest.mark.parametrize(
    ("table", "metric", "factor"), [(CLAIM, "error", 1), (1 - CLAIM / 100, "accuracy", 0.01)]
)
def test_a_measured_bias_is_held_against_the_break_even_in_the_tables_units(earlier, table, metric, factor):
    biases = INTERNAL.iloc[:, 2] - MEDIAN.iloc[:, 2]
    upper = biases.mean() + 2 * stats.t.ppf(0.975, 12) * biases.std() * (1 / 13 + 1 / 13) ** 0.5
    wins = compare(table, metric=metric, bias_from=earlier).break_even
    assert [win.measured.upper for win in wins] == pytest.approx([upper * factor] * 2)
    assert [win.at_risk for win in wins] == [True, True]


def test_a_win_larger_than_the_bias_is_not_at_risk(earlier):
    table = CLAIM.assign(**{"KRR (median)": CLAIM["KRR (median)"] - 1})
    assert [win.at_risk for win in compare(table, metric="error", bias_from=earlier).break_even] == [
        False
    ] * 2


def test_a_bias_in_other_units_or_none_at_all_is_refused(earlier, tmp_path):
    with pytest.raises(AuditError, match="the table holds AUC"):
        compare(CLAIM, metric="AUC", bias_from=earlier)
    with pytest.raises(AuditError, match="another scale"):
        compare(CLAIM / 100, higher_is_better=False, bias_from=earlier)
    with pytest.raises(AuditError, match="no measured bias"):
        compare(CLAIM, metric="error", bias_from=compare(CLAIM, metric="error"))
    for content, message in ((None, "Cannot read"), ([], "not the report"), ({"format": 99}, "format 99")):
        if content is not None:
            (tmp_path / "report.json").write_text(json.dumps(content))
        with pytest.raises(AuditError, match=message):
            compare(CLAIM, metric="error", bias_from=tmp_path)


def test_missing_cells_stop_the_run_until_a_treatment_is_chosen():
    table = CLAIM.copy()
    table.iloc[0, 0] = np.nan
    with pytest.raises(AuditError, match=r"drop-datasets.*drop-methods.*worst"):
        reference(table)
    assert reference(table, missing="drop-datasets").ranks == reference(CLAIM[1:]).ranks
    assert reference(table, missing="drop-methods").ranks == reference(CLAIM.iloc[:, 1:]).ranks
    assert reference(table, missing="worst").ranks == reference(table.fillna(100)).ranks


def test_a_table_may_be_text_a_file_object_a_list_or_a_folder(tmp_path):
    text = CLAIM.to_csv()
    for name in CLAIM:
        CLAIM[[name]].to_csv(tmp_path / f"{name}.csv")
    for source in (text, io.StringIO(text), io.BytesIO(text.encode()), [CLAIM], tmp_path):
        table = read_tables([source], Options(higher_is_better=False)).as_table()
        assert table.to_dict() == CLAIM.to_dict()
    with pytest.raises(AuditError, match="cannot be given as ndarray"):
        reference(CLAIM.to_numpy())


def test_a_claim_is_answered():
    rng = np.random.default_rng(5)
    scores = rng.uniform(70, 90, (14, 1)) + np.array([3, 2.8, 0]) + rng.normal(0, 1, (14, 3))
    table = pd.DataFrame(scores.round(1), list("abcdefghijklmn"), ["Ours", "Strong", "Weak"])
    result = compare(
        table, higher_is_better=True, protocols="internal", claims=["ours beats Strong", "Ours beats Weak"]
    )
    assert [answer.outcome for answer in result.answers] == ["not-significant", "holds"]
    with pytest.raises(AuditError, match="Did you mean 'Strong'"):
        compare(table, higher_is_better=True, claims="Ours beats Strog")


def test_the_control_matches_like_any_name():
    assert reference(CLAIM, control="krr").control.label == "KRR (median)"


def test_a_doubt_about_the_reading_is_in_the_verdict_and_a_warning():
    result = compare(INTERNAL.assign(Other=np.nan), metric="error")
    (warning,) = (finding for finding in result.findings if "no score at all" in finding.message)
    assert warning.kind == "warning"
    assert warning.message in result.verdict
