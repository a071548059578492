import pytest

from protocol_audit.errors import AuditError
from protocol_audit.protocols.names import NAMED
from protocol_audit.tables.names import KNOWN

FIRST = "dataset,A\nbreast_cancer,1.5\ndiabetes,2.5\n"
SECOND = "dataset,B\nDiabetis,3.5\nBreast Cancer,4.5\n"


def table(*titles, corner="dataset"):
    return f"{corner},{','.join(titles)}\nx" + ",0.5" * len(titles) + "\n"


def columns(reading):
    return list(reading.scores[["method", "protocol"]].drop_duplicates().itertuples(index=False, name=None))


def test_a_near_miss_suggests_the_flag_that_settles_it(read, cells):
    with pytest.raises(AuditError, match="--alias Diabetis=diabetes"):
        read(FIRST, SECOND)
    assert cells(read(FIRST, SECOND, aliases={"diabetis": "diabetes"})) == {
        ("breast_cancer", "A"): 1.5,
        ("breast_cancer", "B"): 4.5,
        ("diabetes", "A"): 2.5,
        ("diabetes", "B"): 3.5,
    }
    assert read(FIRST, SECOND, aliases={"Diabetis": "Diabetis"}).scores["dataset"].nunique() == 3


def test_a_near_miss_among_methods(read):
    with pytest.raises(AuditError, match="nearly the method 'Random Forest'"):
        read("dataset,SVM,Random Forest\nx,1.5,2.5\n", "dataset,SVM,RandomForrest\ny,1.5,2.5\n")


def test_a_slip_within_a_long_table_is_a_near_miss(read):
    with pytest.raises(AuditError, match=r"--alias SVM=SVM\."):
        read("dataset,model,score\nx,SVM.,1.5\nx,RF,2.5\ny,SVM,1.7\ny,RF,2.6\n")


def test_similar_names_are_distinct_if_they_meet_or_are_numbered(read):
    assert len(read(FIRST + "diabetis,1.5\necg200,1.5\n", "dataset,B\necg5000,1.5\n").scores) == 5


def test_a_column_in_two_tables_must_agree(read):
    assert len(read(table("A", "B"), table("B", "C")).scores) == 3
    with pytest.raises(AuditError, match="--protocol FILE=PROTOCOL"):
        read(table("A", "B"), table("B", "C").replace("0.5", "0.6"))


@pytest.mark.parametrize(
    ("title", "options", "expected"),
    [
        ("KRR (median)", {}, ("KRR", "median")),
        ("KRR[Tune once]", {}, ("KRR", "tune-once")),
        ("KRR (ignore-time+before-split:pca)", {}, ("KRR", "ignore-time+before-split:pca")),
        ("KRR (median:3)", {}, ("KRR", "median:3")),
        ("SVM (nested CV)", {}, ("SVM", "internal")),
        ("SVM (RBF) (copied)", {}, ("SVM (RBF)", "copied")),
        ("SVM (RBF; unknown)", {}, ("SVM (RBF)", "unknown")),
        ("k-NN(k=1)", {}, ("k-NN(k=1)", "")),
        ("k-NN(k=1)", {"protocols": {"k-nn(k=1)": "Copied"}}, ("k-NN(k=1)", "copied")),
        ("KRR", {"protocols": {"*": "median"}}, ("KRR", "median")),
        ("KRR", {"protocols": {"t1.txt": "median"}}, ("KRR", "median")),
        ("KRR (oracle)", {"protocols": {"KRR (oracle)": "oracle"}}, ("KRR", "oracle")),
        ("KRR (medain)", {"protocols": {"KRR (medain)": "median"}}, ("KRR", "median")),
        ("Impute (median)", {"protocols": {"Impute (median)": "none"}}, ("Impute (median)", "")),
        ("RBF-KRR (median)", {"aliases": {"RBF-KRR": "KRR"}}, ("KRR", "median")),
        ("Ours", {"aliases": {"Ours": "KRR (median)"}}, ("KRR", "median")),
    ],
)
def test_protocols_are_declared_by_title_or_flag(read, title, options, expected):
    assert columns(read(table(title, "GP (internal)"), **options)) == [expected, ("GP", "internal")]


@pytest.mark.parametrize(
    "text",
    [
        "dataset,Internal,,Median\n,A,B,A\nx,1.5,2.5,3.5\n",
        "dataset,A,B,A\n,(internal),(internal),(median)\nx,1.5,2.5,3.5\n",
        "Data set A B A\n(internal) (internal) (median)\nx 1.5 2.5 3.5\n",
        "dataset,method,protocol,score\nx,A,internal,1.5\nx,B,Internal,2.5\nx,A,median,3.5\n",
    ],
)
def test_protocols_in_a_row_or_column_of_their_own(read, text):
    assert columns(read(text)) == [("A", "internal"), ("B", "internal"), ("A", "median")]


@pytest.mark.parametrize(
    ("title", "options", "message"),
    [
        ("KRR (medain)", {}, "'median' was meant"),
        ("KRR", {"protocols": {"KRR": "internl"}}, "Did you mean 'internal'"),
        ("KRR", {"protocols": {"KKR": "median"}}, "Did you mean 'KRR'"),
        ("KRR", {"aliases": {"KKR": "Ridge"}}, "--alias names 'KKR'"),
    ],
)
def test_a_slip_in_a_declaration_is_refused(read, title, options, message):
    with pytest.raises(AuditError, match=message):
        read(table(title, "GP"), **options)


def test_every_protocol_of_a_run_can_be_declared_in_a_title():
    assert set(NAMED) <= set(KNOWN)


def test_a_twin_under_another_name_is_pointed_out(read):
    assert '--alias "RBF-KRR=KRR"' in read(table("KRR (internal)", "RBF-KRR (median)")).caveats[0]
    assert "--protocol internal" in read(table("KRR", "KRR (median)")).caveats[0]
    assert not read(table("KLR (internal)", "KRR (median)")).caveats


def test_different_metrics_are_not_joined(read):
    def scores(method, metric):
        return f"dataset,method,metric,score\nx,{method},{metric},0.7\ny,{method},{metric},0.8\n"

    with pytest.raises(AuditError, match=r"different metrics.*top-5"):
        read({"a.csv": scores("A", "top-1 accuracy"), "b.csv": scores("B", "top-5 accuracy")})
    joined = read({"a.csv": scores("A", "AUROC"), "b.csv": scores("B", "roc_auc")})
    assert joined.scores["metric"].nunique() == 1


def test_direction_is_never_guessed(read):
    with pytest.raises(AuditError, match=r"--higher-is-better.*--lower-is-better"):
        read({"error.csv": "Accuracy of it all\n" + table("A", "B")}, higher_is_better=None)
    assert read(table("A", "B"), higher_is_better=None, metric="AUC").scores["higher_is_better"].all()
    assert not read(table("A", "B", corner="RMSE"), higher_is_better=None).scores["higher_is_better"].any()


def test_directions_that_clash(read):
    reading = read(table("A", "B"), higher_is_better=True, metric="error")
    assert reading.scores["higher_is_better"].all()
    assert "contradicts 'error'" in reading.caveats[0]
    with pytest.raises(AuditError, match="has no metric 'AUC'"):
        read(table("A", "B", corner="RMSE"), metric="AUC")
    with pytest.raises(AuditError, match="different directions"):
        read("dataset,metric,A,B\nx,AUC,0.5,0.6\ny,RMSE,0.5,0.6\n")
    with pytest.raises(AuditError, match="different metrics"):
        read(table("A", corner="AUC"), table("B", corner="accuracy"))
