import numpy as np
import pytest

from protocol_audit.errors import AuditError
from protocol_audit.tables.cells import is_missing, parse


@pytest.mark.parametrize(
    ("text", "score", "se"),
    [
        ("10.4 ± 0.05", 10.4, 0.05),
        ("10.4±.05", 10.4, 0.05),
        (r"10.4 \pm 0.05", 10.4, 0.05),
        (r"$10.4\pm0.05$", 10.4, 0.05),
        (r"\textbf{10.4} $\pm$ 0.05", 10.4, 0.05),
        ("10.4 +/- 0.05", 10.4, 0.05),
        ("10.4+-0.05", 10.4, 0.05),
        ("10,4 ± 0,05", 10.4, 0.05),
        ("10.4\u00a0±\u20090.05", 10.4, 0.05),
        ("68.4(7.1)", 68.4, 7.1),
        ("68.4 (±7.1)", 68.4, 7.1),
        ("68.4 ± 7.1 (2)", 68.4, 7.1),
        ("68.4 (+1.2)", 68.4, None),
        ("68.4 [66.0, 70.1]", 68.4, None),
        ("10.41(5)", 10.41, None),
        ("0.763 (2.5)", 0.763, None),
        ("93.1%", 93.1, None),
        ("~3800", 3800, None),
        ("$93.1_{2}$", 93.1, None),
        ("$93.1_{0.2}$", 93.1, 0.2),
        ("93.1 % ± 0.2 %", 93.1, 0.2),
        ("**93.1**", 93.1, None),
        ("__93.1__", 93.1, None),
        ("93.1*", 93.1, None),
        ("*93.1 ± 0.2†", 93.1, 0.2),
        ("−0.029", -0.029, None),
        (r"\textminus0.029", -0.029, None),
        (r"$93.1^{\pm0.2}$", 93.1, 0.2),
        (r"\SI{93.1}{\percent}", 93.1, None),
        ("93.1 ± nan", 93.1, None),
        (".93", 0.93, None),
        ("1.2E-03 (4.5E-04) +", 0.0012, 0.00045),
        ("1.2 × 10⁻³", 0.0012, None),
        ("1,234.5", 1234.5, None),
        ("1 234,5", 1234.5, None),
    ],
)
def test_a_cell_gives_its_score_and_error(read, text, score, se):
    first = read(f"dataset\tA\tB\tC\nx\t{text}\t{text}\t{text}\n").scores.iloc[0]
    assert first["score"] == score
    assert np.isnan(first["se"]) if se is None else first["se"] == se


@pytest.mark.parametrize(
    "text",
    [
        "10²",
        r"\ding{51}",
        r"\minus0.3",
        "10^3",
        "5k",
        "1.2.3",
        "3/1/2",
        "0.5-0.7",
        "10.4-",
        "(0.5)",
        "<0.01",
        "1:30",
        "1 2",
        "0.5 ±",
    ],
)
def test_anything_else_is_no_score(text):
    assert parse(text) is None
    assert not is_missing(text)


@pytest.mark.parametrize("text", ["", "--", "—", "N/A", "nan", "OOM", "timeout", "#N/A", "-/-", "-----"])
def test_a_missing_cell_has_no_row(read, cells, text):
    assert ("x", "B") not in cells(read(f"dataset,A,B\nx,0.5,{text}\ny,0.5,0.6\n"))


def test_any_other_mark_is_offered_as_a_missing_score(read, cells):
    table = "dataset,A,B\nx,0.5,N\ny,0.5,0.6\n"
    with pytest.raises(AuditError, match="--missing-code N"):
        read(table)
    assert cells(read(table, missing_code=["N"])) == {("x", "A"): 0.5, ("y", "A"): 0.5, ("y", "B"): 0.6}


def test_resolution_is_the_last_printed_digit_with_dropped_zeros_restored(read, cells):
    reading = read(
        "dataset,A,B,Copied\nx,0.803,0.75,0.8\ny,0.9,0.125,0.7\nz,0.111,0.222,0.6\nw,12.5,13.5,11\n",
        keep=["w"],
    )
    digits = cells(reading, "resolution")
    assert [digits["x", "B"], digits["y", "A"], digits["x", "Copied"], digits["w", "A"]] == pytest.approx(
        [0.001, 0.001, 0.1, 0.1]
    )


def test_a_row_of_ones_from_a_spreadsheet_is_not_taken_as_rounded_to_whole_numbers(read, cells):
    reading = read("dataset,A,B\nx,0.803,0.7630000000000001\ny,1,1\n")
    assert list(cells(reading, "resolution").values()) == pytest.approx([0.001, 0.001, 0.01, 0.01])


def test_unrounded_scores_have_no_resolution(read):
    assert read(f"dataset,A,B\nx,{1 / 3},0.5\ny,0.25,{2 / 3}\n").scores["resolution"].isna().all()


def test_standard_deviations_become_standard_errors(read):
    assert list(read("dataset,A,B\nx,5.5 ± 3,6.5 ± 6\n", sd_of=9).scores["se"]) == [1, 2]


@pytest.mark.parametrize(
    "text", ["(81.6 ± 1.7)%", "81.6 ↑1.2", r"81.6$_{\downarrow 1.2}$", r"\fontseries{b}\selectfont 81.6"]
)
def test_a_score_stands_out_from_its_dressing(text):
    assert parse(text).value == "81.6"


@pytest.mark.parametrize(
    "cell", [r"\res{81.6}{1}", r"\res{\textbf{81.6}}{1}", r"\res{81.6}1", r"81.6\res{1}"]
)
def test_an_undefined_macro_never_runs_two_numbers_together(read, cell):
    with pytest.raises(AuditError, match=r"the macro \\res is not defined"):
        read(r"Data & A & B \\" + f"\nx & {cell} & 80.5 \\\\\ny & 70.1 & 71.5 \\\\\n")
