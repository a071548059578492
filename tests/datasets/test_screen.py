"""The screen stops what leaks, lets sound tables through, and offers only flags that work."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import datasets
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from protocol_audit import audit
from protocol_audit.cli import main
from protocol_audit.datasets import load_datasets
from protocol_audit.datasets.formulas import formula_columns
from protocol_audit.datasets.inspection import split_findings
from protocol_audit.datasets.missing_codes import codes_in
from protocol_audit.errors import NeedsFlags

EXAMPLES = Path(__file__).parents[2] / "examples/data"
VOICE = pd.read_csv(EXAMPLES / "voice.csv").rename(columns={"status": "y"})


def load(table, **settings):
    (dataset,) = load_datasets(table, **{"target": "y", "cv": 3} | settings)
    return dataset


def offers(table, **settings):
    with pytest.raises(NeedsFlags) as stop:
        load(table, **settings)
    return [" ".join(fix.flags) for fix in stop.value.fixes]


def rules(dataset):
    return [finding.evidence["rule"] for finding in split_findings([dataset])]


def noise(n_rows, names="abc", seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.normal(size=(n_rows, len(names))).round(3), columns=list(names)), random


def subjects(n_subjects=30, each=6):
    """Nothing can be learned, but a subject's rows are alike and share their class."""
    own, random = noise(n_subjects, "abcd")
    who = np.repeat(np.arange(n_subjects), each)
    table = own.iloc[who].reset_index(drop=True) + 0.2 * random.normal(size=(len(who), 4))
    return table.assign(y=(random.permutation(n_subjects) % 2)[who]), who


WALKS = noise(240, "aby", seed=1)[0].cumsum()
DAYS = pd.date_range("2020-01-01", periods=240)


@pytest.mark.parametrize(
    "values", [range(500, 620), range(0, 1200, 10), [f"case-{n}" for n in range(120)], np.r_[1:61, 901:961]]
)
def test_an_identifier_is_set_aside(values):
    table = noise(120)[0].assign(v=values, y=["ash"] * 60 + ["oak"] * 60)
    dataset = load(table)
    assert dataset.feature_names == ("a", "b", "c")
    assert any("'v' is set aside" in note for note in dataset.notes)
    assert "v" in load(table, allow="v").feature_names


def test_a_row_number_keeps_its_place_in_a_table_that_is_handed_over():
    table = noise(60, "ay")[0]
    table.insert(0, "v", range(60))
    pd.testing.assert_frame_equal(load(table, preprocess="none").X, table[["v", "a"]].assign(v=0))


@pytest.mark.parametrize("order", ["income", "a"])
def test_a_unique_income_is_no_identifier(order):
    table, random = noise(200, "aby")
    table["income"] = random.choice(np.arange(15_000, 120_000), 200, replace=False)
    assert "income" in load(table.sort_values(order)).feature_names


@pytest.mark.parametrize(
    "make",
    [
        lambda v: np.where(v > 0, "rise", "fall"),
        lambda v: np.exp(3 * v),
        lambda v: pd.cut(v, [-9, -0.5, 0.5, 9], labels=list("xyz")),
    ],
)
def test_a_column_that_gives_the_target_away(make):
    table = noise(200, "abv")[0].assign(y=lambda table: make(table.v))
    assert offers(table) == ["--drop v", "--allow v"]
    assert rules(load(table, drop="v")) == []
    assert rules(load(table, allow="v")) == ["rests-on-column"]


def test_so_does_a_column_that_is_empty_for_one_class_or_stands_among_thousands():
    table, random = noise(60, [f"gene {n}" for n in range(1000)])
    table = table.assign(y=random.permutation(60) % 2)
    assert rules(load(table)) == []
    table["gene 500"] = table["gene 500"].where(table.y == 1)
    assert offers(table) == ["--drop gene 500", "--allow gene 500"]


def test_so_does_one_that_hides_behind_a_rougher_copy_or_names_each_of_many_classes():
    table, random = noise(400, "aby")
    table = table.assign(
        v=table.y + 0.17 * random.normal(size=400), w=table.y + 0.25 * random.normal(size=400)
    )
    assert offers(table)[0] == "--drop v --drop w"
    kind = np.arange(400) // 50
    assert offers(noise(400)[0].assign(y=kind, v=[f"kind {n}" for n in kind])) == ["--drop v", "--allow v"]


