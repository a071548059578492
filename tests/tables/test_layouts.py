import numpy as np
import pandas as pd
import pytest

from protocol_audit.errors import AuditError, NeedsFlags
from protocol_audit.report.data_files import render_csv
from protocol_audit.scores import COLUMNS
from protocol_audit.tables.options import MOST

INDEX = pd.MultiIndex.from_product(
    [["iris", "wine", "zoo"], ["SVM", "RF"], range(4)], names=["dataset", "method", "fold"]
)
FOLDS = pd.Series(np.random.default_rng(0).uniform(0.5, 1, len(INDEX)), INDEX, name="accuracy")
LONG = FOLDS.reset_index()
WIDE = FOLDS.groupby(["dataset", "method"]).mean().unstack().rename_axis(columns=None)
MEANS = pytest.approx(WIDE.stack().to_dict())


def per_method(name, corner="folds:", title="{}"):
    return {
        name.format(method): FOLDS.xs(method, level=1)
        .unstack()
        .rename(columns=title.format)
        .to_csv(index_label=corner)
        for method in WIDE
    }


BY_FOLD = {
    "long": (LONG.sample(frac=1, random_state=1).to_csv(index=False), {}),
    "other titles": (LONG.set_axis(["task_id", "classifier_name", "seed", "acc"], axis=1), {}),
    "one unknown title": (LONG.rename(columns={"method": "who"}), {}),
    "unknown titles": (
        LONG.set_axis(list("abcd"), axis=1).assign(e=1.5),
        {"dataset_column": ["a"], "method_column": ["B"], "split_column": ["c"], "score_column": "d"},
    ),
    "two metrics": (LONG.assign(fit_time=3.5), {"metric": "accuracy"}),
    "a column of metrics": (
        LONG.assign(f1=0.5).melt(["dataset", "method", "fold"], var_name="metric"),
        {"metric": "acc"},
    ),
    "repeats and folds": (LONG.assign(repeat=LONG["fold"] // 2, fold=LONG["fold"] % 2), {}),
    "training scores too": (
        pd.concat([LONG.assign(split="test"), LONG.assign(split="train", accuracy=1)]),
        {"exclude": ["train"]},
    ),
    "wide with a fold": (FOLDS.unstack("method").to_csv(), {}),
    "folds across": (FOLDS.unstack().add_prefix("fold_").assign(mean=0.7, std=0.1).to_csv(), {}),
    "a file for each method": (per_method("{}.csv"), {}),
    "files with one ending": (per_method("{}_accuracy.csv", "Resamples:"), {}),
    "files with an index": (
        {
            f"{m}.csv": FOLDS.xs(m, level=1).unstack().rename_axis("folds:").reset_index().to_csv()
            for m in WIDE
        },
        {},
    ),
    "a folder for each method": (per_method("{}/results.csv", "", "seed {}"), {}),
    "resamples of any name": (per_method("{}.csv", title="r{}"), {"layout": "per-method"}),
    "a file for each data set": ({f"{d}.csv": FOLDS[d].unstack(0).to_csv() for d in WIDE.index}, {}),
}


@pytest.mark.parametrize(("table", "options"), BY_FOLD.values(), ids=BY_FOLD)
def test_folds_are_kept_and_paired(read, table, options):
    scores = read(table, **options).scores.set_index(["dataset", "method", "split"])["score"]
    expected = FOLDS.rename(lambda fold: fold + 1, level="fold")
    if isinstance(table, pd.DataFrame) and "repeat" in table:
        expected = expected.rename({2: 3, 3: 2}, level="fold")
    assert scores.to_dict() == expected.to_dict()


TWO_METRICS = pd.concat({"Accuracy": WIDE, "F1": WIDE / 2}, axis=1)
BY_MEAN = {
    "transposed": (WIDE.T.assign(Avg=0.7, Params=11.5).to_csv(index_label="Model"), {"layout": "transposed"}),
    "transposed by its column": (WIDE.T.to_csv(index_label="who"), {"method_column": ["who"]}),
    "a corner that names the columns": (WIDE.to_csv(index_label="Method"), {"layout": "wide"}),
    "metrics over methods": (
        TWO_METRICS.to_latex(float_format="%.12f"),
        {"metric": "accuracy", "layout": "wide"},
    ),
    "methods over metrics": (TWO_METRICS.swaplevel(axis=1).sort_index(axis=1), {"metric": "accuracy"}),
    "metrics in the titles": (WIDE.add_suffix("_acc").join(WIDE.add_suffix("_f1") / 2), {"metric": "acc"}),
    "metrics in the names of the rows": (
        pd.concat([WIDE.add_suffix("/acc", axis=0), WIDE[:2].add_suffix("/acc_norm", axis=0) / 2]),
        {"metric": "acc"},
    ),
    "data sets over metrics": (
        pd.concat({"Acc": WIDE.T, "F1": WIDE.T / 2}, axis=1).swaplevel(axis=1).to_csv(),
        {"metric": "acc", "layout": "transposed"},
    ),
    "a row for each metric": (
        TWO_METRICS.rename_axis(columns=["Metric", None]).stack(0),
        {"metric": "accuracy"},
    ),
    "rows of statistics": (
        pd.concat({"Best": WIDE + 0.1, "Mean": WIDE, "Std": WIDE / 9})
        .swaplevel()
        .sort_index()
        .to_latex(float_format="%.12f"),
        {"layout": "wide"},
    ),
    "training and test scores": (pd.concat({"Train": WIDE / 2, "Test": WIDE}, axis=1), {"metric": "test"}),
    "runs without numbers": (LONG.drop(columns="fold"), {}),
    "mean and std": (FOLDS.groupby(["dataset", "method"]).agg(["mean", "std"]).to_csv(), {}),
    "a title that was asked for": (
        FOLDS.groupby(["dataset", "method"]).agg(mean_gain="mean", std_gain="std").assign(steps=1.5).to_csv(),
        {"metric": "mean_gain"},
    ),
    "one score in each file": ({f"{m}.csv": WIDE[m].rename("accuracy").to_csv() for m in WIDE}, {}),
    "files side by side": ({"a.csv": WIDE[["SVM"]].to_csv(), "b.csv": WIDE[["RF"]][::-1].to_csv()}, {}),
    "files one below the other": ({"a.csv": WIDE[:1].to_csv(), "b.csv": WIDE.iloc[1:, ::-1].to_csv()}, {}),
}


@pytest.mark.parametrize(("table", "options"), BY_MEAN.values(), ids=BY_MEAN)
def test_every_layout_gives_the_same_means(read, cells, table, options):
    assert cells(read(table, **options)) == MEANS


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (BY_MEAN["transposed"][0], "--transpose"),
        (WIDE.T.to_csv(index_label="Method \\ Data set"), "--transpose"),
        (LONG.assign(val_score=0.5), "several metrics"),
        (BY_MEAN["training and test scores"][0], "'Train' and 'Test'"),
        (TWO_METRICS, "several metrics: 'Accuracy' and 'F1'"),
        (LONG.assign(top5=LONG["accuracy"] ** 0.5), "several metrics: 'accuracy' and 'top5'"),
        (BY_FOLD["training scores too"][0], "mixes scores on 'test' and 'train'"),
        (LONG.set_axis(["a", "b", "fold", "acc"], axis=1), "--method-column a .*--method-column b"),
        (LONG.rename(columns={"fold": "depth"}), "'depth'"),
        (LONG.rename(columns={"fold": "C", "accuracy": "score"}), "differ in column 'C'"),
        (pd.concat([LONG, LONG[:1]]), "rows 1 and 25: two scores for 'iris SVM 0'"),
        ("data,A,B\nClasses (accuracy)\nx,0.5,0.6\nRegression (RMSE)\ny,0.4,0.6\n", "different directions"),
        (per_method("{}.csv", "dataset")["SVM.csv"], "4 resamples of only one method"),
        ("year,A,B\n2019,0.5,0.6\n2020,0.7,0.8\n", "names or scores"),
        ({"a.csv": WIDE.to_csv(index=False), "b.csv": WIDE.add_suffix("2").to_csv(index=False)}, "no names"),
        (WIDE.assign(Mean=WIDE["SVM"] * 0.8), "--keep Mean"),
        (WIDE.assign(**{"Best-first": WIDE["SVM"] * 0.8}), "--keep Best-first"),
        ("dataset,kNN,MICE,GAIN\nx,0.21,0.25,0.19\ny,0.31,0.35,0.39\n", "--keep GAIN"),
    ],
)
def test_a_layout_in_doubt_is_refused(read, table, message):
    with pytest.raises(AuditError, match=message):
        read(table)


