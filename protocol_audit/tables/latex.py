"""LaTeX tables, alone or in the source of a paper."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from pylatexenc import latex2text, latexwalker
from pylatexenc.macrospec import std_macro

from protocol_audit.errors import AuditError
from protocol_audit.io.text import Grid, Row

_INSIDE = r"(?:\\.|[^{}\\])*+"
for _ in range(6):
    _INSIDE = rf"(?:\\.|[^{{}}\\]|\{{{_INSIDE}\}})*+"
_GROUP = rf"\{{{_INSIDE}\}}"
_OPTION = r"(?:\s*\[[^\]]*\])?"

_TABLES = r"(?:tabular[*xy]?|longtable\*?|tabu|(?:long)?tblr|NiceTabular|supertabular)"
_EDGE = re.compile(rf"\\(begin|end)\s*\{{({_TABLES})\}}")
_ROW_END = re.compile(r"&[^&\n]*\\\\(?:\[\w+\])?\s*(?:\\[a-z]*(?:line|rule).*|%.*)?$", re.MULTILINE)
_COMMENT = re.compile(r"(\\.)|%.*")
_DEFINITION = re.compile(
    rf"\\(?:(?:re)?newcommand\*?|providecommand|def)\s*\{{?\\([a-zA-Z]+)\}}?\s*(?:\[(\d)\]|(?:#(\d))+)?\s*({_GROUP})",
    re.DOTALL,
)
_DECORATION = re.compile(
    rf"\\(?:(?:top|mid|bottom)rule|hline|hdashline|addlinespace|end(?:first)?head|end(?:last)?foot)(?![a-zA-Z]){_OPTION}"
    rf"|\\(?:cmidrule|cline|hhline|Xhline|noalign|rowcolor|arrayrulecolor|caption|label){_OPTION}"
    rf"(?:\s*\([^)]*\))?\s*{_GROUP}|\\specialrule(?:\s*{_GROUP}){{3}}",
    re.DOTALL,
)
_TOKEN = re.compile(
    r"\\\\\*?(?:\[[-\d.]+ ?[a-z]+\])?|\\tabularnewline|\\begin\b|\\end\b|\\.|[{}&]", re.DOTALL
)
_COLUMN = re.compile(rf"@\s*({_GROUP})|[<>!]\s*{_GROUP}|([a-zA-Z]){_OPTION}(?:{_GROUP})*", re.DOTALL)


def is_latex(text: str) -> bool:
    """True also of rows that were copied without their environment."""
    return bool(_EDGE.search(text)) or len(_ROW_END.findall(text[:100_000])) > 1


def read_latex(text: str, name: str) -> list[Grid]:
    """One grid for each table. A table's `part` is its label."""
    text = _expand_macros(_COMMENT.sub(lambda found: found[1] or "", text))
    spans = list(_environments(text, name)) or [(0, len(text), "")]
    grids = []
    for start, end, spec in spans:
        rows = list(_rows(text[start:end], text.count("\n", 0, start) + 1, _joints(spec), name))
        grids.append(Grid(name, rows, part=_label(text, start, end)))
    return grids


def _expand_macros(text: str) -> str:
    """Apply the file's own simple definitions, such as ``\\newcommand{\\std}[1]{$\\pm$#1}``."""
    definitions = _DEFINITION.findall(text)
    text = _DEFINITION.sub(_blank, text)
    for macro, count, last, body in reversed(definitions):
        use = rf"\\{macro}(?![a-zA-Z])" + rf"\s*({_GROUP})" * int(count or last or 0)

        def expansion(found: re.Match[str], body: str = body.replace("\n", " ")) -> str:
            arguments = dict(enumerate(found.groups(), 1))
            return re.sub(r"#(\d)", lambda number: arguments.get(int(number[1]), ""), body)

        if f"\\{macro}" not in body:
            text = re.sub(use, expansion, text, flags=re.DOTALL)
    return text


