"""Text with nothing but spaces between its cells, as it comes out of a PDF or a terminal.

Names may hold spaces too, so each line is read from its end, where the scores are.
"""

import re
from collections.abc import Sequence
from statistics import mode

from protocol_audit.errors import AuditError
from protocol_audit.io.text import Row, excerpt
from protocol_audit.metrics import is_metric
from protocol_audit.tables import cells
from protocol_audit.tables.options import check_size
from protocol_audit.tables.titles import counts_something, is_corner, is_summary

_WORD = re.compile(r'"[^"]*"(?!\S)|(?:\([^()]*\)|\[[^\[\]]*\]|\S)+')
_LEANS_LEFT = re.compile(r"[(\[±%]|[*†‡•◦∘○●↑↓+=≈]+$")
_TEST_MARK = re.compile(r"(?:\d\)|± ?[\d.]+|\d[eE][-+−]\d+) [+=≈](?!\S)")
_GAP = re.compile(r"\s{2,}|\t")
_RULER = re.compile(r"[-=_+─━ ]*[-=_─━]{4}[-=_+─━ ]*")


def count_scores(line: str) -> int:
    """How many scores end this line."""
    return _trailing(_words(line))


def read_pasted(text: str, name: str, stated_header: Sequence[str]) -> list[Row]:
    check_size(name, len(text.split()) // 3, "cells")  # "1 ± 2" is three words
    lines = _without_row_numbers([line.strip() for line in text.split("\n")])
    marked = bool(_TEST_MARK.search(text))
    words = [_words(line, marked) for line in lines]
    counts = [_trailing(line) for line in words]
    if not any(count and len(line) > 1 for count, line in zip(counts, words, strict=True)):
        raise AuditError(
            f"{name} has no line with a name and its scores. A table needs one row to a line; "
            "if each cell was pasted on a line of its own, copy it from another PDF viewer."
        )
    usual = mode(sorted((count for count in counts if count), reverse=True))
    scored = [index for index, count in enumerate(counts) if count == usual]
    for parts_of_lines in (list(map(_gaps, lines)), words):
        if rows := _regular(lines, parts_of_lines, scored):
            return rows
    full_rows = [words[index] for index in scored]
    has_horizons = _has_horizons(full_rows, usual)
    if has_horizons or _names_end_in_numbers(full_rows, usual, words[: scored[0]], stated_header):
        usual -= 1
    body = [index for index, count in enumerate(counts) if count >= usual]
    rows = [
        Row(
            index + 1,
            _cells(line, words[index], usual, body[0] < index < body[-1], f"{name}, line {index + 1}"),
        )
        for index, line in enumerate(lines)
    ]
    if not stated_header:
        _complete_header(rows[: body[0]], lines, usual, name)
    return [_with_horizon_apart(row) for row in rows] if has_horizons and not stated_header else rows


def _cells(line: str, words: list[str], usual: int, within: bool, place: str) -> list[str]:
    """`usual` is the number of scores in a row, and `within` says that such rows stand above and below."""
    count = _trailing(words)
    if count >= usual:
        return _scored_row(words, count, usual, place)
    if not line or _RULER.fullmatch(line):
        return [line]
    if _lacks_scores(words, count, within):
        raise AuditError(_wrong_count(words, count, usual, place))
    return _heading(line, usual)


def _has_horizons(rows: list[list[str]], usual: int) -> bool:
    """Whether each row starts with a whole number, and only the first of each group has a name before it."""
    named = sum(len(row) > usual for row in rows)
    numbered = usual > 2 and all(cells.is_whole(row[-usual]) and not cells.is_whole(row[-1]) for row in rows)
    return numbered and 0 < named <= len(rows) / 2


def _with_horizon_apart(row: Row) -> Row:
    if len(row.cells) < 2:
        return row
    group, _, last = row.cells[0].rpartition(" ")
    is_horizon = cells.is_whole(last) or (not group and is_summary(last))
    names = [group, last] if is_horizon else [row.cells[0], ""]
    return Row(row.line, [*names, *row.cells[1:]])


def _without_row_numbers(lines: list[str]) -> list[str]:
    """pandas and R print a number before each name, and so do some papers."""
    numbered = {
        i: found for i, line in enumerate(lines) if (found := re.match(r"(\d+)\.?\s+(?=[^\W\d])", line))
    }
    numbers = [int(found[1]) for found in numbered.values()]
    count_up = sorted(numbers) in ([*range(len(numbers))], [*range(1, len(numbers) + 1)])
    # Of a filtered frame some are missing, but they stand apart in a column that has no title.
    stand_apart = len({*numbers}) == len(numbers) and all(
        _GAP.search(found[0]) and len(lines[i].split()) > len(lines[min(numbered) - 1].split())
        for i, found in numbered.items()
    )
    if len(numbers) < 2 or not (count_up or stand_apart):
        return lines
    return [
        line[numbered[index].end() :] if index in numbered else re.sub(r"(?i)^(no\.?|#|id)\s+", "", line)
        for index, line in enumerate(lines)
    ]


def _names_end_in_numbers(
    rows: list[list[str]], usual: int, above: list[list[str]], stated_header: Sequence[str]
) -> bool:
    """Whether the first of each row's numbers belongs to its name, as in "Set 1" and "Set 2"."""
    if usual < 2 or not all(len(row) > usual and cells.is_whole(row[-usual]) for row in rows):
        return False
    if stated_header:
        return len(stated_header) == usual - 1
    header = next((line for line in reversed(above) if len(line) > 1), [])
    one_stem = len(rows) > 1 and len({tuple(row[:-usual]) for row in rows}) == 1
    fractions = not all(cells.is_whole(row[-1]) for row in rows)
    return one_stem or (len(header) == usual and fractions and not counts_something(header[0]))


def _words(line: str, marked: bool = False) -> list[str]:
    """A spread, a bracket or a star stays with the word before it.

    So does a lone minus in a table whose scores are `marked` +, − or ≈ by a test. Elsewhere it is a gap.
    """
    if not marked and not re.search(r"[^\w\s.,-]", line):
        return line.split()
    words: list[str] = []
    for word in _WORD.findall(cells.PLUS_MINUS.sub("±", line)):
        is_mark = marked and word in ("-", "−") and words and words[-1][-1:] in "0123456789)"
        if words and (is_mark or _LEANS_LEFT.match(word) or words[-1].endswith("±")):
            words[-1] += f" {word}"
        else:
            words.append(word.strip('"'))
    return words


def _gaps(line: str) -> list[str]:
    return _GAP.split(line)


def _trailing(words: list[str]) -> int:
    count = 0
    while count < len(words) and (
        cells.holds_scores(words[-count - 1]) or cells.is_missing(words[-count - 1])
    ):
        count += 1
    return count


def _regular(lines: list[str], parts: list[list[str]], scored: list[int]) -> list[Row] | None:
    """The rows, if the header and every line of scores fall into equally many parts, such as in long form."""
    width = len(parts[scored[0]])
    above = [row for row in parts[: scored[0]] if len(row) > 1 and not _RULER.fullmatch(" ".join(row))]
    between = [row for row in parts[scored[0] : scored[-1] + 1] if len(row) > 1]
    if not above or any(len(row) != width for row in (above[-1], *between)) or not is_corner(above[-1][0]):
        return None
    if any(count_scores(part) > 1 for part in parts[scored[0]]) or _trailing(parts[scored[0]]) > width - 2:
        return None
    return [
        Row(number, row if len(row) == width or _trailing(row) > 1 else [line])
        for number, (line, row) in enumerate(zip(lines, parts, strict=True), 1)
    ]


def _scored_row(words: list[str], count: int, usual: int, place: str) -> list[str]:
    """A name may end in whole numbers, as "Ecoli 2" does. Any other surplus is a doubt."""
    name, surplus = words[:-usual], words[-count:-usual]
    if not is_summary(" ".join(words[:-count])):
        whole_scores = all(map(cells.is_whole, words[-usual:]))
        if not all(map(cells.is_whole, surplus)) or (surplus and whole_scores and len(words) > count):
            raise AuditError(_wrong_count(words, count, usual, place))
    if sum(bool(cells.parse(word)) and not cells.is_whole(word) for word in name) > 1:
        raise AuditError(f"{place}: the name {excerpt(name)} holds scores. Give each row a line of its own.")
    return [" ".join(name), *words[-usual:]]


def _lacks_scores(words: list[str], count: int, within: bool) -> bool:
    """Whether this is a row with too few scores, rather than a caption, a page number or a header."""
    name = words[: len(words) - count]
    if not name or is_summary(" ".join(name)) or is_corner(name[0]):
        return False
    fractions = sum(cells.looks_numeric(word) and not cells.is_whole(word) for word in words[1:])
    caption = re.match(r"(?i)tab(le|\.)|note|source|page", name[0]) or len(words) - fractions > 5
    return not caption and bool(fractions or (count and within))


def _wrong_count(words: list[str], count: int, usual: int, place: str) -> str:
    scores = "score" if count == 1 else "scores"
    return (
        f"{place}: {excerpt(words)} ends in {count} {scores}, where other lines have "
        f"{usual}. Correct any slip, write -- for a missing score, and paste one table at a time."
    )


def _heading(line: str, n_scores: int) -> list[str]:
    """A line without scores as a header, if it has a name for each column, or else as one cell."""
    gaps = _gaps(line)
    corner, rest = _without_corner(line)
    words = _words(rest)
    if len(gaps) == n_scores + 1:
        return gaps
    if len(gaps) == n_scores > 1 and not corner:
        return ["", *gaps]
    if re.match(r"(?i)tab(le|\.) ?[\dIVX]", line):
        return [line]
    if len(words) == n_scores:
        return [corner, *words]
    if all(word.startswith("(") for word in _WORD.findall(line)) and len(_WORD.findall(line)) == n_scores:
        return ["", *_WORD.findall(line)]
    return words if len(words) == n_scores + 1 and not corner else [line]


def _complete_header(above: list[Row], lines: list[str], n_scores: int, name: str) -> None:
    """Spread a line of groups, such as two metrics, over names that repeat."""
    above = [row for row in above if any(row.cells) and not _RULER.fullmatch(" ".join(row.cells))]
    if above and len(above[-1].cells) == 1 and is_corner(above[-1].cells[0]) and len(above) > 1:
        above.pop()
    if above and len(above[-1].cells) == 1:
        raise AuditError(
            f"{name}, line {above[-1].line}: cannot tell how {excerpt(above[-1].cells)} names the {n_scores} "
            'columns of scores. Name them with --header "First,Second,...".'
        )
    if len(above) < 2 or above[-1].cells[1].startswith("("):
        return
    names, line = above[-1].cells[1:], lines[above[-2].line - 1]
    corner, groups = _without_corner(line)
    above[-1].cells[0] = above[-1].cells[0] or corner
    period = len(set(names))
    if names != names[:period] * (n_scores // period):
        return
    above[-2].cells[:] = [line]  # It may have had a word for each column by chance.
    for parts in (_gaps(groups), _words(groups), _metric_phrases(groups)):
        if len(parts) == n_scores // period > 1:
            above[-2].cells[:] = ["", *(part for part in parts for _ in range(period))]
            return


def _without_corner(line: str) -> tuple[str, str]:
    """The title of the names, such as "Data set", and the rest of the line."""
    for n_words in (3, 2, 1):
        *first, rest = line.split(maxsplit=n_words) or [""]
        if len(first) == n_words and is_corner(" ".join(first)):
            return " ".join(first), rest
    return "", line


def _metric_phrases(line: str) -> list[str]:
    """ "Test Error Rate PRESS" as two metrics. Empty if anything else is in it."""
    words, phrases = _words(line), []
    while words:
        fits = [n for n in range(1, 5) if is_metric(" ".join(words[:n]))]
        if not fits:
            return []
        phrases.append(" ".join(words[: fits[-1]]))
        del words[: fits[-1]]
    return phrases
