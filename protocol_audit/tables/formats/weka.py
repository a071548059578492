"""What Weka's Experimenter writes: the table of its Analyse tab, and its file of results by fold."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence

from protocol_audit.errors import AuditError
from protocol_audit.io.grid import Grid
from protocol_audit.io.text import Row
from protocol_audit.tables.limits import check_size
from protocol_audit.tables.options import Session

_HEADER = re.compile(r"^ *Dataset +\(\d+\) .*\|")
_ROW = re.compile(r" *(?P<name>\S.*?) *\( *\d+\)(?P<scores>[^|]*\|.*)")
_SCORE = re.compile(r"(-?\d+(?:[.,]\d+)?|NaN)(?:\( *(\d+(?:[.,]\d+)?|NaN|Inf)\))?")
_KEY = re.compile(r" *\((?P<number>\d+)\) (?P<scheme>\S+)(?: '(?P<options>.*)')?")

_SIZES = {"Number_of_training_instances": "n_train", "Number_of_testing_instances": "n_test"}
_KEYS = {"Key_Dataset": "dataset", "Key_Run": "run", "Key_Fold": "fold"}


def read_weka(text: str, name: str, session: Session) -> list[Grid]:
    """Empty if Weka did not write this."""
    if "Key_Dataset" in text[:10_000] and "Key_Scheme" in text[:100_000]:
        check_size(name, text.count(","), "cells")
        return [_results_by_fold(text, name)]
    if "Dataset " not in text:
        return []
    lines = text.split("\n")
    starts = [number for number, line in enumerate(lines) if _HEADER.match(line)]
    return [_analysis(lines, start, name, session) for start in starts]


def _analysis(lines: list[str], start: int, name: str, session: Session) -> Grid:
    """The header has only the first letters of each scheme, and the key below the table has the rest."""
    titles = re.findall(r"\((\d+)\) ([^(|]*)", lines[start])
    end = next((n for n in range(start + 1, len(lines)) if _HEADER.match(lines[n])), len(lines))
    rows, key = [], {}
    for number, line in enumerate(lines[start + 1 : end], start + 2):
        if found := _KEY.match(line):
            key[found["number"]] = (found["scheme"], found["options"] or "")
        elif found := _ROW.fullmatch(line):
            scores = _SCORE.findall(found["scores"])
            if len(scores) != len(titles):
                raise AuditError(
                    f"{name}, line {number}: {len(scores)} scores under {len(titles)} schemes. "
                    "Write NaN for a missing one."
                )
            # The brackets hold standard deviations, which would pass for standard errors.
            cells = [f"{score} ± {sd}" if sd and session.options.sd_of else score for score, sd in scores]
            rows.append(Row(number, [found["name"].strip("'"), *cells]))
            if any(sd for _, sd in scores) and not session.options.sd_of:
                session.notes.append(
                    f"{name}: set aside the standard deviations. To use them, pass --sd-of N."
                )
    schemes = [key.get(number, (cut.strip(" '"), number)) for number, cut in titles]
    # Weka also cuts the names of data sets short, so that several may look the same.
    repeats = Counter(row.cells[0] for row in rows)
    for position, row in enumerate(rows, 1):
        if repeats[row.cells[0]] > 1:
            row.cells[0] += f" #{position}"
    analysed = [line.split()[-1] for line in lines[:start] if line.strip().startswith("Analysing:")]
    metric = analysed[-1] if analysed else ""
    header = Row(start + 1, ["Dataset", *_scheme_names(schemes)])
    return Grid(name, [header, *rows], part=metric, header_rows=1, metric=metric)


def _scheme_names(schemes: Sequence[tuple[str, str]]) -> list[str]:
    """A scheme's options are part of its name only where the scheme ran with several."""
    variants = Counter(scheme for scheme, _ in {*schemes})
    names = (f"{scheme} {options}".strip() if variants[scheme] > 1 else scheme for scheme, options in schemes)
    return [name.replace("weka.classifiers.", "") for name in names]


def with_scheme_names(grids: list[Grid]) -> list[Grid]:
    """Weka's LaTeX has columns called (1), (2) and so on, and their key in a second table."""
    lines = [" ".join(row.cells).replace("”", "''") for grid in grids[1:] for row in grid.rows if row.cells]
    key = {f"({found['number']})": found for line in lines if (found := _KEY.match(line))}
    header = next((row for row in grids[0].rows if row.cells[0] == "Dataset" and "(1)" in row.cells), None)
    if header is None or not key:
        return grids
    schemes = [(found["scheme"], found["options"] or "") for found in key.values()]
    names = dict(zip(key, _scheme_names(schemes), strict=True))
    header.cells[:] = [names.get(cell, cell) for cell in header.cells]
    return grids


def _results_by_fold(text: str, name: str) -> Grid:
    """ARFF or CSV, in long form. Both put single quotes around text."""
    attributes = re.findall(r"(?im)^@attribute +'?(\w+)", text)
    reader = csv.reader(io.StringIO(text), quotechar="'", escapechar="\\")
    try:
        rows = [Row(reader.line_num, cells) for cells in reader if cells and cells[0][:1] not in ("@", "%")]
    except csv.Error as error:
        raise AuditError(f"{name}, line {reader.line_num}: {error}. Save the results again.") from None
    titles = attributes or rows.pop(0).cells
    if ragged := [row for row in rows if len(row.cells) != len(titles)]:
        raise AuditError(
            f"{name}, line {ragged[0].line} does not have the {len(titles)} cells of Weka's header."
        )
    if not rows:
        raise AuditError(f"{name} holds no results. Run the experiment first.")
    runs = [dict(zip(titles, row.cells, strict=True)) for row in rows]
    methods = _scheme_names([(run["Key_Scheme"], run.get("Key_Scheme_options", "")) for run in runs])
    kept = [title for title in titles if not title.startswith(("Key_Scheme", "Date_time", "Summary"))]
    header = Row(0, ["method", *((_KEYS | _SIZES).get(title, title) for title in kept)])
    body = [
        Row(row.line, [method, *(run[title] for title in kept)])
        for row, run, method in zip(rows, runs, methods, strict=True)
    ]
    return Grid(name, [header, *body], header_rows=1)