def _blank(found: re.Match[str]) -> str:
    """Keeps the numbers of the lines."""
    return " " + "\n" * found[0].count("\n")


def _environments(text: str, name: str) -> Iterator[tuple[int, int, str]]:
    """Where each outermost table's rows start and end, and its column specification."""
    depth, start, spec = 0, 0, ""
    for edge in _EDGE.finditer(text):
        if edge[1] == "begin":
            depth += 1
            if depth == 1:
                width = rf"\s*{_GROUP}" if edge[2] in ("tabular*", "tabularx", "tabulary") else ""
                head = re.compile(rf"{width}{_OPTION}\s*({_GROUP})", re.DOTALL).match(text, edge.end())
                start, spec = (head.end(), head[1]) if head else (edge.end(), "")
        elif depth:
            depth -= 1
            if not depth:
                yield start, edge.start(), spec
    if depth:
        line = text.count("\n", 0, start) + 1
        raise AuditError(f"{name}, line {line}: this table has no \\end. Check that all of it was copied.")


def _label(text: str, start: int, end: int) -> str:
    opening, closing = text.rfind("\\begin{table", 0, start), text.find("\\end{table", end)
    found = re.search(r"\\label\{([^}]*)\}", text[opening:closing]) if min(opening, closing) >= 0 else None
    return found[1] if found else ""


def _joints(spec: str) -> dict[int, str]:
    """The columns that continue the one before, as in ``r@{$\\pm$}l``, with what stands between them."""
    spec = re.sub(rf"\*\s*\{{(\d{{1,3}})\}}\s*({_GROUP})", lambda run: run[2][1:-1] * int(run[1]), spec[1:-1])
    joints, count = {}, 0
    for between, column in _COLUMN.findall(spec):
        count += bool(column)
        if "\\pm" in between or "±" in between:
            joints[count] = " ± "
        elif between in ("{.}", "{,}"):
            joints[count] = between[1]
    return joints


def _rows(body: str, line: int, joints: dict[int, str], name: str) -> Iterator[Row]:
    body = _DECORATION.sub(_blank, body) + "\\\\"
    depth, row_start, cell_start, raw = 0, 0, 0, []
    for token in _TOKEN.finditer(body):
        depth += (token[0] in ("{", "\\begin")) - (token[0] in ("}", "\\end"))
        ends_row = token[0].startswith(("\\\\", "\\tabularnewline"))
        if depth or not (ends_row or token[0] == "&"):
            continue
        raw.append(body[cell_start : token.start()])
        cell_start = token.end()
        if ends_row:
            source = body[row_start : token.end()]
            first_line = line + source[: len(source) - len(source.lstrip())].count("\n")
            yield Row(first_line, _cells(raw, joints))
            line, row_start, raw = line + source.count("\n"), token.end(), []
    if depth:
        raise AuditError(
            f"{name}, after line {line}: the braces do not pair up. Close them, and write % as \\%."
        )


def _cells(raw: list[str], joints: dict[int, str]) -> list[str]:
    texts = []
    for cell in map(str.strip, raw):
        span = re.match(r"\\multicolumn\s*\{(\d{1,3})\}", cell)
        texts += [to_text(cell), *[""] * (int(span[1]) - 1 if span else 0)]
    for column in sorted(joints, reverse=True):
        if 0 < column < len(texts):
            texts[column - 1 : column + 1] = [
                joints[column].join(filter(None, texts[column - 1 : column + 1]))
            ]
    return texts


