"""Rows and columns whose titles say nothing, and whose numbers give them away."""

import numpy as np
import pandas as pd
import pytest

from protocol_audit import compare
from protocol_audit.errors import NeedsFlags

RNG = np.random.default_rng(0)
SCORES = pd.DataFrame(
    RNG.uniform(62, 88, (8, 1)) + RNG.normal(0, 0.8, (8, 5)) + [0, 2, 4, 6, 8],
    pd.Index(["alder", "birch", "cedar", "elm", "fir", "gum", "hazel", "ivy"], name="dataset"),
    list("ABCDE"),
).round(1)
EXPECTED = SCORES.stack().to_dict()


def with_column(values):
    return SCORES.assign(Xy=np.round(values, 3))


def with_row(values):
    row = pd.DataFrame([np.round(np.asarray(values), 2)], ["Xy"], SCORES.columns)
    return pd.concat([SCORES, row]).rename_axis("dataset")


def with_group_means():
    first, second = SCORES[:4], SCORES[4:]
    means = [part.mean().round(1).to_frame(name).T for part, name in ((first, "Xy"), (second, "Yz"))]
    return pd.concat([first, means[0], second, means[1]]).rename_axis("dataset")


SET_ASIDE = {
    "index": with_column(np.arange(8)),
    "mean of the methods": with_column(SCORES.mean(axis=1).round(1)),
    "mean in front": with_column(SCORES.mean(axis=1).round(1))[["Xy", *SCORES]],
    "mean of the data sets": with_row(SCORES.mean()),
}


@pytest.mark.parametrize("table", SET_ASIDE.values(), ids=SET_ASIDE)
def test_an_index_or_a_summary_is_set_aside_with_a_note(read, cells, table):
    reading = read(table)
    assert cells(reading) == EXPECTED
    assert "Set aside 'Xy'" in " ".join(reading.assumptions)


DOUBTED = {
    "a time": (with_column([12.5, 45.1, 20.3, 88.8, 9.9, 31.0, 15.2, 27.7]), "runs from 9.9 to 88.8"),
    "a setting": (with_column([5.1, 5.3, 4.8, 5.0, 5.2, 4.9, 5.5, 5.0]), "where the others run from"),
    "a description": (
        with_column([11.2, 340.5, 8.9, 351.1, 2.6, 505.5, 1.7, 93.3]),
        "where the others run from",
    ),
    "a count": (with_column([10, 26, 6, 10, 2, 3, 7, 19]), "where the others run from"),
    "a flag": (with_column([0, 1, 1, 0, 1, 1, 1, 0]), "where the others run from"),
    "a constant": (with_column([75.0] * 8), "75 throughout"),
    "an error": (with_column(150 - SCORES["B"]), "falls where the others rise"),
    "deviation of the methods": (with_column(SCORES.std(axis=1)), "where the others run from"),
    "sum of the data sets": (with_row(SCORES.sum()), "where the others run from"),
    "mean ranks": (with_row(SCORES.rank(axis=1, ascending=False).mean()), "where the others run from"),
    "a count that is mostly in range": (with_row([64, 90, 12, 75, 80]), "runs from 12 to 90"),
    "a price": (with_row([9.9, 0.4, 220.5, 3.2, 45.5]), "where the others run from"),
    "years": (with_row([2019, 2019, 2021, 2020, 2024]), "where the others run from"),
    "wins": (with_row([2, 0, 1, 0, 5]), "where the others run from"),
    "an error rate": (with_row([31.5, 28.1, 27.2, 22.4, 20.3]), "where the others run from"),
}


@pytest.mark.parametrize(("table", "cause"), DOUBTED.values(), ids=DOUBTED)
def test_a_line_that_does_not_move_with_the_others_is_not_ranked(read, table, cause):
    with pytest.raises(NeedsFlags, match=f"^'Xy' was read .*{cause}") as refusal:
        read(table)
    assert [fix.flags for fix in refusal.value.fixes] == [("--exclude", "Xy"), ("--keep", "Xy")]


@pytest.mark.parametrize(
    "table", [DOUBTED["a count"][0], DOUBTED["wins"][0], SET_ASIDE["mean of the methods"]]
)
def test_keep_and_exclude_settle_it(read, cells, table):
    assert cells(read(table, exclude=["Xy"])) == EXPECTED
    assert cells(read(table, keep=["Xy"])) == table.stack().to_dict()


REAL = {
    "a bad method": (with_column(SCORES["A"] / 2), True),
    "guessing": (with_column([33.3, 50.0, 61.2, 10.0, 55.1, 50.0, 25.0, 52.5]), True),
    "a named baseline": (SCORES.assign(Dummy=50.0), True),
    "whole percents": (with_column(SCORES["A"].round() - 2), True),
    "four times the error": ((100 - SCORES).assign(Xy=(100 - SCORES["A"]) * 4) / 5, False),
    "a hard data set": (with_row([31.5, 33.0, 36.5, 37.0, 40.5]), True),
    "a data set that favours the other methods": (with_row([78.5, 76.0, 74.5, 72.0, 70.5]), True),
    "one failure": (with_row([400, 71.5, 73.0, 76.5, 77.0]) / 4, False),
    "a solved data set": (with_row([100] * 5), True),
    "a scale for each data set": (SCORES.mul(10.0 ** np.arange(8), axis=0), False),
    "methods in parallel": (pd.DataFrame({name: SCORES["A"] + n for n, name in enumerate("ABC")}), True),
    "residuals of optimisers": (
        pd.DataFrame(10 ** RNG.uniform(-9, 3, (8, 5)), SCORES.index, list("ABCDE")),
        False,
    ),
}