@pytest.mark.parametrize(
    "names",
    [
        ["ResNet", "SE-ResNet", "ResNet-SE"],
        ["Focal loss", "Hinge loss", "Log loss"],
        ["MAP", "MLE", "Bayes"],
        ["1", "3", "5"],
        ["1-NN", "3-NN", "Mean shift"],
        ["Model", "Baseline", "Random"],
        ["k-NN(k=1)", "SVM (RBF)", "Ours (medium)"],
        ["a$b", "x_1 < y & z", "=SUM(A1)"],
        ["top 5%", "max-3", "N"],
    ],
)
def test_methods_with_misleading_names_stay_methods(read, names):
    frame = pd.DataFrame([[0.5, 0.6, 0.7], [0.6, 0.7, 0.55]], pd.Index(["x", "y"], name="dataset"), names)
    if "loss" in names[0]:
        assert list(read(frame.to_csv(), layout="wide").scores["method"].unique()) == names
    else:
        assert list(read(frame.to_csv()).scores["method"].unique()) == names


def test_keep_and_exclude(read, cells):
    frame = WIDE.assign(Mean=WIDE["SVM"] * 0.8)
    assert {method for _, method in cells(read(frame, keep=["mean"]))} == {"SVM", "RF", "Mean"}
    assert set(cells(read(frame, exclude=["Mean", "IRIS", "zoo"]))) == {("wine", "SVM"), ("wine", "RF")}
    with pytest.raises(AuditError, match="Did you mean 'wine'"):
        read(WIDE, exclude=["wien"])


