from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat
from sklearn.model_selection import LeaveOneGroupOut, ShuffleSplit

from protocol_audit import AuditError, Data
from protocol_audit.datasets import load_datasets
from protocol_audit.datasets.inspection import split_findings, twin_share
from protocol_audit.report.run_warnings import with_messages

ROWS = 30
TABLE = pd.DataFrame(
    {
        "size": np.where(np.arange(ROWS) == 3, np.nan, np.arange(ROWS) / 4),
        "colour": np.array(["red", "grün", "blue"])[np.arange(ROWS) % 3],
        "label": np.array(["no", "yes"])[np.random.RandomState(0).permutation(ROWS) % 2],
    }
)
X, y = np.arange(2.0 * ROWS).reshape(ROWS, 2), (TABLE["label"] == "yes").to_numpy(dtype=int)


def split_warnings(datasets):
    return [finding.message for finding in with_messages(split_findings(datasets))]


def one(data, **settings):
    (dataset,) = load_datasets(data, **settings)
    return dataset


def prepared(dataset):
    return dataset.prepare(np.arange(20), np.arange(20, ROWS))


def as_arff(path):
    header = (
        "@relation t\n@attribute size real\n@attribute colour {red,grün,blue}\n@attribute label"
        " {no,yes}\n@data\n"
    )
    path.write_text(header + TABLE.to_csv(index=False, header=False, na_rep="?"), encoding="utf-8")


