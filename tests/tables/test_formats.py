"""One table, written in every way that people write it."""

import datetime
import io

import pandas as pd
import pytest
from openpyxl import Workbook

from protocol_audit.errors import AuditError

FRAME = pd.DataFrame(
    {"SVM": [93.1, 74.25, 88.0, 61.5], "k-NN": [91.7, 75.5, 86.25, 60.0], "C4.5": [90.0, 70.75, 89.5, 58.25]},
    index=pd.Index(["iris", "breast cancer", "wine", "Ecoli 2"], name="dataset"),
)
EXPECTED = FRAME.stack().to_dict()
CSV = FRAME.to_csv()
SPACED = CSV.replace(",", " ")
LONG = FRAME.reset_index().melt("dataset", var_name="method", value_name="score")
WITH_SPREAD = FRAME.map(lambda score: f"{score} ± 0.5")
FOOTER = "Average rank,1.5,2.0,2.5\nW/T/L,-,3/0/1,3/0/1\n# wins,2,1,1\n"

PAPER = r"""
\newcommand{\best}[1]{\textbf{#1}}
\newcommand{\ours}{SVM\xspace}
\def\sd#1{{\tiny$\pm$#1}}
Accuracy rose by 3\% & more.
\begin{table}[t]\caption{Results, in \%.}\label{tab:main}
\resizebox{\linewidth}{!}{%
\begin{tabular}{@{}l*{3}{c}@{}}
\toprule
\multirow{2}{*}{\textbf{Data set}} & \multicolumn{1}{c}{Ours} & \multicolumn{2}{c}{Baselines} \\
\cmidrule(lr){2-2}\cmidrule(l){3-4}
 & \ours & $k$-NN~\cite{cover1967} & \rotatebox[origin=c]{90}{C4.5} \\ \midrule
\multicolumn{4}{l}{\emph{Small sets}} \\
\textsc{iris} & \best{93.1}\sd{0.5} & \underline{91.7}$_{\pm 0.5}$ & $90.0 \pm 0.5$ \\[2pt]
% old & 1.0 & 2.0 & 3.0 \\
\rowcolor{gray!10} breast~cancer & 74.25$^{\dagger}$ & \cellcolor[gray]{0.9}$\mathbf{75.5}$
   & \phantom{0}70.75\% \\
\midrule & \multicolumn{3}{c}{Large sets} \\
wine & \textcolor{red}{88.0} & \unknownstyle{86.25} & {\bf 89.5}\textsuperscript{a} \\
Ecoli 2 & $6.15 \times 10^{1}$ & \num{60.0} & \makecell{58.25\\(0.5)} \\
\midrule
Avg.\ rank & 1.5 & 2.0 & 2.5 \\
\bottomrule
\end{tabular}}
\end{table}
"""


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def rows_of(frame):
    return [[frame.index.name, *frame.columns], *map(list, frame.itertuples())]


def markdown(frame, edge="|"):
    header, *body = (f"{edge} {' | '.join(map(str, row))} {edge}" for row in rows_of(frame))
    return "\n".join([header, f"{edge}:--|--:|--:|:-:{edge}", *body])


def beside(**columns):
    return FRAME.assign(**columns).to_csv()


