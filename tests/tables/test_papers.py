"""The shapes that tables have in papers, on web pages and in Weka."""

import pandas as pd
import pytest

from protocol_audit.errors import AuditError, NeedsFlags

MSE = pd.DataFrame(
    {"Kestrel": [0.38, 0.47, 0.21, 0.33], "Osprey": [0.41, 0.45, 0.26, 0.37]},
    pd.Index(["alder", "birch", "cedar", "elm"], name="Dataset"),
)
MAE = (MSE + 0.1).round(2)
BOTH = pd.concat({"MSE": MSE, "MAE": MAE}, axis=1).swaplevel(axis=1).sort_index(axis=1)
JOINT = MSE.astype(str) + "/" + MAE.astype(str)


def titled(pattern):
    return BOTH.set_axis([pattern.format(*title) for title in BOTH], axis=1).to_csv()


def with_notes(*notes):
    _, metrics, _, *rows = BOTH.to_csv().splitlines()
    return "\n".join(["Dataset,Kestrel,,Osprey,", *notes, metrics, *rows])


SAME = {
    "a hyphen": titled("{}-{}"),
    "a slash": titled("{}/{}"),
    "the metric first": titled("{1}:{0}"),
    "a longer metric": titled("{}_test_{}").replace("test_MAE", "log_loss"),
    "sizes under the names": with_notes(",3.1M,,12M,"),
    "years and venues": with_notes("Year,2021,,2021,", ",ICLR'21,,Ours,"),
    "two scores in a cell": JOINT.add_suffix(" (MSE/MAE)").to_markdown(),
    "their names in a row": JOINT.to_csv().replace("\n", "\n,MSE / MAE,MSE / MAE\n", 1),
    "their names in the caption": "Errors (MSE/MAE)\n" + JOINT.to_csv(sep=" "),
    "metrics as headings": "Dataset,Kestrel,Osprey\n"
    + "".join(f"{name}\n{part.to_csv(header=False)}" for name, part in (("MAE", MAE), ("MSE", MSE))),
    "an untitled column of metrics": pd.concat({"MAE": MAE, "MSE": MSE}).swaplevel().sort_index().to_latex(),
    "html": BOTH.to_html(),
    "html without end tags": MSE.to_html().replace("</td>", "").replace("</th>", "").replace("</tr>", ""),
    "a stale index": MSE.reset_index().reset_index(names="Unnamed: 0").to_csv(),
    "prices and sizes": MSE.to_csv() + "Xy,$120,$0.40\nYz,3.1M,12M\n",
}


@pytest.mark.parametrize("table", SAME.values(), ids=SAME)
def test_each_form_gives_the_same_scores(read, cells, table):
    assert cells(read(table, metric="mse", higher_is_better=None)) == MSE.stack().to_dict()


def test_cells_of_unnamed_scores_need_a_part(read, cells):
    with pytest.raises(NeedsFlags, match=r"If you mean 0\.48, pass --part 2"):
        read(JOINT.to_csv())
    assert cells(read(JOINT.to_csv(), part=2)) == MAE.stack().to_dict()


HORIZONS = {
    "latex": r"""\multicolumn{2}{c}{Models} & \multicolumn{2}{c}{Kestrel} & \multicolumn{2}{c}{Osprey} \\
\multicolumn{2}{c}{Metric} & MSE & MAE & MSE & MAE \\
\multirow{3}{*}{alder} & 96 & 0.38 & 0.48 & 0.41 & 0.51 \\
 & 192 & 0.47 & 0.57 & 0.45 & 0.55 \\
 & Avg & 0.43 & 0.53 & 0.43 & 0.53 \\
\multirow{3}{*}{birch} & 96 & 0.21 & 0.31 & 0.26 & 0.36 \\
 & 192 & 0.33 & 0.43 & 0.37 & 0.47 \\
 & Avg & 0.27 & 0.37 & 0.32 & 0.42 \\
""",
    "pasted": "Models Kestrel Osprey\nMetric MSE MAE MSE MAE\nalder 96 0.38 0.48 0.41 0.51\n"
    "192 0.47 0.57 0.45 0.55\nAvg 0.43 0.53 0.43 0.53\n"
    "birch 96 0.21 0.31 0.26 0.36\n192 0.33 0.43 0.37 0.47\n",
    "html": MSE.set_axis(pd.MultiIndex.from_product([["alder", "birch"], [96, 192]])).to_html(),
    "on the right": MSE.assign(H=[96, 192] * 2, Data=["alder", "alder", "birch", "birch"]).to_csv(
        index=False
    ),
    "titled": "Data,H,Kestrel,Osprey\nalder,96,0.38,0.41\nalder,192,0.47,0.45\nalder,Avg,0.43,0.43\n"
    "birch,96,0.21,0.26\nbirch,192,0.33,0.37\n",
}


