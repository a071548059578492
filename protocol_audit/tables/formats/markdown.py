"""Markdown tables, and others that are drawn with bars."""

import html
import re

from protocol_audit.io.text import Row

_RULER = re.compile(
    r"^[ \t]*(?:\|[ :]*-[-:+| ]*|:?-+:? *\|[-:| ]*|\+[-=]+\+[-=+]*|[┌├╒╞┏╭][─═━].*)$", re.MULTILINE
)
_BAR = re.compile(r"(?<!\\)[|│┃]")
_MARKUP = (
    (re.compile(r"<br\s*/?>"), " "),
    (re.compile(r"<sup>"), "^"),
    (re.compile(r"<sub>"), "_"),
    (re.compile(r"</?(?:b|i|u|em|strong|ins|mark|small|sub|sup|span|font|code)(?: [^<>]*)?>"), ""),
    (re.compile(r"\[\^\w+\]"), ""),
    (re.compile(r"\[([^\[\]]+)\]\((?:https?:|[#./])[^()]*\)"), r"\1"),
    (re.compile(r"(?<![\w\\*])(\*{1,3}|_{1,3}|`)(?=\S)(.+?)(?<=[^\s\\])\1(?![\w*])"), r"\2"),
    (re.compile(r"\\([|*_#$%&<>\[\]`~()!.+-])"), r"\1"),
)


def is_markdown(text: str) -> bool:
    return bool(_RULER.search(text))


def read_markdown(text: str) -> list[Row]:
    return [Row(number, _cells(line.strip())) for number, line in enumerate(text.split("\n"), 1)]


def _cells(line: str) -> list[str]:
    if _RULER.fullmatch(line):
        return []
    parts = _BAR.split(line)
    if len(parts) > 1:
        parts = parts[not parts[0] : len(parts) - (not parts[-1])]
    return [_plain(part.strip()) for part in parts]


def _plain(cell: str) -> str:
    if not re.search(r"[<\[*_`\\&]", cell):
        return cell
    for pattern, replacement in _MARKUP:
        cell = pattern.sub(replacement, cell)
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), cell).strip()