SAME = {
    "csv": CSV,
    "tsv": FRAME.to_csv(sep="\t"),
    "padded": CSV.replace(",", " , "),
    "all quoted": FRAME.to_csv(quoting=1),
    "semicolons and decimal commas": FRAME.to_csv(sep=";", decimal=",").replace("C4,5", "C4.5"),
    "tabs and decimal commas": FRAME.to_csv(sep="\t", decimal=","),
    "quoted decimal commas": FRAME.to_csv(decimal=","),
    "sep line": "sep=;\n" + FRAME.to_csv(sep=";"),
    "Excel on Windows": WITH_SPREAD.to_csv(lineterminator="\r\n").encode("cp1252"),
    "Excel's UTF-8": WITH_SPREAD.to_csv().encode("utf-8-sig"),
    "Excel's Unicode text": WITH_SPREAD.to_csv(sep="\t").encode("utf-16"),
    "UTF-8 saved again by Excel": WITH_SPREAD.to_csv().encode().decode("cp1252"),
    "no corner": CSV.removeprefix("dataset"),
    "unknown corner": CSV.replace("dataset", "Conjunto"),
    "R": CSV.removeprefix("dataset,"),
    "index of pandas": FRAME.reset_index().to_csv(),
    "row numbers of R": FRAME.reset_index().to_csv().removeprefix(","),
    "margins": "".join(f",,{line},,\n" for line in CSV.splitlines()),
    "title": "Table 2: results,,,\nExported,2024\n\n" + CSV,
    "title with commas": "Results of May, final, checked\n" + CSV,
    "comment": "# made by run.py, seed 3\n" + CSV,
    "footnotes": CSV + "\nSource: Smith, 2020\n* not tuned\n",
    "empty rows": CSV.replace("\n", "\n\n,,,\n"),
    "rulers": CSV.replace("\n", "\n-----,---,---,---\n"),
    "summary rows": CSV + FOOTER,
    "summary row first": CSV.replace("\niris", "\nMean,79.2,78.4,77.1\niris"),
    "repeated header": CSV.replace("wine", "dataset,SVM,k-NN,C4.5\nwine"),
    "headings of groups": CSV.replace("iris", "Small,,,\niris").replace("wine", "Large\nwine"),
    "summary columns": beside(Mean=FRAME.mean(axis=1).round(1), Best=FRAME.max(axis=1), Gain=1.5),
    "descriptions": beside(**{"#features": [4, 9, 13, 7], "Samples": [150, 286, 178, 1336], "Kind": "real"}),
    "group column": pd.concat({"UCI": FRAME}, names=["Origin"]).to_csv(),
    "columns of spreads": beside(**{f"{name}_std": 0.5 for name in FRAME}),
    "mean and std below": pd.concat({m: FRAME[[m]].assign(s=0.5) for m in FRAME}, axis=1)
    .rename(columns=lambda name: "std" if name == "s" else "mean", level=1)
    .to_csv(),
    "spreads on the next line": CSV.replace("\nwine", "\n,(0.5),(0.5),(0.5)\nwine"),
    "markdown": markdown(FRAME),
    "markdown without edges": markdown(FRAME, ""),
    "markdown in a page": "# Results\n\nWe ran 3 methods, 10 times.\n\n"
    + markdown(WITH_SPREAD.map("**{}**".format)).replace("SVM", "[`SVM`](https://example.org)")
    + "\n\nSee Table 2.\n",
    "markdown with HTML and LaTeX in it": markdown(FRAME).replace(
        "SVM", '<a href="https://example.org">SVM</a>'
    )
    + "\n\niris & 1.0 & 2.0 \\\\\nwine & 3.0 & 4.0 \\\\\n",
    "markdown with a column of ranks": FRAME.reset_index()
    .rename(lambda n: n + 1)
    .rename_axis("Rank")
    .to_markdown(),
    "grid of tabulate": FRAME.to_markdown(tablefmt="grid"),
    "box drawing": "┌──┬──┐\n" + "".join(f"│ {line.replace(',', ' │ ')} │\n" for line in CSV.splitlines()),
    "latex of pandas": FRAME.to_latex(),
    "latex of a paper": PAPER,
    "latex rows alone": CSV.replace(",", " & ").replace("\n", " \\\\ \\hline\n"),
    "latex with ± between columns": "\\begin{tabular}{l*{3}{r@{$\\,\\pm\\,$}l}}\n"
    + "Data"
    + "".join(f"& \\multicolumn{{2}}{{c}}{{{name}}}" for name in FRAME)
    + "".join("\\\\\n" + name + "".join(f"& {x} & 0.5" for x in row) for name, *row in FRAME.itertuples())
    + "\\end{tabular}",
    "pasted": SPACED,
    "pasted with a caption": "Table 3: Accuracy on 4 sets\n" + SPACED.replace("dataset", "Data set") + "17\n",
    "pasted with spreads": WITH_SPREAD.to_csv().replace(",", " "),
    "pasted with ranks": FRAME.map("{} (2)".format).to_csv().replace(",", " ") + "average rank 2 2 2\n",
    "pasted with marks": FRAME.map("{} •".format).to_csv().replace(",", " "),
    "pasted with decimal commas": WITH_SPREAD.to_csv(sep=";")
    .replace(".", ",")
    .replace(";", " ")
    .replace("4,5\n", "4.5\n"),
    "printed with an index": FRAME.reset_index().to_string(),
    "printed after a filter": FRAME.reset_index().set_axis([12, 3, 7, 20]).to_string(),
    "coloured": SPACED.replace("93.1", "\x1b[1m93.1\x1b[0m"),
    "row of units": CSV.replace("\niris", "\n,%,%,%\niris"),
    "columns of ranks": beside(**{f"{name} rank": 2 for name in FRAME}, **{"Time (s)": 33.5}),
    "printed by pandas": FRAME.to_string(),
    "excel": workbook(results=rows_of(FRAME)),
    "excel with notes": workbook(
        about=[["Results of May"]], results=[["Table 1"], [], *([None, *row] for row in rows_of(WITH_SPREAD))]
    ),
    "DataFrame": FRAME,
    "DataFrame with a column of names": FRAME.reset_index(),
    "DataFrame of float32": FRAME.astype("float32"),
    "DataFrame of text": WITH_SPREAD,
    "long": LONG.to_csv(index=False),
    "long, shuffled": LONG.sample(frac=1, random_state=0).to_csv(),
    "long, with the scores first": LONG.iloc[:, ::-1].to_csv(index=False),
    "long DataFrame": LONG.sample(frac=1, random_state=0),
    "long with merged cells": LONG.set_index(["method", "dataset"]).to_latex(),
    "long in aligned text": "".join(f"{a:16}{b:8}{c}\n" for a, b, c in [LONG.columns, *LONG.to_numpy()]),
    "pivot": LONG.pivot(index="dataset", columns="method"),
}