AMOUNTS = np.exp(0.4 * noise(300, "abuvw")[0] + 3).round(1)
FORMULAS = {
    "total": lambda t: t.u + t.v + t.w,
    "part": lambda t: t.u - t.v - t.w,
    "rounded mean": lambda t: ((t.u + 2 * t.v + t.w) / 4).round(),
    "ratio": lambda t: (t.u * t.v / t.w).round(2),
    "total with slips": lambda t: (t.u + t.v + t.w).mask(t.index % 40 == 0, 10 * t.a),
    "comparison": lambda t: np.where(t.u + t.v > 2 * t.w, "over", "under"),
    "grade": lambda t: pd.qcut(t.u + t.v + t.w, 4, labels=list("CADB")).astype(str),
}


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_target_that_is_calculated_from_several_columns(formula):
    table = AMOUNTS.assign(y=FORMULAS[formula], b=AMOUNTS.b.mask(AMOUNTS.index % 7 == 0))
    assert offers(table) == ["--drop u --drop v --drop w", "--allow u --allow v --allow w"]
    assert len(load(table, allow=list("uvw")).feature_names) == 5


def test_a_good_prediction_and_classes_that_lie_apart_are_no_formula():
    error, random = noise(300, seed=1)
    assert load(AMOUNTS.assign(y=AMOUNTS.u * AMOUNTS.v * AMOUNTS.w * np.exp(0.05 * error.a))).regression
    assert load(error.assign(y=error.a + error.b + 0.01 * random.normal(size=300))).regression
    kind, size = np.arange(300) % 2, 10 * random.normal(size=300)
    wines = datasets.load_wine(as_frame=True).frame.query("target != 1")
    assert formula_columns(wines.drop(columns="target"), wines.target.to_numpy() // 2, regression=False) == []
    assert rules(load(error.assign(a=error.a + size, b=size + 10 * kind, y=kind))) == []


def test_a_score_that_rests_on_one_column():
    table, random = noise(300)
    table["y"] = random.random(300) < 0.4
    table["boat"] = np.where(table.y ^ (random.random(300) < 0.05), random.choice(list("ABCD"), 300), None)
    (finding,) = split_findings([load(table)])
    assert finding.evidence["column"] == "boat"
    assert finding.evidence["without_column"] < 0.1 < 0.6 < finding.evidence["with_column"]


def test_the_last_value_of_a_series_is_a_fair_feature():
    series = pd.DataFrame({"day": DAYS, "y": np.arange(240) + WALKS.y}).assign(a=WALKS.a)
    assert load(series.assign(last=series.y.shift()), time="day").time_declared
    unrelated = series.assign(y=noise(240)[0].c)
    assert offers(unrelated.assign(twice=2 * unrelated.y), time="day")[0] == "--drop twice"


@pytest.mark.parametrize(
    ("spell", "name"),
    [
        (lambda who, row: f"S{who}", "v"),
        (lambda who, row: 1000 + 7 * who, "v"),
        (lambda who, row: f"scans/p{who}/slice_{row}.png", "v:2"),
        (lambda who, row: f"{row}-S{who}T{row % 6}", "v:2"),
        (lambda who, row: f"site{who % 3}_n{who // 3}_{row}", "v:1-2"),
    ],
)
def test_undeclared_groups_however_they_are_named(spell, name):
    table, who = subjects()
    table = table.assign(v=list(map(spell, who, range(len(who))))).sample(frac=1, random_state=0)
    assert offers(table)[0] == offers(table, drop="v")[0] == f"--groups {name}"
    who = who[table.index]
    assert not any(set(who[train]) & set(who[test]) for train, test in load(table, groups=name).splits)


def test_groups_that_are_few_or_show_only_in_their_names_or_stand_in_the_index():
    table, who = subjects(10, 40)
    assert offers(table.assign(v=who))[0] == "--groups v"
    table, who = subjects()
    assert offers(noise(180)[0].assign(y=table.y, v=[f"S{n}" for n in who]))[0] == "--groups v"
    assert offers(VOICE.set_index("subject"))[0] == "--groups subject"


def test_a_panel_is_offered_a_forecast_too():
    table, who = subjects()
    assert offers(table.assign(v=who, w=np.tile(range(1990, 2020, 5), 30)))[-2:] == [
        "--time w --allow v",
        "--allow v",
    ]


def test_a_date_in_three_columns_is_offered_forward_splits():
    days = pd.date_range("2019-01-01", periods=400)
    table = noise(400, "abcy")[0].cumsum().assign(u=days.year, v=days.month, w=days.day)
    assert "--cv timeseries:5 --allow v" in offers(table)


def test_bands_of_the_target_may_be_dropped():
    table = noise(240, "aby")[0]
    assert "--drop v" in offers(table.assign(v=pd.qcut(table.y, 10, labels=list("ABCDEFGHIJ")).astype(str)))


def test_subjects_are_found_beside_time_and_space():
    table, who = subjects()
    place = noise(180, ["east", "north"], seed=2)[0]
    table = table.assign(v=[f"S{n}" for n in who], day=np.tile(range(6), 30), **place)
    assert offers(table, time="day")[0] == offers(table, space="east,north")[0] == "--groups v"
    assert load(table, time="day", groups="v").n_units == 30


def test_a_forecast_of_the_same_subjects_meets_the_last_value_of_each():
    table, who = subjects()
    table = table.assign(y=table.pop("d"), v=who, day=np.tile(range(6), 30))
    result = audit(Ridge(), table, target="y", time="day", allow="v", scoring="mae", protocols=[], jobs=1)
    by_day = table.pivot(index="day", columns="v", values="y").to_numpy()
    score = result.estimates.set_index("method").loc["LAST", "score"]
    assert score == pytest.approx(np.abs(np.diff(by_day, axis=0)).mean())


def test_the_months_and_hours_of_a_series_are_no_subjects():
    table, random = noise(480, "ab")
    table = table.assign(t=range(480), hour=np.arange(480) % 24, month=np.arange(480) // 10 % 12)
    table["y"] = random.normal(size=24)[table.hour] + random.normal(size=12)[table.month] + 0.3 * table.a
    assert load(table, time="t").series is None


def test_groups_that_are_allowed_or_kept_whole_do_not_stop():
    assert load(VOICE, allow="subject").groups is None
    assert load(VOICE, cv=list(GroupKFold(3).split(VOICE, groups=VOICE.subject))).groups is None


def test_groups_in_an_array_get_a_warning():
    table, who = subjects()
    (finding,) = split_findings([load((np.column_stack([table[list("abcd")], who]), table.y))])
    assert finding.evidence["feature"] == "column 5"


@pytest.mark.parametrize(
    ("values", "offer"),
    [
        (DAYS.strftime("%d %b %Y"), "--time v"),
        (range(240), "--time v"),
        (1990 + np.arange(240) / 12, "--time v"),
        (DAYS.strftime("%m/%d/%y"), "--cv timeseries:5"),
        (["11:34", *DAYS[1:].strftime("%Y/%m/%d")], "--cv timeseries:5"),
    ],
)
def test_undeclared_time(values, offer):
    assert offers(WALKS.assign(v=values)) == [offer, "--allow v"]


def test_time_that_is_shuffled_or_dropped_or_an_index():
    table = WALKS.assign(v=DAYS)
    assert offers(table.sample(frac=1, random_state=0), drop="v")[0] == "--time v"
    seconds = 1.6e9 + np.random.default_rng(0).integers(100, 9999, 240).cumsum()
    assert offers(WALKS.assign(v=seconds).sample(frac=1, random_state=0))[0] == "--time v"
    assert offers(WALKS.set_axis(DAYS))[0] == "--time index"
    assert load(WALKS.set_axis(DAYS), time="index").time_declared
    assert len(load(table, drop="v", cv=list(TimeSeriesSplit(3).split(table))).splits) == 3


@pytest.mark.parametrize("seed", range(3))
def test_categories_dates_and_whole_numbers_that_merely_matter(seed):
    table, random = noise(400, seed=seed)
    town, age = random.integers(12 + 10 * seed, size=400), random.integers(20, 70, size=400)
    table = table.assign(town=[f"town {n}" for n in town], size=random.random(40)[town], age=age)
    table["y"] = table.a + random.normal(size=40)[town] + age / 15 + 0.5 * random.normal(size=400)
    assert rules(load(table.assign(sold=pd.date_range("2020-01-01", periods=400)))) == []


def test_brands_are_no_subjects_even_if_the_other_columns_tell_them_apart():
    own, random = noise(20, "abcy")
    brand = random.choice(20, 600, p=(shares := 1 / np.arange(1, 21)) / shares.sum())
    table = own.iloc[brand].reset_index(drop=True) + noise(600, "abcy", seed=1)[0] * [0.2, 0.2, 0.2, 1]
    assert load(table.assign(v=[f"brand {n}" for n in brand])).groups is None


def test_a_file_that_is_sorted_by_a_feature_is_no_series():
    table, random = noise(240)
    table["y"] = np.sin(2 * table.a) + 0.3 * random.normal(size=240)
    assert rules(load(table.sort_values("a"))) == ["rests-on-column"]


def test_classic_tables_pass():
    for loader in (datasets.load_iris, datasets.load_wine):
        table = loader(as_frame=True).frame
        assert rules(load(table.assign(n=range(len(table))), target="target")) == []
    assert rules(load(EXAMPLES / "loans.csv", target="defaulted")) == []


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([-200] * 3 + list(range(2, 1400, 7)), [-200]),
        ([1, 2, 3, 4, 5] * 9 + [99], [99]),
        ([-9, -9, -8, -8, 0, 1, 2, 3], [-9, -8]),
        ([*range(18, 70), 999, 999, 999], [999]),
        ([0] * 40 + list(range(900, 5000, 50)), []),
        ([-1, 0, 1] * 9, []),
        (list(range(60, 100)) * 3, []),
        ([1, 3, 10, 30, 100, 300, 1000] * 5, []),
        ([*range(10, 60), 4817], []),
    ],
)
def test_what_counts_as_a_code_for_missing(values, codes):
    assert codes_in(np.array(values, dtype=float)) == codes