def test_numbers_may_name_data_sets_and_rows_may_have_no_names(read, cells):
    assert cells(read("task_id,A,B\n31,0.5,0.6\n3,0.7,0.8\n"))["3", "A"] == 0.7
    assert len(cells(read("set,b,c,d\nx,1,2,3\n"))) == 3
    assert cells(read("A,B,C\n0,1,21\n0,2,22\n"))["2", "C"] == 22
    assert cells(read("A,B\n0.5,0.6\n0.7,\n0.1,0.2\n"))["2", "A"] == 0.7
    assert len(cells(read(pd.DataFrame(np.eye(3))))) == 9


@pytest.mark.parametrize(
    ("table", "doubt"),
    [
        (WIDE.assign(GP=np.nan), "no score at all: GP"),
        (WIDE.to_csv() + ",0.7,0.8\n", "without a name"),
    ],
)
def test_what_may_be_misread_is_a_caveat(read, table, doubt):
    (caveat,) = read(table).caveats
    assert doubt in caveat


def test_the_scores_of_a_run_come_back(read):
    scores = LONG.rename(columns={"accuracy": "score"}).assign(
        method=LONG["method"].map({"SVM": "=SVM (median)", "RF": "mean"}),
        dataset=LONG["dataset"].replace("zoo", "total"),
        protocol="internal",
        split=LONG["fold"] * 2 + 1,
        metric="my loss",
        higher_is_better=False,
        n_train=90,
        n_test=10,
        params='{"C": 1.5, "kernel": "rbf"}',
    )[list(COLUMNS)]
    for table in (render_csv(scores), scores):
        back = read(table, higher_is_better=None).scores
        pd.testing.assert_frame_equal(back[list(COLUMNS)], scores, check_dtype=False, check_exact=True)
    with pytest.raises(AuditError, match="Leave out --higher-is-better"):
        read(scores, higher_is_better=True)


@pytest.mark.parametrize("what", MOST)
def test_a_table_past_a_limit_is_refused(read, monkeypatch, what):
    monkeypatch.setitem(MOST, what, 1)
    with pytest.raises(AuditError, match=f"more {what} than the limit"):
        read(WIDE.to_csv())


@pytest.mark.parametrize("role", ["method", "dataset"])
def test_names_of_a_run_that_differ_only_in_case_stay_apart(read, role):
    names = {"method": {"RF": "svm"}, "dataset": {"wine": "Iris"}}[role]
    scores = LONG.rename(columns={"accuracy": "score"}).assign(higher_is_better=True).replace({role: names})
    back = read(scores.to_csv(index=False))
    assert list(back.scores[role]) == list(scores[role])
    assert back.spelling_of("svm") == ("svm" if role == "method" else "SVM")
    (excluded,) = names.values()
    left = read(scores.assign(protocol=["a", "b"] * 12).to_csv(index=False), exclude=[excluded]).scores
    assert {*left[role]} == {*scores[role]} - {excluded}