@pytest.mark.parametrize("table", SAME.values(), ids=SAME)
def test_every_way_of_writing_gives_the_same_scores(read, cells, table):
    reading = read(table)
    assert cells(reading) == EXPECTED
    assert not reading.caveats


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("title", "'Table 2: results'"),
        ("footnotes", "'Source: Smith 2020'"),
        ("summary rows", "'Average rank', 'W/T/L' and '# wins'"),
        ("summary columns", "'Mean', 'Best' and 'Gain'"),
        ("descriptions", "'#features', 'Samples' and 'Kind'"),
        ("pasted with ranks", "the brackets"),
        ("Excel on Windows", "windows-1252"),
    ],
)
def test_what_is_set_aside_is_said(read, name, said):
    assert said in " ".join(read(SAME[name]).notes)


@pytest.mark.parametrize(
    "name", ["Excel on Windows", "columns of spreads", "mean and std below", "latex with ± between columns"]
)
def test_spreads_reach_the_scores(read, name):
    assert set(read(SAME[name]).scores["se"]) == {0.5}


REFUSED = {
    "slip": (CSV.replace("75.5", "75.S"), "line 3, column 'k-NN': '75.S' is not a score"),
    "slips in the last row": (CSV + "zoo,9O.1,8O.2,7O.3\n", "line 6, column 'SVM'"),
    "words in the first row": (CSV.replace("93.1,91.7,90.0", "todo,todo,todo"), "line 2, column 'SVM'"),
    "bound": (CSV.replace("75.5", ">99.9"), "not a score"),
    "infinite": (CSV.replace("75.5", "inf"), "not a score"),
    "too large": (CSV.replace("75.5", "1e999"), "too large"),
    "bare decimal commas": (CSV.replace("75.5", "75,5"), "line 3: .* more cells"),
    "open quote": (CSV.replace("wine", '"wine'), "line 4: a quote"),
    "no header": (CSV.partition("\n")[2], "no header"),
    "untitled column": (CSV.replace("k-NN", ""), "column 3 .* no title"),
    "two columns alike": (CSV.replace("k-NN", "SVM"), "two columns called 'SVM'"),
    "two columns alike but for case": (CSV.replace("k-NN", "svm"), "differ only in case"),
    "two rows alike": (CSV.replace("wine", "iris"), "lines 2 and 4: two scores"),
    "no name": (CSV.replace("wine", ""), "line 4: .* no name"),
    "1.234 among semicolons": ("set;A;B\nx;1.234;2.345\ny;3.456;4.567\n", "--decimal"),
    "fraction among percentages": ("set,A,B\nx,93.1%,0.92\ny,90.1%,0.91\n", "--to-percent B"),
    "one fraction among percentages": ("set,A,B\nx,93.1%,0.92\ny,90.1%,91%\nz,80%,81%\n", "B has 0.92 on x"),
    "pasted with a gap": (SPACED.replace(" 75.5", ""), "line 3: .* ends in 2 scores"),
    "pasted with a gap at the end": (SPACED + "zoo 91.5\n", "line 6: .* ends in 1 score,"),
    "pasted with one too many": (
        SPACED.replace("75.5", "75.5 1.5").replace("i 2", "i"),
        "line 3: .* ends in 4 scores",
    ),
    "pasted with two rows on a line": (SPACED.replace("\nwine", " wine"), "line 3: the name .* holds scores"),
    "macro without arguments": (PAPER.replace(r"\num{60.0}", r"\multirow[t"), "not a score"),
    "pasted with a slip": (SPACED.replace("70.75", "70.7S"), "line 3"),
    "pasted with spaces in the header": (SPACED.replace("SVM", "Linear SVM"), "--header"),
    "pasted a cell to a line": (SPACED.replace(" ", "\n"), "one row to a line"),
    "unknown macro": (PAPER.replace(r"\num{60.0}", r"60\std{2}"), "line 20, column 'k-NN'"),
    "power": (PAPER.replace(r"\num{60.0}", r"$10^{2}$"), "not a score"),
    "unescaped percent": (PAPER.replace(r"{88.0}", "{88.0%}"), "braces"),
    "cut off": (PAPER.partition(r"\bottomrule")[0], "no .end"),
    "date": (workbook(a=[*rows_of(FRAME), ["zoo", datetime.date(2024, 4, 10), 1, 2]]), "row 6, column 'SVM'"),
    "damaged workbook": (workbook(a=rows_of(FRAME))[:300], "cannot be read as an Excel"),
    "pdf": (b"%PDF-1.7", "is a PDF"),
    "prose": ("Dear editor,\nplease find, attached, our paper.\n", "no table"),
    "empty": ("\n", "empty"),
    "header alone": ("dataset,A,B\n", "no table"),
    "one method": (FRAME[["SVM"]].to_csv(), "only one method"),
}