# Each macro with its arguments and what it prints.
_MACROS = {
    ("[{", ""): "cellcolor color hspace vspace phantom hphantom vphantom footnote tnote fontseries",
    ("[", ""): "footnotemark",
    ("*[[{", ""): "cite citep citet citeyear parencite",
    ("", ""): "B bf bfseries boldmath it itshape em rm sc scshape tt ttfamily sf centering hfill xspace ! "
    "selectfont raggedright strut allowbreak",
    ("", " "): "tiny scriptsize footnotesize small scriptstyle scriptscriptstyle newline \\",
    ("{", "%(1)s"): "textbf mathbf bm boldsymbol pmb underline uline ul hl mathrm mathit mathcal mathsf "
    "mathtt textsc texttt textsf text mbox num ensuremath rlap llap",
    ("[{", "%(2)s"): "makecell shortstack thead tablenum",
    ("[{{", "%(3)s"): "href textcolor colorbox rotatebox scalebox raisebox parbox",
    ("{{{", "%(3)s"): "multicolumn",
    ("[{[{[{", "%(6)s"): "multirow",
    ("[{{", "%(2)s"): "diagbox backslashbox",
    ("{", "^%(1)s"): "textsuperscript",
    ("{", "_%(1)s"): "textsubscript",
    ("", "±"): "pm textpm",
    ("", "†"): "dag dagger",
    ("", "‡"): "ddag ddagger",
    ("", "•"): "bullet",
    ("", "✗"): "xmark",
    ("", "✓"): "cmark checkmark",
    ("", "−"): "textminus",
    ("", "%"): "percent",
    ("[{{", "%(2)s %(3)s"): "SI qty",
    ("[[{", "%(3)s"): "makebox",
}
_READING = latexwalker.get_default_latex_context_db()
_PRINTING = latex2text.get_default_latex_context_db()
_EACH = [(name, arguments, text) for (arguments, text), names in _MACROS.items() for name in names.split()]
_READING.add_context_category("cells", [std_macro(name, args) for name, args, _ in _EACH], prepend=True)
_PRINTING.add_context_category(
    "cells", [latex2text.MacroTextSpec(name, text, discard=True) for name, _, text in _EACH], prepend=True
)
# An unknown macro around a fraction or a word is a style (\best{93.1}). Any other is a name or a symbol.
_STYLED = re.compile(r"[\s{$]*\\[a-zA-Z]+\s*\{(?!\d*\})")
_INNER_TABLE = re.compile(r"\\begin\{tabular\}(?:\[\w\])?\{(?:[^{}]|\{[^{}]*\})*\}|\\end\{tabular\}")
_TWO_NUMBERS = re.compile(r"\\([a-zA-Z]+)(?=\s*(\{.*?\d[$}]*\})\s*\{?\$?\.?\d)")


class _Printer(latex2text.LatexNodes2Text):
    def macro_node_to_text(self, node: Any) -> str:
        """An unknown macro is kept, between two NULs, or ``93\\std{2}`` would print as 932."""
        if self.latex_context.get_macro_spec(node.macroname) is None:
            return f"\0{node.macroname}\0"
        return str(super().macro_node_to_text(node))


def _keep_numbers_apart(source: str) -> str:
    """An unknown macro goes between its two numbers, or ``\\res{93.1}{2}`` would print as 93.12."""
    for found in _TWO_NUMBERS.finditer(source):
        if _PRINTING.get_macro_spec(found[1]) is None:
            return f"{source[: found.start()]}{found[2]}{found[0]}{source[found.end(2) :]}"
    return source


@lru_cache(maxsize=1 << 14)
def to_text(latex: str) -> str:
    """The text that a piece of LaTeX prints."""
    if re.fullmatch(r"-?[\d.]*", latex):
        return latex  # Most cells are plain numbers, and the parser is slow.
    source = _keep_numbers_apart(re.sub(r"\\ding\{5[3-6]\}", "✗", _INNER_TABLE.sub("", latex)))
    try:
        text = str(_Printer(latex_context=_PRINTING).latex_to_text(source, latex_context=_READING)).strip()
    except (LookupError, TypeError, AttributeError, RecursionError, latexwalker.LatexWalkerError):
        return latex  # A macro lacks its arguments. As it stands it is no score, so it gets reported.
    if _STYLED.match(source):
        text = re.sub(r"^\0\w+\0(?=.)", "", text)
    text = re.sub(r"(?<=[\d.])\0([^\0]*)\0", r"\\\1 ", text)
    return " ".join(text.replace("\0", "").split())
