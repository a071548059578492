"""Notices which scores leave the script: printed, logged, saved, tracked or drawn."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from types import FrameType
from typing import Any

from protocol_audit.checks.records import Claim, Output
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.state import State
from protocol_audit.checks.watch.store import Store, Tagged
from protocol_audit.checks.watch.tags import EMPTY, LOOSE, SPREAD, TIED
from protocol_audit.checks.watch.values import floats_in, is_scalar, kind

_WRITERS = {
    *("print", "pprint", "pp", "display", "echo", "secho", "write", "writelines", "write_text"),
    *("writerow", "writerows", "dump", "safe_dump", "savetxt", "save", "savez", "add_scalar", "add_row"),
    *("to_csv", "to_json", "to_excel", "to_parquet", "to_latex", "to_markdown", "to_html", "exit"),
    *(
        "to_sql",
        "to_pickle",
        "to_feather",
        "to_hdf",
        "savez_compressed",
        "write_csv",
        "write_parquet",
        "write_json",
    ),
}
_LOGGERS = {"debug", "info", "warning", "warn", "error", "critical", "success", "log"}
_MOST_FOLDS = 1000
TRACKER_MODULE = "protocol_audit.checks.run.trackers"


def is_output(op: Op) -> bool:
    if op.module == TRACKER_MODULE:
        return True
    if op.name in _LOGGERS:
        return op.result is None  # a logarithm has a result
    if op.name.startswith("to_") and kind(op.result) == "text":
        return False
    return op.name in _WRITERS


def claims_in(inputs: Iterable[Tagged]) -> tuple[Claim, ...]:
    """The scores among these values. A column of residuals is not a score."""
    claims: list[Claim] = []
    for value, tag in inputs:
        if tag.claims:
            claims.extend(tag.claims)
        elif tag.scores and tag.size <= 1:
            number = float(value.item() if kind(value) == "array" else value) if is_scalar(value) else None
            table = floats_in(value, _MOST_FOLDS) if number is None else None
            mean = None if table is None or not len(table) else float(table.mean())
            tied, loose = bool(tag.flags & TIED), bool(tag.flags & LOOSE)
            spread = bool(tag.flags & SPREAD)
            claims.append(Claim(tag.scores, number, tied, loose, tag.picked_at, mean=mean, spread=spread))
    return tuple(claims)


def labelled_claims(store: Store, values: Iterable[Any]) -> tuple[Claim, ...]:
    """The scores among these values, each with the text or the key that comes before it."""
    claims, label = list[Claim](), ""
    for value in values:
        if kind(value) == "dict" and len(value) <= 100 and not (store.own(value) or EMPTY).scores:
            found = labelled_claims(store, [part for key, item in value.items() for part in (str(key), item)])
        else:
            found = claims_in(store.leaves([value]))
        claims += [claim if claim.label else replace(claim, label=label) for claim in found]
        label = "" if found else (label + value)[-60:] if kind(value) == "text" else label
    return tuple(claims)


def report(state: State, site: int, values: list[Any], inputs: list[Tagged], drawn: bool = False) -> None:
    state.trace.last_output = Output(site, (), "", state.now(), ())
    if claims := claims_in(inputs):
        claims = labelled_claims(state.store, values) or claims
        output = Output(site, _chain(state), _text(values), state.now(), claims, drawn)
        state.trace.outputs.append(output)


def _chain(state: State) -> tuple[int, ...]:
    """The lines that led here, which tell apart the callers of one logging helper."""
    lines = []
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_filename in state.user_files:
            lines.append(frame.f_lineno)
        frame = frame.f_back
    return tuple(lines)


def _text(values: list[Any]) -> str:
    words: list[str] = []
    for value in values:
        if kind(value) == "text":
            words.append(value)
        elif kind(value) in ("dict", "frame"):
            words.extend(str(key) for key in list(value)[:30])
    return " ".join(words)[:2000]