def test_a_polars_frame_reads_like_its_pandas_twin(read, cells):
    polars = pytest.importorskip("polars")
    assert cells(read(polars.from_pandas(LONG))) == MEANS
    assert cells(read(polars.from_pandas(WIDE.reset_index()).lazy())) == MEANS


GRAPHS = pd.DataFrame(
    {"cora": [81.5, 83.0, 82.1], "reddit": [93.3, 95.4, 94.0], "flickr": [49.2, 51.1, 50.3]}, [*"ABC"]
)


@pytest.mark.parametrize(
    ("table", "first_offer"),
    [
        (GRAPHS.to_csv(), "--transpose"),
        (GRAPHS.to_markdown(), "--transpose"),
        (GRAPHS.T.to_markdown(), "--wide"),
        (GRAPHS.rename_axis("Dataset").to_markdown(), "--wide"),
    ],
)
def test_where_the_corner_and_the_numbers_do_not_settle_it_both_ways_are_offered(read, table, first_offer):
    with pytest.raises(
        NeedsFlags, match="the methods would be A, B and C, and the data sets cora"
    ) as refusal:
        read(table)
    assert refusal.value.fixes[0].flags == (first_offer,)
    assert {fix.flags for fix in refusal.value.fixes} == {("--wide",), ("--transpose",)}


SIGNALS = LONG.assign(signal=LONG["fold"].map(dict(enumerate("wxyz")))).drop(columns="fold")


def test_an_extra_column_is_offered_as_a_part_then_a_variant_then_a_sweep(read, cells):
    with pytest.raises(NeedsFlags) as refusal:
        read(SIGNALS)
    assert [fix.flags[0] for fix in refusal.value.fixes] == [
        "--split-column",
        "--method-column",
        "--select-by",
    ]
    assert cells(read(SIGNALS, split_column=["signal"])) == MEANS


def test_parts_that_each_data_set_has_for_itself_are_no_variants(read):
    with pytest.raises(NeedsFlags) as refusal:
        read(SIGNALS.assign(signal=SIGNALS["dataset"] + SIGNALS["signal"]))
    assert [fix.flags[0] for fix in refusal.value.fixes] == ["--split-column", "--select-by"]


def test_a_method_that_lacks_a_part_has_no_score_there(read, cells):
    found = cells(read(SIGNALS[1:], split_column=["signal"]))
    assert WIDE.stack().drop(("iris", "SVM")).to_dict() == pytest.approx(found)


def test_an_exact_title_wins_and_descriptions_go_with_the_other_metrics(read, cells):
    long = LONG.rename(columns={"accuracy": "eval/clean_acc"}).assign(
        **{"eval/noisy_acc": 0.5, "eval/clean_f1": 0.4}
    )
    assert cells(read(long, metric="eval/clean_acc")) == MEANS
    wide = WIDE.add_prefix("acc_").join(WIDE.add_prefix("f1_") / 2).assign(numInst=[7411, 2866, 4835])
    assert cells(read(wide, metric="acc")) == MEANS


def test_flags_can_name_the_header_and_the_table(read, cells):
    files = {"clean.csv": (WIDE + 0.1).to_csv(), "noisy.csv": (WIDE - 0.1).to_csv()}
    assert cells(read(files, split_column=["table"])) == MEANS
    assert ("iris", "SVM noisy") in cells(read(files, method_column=["header", "table"]))


def test_a_metric_is_found_in_the_header_though_a_column_names_it_too(read, cells):
    table = LONG.assign(metric="accuracy", f1=0.5, cutoff=-1.5)
    assert cells(read(table, metric="accuracy")) == MEANS


def test_the_header_is_offered_as_the_methods_beside_a_column_of_classifiers(read, cells):
    table = pd.concat({"tree": WIDE - 0.1, "forest": WIDE + 0.1}, names=["classifier"]).to_csv()
    with pytest.raises(NeedsFlags, match="If each column is a method, pass --wide"):
        read(table)
    assert cells(read(table, layout="wide", split_column=["classifier"])) == MEANS
