import pandas as pd
from openpyxl import Workbook

from protocol_audit.io import read_frame

FRAME = pd.DataFrame({"name": ["a, b", 'c "d"', "e"], "share": [0.25, 0.5, 0.125], "n": [1, 2, 3]})


def test_a_workbook_reads_like_its_csv_and_keeps_the_stored_values(tmp_path):
    book = Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("rows")
    for row in (["Exported in May"], [], list(FRAME), *FRAME.to_numpy().tolist()):
        sheet.append([None, *row])
    sheet["C4"].number_format = "0%"
    book.save(tmp_path / "book.xlsx")
    frame, notes = read_frame(tmp_path / "book.xlsx")
    assert frame.to_dict("list") == FRAME.to_dict("list")
    assert list(frame.index) == [4, 5, 6]
    assert "the largest was read, 'rows'" in notes[0]


def test_the_content_decides_the_format(tmp_path):
    FRAME.to_parquet(tmp_path / "rows.csv")
    pd.testing.assert_frame_equal(read_frame(tmp_path / "rows.csv")[0], FRAME)