@pytest.mark.parametrize("table", HORIZONS.values(), ids=HORIZONS)
def test_horizons_are_averaged_within_their_data_set(read, cells, table):
    reading = read(table, metric="MSE", higher_is_better=None, layout="wide")
    assert cells(reading) == pytest.approx(
        MSE.groupby(["alder"] * 2 + ["birch"] * 2).mean().stack().to_dict()
    )
    assert "'96' and '192'" in reading.assumptions[0]


@pytest.mark.parametrize(
    "header",
    [
        "| Method | alder | | | birch | | |\n|-|-|-|-|-|-|-|\n| | 40 | 250 | 900 | 40 | 250 | 900 |",
        "| Method | | alder | | | birch | |\n|-|-|-|-|-|-|-|\n| | 40 | 250 | 900 | 40 | 250 | 900 |",
    ],
)
def test_parts_may_stand_under_a_title_that_spans_them(read, cells, header):
    table = (
        f"{header}\n| A | 1.5 | 2.5 | 3.5 | 4.5 | 5.5 | 6.5 |\n| B | 2.5 | 3.5 | 4.5 | 3.5 | 4.5 | 5.5 |\n"
    )
    assert list(cells(read(table, layout="transposed")).values()) == [2.5, 3.5, 5.5, 4.5]


def test_titles_over_columns_are_also_offered_as_the_data_sets(read, cells):
    table = ",alder,,birch\nMethod,root,leaf,--\nA,1.5,2.5,3.5\nB,2.5,3.5,3.0\n"
    with pytest.raises(NeedsFlags, match="--dataset-column 'header 1' --split-column 'header 2'"):
        read(table)
    found = cells(read(table, layout="transposed", dataset_column=["header 1"], split_column=["header 2"]))
    assert found == {("alder", "A"): 2, ("alder", "B"): 3, ("birch", "A"): 3.5, ("birch", "B"): 3}


def test_a_header_that_comes_again_under_another_metric_starts_a_table(read, cells):
    stacked = MSE.T.rename_axis("MSE").to_csv() + MAE.T.rename_axis("MAE").to_csv()
    reading = read(stacked, table=["2"], layout="transposed", higher_is_better=None)
    assert cells(reading) == MAE.stack().to_dict()


def test_horizons_count_as_data_sets_only_on_request(read):
    reading = read(HORIZONS["titled"], dataset_column=["Data", "H"])
    assert list(reading.as_table().index) == ["alder 96", "alder 192", "birch 96", "birch 192"]


def test_a_second_column_completes_the_names_of_methods(read):
    reading = read("Model,,x,y\nA,small,1.5,2.5\n,big,1.7,2.6\nB,small,1.4,2.9\n", layout="transposed")
    assert list(reading.scores["method"].unique()) == ["A small", "A big", "B small"]


def test_headings_are_parts_of_repeated_data_sets_and_complete_repeated_methods(read, cells):
    parts = (f"{name}\n{part.to_csv(header=False)}" for name, part in (("Clean", MSE), ("Noisy", MAE)))
    table = "Dataset,Kestrel,Osprey\n" + "".join(parts)
    assert cells(read(table)) == pytest.approx((MSE + 0.05).stack().to_dict())
    found = cells(read(table + "fir,0.3,0.35\n", layout="transposed"))
    assert (len(found), found["Osprey", "elm Noisy"], found["Osprey", "fir"]) == (18, 0.47, 0.35)


def test_tables_under_headings_of_their_own_are_not_joined(read, cells):
    page = f"## Error\n\n{MSE[:2].to_markdown()}\n\n## Seconds to fit\n\n{MSE[2:].to_markdown()}\n"
    with pytest.raises(NeedsFlags, match="holds 2 tables"):
        read(page)
    assert cells(read(page, table=["error"])) == MSE[:2].stack().to_dict()
    assert len(cells(read(page, table=["all"], layout="wide"))) == 8


def test_a_table_for_each_method_or_data_set(read, cells):
    by_method = "".join(f"### {name}\n\n{BOTH[name].to_markdown()}\n\n" for name in MSE)
    by_dataset = "".join(f"### {name}\n\n{BOTH.loc[name].unstack().to_markdown()}\n\n" for name in MSE.index)
    side_by_side = "".join(
        f"### page {name}\n\n{BOTH.loc[name].unstack().T.to_markdown()}\n\n" for name in MSE.index
    )
    reading = read(side_by_side, table=["all"], metric="MSE", higher_is_better=None, layout="wide")
    assert cells(reading) == MSE.rename("page {}".format).stack().to_dict()
    for page, layout in ((by_method, None), (by_dataset, "transposed")):
        reading = read(page, table=["all"], metric="MSE", higher_is_better=None, layout=layout)
        assert cells(reading) == MSE.stack().to_dict()


