"""What the header says of each column of scores: a name, a metric, a protocol, a column with its spread."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from protocol_audit import metrics
from protocol_audit.errors import AuditError
from protocol_audit.tables import cells
from protocol_audit.tables.block import Block
from protocol_audit.tables.options import Session, quoted, some
from protocol_audit.tables.protocols import known_protocol
from protocol_audit.tables.values import typical_size
from protocol_audit.tables.vocabulary import CENTRE, PARTS_OF_THE_DATA, SPREAD, fold, is_summary, words

_UNIT = re.compile(r"\s*(?:[(\[](?:in )?%[)\]]|(?<![\d.])%)$")
_ONLY_UNIT = re.compile(r"[(\[]?(?:[-–—%]|percent|m?s|sec)?[)\]]?")
_SPELLED_OUT = re.compile(r"(?i)\b(?:std?\.?|standard)[ _]?(?:(dev)(?:iation)?|err(?:or)?)\b\.?")
_NOTE = re.compile(
    r"(?:[A-Za-z.]+ ?)?['’]?(?:19|20)\d\d[a-z]?|[A-Z][A-Za-z]+ ?['’]\d\d"
    r"|.* et al\.?.*|(?i:ours|proposed|[-–—])"
)
"""What authors write under a method's name: a year, a venue or a citation."""

_JOINT = re.compile(r"[\s_./|:-]+")


@dataclass
class Heading:
    """`name` is a method's, a data set's, a split's or a metric's, as the layout will decide."""

    column: int
    name: str
    metric: str = ""
    protocol: str = ""
    spread: int | None = None


def read_headings(block: Block, columns: Sequence[int], session: Session) -> list[Heading]:
    headings = [Heading(column, "") for column in columns]
    levels = _levels(block, headings)
    wanted = session.options.metric

    def is_metric(text: str) -> bool:
        return metrics.is_metric(text) or fold(text) in (*PARTS_OF_THE_DATA, wanted and fold(wanted))

    for heading, metric in zip(headings, _take_level(levels, is_metric, 0.5), strict=False):
        heading.metric = metric
    protocols = _take_level(levels, lambda text: bool(known_protocol(text.strip("()[] "), session)), 1)
    for heading, protocol in zip(headings, protocols, strict=False):
        heading.protocol = known_protocol(protocol.strip("()[] "), session)
    _name(headings, _without_notes(levels, block, session), block, session)
    headings = _pair_spreads(headings, block, session)
    if not any(heading.metric for heading in headings):
        _split_metrics(headings, is_metric)
    return headings


def _levels(block: Block, headings: list[Heading]) -> list[list[str]]:
    """The header's rows from the top. A word over several columns is repeated for each."""
    levels = [[row.cells[heading.column] for heading in headings] for row in block.header]
    levels = [level for level in levels if any(level)]
    if len(levels) > 1 and all(map(_ONLY_UNIT.fullmatch, levels[-1])):
        levels.pop()
    for depth in reversed(range(len(levels) - 1)):
        level, group = levels[depth], ""
        for position, heading in enumerate(headings):
            if not any(lower[position] for lower in levels[depth + 1 :]):
                group = ""
                if sum(map(bool, levels[-1])) > 1 and not all(map(_is_qualifier, levels[-1])):
                    heading.name, level[position] = level[position], ""  # a title as tall as the header
            else:
                group = level[position] = level[position] or group
    return levels


def _is_qualifier(text: str) -> bool:
    return not text or text.startswith(("(", "["))


def _without_notes(levels: list[list[str]], block: Block, session: Session) -> list[list[str]]:
    """Drop rows of sizes, years or venues under the names, unless they tell two columns of one name apart."""
    kept = levels[:1]
    for level in levels[1:]:
        texts = [text for text in dict.fromkeys(level) if text]
        are_notes = all(cells.is_quantity(text) or _NOTE.fullmatch(text) for text in texts)
        names = list(zip(*kept, strict=True))
        if not are_notes:
            kept.append(level)
        elif len({*names}) == len({*zip(names, level, strict=True)}):
            session.set_aside(block.grid.name, "the note", quoted(texts), ", under the names of the columns")
        else:
            kept[-1] = [f"{name} {note}".strip() for name, note in zip(kept[-1], level, strict=True)]
    return kept


def _take_level(levels: list[list[str]], fits: Callable[[str], bool], share: float) -> list[str]:
    """Remove and return the level that fits best, unless it is the only one."""
    shares = [
        sum(map(fits, texts)) / len(texts) if texts else 0 for texts in ({*level} - {""} for level in levels)
    ]
    if len(levels) < 2 or max(shares) < share:
        return []
    return levels.pop(shares.index(max(shares)))