@pytest.mark.parametrize(("table", "message"), REFUSED.values(), ids=REFUSED)
def test_doubt_is_refused_with_its_place(read, table, message):
    with pytest.raises(AuditError, match=message):
        read(table)


def test_a_stated_header_settles_names_with_spaces(read):
    reading = read(SPACED.replace("SVM", "Linear SVM"), header=["Linear SVM", "k-NN", "C4.5"])
    assert list(reading.scores["method"].unique()) == ["Linear SVM", "k-NN", "C4.5"]


@pytest.mark.parametrize(("mark", "value"), [(".", 1.234), (",", 1234)])
def test_a_stated_decimal_mark_settles_the_doubt(read, cells, mark, value):
    assert cells(read(REFUSED["1.234 among semicolons"][0], decimal=mark))["x", "A"] == value


def test_pasted_names_that_all_end_in_a_number(read, cells):
    reading = read("Dataset A B\nSet 1 0.5 0.6\nSet 2 0.7 0.8\n")
    assert cells(reading) == {
        ("Set 1", "A"): 0.5,
        ("Set 1", "B"): 0.6,
        ("Set 2", "A"): 0.7,
        ("Set 2", "B"): 0.8,
    }


@pytest.mark.parametrize(
    ("number_format", "stored"),
    [
        *((scaling, FRAME / 100) for scaling in ("0.0%", "0.0%_);[Red](0.0%)", '0.0%" *"', r"0.0\ %")),
        *((literal, FRAME) for literal in (r"0.0\%", '0.0"%"', '0.0" %"', "0.0_%", "0.0[$%-409]")),
    ],
)
def test_excel_percentages_are_read_as_shown(read, cells, number_format, stored):
    book = Workbook()
    for row in rows_of(stored):
        book.active.append(row)
    for cell in (cell for row in book.active["B2:D5"] for cell in row):
        cell.number_format = number_format
    book.save(buffer := io.BytesIO())
    assert cells(read(buffer.getvalue())) == EXPECTED


OTHER = FRAME - 10
SEVERAL = {
    "sheets": (workbook(first=rows_of(OTHER), Second=rows_of(FRAME)), "second"),
    "latex": (OTHER.to_latex() + PAPER, "tab:main"),
    "markdown": (f"## F1\n\n{markdown(OTHER)}\n\n## Accuracy\n\n{markdown(FRAME)}", "2"),
    "csv": (OTHER.add_suffix("+").to_csv() + "\n" + CSV, "2"),
}


@pytest.mark.parametrize(("file", "which"), SEVERAL.values(), ids=SEVERAL)
def test_one_of_several_tables_has_to_be_chosen(read, cells, file, which):
    with pytest.raises(AuditError, match=r"holds 2 tables.*--table"):
        read(file)
    with pytest.raises(AuditError, match="has no table '3'"):
        read(file, table=["3"])
    assert cells(read(file, table=[which])) == EXPECTED


def test_a_short_row_is_a_caveat_and_its_last_cell_missing(read, cells):
    reading = read(CSV.replace(",70.75", ""))
    assert EXPECTED.keys() - cells(reading).keys() == {("breast cancer", "C4.5")}
    assert "line 3" in reading.caveats[0]