def test_tables_under_equal_headings_are_separate_data_sets(read):
    page = "".join(f"# {n}\n## Errors\n\n{BOTH.loc[n].unstack().T.to_markdown()}\n\n" for n in MSE.index)
    reading = read(page, table=["all"], metric="MSE", higher_is_better=None, layout="wide")
    assert reading.as_table().to_numpy().tolist() == MSE.to_numpy().tolist()


WEKA = """Analysing:  Percent_incorrect

Dataset                   (1) rules.OneR | (2) trees.J48  (3) trees.J48
-----------------------------------------------------------------------
alder                    (100)   23.83( 0.55) |   21.43(1.04) *  22.43(1.04)
birch-weka.filters.unsupe(100)   34.79(11.85) |   32.74(7.47)    31.00(1.00) v
-----------------------------------------------------------------------
                                 (v/ /*) |       (0/1/1)        (1/1/0)

Key:
(1) rules.OneR '-B 6' -3459427003147861443
(2) trees.J48 '-C 0.25' -217733168393644444
(3) trees.J48 '-U' -217733168393644444
"""


def test_wekas_analysis(read):
    scores = read(WEKA, higher_is_better=None).scores
    assert list(scores["method"][:3]) == ["rules.OneR", "trees.J48 -C 0.25", "trees.J48 -U"]
    assert list(scores["score"]) == [23.83, 21.43, 22.43, 34.79, 32.74, 31.0]
    assert not scores["higher_is_better"].any()
    assert read(WEKA, higher_is_better=None, sd_of=100).scores["se"][3] == pytest.approx(1.185)
    with pytest.raises(AuditError, match="line 5: 2 scores under 3 schemes"):
        read(WEKA.replace("22.43(1.04)", ""))


@pytest.mark.parametrize("arff", [True, False])
def test_wekas_results_by_fold(read, arff):
    titles = "Key_Dataset,Key_Run,Key_Fold,Key_Scheme,Key_Scheme_options,Number_of_training_instances,"
    titles += "Number_of_testing_instances,Percent_correct,Kappa_statistic"
    if arff:
        titles = "".join(f"@attribute {title} numeric\n" for title in titles.split(",")) + "@data"
    rows = [
        f"iris,1,{fold},weka.classifiers.{scheme},'-R 1,2',120,30,{90 + fold + len(scheme)}.5,0.9"
        for scheme in ("J48", "OneR")
        for fold in (1, 2)
    ]
    reading = read("\n".join([titles, *rows]), metric="Percent_correct")
    assert reading.as_table().to_dict("list") == {"J48": [94.5, 95.5], "OneR": [95.5, 96.5]}
    assert reading.test_share == 0.2


@pytest.mark.parametrize(
    "options",
    [
        {"table": ["3"]},
        {"part": 1},
        {"sd_of": 5},
        {"test_share": 0.2},
        {"decimal": ","},
        {"keep": ["Merlin"]},
    ],
    ids=str,
)
def test_a_flag_without_effect_is_an_error(read, options):
    with pytest.raises(AuditError, match=r"has no table|has no effect|fits nothing"):
        read(MSE.to_csv(), **options)


def test_a_score_column_picks_one_resample(read, cells):
    files = {f"{name}.csv": pd.concat([MSE[name], MAE[name]], axis=1, keys=[0, 1]).to_csv() for name in MSE}
    assert cells(read(files, score_column="1")) == MAE.stack().to_dict()


def test_a_guess_at_the_orientation_is_stated(read):
    reading = read(MSE.rename_axis(None).to_csv())
    assert reading.notes[0].startswith("Read 2 methods (Kestrel and Osprey) on 4 data sets")
    assert "--transpose" in reading.assumptions[0]
    assert not read(MSE.to_csv()).assumptions


def test_all_near_misses_come_at_once(read):
    other = MSE[["Osprey"]].rename({"alder": "alders", "birch": "birchh", "cedar": "ceddar"})
    with pytest.raises(NeedsFlags) as refusal:
        read(MSE[["Kestrel"]].to_csv(), other.to_csv())
    assert refusal.value.fixes[0].flags[1::2] == ("alders=alder", "birchh=birch", "ceddar=cedar")
    with pytest.raises(AuditError, match=r"(?s)mean 'alder'.*mean 'birch'"):
        read(MSE.to_csv(), exclude=["aldr", "brich"])