def test_a_code_is_read_as_an_empty_cell_and_rows_without_a_target_are_left_out():
    table, random = noise(100, "aby")
    lost = pd.DataFrame(random.random((100, 3)) < 0.1, columns=table.columns)
    coded = table.mask(lost, -200)
    assert offers(coded) == ["--missing-code -200", "--allow y --allow a --allow b"]
    dataset, clean = load(coded, missing_code=-200), load(table.mask(lost).dropna(subset="y"))
    np.testing.assert_array_equal(dataset.X, clean.X)
    np.testing.assert_array_equal(dataset.y, table.y[dataset.row_numbers])
    assert offers(table.mask(lost)) == ["--missing-code NA"]
    np.testing.assert_array_equal(load(table.mask(lost), missing_code="NA").X, clean.X)


def test_a_code_that_is_a_value_elsewhere_is_named_with_its_column():
    table, random = noise(100, "ay")
    table = table.assign(
        score=np.resize([1, 2, 3, 4, 5, 99], 100), kg=random.permutation(np.resize(range(70, 110), 100))
    )
    assert offers(table)[0] == "--missing-code score=99"
    assert np.isnan(load(table, missing_code="score=99").X).sum(axis=0).tolist() == [0, 16, 0]


def test_a_zero_that_cannot_have_been_measured():
    table, random = noise(300, "ay")
    is_lost, has_none = random.random((2, 300)) < [[0.05], [0.4]]
    table["balance"] = np.where(has_none, 0, random.normal(120, 30, 300).round())
    table["children"] = random.poisson(3, 300)
    assert load(table).regression
    table["pressure"] = np.where(is_lost, 0, random.normal(72, 12, 300).round())
    table["insulin"] = np.where(is_lost | has_none, 0, 15 + random.exponential(100, 300).round())
    assert offers(table)[0] == "--missing-code pressure=0 --missing-code insulin=0"


