import numpy as np
import pandas as pd
import pytest

from protocol_audit.errors import AuditError
from protocol_audit.io import read_frame

CLEAN = "size,weight,kind\n1,0.5,a±b\n2,1234.25,None\n3,-7,Größe\n4,,NA\n"
EXPECTED = {
    "size": [1, 2, 3, 4],
    "weight": [0.5, 1234.25, -7, np.nan],
    "kind": ["a±b", "None", "Größe", "NA"],
}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_frame(path, **options)

    return read


SAME = {
    "clean": (CLEAN, None),
    "bom": (CLEAN.encode("utf-8-sig"), None),
    "utf-16": (CLEAN.replace(",", "\t").encode("utf-16"), None),
    "windows": (CLEAN.replace("\n", "\r\n").encode("cp1252"), "windows-1252"),
    "decomposed accents": (CLEAN.replace("ö", "o\u0308"), None),
    "old mac": (CLEAN.replace("\n", "\r"), None),
    "pipes": (CLEAN.replace(",", " | "), None),
    "decimal commas": (GERMAN, None),
    "quoted decimal commas": (CLEAN.replace("0.5", '"0,5"').replace("1234.25", '"1.234,25"'), None),
    "sep line": ("sep=;\n" + GERMAN, None),
    "thousands": (CLEAN.replace("1234.25", '"1,234.25"'), None),
    "german thousands": (GERMAN.replace("1234", "1.234"), None),
    "spaced thousands": (GERMAN.replace("1234", "1\u202f234"), None),
    "typographic minus": (CLEAN.replace("-7", "−7"), None),
    "missing word": (CLEAN.replace("4,,", "4,N/A,"), None),
    "title": ("My data,,\nExported,2024\n\n" + CLEAN, "line 2, above the header"),
    "empty rows": (CLEAN.replace("\n2", "\n\n  \n,,\n2") + ",,\n\n", None),
    "empty columns": ("".join(f",{line},\n" for line in CLEAN.splitlines()), None),
    "remark": (CLEAN + "Source: a survey\n", "below the table"),
    "total": (CLEAN + "Total,1227.75,\n", "'Total'"),
    "repeated header": (CLEAN.replace("\n3", "\nsize,weight,kind\n3"), "repeat of the header"),
    "index": (pd.DataFrame(EXPECTED).to_csv(), "names the rows"),
    "R row names": (pd.DataFrame(EXPECTED).to_csv()[1:], "names the rows"),
}


@pytest.mark.parametrize(("content", "note"), SAME.values(), ids=SAME)
def test_saved_another_way_reads_the_same(read, content, note):
    frame, notes = read(content)
    pd.testing.assert_frame_equal(frame.reset_index(drop=True), pd.DataFrame(EXPECTED), check_dtype=False)
    assert frame["weight"].dtype == float
    assert note in " ".join(notes) if note else not notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a;b\n1.234;x\n5;y\n", "line 2, column 'a': '1.234' could be"),
        ('a,b\n7,x\n"1,234",y\n', "line 3, column 'a': '1,234' could be"),
        ('a,b\n1,"x\ny"\n2,x\n\n3,x\nten,x\n', "line 7, column 'a': 'ten' stands among numbers"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: more cells"),
        ("a,b\n" + "1,2\n" * 300 + "3,4,5\n", "line 302: more cells"),
        ('a,b\n1,2\n3,"4\n5,6\n', "line 3: a quote is never closed"),
        ("a,b,a\n1,2,3\n", "both called 'a'"),
        ("5.1,3.5,x\n4.9,3.0,x\n", "looks like data"),
        ("a,b\n", "no rows"),
        ("", "is empty"),
        (CLEAN.encode("utf-16-le"), "not plain text"),
    ],
)
def test_doubt_is_refused_with_its_place(read, content, message):
    with pytest.raises(AuditError, match=message):
        read(content)


def test_a_late_decimal_comma_settles_earlier_numbers(read):
    frame, _ = read("a;b\n" + "1.234;1\n" * 300 + "2;0,5\n")
    assert (frame["a"].iloc[0], frame["b"].iloc[-1]) == (1234, 0.5)


def test_short_rows_are_noted_and_the_index_is_the_line(read):
    frame, notes = read("a,b,c\n\n1,2,3\n4,5\n6,7,8\n")
    assert list(frame.index) == [3, 4, 5]
    assert "fewer cells than the header on line 4" in notes[0]


def test_a_column_that_may_mix_stays_text(read):
    frame, _ = read("gamma,b\n0.1,1\n1,2\n10,3\nscale,4\n", may_mix=lambda column: column == "gamma")
    assert list(frame["gamma"]) == ["0.1", "1", "10", "scale"]


def test_stated_encoding(read):
    frame, _ = read("имя,b\nда,1\n".encode("cp1251"), encoding="cp1251")
    assert list(frame["имя"]) == ["да"]


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), ("\t", ",")])
def test_floats_come_back(read, separator, decimal):
    values = np.random.default_rng(0).normal(size=(300, 3)) * [1e-9, 1, 1e9]
    frame, _ = read(pd.DataFrame(values).to_csv(index=False, sep=separator, decimal=decimal))
    np.testing.assert_allclose(frame.to_numpy(), values, rtol=1e-11)


@pytest.mark.parametrize("encoding", ["utf-8", "no-such-encoding"])
def test_a_stated_encoding_that_does_not_fit_is_refused(read, encoding):
    with pytest.raises(AuditError, match=f"cannot be read as {encoding}"):
        read(CLEAN.encode("cp1252"), encoding=encoding)
