"""Tells the formats of text apart by their content, and reads the delimited ones."""

import re
from statistics import median

from protocol_audit.errors import AuditError
from protocol_audit.io.grid import Grid
from protocol_audit.io.text import SEPARATORS, Row, declared_separator, split_rows
from protocol_audit.tables import cells
from protocol_audit.tables.formats import html, latex, markdown, pasted, weka
from protocol_audit.tables.limits import check_size
from protocol_audit.tables.options import Session
from protocol_audit.tables.trackers import holds_dictionaries, is_export

_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff\u00ad"))


def read_text(text: str, name: str, session: Session) -> list[Grid]:
    text = text if text.isascii() else text.translate(_INVISIBLE)
    text = _COLOURS.sub("", text)
    if grids := weka.read_weka(text, name, session):
        return grids
    if html.is_html(text):
        check_size(name, text.count("<td"), "cells")
        # A Markdown page may hold tables of both kinds.
        rest = html.without_tables(text)
        others = [Grid(name, markdown.read_markdown(rest))] if markdown.is_markdown(rest) else []
        return [*html.read_html(text, name), *others]
    if latex.is_latex(text):
        check_size(name, text.count("&"), "cells")
        return weka.with_scheme_names(latex.read_latex(text, name))
    if markdown.is_markdown(text):
        check_size(name, text.count("|") - text.count("\n"), "cells")
        return [Grid(name, markdown.read_markdown(text))]
    declared, text = declared_separator(text)
    if grid := _read_export(text, declared, name):
        return [grid]
    separator = declared or _separator(text)
    if separator is None:
        return [Grid(name, pasted.read_pasted(text, name, session.options.header))]
    check_size(name, text.count(separator), "cells")
    rows = list(split_rows(text, separator, name))
    if '"' in text:
        _refuse_open_quotes(rows, separator, name)
    return [Grid(name, rows, separator=separator)]


def _read_export(text: str, declared: str | None, name: str) -> Grid | None:
    """A tracker's export has one row of titles. Its other rows may hold no plain number, or mostly words."""
    first_line = text.partition("\n")[0]
    separator = declared or max(SEPARATORS, key=first_line.count)
    titles = next(split_rows(first_line, separator, name), Row(1, [])).cells
    if not (is_export(titles) or holds_dictionaries(titles)):
        return None
    check_size(name, text.count(separator), "cells")
    rows = [row for row in split_rows(text, separator, name) if row.cells != titles]
    rows = [row for row in rows if not all(map(cells.is_missing, row.cells))]
    if not rows:
        return None
    return Grid(name, [Row(1, titles), *rows], separator=separator, header_rows=1)


def _separator(text: str) -> str | None:
    """The one that leaves the most digits in scores. None where spaces separate the scores."""
    lines = [line for line in text[:100_000].split("\n") if re.search(r"\d", line)][:400]
    scores = {
        separator: [_scores(line, separator) for line in lines]
        for separator in SEPARATORS
        if separator in text
    }
    digits = {separator: sum(map(_digits, found)) for separator, found in scores.items()}
    best = max(digits, key=digits.__getitem__, default=None)
    if best is None or not digits[best]:
        return best if best and not any(map(pasted.count_scores, lines)) else None
    # Spaces may stand beside another separator, as in "a 10,4 10,5", or be mixed with tabs.
    if best == "\t":
        packed = [
            max(
                pasted.count_scores(part) * (not cells.holds_scores(part.strip()))
                for part in line.split(best)
            )
            for line, found in zip(lines, scores[best], strict=True)
            if found
        ]
        return None if median(packed) >= 2 else best
    spaced = sum(pasted.count_scores(line) >= 2 for line in lines)
    return None if 2 * spaced > sum(map(bool, scores[best])) else best


def _scores(line: str, separator: str) -> list[str]:
    parts = next(split_rows(line, separator, ""), Row(0, [])).cells
    return [part for part in parts[1:] if cells.holds_scores(part)]


def _digits(scores: list[str]) -> int:
    return len(re.findall(r"\d", "".join(scores)))


def _refuse_open_quotes(rows: list[Row], separator: str, name: str) -> None:
    for row in rows:
        for cell in row.cells:
            if "\n" in cell and separator in cell and cells.looks_numeric(cell.rsplit(separator)[-1].strip()):
                raise AuditError(f"{name}, line {row.line}: a quote is not closed on its line. Close it.")