WRITERS = {
    "plain.csv": lambda path: TABLE.to_csv(path, index=False),
    "german.csv": lambda path: TABLE.to_csv(path, index=False, sep=";", decimal=",", encoding="utf-8-sig"),
    "titled.CSV": lambda path: path.write_text(
        "My data\n\n" + TABLE.rename(columns=str.title).to_csv(index=False) + "\n,,\n"
    ),
    "tabs.tsv": lambda path: TABLE.to_csv(path, index=False, sep="\t"),
    "spaces.data": lambda path: path.write_text(TABLE.to_string(index=False), encoding="utf-8"),
    "packed.csv.gz": lambda path: TABLE.to_csv(path, index=False),
    "weka.txt": as_arff,
    "parquet": TABLE.to_parquet,
    "columns.parquet": TABLE.to_parquet,
    "weka.arff": as_arff,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_file_gives_the_rows_of_the_frame(tmp_path, name):
    WRITERS[name](tmp_path / name)
    dataset, expected = one(tmp_path / name, target="label"), one(TABLE, target="label")
    assert dataset.name == name.split(".")[0]
    for found, wanted in zip(prepared(dataset), prepared(expected), strict=True):
        assert np.array_equal(found.X, wanted.X)
        assert np.array_equal(found.y, wanted.y)


@pytest.mark.parametrize(
    ("write", "flag", "settings"),
    [
        (
            lambda: TABLE[4:].to_csv(index=False, header=False, sep=" "),
            "--header x1,x2,label",
            {"header": "x1,x2,label"},
        ),
        (lambda: TABLE[4:].T.to_csv(), "--transpose", {"transpose": True}),
        (lambda: TABLE[4:].T.to_csv(index_label=False, sep="\t"), "--transpose", {"transpose": True}),
    ],
)
def test_another_layout_is_offered_its_flag(tmp_path, write, flag, settings):
    (tmp_path / "rows.txt").write_text(write(), encoding="utf-8")
    with pytest.raises(AuditError, match=flag):
        one(tmp_path / "rows.txt", target="label")
    found, expected = one(tmp_path / "rows.txt", target="label", **settings), one(TABLE[4:], target="label")
    assert np.array_equal(found.X, expected.X)
    assert np.array_equal(found.y, expected.y)


def test_messages_without_a_header_keep_their_quotes(tmp_path):
    texts = [f'"so it goes, number {n}' if n % 9 == 1 else f"plain words of number {n}" for n in range(ROWS)]
    (tmp_path / "messages").write_text("".join(map("{}\t{}\n".format, TABLE["label"], texts)))
    with pytest.raises(AuditError, match="--header label,x1"):
        one(tmp_path / "messages", target="label")
    assert one(tmp_path / "messages", target="label", header="label,text").X["text"].tolist() == texts


def test_genes_in_rows_may_repeat_and_have_a_description():
    genes = pd.DataFrame(np.sin(np.arange(3 * ROWS)).reshape(3, ROWS).round(3)).add_prefix("s")
    genes.loc[3] = y
    genes = genes.assign(gene=["p53", "ras", "p53", "label"], about="a gene").set_index(["gene", "about"])
    assert one(genes.reset_index(), target="label", transpose=True).feature_names == ("p53", "ras", "p53 (2)")


def test_a_table_is_imputed_encoded_and_scaled_on_training_rows():
    train, test = prepared(one(TABLE, target="label"))
    size = TABLE["size"].fillna(TABLE["size"][:20].median())
    assert test.X[:, 0] == pytest.approx((size[20:] - size[:20].mean()) / size[:20].std(ddof=0))
    assert np.array_equal(train.X[:, 1:], pd.get_dummies(TABLE["colour"][:20]))
    assert np.array_equal(test.y, y[20:])


def test_preprocess_none_hands_the_frame_over():
    train, _ = prepared(one(TABLE, target="label", preprocess="none"))
    pd.testing.assert_frame_equal(train.X, TABLE.drop(columns="label")[:20])
    assert list(train.y) == list(y[:20])


def test_the_classes_of_arrays_are_coded_too():
    dataset = one((X, y + 1))
    assert (dataset.y.tolist(), dataset.classes) == (y.tolist(), (1, 2))


def test_a_column_may_be_named_by_a_number():
    assert np.array_equal(one(TABLE.set_axis([2, 1, 0], axis=1), target=0).y, y)


def test_columns_take_their_roles():
    table = TABLE.assign(id=range(ROWS), site=np.arange(ROWS) // 5, code=np.arange(ROWS) % 4)
    dataset = one(Data(table, target="label", drop=["id"], groups="site", categorical=["code"], cv=3))
    assert prepared(dataset)[0].X.shape[1] == 1 + 3 + 4
    assert all(not set(table["site"][train]) & set(table["site"][test]) for train, test in dataset.splits)


@pytest.mark.parametrize(
    ("column", "note"),
    [
        (range(ROWS), "just numbers the rows"),
        (["1.2.2024", "3.2.2024"] * 15, "2024-12-31"),
        (["a", "b", "A."] * 10, "'A.' and 'a' count as different"),
    ],
)
def test_a_doubtful_column_is_pointed_out(column, note):
    assert any(note in text for text in one(TABLE.assign(extra=column), target="label").notes)


def test_neither_an_index_nor_the_target_becomes_a_feature(tmp_path):
    TABLE.set_index([pd.Index(np.arange(ROWS), name="id"), "label"]).to_parquet(tmp_path / "indexed.parquet")
    indexed = one(tmp_path / "indexed.parquet", target="label")
    assert list(indexed.X) == list(one((TABLE, TABLE["label"]), target="label").X) == ["size", "colour"]
    assert any("index 'id' is not used" in note for note in indexed.notes)


def test_dates_are_numbers_however_they_are_held():
    days = pd.Series(pd.date_range("2024-01-01", periods=ROWS, freq="2D")).where(np.arange(ROWS) != 4)
    table = TABLE[["label"]].assign(stamps=days, dates=days.dt.date, text=days.dt.strftime("%Y-%m-%d"))
    features = one(table, target="label").X
    assert features["stamps"][1] - features["stamps"][0] == 2 * 86400
    assert all(features[name].equals(features["stamps"]) for name in ("dates", "text"))


def test_splits_from_a_generator_serve_every_data_set():
    datasets = load_datasets({"a": (X, y), "b": (X, y)}, cv=ShuffleSplit(2).split(X))
    assert [len(dataset.splits) for dataset in datasets] == [2, 2]


def test_a_class_that_training_lacks_is_reported():
    (warning,) = split_warnings([one((X, np.append(y[1:], 2)), cv=3)])
    assert "1 of its 3 splits test on a class" in warning


def test_a_row_cap_is_stratified_and_stated():
    dataset = one((X, y), max_rows=20)
    assert np.bincount(dataset.y).tolist() == [10, 10]
    assert any("20 of its 30 rows" in note for note in dataset.notes)


def test_a_folder_names_what_it_did_not_read(tmp_path):
    for name in ("plain.csv", "columns.parquet"):
        WRITERS[name](tmp_path / name)
    (tmp_path / "old.xlsx").touch()
    datasets = load_datasets(tmp_path, target="label")
    assert [dataset.name for dataset in datasets] == ["columns", "plain"]
    assert any("old.xlsx" in note for note in datasets[0].notes)


def test_a_note_on_a_file_does_not_repeat_its_path(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("Survey of March\n" + TABLE.to_csv(index=False), encoding="utf-8")
    assert one(path, target="label").notes[0].startswith("set aside line 1")


def test_npz_keeps_its_features_and_splits(tmp_path):
    np.savez(
        tmp_path / "a.npz",
        x=X,
        y=2 * y - 1,
        train=[range(20), range(10, 30)],
        test=[range(20, 30), range(10)],
    )
    dataset = one(tmp_path / "a.npz")
    assert np.array_equal(dataset.prepare(*dataset.splits[1])[1].X, X[:10])


def test_mat_counts_from_one_and_repeats_patterns(tmp_path):
    train, test = np.array([[1, 2, 3, 3], [2, 3, 4, 1]]), np.array([[3, 4], [3, 3]])
    struct = {"x": X[:4], "t": 2 * y[:4, None] - 1, "train": train, "test": test}
    savemat(tmp_path / "benchmarks.mat", {"benchmarks": np.array(["toy"], dtype=object), "toy": struct})
    dataset = one(tmp_path / "benchmarks.mat")
    for split, *sides in zip(dataset.splits, train, test, strict=True):
        assert all(
            np.array_equal(dataset.X[rows], X[side - 1]) for rows, side in zip(split, sides, strict=True)
        )
    assert twin_share(dataset) == 0.75


def test_openml_goes_through_scikit_learn(monkeypatch):
    who = pd.Series(np.arange(ROWS) // 3, name="who")

    def fetch(data_id, target_column="label", **_):
        """As scikit-learn does, this leaves out the identifier unless it is the target."""
        return SimpleNamespace(
            details={"name": f"set{data_id}", "row_id_attribute": "who"},
            frame=TABLE,
            data=TABLE.drop(columns="label"),
            target=TABLE.assign(who=who)[target_column],
            target_names=[target_column],
        )

    monkeypatch.setattr("protocol_audit.datasets.readers.fetch_openml", fetch)
    dataset = one("openml:31")
    assert (dataset.name, dataset.feature_names) == ("set31", ("size", "colour"))
    assert np.array_equal(dataset.y, y)
    assert len(set(one("openml:31", target="colour").y)) == 3
    assert np.array_equal(one("openml:31", groups="who").groups, who)


@pytest.mark.parametrize(
    ("cv", "count", "n_test"),
    [
        (None, 20, 6),
        (3, 3, 10),
        ("2x3", 6, 10),
        ("shuffle:4:0.2", 4, 6),
        ("timeseries:5", 5, 5),
        (ShuffleSplit(2, test_size=7), 2, 7),
    ],
)
def test_schemes_are_repeatable(cv, count, n_test):
    first, second = (one((sparse.csr_matrix(X), y), cv=cv).splits for _ in range(2))
    assert [len(split.test) for split in first] == [n_test] * count
    assert all(np.array_equal(a.test, b.test) for a, b in zip(first, second, strict=True))


def test_a_splitter_gets_the_groups():
    dataset = one((X, y), groups=np.arange(ROWS) // 10, cv=LeaveOneGroupOut())
    assert dataset.splits[1].test.tolist() == list(range(10, 20))


def test_odd_splits_are_reported():
    clean = (np.arange(20), np.arange(20, 30))
    dataset = one(
        (X, y), groups=np.arange(ROWS) // 3, cv=[clean, (clean[0][::-1], clean[1]), (np.arange(22), clean[1])]
    )
    repeated, shared, torn = split_warnings([dataset])
    assert "split 2 repeats split 1" in repeated
    assert "1 of its 3 splits have rows on both sides (up to 2)" in shared
    assert "group on both sides" in torn


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (TABLE, {}, "--target"),
        (TABLE, {"target": "lable"}, "Did you mean 'label'"),
        (TABLE, {"target": "size"}, "missing in 1 of 30 rows, first in data row 4"),
        (TABLE.assign(label="no"), {"target": "label"}, "only one class"),
        (TABLE.assign(label=["no", "yes", "Yes"] * 10), {"target": "label"}, "differ only in case"),
        (TABLE.assign(size=np.inf), {"target": "label"}, "infinite"),
        (TABLE[:4], {"target": "label"}, "cannot split 4 rows"),
        (TABLE[["label"]], {"target": "label"}, "no feature"),
        ((X, X[:, 0]), {"task": "classification"}, "30 classes in 30 rows"),
        ((X, y[1:]), {}, "must match"),
        ((X, y), {"cv": [(range(1, 21), range(21, 31))]}, "subtract 1"),
        ((X, y), {"cv": [(y, 1 - y)]}, "save it as booleans"),
        ((X, y), {"cv": [(range(9), range(9, 20))], "max_rows": 20}, "max_rows would sample"),
        ((X, y), {"cv": "loo"}, "unknown --cv"),
        ((X, y), {"cv": "9999x5"}, "limit"),
        ({"a": (X, y), "b": (X, X[:, 0] / 7)}, {}, "looks like regression"),
        ("hart", {}, "Did you mean 'heart'"),
        ("openml:credit", {}, "no OpenML id"),
        ([], {}, "no data set"),
    ],
)
def test_refusals(data, settings, message):
    with pytest.raises(AuditError, match=message):
        load_datasets(data, **settings)


@pytest.mark.parametrize("name", ["a.npz", "a.mat", "a.parquet", "a.arff"])
@pytest.mark.parametrize("content", [b"", b"neither arrays nor a table " * 20])
def test_a_damaged_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(AuditError, match=name):
        load_datasets(tmp_path / name, target="label")