def _name(headings: list[Heading], levels: list[list[str]], block: Block, session: Session) -> None:
    """By the lowest level, and by as many more as it takes to tell the columns apart."""
    names = [""] * len(headings)
    while levels:
        names = [f"{upper} {name}".strip() for upper, name in zip(levels.pop(), names, strict=True)]
        distinct = {
            (own.name or name, own.metric, own.protocol) for own, name in zip(headings, names, strict=True)
        }
        if len(distinct) == len(headings) and not all(map(_is_qualifier, names)):
            break
    above = dict.fromkeys(text for level in levels for text in level if text)
    session.set_aside(block.grid.name, "the heading", quoted(above), ", above the names of the columns")
    for heading, name in zip(headings, names, strict=True):
        heading.name = heading.name or name
        if not heading.name:
            raise AuditError(
                f"{block.grid.name}: column {heading.column + 1} holds numbers but has no title. "
                "Give it one, or name all columns with --header."
            )
        if not metrics.is_metric(heading.name):
            heading.name = _UNIT.sub("", heading.name) or heading.name


def _without(name: str, statistics: frozenset[str]) -> str | None:
    """``SVM`` for ``SVM_std``, ``std SVM`` and ``SVM (std)``. None if no such word is at either end."""
    name = _SPELLED_OUT.sub(lambda found: "sd" if found[1] else "stderr", name)
    word = "|".join(statistics)
    found = re.fullmatch(rf"(?i)(?:(.*?)[\s_.(\[-]+)?(?:{word})[.)\]]*|(?:{word})[\s_.-]+(.+)", name)
    return found and (found[1] or found[2] or "")


def _pair_spreads(headings: list[Heading], block: Block, session: Session) -> list[Heading]:
    """``SVM std`` goes to ``SVM`` or ``SVM mean``, and a column titled just ``±`` to its neighbour."""
    stems = [_without(heading.name, SPREAD) for heading in headings]
    scores = [heading for heading, stem in zip(headings, stems, strict=True) if stem is None]
    by_stem = {(fold(_without(h.name, CENTRE) or h.name), h.metric, h.protocol): h for h in scores}
    alternate = stems.count("") > 1 or len(scores) == 1
    paired = []
    for position, (heading, stem) in enumerate(zip(headings, stems, strict=True)):
        owner = by_stem.get((fold(stem), heading.metric, heading.protocol)) if stem else None
        if stem == "" and alternate and position and stems[position - 1] is None:
            owner = headings[position - 1]
        if owner is None or owner.spread is not None or session.keep.get(heading.name):
            continue
        ambiguous = {"se", "sem", "sd"} & {*words(heading.name)}  # SE-ResNet is a method
        if ambiguous and typical_size(block, heading.column) > typical_size(block, owner.column) / 2:
            continue
        owner.spread = heading.column
        if stem or not is_summary(owner.name):
            owner.name = _without(owner.name, CENTRE) or owner.name
        paired.append(heading)
    if paired:
        names = some(quoted(dict.fromkeys(heading.name for heading in paired)))
        session.notes.append(f"{block.grid.name}: read {names} as the ± of the scores.")
    return [heading for heading in headings if heading not in paired]


def _split_metrics(headings: list[Heading], is_metric: Callable[[str], bool]) -> None:
    """``SVM_acc``, ``SVM-mse``, ``SVM/AUC``, ``SVM (F1)``, ``acc SVM``: a name and a metric in one title.

    "Focal loss" and "Hinge loss" are methods. Proof is a name with two metrics and a metric with two names.
    """
    for metric_last in (True, False):
        cuts = [_cuts(heading.name, metric_last) for heading in headings]
        with_metric = [[cut for cut in own if is_metric(cut[1])] for own in cuts]
        # Of the ways to cut "SVM_log_loss", the one whose name the other titles share.
        shared = Counter(name for own in with_metric for name, _ in own)
        known = [max(own, key=lambda cut: (shared[cut[0]], len(cut[0])), default=None) for own in with_metric]
        # A name that has a known metric may have unknown ones too.
        known = [
            cut or next((other for other in own if other[0] in shared), None)
            for cut, own in zip(known, cuts, strict=True)
        ]
        found = [cut for cut in known if cut]
        kinds = {metric for _, metric in found}
        crossed = len(kinds) < len(found) and len({name for name, _ in found}) < len(found)
        if crossed and len(kinds) > 1 and 2 * len(found) > len(headings):
            for heading, cut in zip(headings, known, strict=True):
                heading.name, heading.metric = cut or (heading.name, "")
            return


def _cuts(title: str, metric_last: bool) -> list[tuple[str, str]]:
    """Each way to read a title as (name, metric)."""
    if metric_last and (found := re.fullmatch(r"(.+?) ?[(\[]([^()\[\]]+)[)\]]", title)):
        return [(found[1], found[2])]
    sides = [(title[: joint.start()], title[joint.end() :]) for joint in _JOINT.finditer(title)]
    cuts = sides if metric_last else [(name, metric) for metric, name in sides]
    # A number or a size is part of the name: "GPT-4 acc" is not GPT's "4 acc", nor is "S acc" a metric.
    return [(name, metric) for name, metric in cuts if name and not re.match(r"(?i)$|\d|s\b", metric)]