@pytest.mark.parametrize("with_ids", ["none", "copied", "new"])
def test_copies_stay_on_one_side(with_ids):
    table, random = noise(150, "abcy")
    source = random.permutation(np.r_[0:150, 0:40])
    table = table.iloc[source].assign(
        **{"none": {}, "copied": {"v": source}, "new": {"v": range(190)}}[with_ids]
    )
    dataset = load(table)
    assert not any(set(source[train]) & set(source[test]) for train, test in dataset.splits)
    assert (dataset.feature_names, rules(dataset)) == (("a", "b", "c"), [])


def test_copies_join_declared_groups_and_the_users_own_splits_stand():
    table, who = subjects()
    table.iloc[:4] = table.iloc[6:10].to_numpy()
    assert load(table, groups=who).n_units == 29
    copied = pd.concat([table, table[:30]])
    assert rules(load(copied, cv=KFold(3, shuffle=True))) == ["duplicate-rows"]


def test_rows_that_are_equal_by_chance_are_no_copies():
    assert load(noise(200, "abcy")[0] > 0).groups is None


def test_a_flag_may_name_a_column_of_one_data_set_among_several():
    sound = noise(60, "aby")[0]
    both = {"sound": sound, "leaky": sound.assign(v=2 * sound.y)}
    assert [dataset.feature_names for dataset in load_datasets(both, target="y", drop="v")] == [
        ("a", "b")
    ] * 2


def test_every_command_of_a_stop_works_as_typed(tmp_path, monkeypatch):
    table, who = subjects(20, 4)
    table = table.assign(**{"who's there": [f"S{n}" for n in who]})
    table.loc[::9, "a"] = -9999
    table.to_csv(tmp_path / "my rows.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("protocol_audit.audits.preview.preview_of", lambda design, **_: "It runs.")
    flags = ["run", "--data", "my rows.csv", "--target", "y", "--learner", "knn", "--dry-run"]
    stopped = CliRunner().invoke(main, flags)
    commands = [
        shlex.split(line) for line in stopped.output.splitlines() if line.startswith("  protocol-audit")
    ]
    assert stopped.exit_code == 2
    assert {"--missing-code", "--groups", "--allow"} <= {word for command in commands for word in command}
    assert {CliRunner().invoke(main, command[1:]).output for command in commands} == {"It runs.\n"}
