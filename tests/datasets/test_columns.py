"""A column reads as its clean twin does, or a note names it."""

import datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from protocol_audit import AuditError
from protocol_audit.datasets import load_datasets
from protocol_audit.datasets.inspection import describe_columns

TABLE = pd.DataFrame(
    {"size": np.arange(24) / 4, "y": [["no", "yes"][int(bit)] for bit in f"{0x5A39C6:024b}"]}
)
DAYS = ["2024-05-03", "2024-03-14", "2024-04-09"]


def one(data, **settings):
    (dataset,) = load_datasets(data, **{"target": "y", "cv": 2} | settings)
    return dataset


def features(dataset):
    return dataset.prepare(np.arange(len(dataset.y)))[0].X


@pytest.fixture
def read(tmp_path):
    def read(values, name="extra", **settings):
        TABLE.assign(**{name: list(values) * (24 // len(values))}).to_csv(tmp_path / "rows.csv", index=False)
        return one(tmp_path / "rows.csv", **settings)

    return read


@pytest.mark.parametrize(
    ("written", "clean"),
    [
        (["$4", "-$5", "$-7"], [4, -5, -7]),
        (["5%", "-2%", "NA"], [5, -2, None]),
        ([*DAYS, "NA"], [*DAYS, None]),
        (["3 May 2024", "14 Mar 2024", "9 Apr 2024", "?"], [*DAYS, None]),
        (["May 3, 2024", "March 14, 2024", "April 9, 2024"], DAYS),
        (["03/05/2024", "14/03/2024", "09/04/2024"], DAYS),
        (["5/3/2024", "3/14/2024", "4/9/2024"], DAYS),
        (["2024/05/03", "2024/03/04"], ["2024-05-03", "2024-03-04"]),
        (["2020-01-01", "9999-12-31"], ["2020-01-01", "2200-12-31"]),
    ],
)
def test_a_column_reads_as_its_clean_twin(read, written, clean):
    np.testing.assert_allclose(features(read(written)), features(read(clean)))


@pytest.mark.parametrize(
    ("values", "note"),
    [
        (["5%", "7%", "0"], "'5%' is no plain number"),
        (["$4", "($5)", "€7"], "no plain number"),
        (["USD 4", "USD 5"], "no plain number"),
        (["Mar 2024", "Apr 2024"], "no plain number or date"),
        (["Sun March 3rd", "Thu April 4th"], "no plain number or date"),
        (["5 kg", "7 kg"], "'5 kg' is no plain number"),
        (["1", "2", "3", "4", "<0.1", "many"], "'<0.1' is no plain number"),
        ([*DAYS, "soon"], "'soon' is no date"),
        (["never", "Mar 3, 2024", "Mar 4, 2024", "Apr 9, 2024"], "'never' is no date"),
        (["01/02/2024", "03/04/2024"], "the day or the month"),
        (["01/02/24", "13/04/24"], "no plain number or date"),
        (["2020-01-01", "9999-12-31"], "year 9999"),
        (["red", "NA", None], "'' and 'NA' count as different"),
    ],
)
def test_or_it_is_named(read, values, note):
    assert [text for text in read(values).notes if "'extra'" in text and note in text]


@pytest.mark.parametrize(
    "values",
    [
        ["A11", "A12"],
        ["May", "June"],
        ["1. Male", "2. Female"],
        ["0_no", "1_yes"],
        ["red", "NA"],
        [2019, 2020],
        DAYS,
    ],
)
def test_an_ordinary_column_is_not(read, values):
    assert not [text for text in read(values).notes if "extra" in text]


def test_declaring_it_categorical_settles_the_doubt(read):
    assert not [text for text in read(["18-25", "26-40"], categorical="extra").notes if "extra" in text]


def test_a_frame_is_read_as_a_file_is():
    given = TABLE.assign(a=[1.5, "?", "2"] * 8, b=[datetime.date(9999, 1, 1), datetime.date(2020, 1, 1)] * 12)
    clean = TABLE.assign(a=[1.5, None, 2] * 8, b=[1, 0] * 12)
    np.testing.assert_allclose(features(one(given)), features(one(clean)))


def test_a_saved_index_is_set_aside_in_any_order(read):
    shuffled = np.random.default_rng(0).permutation(100)[:24]
    dataset = read(shuffled, "Unnamed: 0")
    assert np.array_equal(features(dataset), features(one(TABLE)))
    assert any("'Unnamed: 0' is set aside" in note for note in dataset.notes)
    assert read(shuffled, "Unnamed: 0", drop="Unnamed: 0").feature_names == ("size",)
    assert read(DAYS[:1] + [f"2023-01-{day:02}" for day in range(1, 24)], "").feature_names == ("size",)


@pytest.mark.parametrize("blank", ["NA", "?", "n/a", "-"])
def test_a_word_for_missing_is_no_class(read, blank):
    with pytest.raises(AuditError, match=r"missing in 8 of 24 rows, first as .* in data row 3"):
        read(["no", "yes", blank], "y")
    assert len(read(["no", "yes", blank], "y", missing_code=blank).y) == 16
    assert blank in read(["no", "yes", blank], "y", categorical="y").classes


def test_plus_and_minus_are_classes(read):
    assert read(["+", "-"], "y").classes == ("+", "-")


def test_every_column_is_described():
    table = TABLE.assign(id=range(24), site=[1, 2, 3, 4] * 6, day=DAYS * 8, kind=["a", "b"] * 12)
    assert describe_columns(one(table, drop="id", groups="site")).splitlines()[1:] == [
        "  dropped: id",
        "  target: y",
        "  groups: site",
        "  numbers: size",
        "  dates: day",
        "  categories: kind (2)",
    ]


def test_polars_is_read_as_pandas():
    table = TABLE.assign(kind=["a", None, "b"] * 8, day=pd.to_datetime(DAYS * 8))
    frame, groups = pl.from_pandas(table), pl.Series(list("abcd") * 6)
    for given in (frame, frame.lazy(), (frame.drop("y"), frame["y"]), {"data": (frame, frame.select("y"))}):
        dataset = one(given, groups=groups)
        assert np.array_equal(features(dataset), features(one(table)))
        assert (dataset.classes, dataset.groups.tolist()) == (("no", "yes"), groups.to_list())


def test_a_workbook_is_read_as_its_csv(tmp_path):
    TABLE.to_excel(tmp_path / "rows.xlsx", index=False)
    assert np.array_equal(features(one(tmp_path / "rows.xlsx")), features(one(TABLE)))


ARFF = """% A comment
@RELATION\tr
@ATTRIBUTE\tsize\tINTEGER [0, 9]
@attribute 'the day' date "dd MMM yyyy 'at' HH"
@attribute stamp date
@attribute kind\t{'a\tb',\t'50%'}  % a remark
@attribute y{no,yes}
@data
0.25,'03 May 2024 at 07',2024-01-01T10:00:00,'a\tb',no
1.5\t"14 Mar 2024 at 23"\t?\t'50%'\tyes, {1}
{0 2.75, 1 ?, 2 2024-01-03T00:00:00, 4 yes}, {1.0}
3,?,2024-01-02T00:00:00,'50%',no % another
"""


def test_arff_as_weka_reads_it(tmp_path):
    (tmp_path / "rows.arff").write_text(ARFF)
    dataset = one(tmp_path / "rows.arff")
    clean = {
        "size": [0.25, 1.5, 2.75, 3],
        "the day": ["2024-05-03 07:00", "2024-03-14 23:00", None, None],
        "stamp": ["2024-01-01 10:00", None, "2024-01-03", "2024-01-02"],
        "kind": pd.Categorical(["a\tb", "50%"] * 2),
        "y": ["no", "yes", "yes", "no"],
    }
    pd.testing.assert_frame_equal(dataset.X, one(pd.DataFrame(clean)).X)
    assert dataset.y.tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(("plain", "weighted"), [("{1.0}", "{0.5}"), ("stamp date", "stamp date {2}")])
def test_arff_weights_are_refused(tmp_path, plain, weighted):
    (tmp_path / "rows.arff").write_text(ARFF.replace(plain, weighted))
    with pytest.raises(AuditError, match="weight"):
        one(tmp_path / "rows.arff")


def test_classes_that_differ_in_case_stay_apart_once_declared():
    table = TABLE.assign(y=["bEt", "bet", "bit"] * 8)
    with pytest.raises(AuditError, match="--categorical y"):
        one(table)
    assert (
        one(table, categorical="y").classes
        == one(table.astype({"y": "category"})).classes
        == ("bEt", "bet", "bit")
    )


def test_free_text_is_weighted_on_the_training_rows():
    random = np.random.default_rng(0)
    texts = [
        " ".join([*random.choice(["red", "lamp", "late", "call", "river"], 5), f"word{n}"]) for n in range(24)
    ]
    train, test = one(TABLE[["y"]].assign(note=texts)).prepare(np.arange(16), np.arange(16, 24))
    peer = TfidfVectorizer(sublinear_tf=True).fit(texts[:16])
    assert train.X.shape == (16, 5 + 16)
    np.testing.assert_allclose(test.X, peer.transform(texts[16:]).toarray())


DIED, DAYS_LIVED = np.arange(24) % 3 == 0, np.arange(24) + 5.0


@pytest.mark.parametrize(
    ("data", "target", "kind"),
    [
        ((np.eye(24), np.rec.fromarrays([DIED, DAYS_LIVED])), None, "survival"),
        (TABLE.assign(t=DAYS_LIVED, died=DIED), "t,died", "survival"),
        (TABLE.assign(y=[f"{n}{'+' * (n % 2)}" for n in range(24)]), "y", "survival"),
        ((np.eye(24), np.eye(24)[:, :3]), None, "multi-label"),
        ((np.eye(24), [["a"], ["a", "b"]] * 12), None, "multi-label"),
        (TABLE.assign(died=DIED), ["y", "died"], "multi-label"),
        (TABLE.assign(y=["a", "b", "c", "a|b", "b|c", "a"] * 4), "y", "multi-label"),
        ((np.eye(24), np.c_[DAYS_LIVED, DAYS_LIVED]), None, "multi-output"),
    ],
)
def test_other_kinds_of_target_are_named(data, target, kind):
    with pytest.raises(AuditError, match=kind):
        one(data, target=target)


@pytest.mark.parametrize("target", [None, "class"])
def test_a_sparse_openml_set(monkeypatch, target):
    def fetch(as_frame, **_):
        if as_frame is True:
            raise ValueError("Cannot return dataframe with sparse data")
        rows = {"data": sparse.csr_matrix(np.eye(24)), "target": TABLE["y"].to_numpy(), "frame": None}
        return SimpleNamespace(details={"name": "sparse"}, target_names=["class"], **rows)

    monkeypatch.setattr("protocol_audit.datasets.readers.fetch_openml", fetch)
    assert features(one("openml:1", target=target)).shape == (24, 24)


@pytest.mark.parametrize(
    ("labels", "positive"), [(["no", "yes"], "No"), ([1, 2], "1"), ([0.0, 1.0], 0), ([False, True], "false")]
)
def test_the_positive_class_is_coded_one(labels, positive):
    dataset = one((np.eye(24), np.array(labels * 12)), positive=positive)
    assert (dataset.y[:2].tolist(), dataset.classes) == ([1, 0], tuple(labels[::-1]))


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["a", "b"], "classes are 'a' and 'b'"), (list("abc"), "has 3"), ([0.5, 1], "quantity")],
)
def test_a_positive_class_that_cannot_be(labels, message):
    with pytest.raises(AuditError, match=message):
        one(TABLE.assign(y=np.resize(labels, 24)), positive="c")