@pytest.mark.parametrize(("table", "higher"), REAL.values(), ids=REAL)
def test_real_scores_are_ranked(read, table, higher):
    assert len(read(table, higher_is_better=higher).scores) == table.size


def test_the_means_of_groups_are_not_ranked(read, cells):
    with pytest.raises(NeedsFlags, match=r"'Yz' .* equals the mean of the 4 beside it"):
        read(with_group_means())
    assert cells(read(with_group_means(), exclude=["Xy", "Yz"])) == EXPECTED


def test_a_weighted_mean_is_asked_about(read):
    table = with_row(np.average(SCORES, axis=0, weights=range(1, 9))).rename({"Xy": "Avg. by size"})
    with pytest.raises(NeedsFlags, match="may be a mean of others"):
        read(table)


def test_metrics_are_no_data_sets(read):
    table = SCORES[:3].set_axis(["Accuracy", "Recall", "F1"])
    with pytest.raises(NeedsFlags, match="several metrics"):
        read(table)
    assert len(read(table, rows="datasets").scores) == 15


def test_descriptions_do_not_shelter_each_other(read):
    table = (
        (SCORES / 100)
        .round(3)
        .assign(X=[1, 2, 1, 3, 2, 1, 4, 2.5], Y=[5, 3, 9, 7, 4.5, 8, 3, 6], Z=[0, 1] * 4)
    )
    with pytest.raises(NeedsFlags) as refusal:
        read(table)
    assert refusal.value.fixes[0].flags[1::2] == ("X", "Y", "Z")


def test_a_share_in_a_block_of_descriptions_is_doubted_with_them(read):
    sizes = np.array([150, 4000, 690, 12000, 270, 830, 5600, 990])
    table = SCORES.assign(X=sizes, Y=SCORES["A"] - 9.5, Z=sizes[::-1] * 2)
    with pytest.raises(NeedsFlags, match=r"'Y' .* apart from the scores") as refusal:
        read(table)
    assert refusal.value.fixes[0].flags[1::2] == ("X", "Y", "Z")


def test_what_may_be_a_hard_data_set_is_first_offered_as_one(read):
    with pytest.raises(NeedsFlags) as refusal:
        read(with_row([6.5, 8.0, 11.5, 13.0, 18.5]))
    assert [fix.flags for fix in refusal.value.fixes] == [("--keep", "Xy"), ("--exclude", "Xy")]


def test_a_description_among_the_scores_is_asked_about_though_it_may_be_a_method(read):
    with pytest.raises(NeedsFlags, match="does not rise and fall with the others") as refusal:
        read(with_column([70.5, 88.1, 86.4, 65.0, 81.3, 68.7, 90.2, 74.9]))
    assert [fix.flags for fix in refusal.value.fixes] == [("--keep", "Xy"), ("--exclude", "Xy")]


def test_the_complement_of_a_method_is_doubted_even_in_a_short_table(read):
    with pytest.raises(NeedsFlags, match=r"'Xy' .* falls where the others rise"):
        read((SCORES[:5] - 25).assign(Xy=125 - SCORES["B"]))


def test_a_cost_is_doubted_though_most_of_it_lies_among_the_scores(read):
    with pytest.raises(NeedsFlags, match="'Xy' was read as a data set"):
        read(with_row([75.5, 64.2, 130.5, 88.1, 59.9]))
    errors = with_row(100 - np.array([2.5, 31.0, 300.5, 12.0, 95.5]))
    with pytest.raises(NeedsFlags, match="'Xy' was read as a data set"):
        read((100 - errors).round(1), higher_is_better=False)


def test_all_doubts_come_at_once(read):
    table = with_row([2019, 2019, 2021, 2020, 2024]).assign(Yz=5000.5)
    with pytest.raises(NeedsFlags) as refusal:
        read(table)
    assert refusal.value.fixes[0].flags == ("--exclude", "Yz", "--exclude", "Xy")


def test_a_column_that_copies_metrics_of_two_directions_is_refused(read):
    long = SCORES.stack().rename_axis(["dataset", "method"]).rename("result").reset_index()
    first = long["dataset"] < "d"
    table = long.assign(auc=long["result"].where(first), logloss=long["result"].where(~first))
    with pytest.raises(NeedsFlags, match=r"'auc' on some rows.*'logloss' on others"):
        read(table, score_column="result")


def test_python_prints_what_was_set_aside_for_its_numbers():
    result = compare(SET_ASIDE["mean of the methods"], higher_is_better=True)
    assert "Set aside 'Xy', which equals the mean" in str(result)


def test_several_lines_that_rise_in_step_are_not_plainly_indices(read):
    with pytest.raises(NeedsFlags, match=r"'Xy' .* a running index"):
        read(SCORES.assign(Xy=np.arange(70, 78), Yz=np.arange(72, 80)))


def test_fractions_beside_percentages_are_converted_and_never_just_kept(read, cells):
    table = SCORES.assign(B=(SCORES["B"] / 100).round(3))
    with pytest.raises(NeedsFlags) as refusal:
        read(table)
    assert [fix.flags for fix in refusal.value.fixes] == [("--to-percent", "B"), ("--exclude", "B")]
    assert cells(read(table, to_percent=["B"])) == EXPECTED
