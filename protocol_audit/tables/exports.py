"""What other programs export: Weka's Experimenter, MLflow, and Weights & Biases."""

import ast
import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from protocol_audit.errors import AuditError
from protocol_audit.io.text import Grid, Row
from protocol_audit.tables.options import ReadingLog, check_size, quoted, some
from protocol_audit.tables.table import Table
from protocol_audit.tables.titles import fold, word_set

_HEADER = re.compile(r"^ *Dataset +\(\d+\) .*\|")
_ROW = re.compile(r" *(?P<name>\S.*?) *\( *\d+\)(?P<scores>[^|]*\|.*)")
_SCORE = re.compile(r"(-?\d+(?:[.,]\d+)?|NaN)(?:\( *(\d+(?:[.,]\d+)?|NaN|Inf)\))?")
_KEY = re.compile(r" *\((?P<number>\d+)\) (?P<scheme>\S+)(?: '(?P<options>.*)')?")

_SIZES = {"Number_of_training_instances": "n_train", "Number_of_testing_instances": "n_test"}
_KEYS = {"Key_Dataset": "dataset", "Key_Run": "run", "Key_Fold": "fold"}

_STATUS = word_set("status state")
_BOOKKEEPING = _STATUS | word_set(
    "runid runuuid id experimentid artifacturi starttime endtime duration created createdat updated runtime "
    "sourcetype sourcename user notes tags sweep hostname commit github lifecyclestage"
)
_RUN_NAMES = word_set("name runname tags.mlflow.runname")
_UNFINISHED = word_set(
    "failed fail crashed killed error running scheduled pending preempted preempting pruned"
)


def read_weka(text: str, name: str, log: ReadingLog) -> list[Grid]:
    """Empty if Weka did not write this."""
    if "Key_Dataset" in text[:10_000] and "Key_Scheme" in text[:100_000]:
        check_size(name, text.count(","), "cells")
        return [_results_by_fold(text, name)]
    if "Dataset " not in text:
        return []
    lines = text.split("\n")
    starts = [number for number, line in enumerate(lines) if _HEADER.match(line)]
    return [_analysis(lines, start, name, log) for start in starts]


def _analysis(lines: list[str], start: int, name: str, log: ReadingLog) -> Grid:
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
            cells = [f"{score} ± {sd}" if sd and log.options.sd_of else score for score, sd in scores]
            rows.append(Row(number, [found["name"].strip("'"), *cells]))
            if any(sd for _, sd in scores) and not log.options.sd_of:
                log.notes.append(f"{name}: set aside the standard deviations. To use them, pass --sd-of N.")
    schemes = [key.get(number, (cut.strip(" '"), number)) for number, cut in titles]
    # Weka also cuts the names of data sets short, so that several may look the same.
    _number_repeated_names(rows)
    analysed = [line.split()[-1] for line in lines[:start] if line.strip().startswith("Analysing:")]
    metric = analysed[-1] if analysed else ""
    header = Row(start + 1, ["Dataset", *_scheme_names(schemes)])
    return Grid(name, [header, *rows], part=metric, header_rows=1, metric=metric)


def _number_repeated_names(rows: list[Row]) -> None:
    repeats = Counter(row.cells[0] for row in rows)
    for position, row in enumerate(rows, 1):
        if repeats[row.cells[0]] > 1:
            row.cells[0] += f" #{position}"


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


def is_export(titles: Sequence[str]) -> bool:
    """Whether these are the titles of a tracker's list of runs."""
    folded = {*map(fold, titles)}
    prefixed = sum(title.startswith(("params.", "metrics.", "config.", "summary.")) for title in folded)
    of_mlflow = "runid" in folded and bool(folded & _STATUS)
    of_wandb = "name" in folded and (len(folded & _BOOKKEEPING) > 2 or {"state", "created"} <= folded)
    return prefixed > 1 or of_mlflow or of_wandb


def is_bookkeeping(title: str) -> bool:
    """A column that the tracker fills in itself. The run's name may be the method's, and is none."""
    if is_run_name(title):
        return False
    return fold(title) in _BOOKKEEPING or title.startswith(("_", "tags.mlflow.", "summary._"))


def is_run_name(title: str) -> bool:
    return fold(title) in _RUN_NAMES


def holds_dictionaries(titles: Sequence[str]) -> bool:
    """Whether this is what the export script in the W&B manual writes: two dictionaries and a name."""
    return {"summary", "config"} <= {*titles}


def unpack_dictionaries(table: Table) -> Table:
    """A column ``config.lr`` for the key ``lr`` in the column ``config``, and so on."""
    titles, runs = table.titles, []
    table = replace(table, body=[row for row in table.body if any(row.cells)])
    for row in table.body:
        run = {title: cell for title, cell in zip(titles, row.cells, strict=True) if title}
        for title in ("config", "summary"):
            try:
                entries = _entries(run.pop(title))
            except (ValueError, SyntaxError, RecursionError):
                place = table.grid.place(row.line, title)
                raise AuditError(f"{place} holds no dictionary. Export each key as a column.") from None
            run |= {f"{title}.{key}": value for key, value in entries.items()}
        runs.append(run)
    unpacked = list(dict.fromkeys(title for run in runs for title in run))
    body = [
        Row(row.line, [run.get(t, "") for t in unpacked]) for row, run in zip(table.body, runs, strict=True)
    ]
    return replace(table, header=[Row(table.header[-1].line, unpacked)], body=body)


def _entries(printed: str) -> dict[str, str]:
    """The values of a printed dictionary, as text. Nothing is evaluated, so ``[nan, 1.0]`` does no harm."""
    tree = ast.parse(printed, mode="eval").body
    if not isinstance(tree, ast.Dict):
        raise ValueError(printed)
    return {
        str(key.value): str(value.value) if isinstance(value, ast.Constant) else ast.unparse(value)
        for key, value in zip(tree.keys, tree.values, strict=True)
        if isinstance(key, ast.Constant)
    }


def finished_runs(table: Table, log: ReadingLog) -> Table:
    """A run that crashed or is still running has the score of whichever step it reached."""
    column = next((column for column, title in enumerate(table.titles) if fold(title) in _STATUS), None)
    if column is None:
        return table
    states = dict.fromkeys(table.column(column))
    unfinished = [state for state in states if fold(state) in _UNFINISHED and not log.keep.get(state)]
    body = [row for row in table.body if row.cells[column] not in unfinished]
    if not body:
        raise AuditError(
            f"{table.grid.name} has no finished run. To count the others, pass --keep {unfinished[0]}."
        )
    if unfinished:
        log.caveats.append(
            f"{table.grid.name}: left out {len(table.body) - len(body)} of {len(table.body)} runs, whose "
            f"state is {some(quoted(unfinished))}. To count them, pass --keep {unfinished[0]}."
        )
    return replace(table, body=body)
