"""The protocols that `--protocol` knows by name, and how their flaws combine."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from protocol_audit.errors import AuditError, suggest
from protocol_audit.known_protocols import PROTOCOLS, spellings
from protocol_audit.protocols.protocol import Protocol
from protocol_audit.scores import REFERENCE, UNVERIFIABLE

NAMED = {name: Protocol(name, **known.fields) for name, known in PROTOCOLS.items()}
INTERNAL = NAMED[REFERENCE]
FLAWS = tuple(protocol for protocol in NAMED.values() if protocol != INTERNAL)

# Never add to these: a study may already have given any other name to a protocol of its own.
_RESERVED_NAMES = (
    *("internal", "tune-once", "median", "median-fresh"),
    *("first-split", "best-on-test", "best-seed", "best-cv-score"),
)
_RESERVED = {name: NAMED[name] for name in _RESERVED_NAMES}


def resolve_protocols(
    given: str | Protocol | Iterable[str | Protocol], applies: Callable[[Protocol], bool] = lambda _: True
) -> tuple[Protocol, ...]:
    """The reference, then each of these once. `all` stands for those of which `applies` holds."""
    protocols = {REFERENCE: INTERNAL}
    for item in [given] if isinstance(given, str | Protocol) else given:
        if isinstance(item, Protocol):
            meant = [item]
        else:
            meant = _alone_and_together(applies) if is_all(item) else [_by_name(str(item))]
        for protocol in meant:
            folded = protocol.name.casefold()
            if folded in UNVERIFIABLE or _RESERVED.get(folded, protocol) != protocol:
                raise AuditError(
                    f"The protocol name {protocol.name!r} has a fixed meaning. Give yours another."
                )
            if protocols.setdefault(folded, protocol) != protocol:
                raise AuditError(f"Two different protocols are called {protocol.name!r}. Rename one.")
    return tuple(protocols.values())


def is_all(name: object) -> bool:
    return str(name).strip().lower() == "all"


def parts_of(protocol: Protocol) -> list[Protocol]:
    """The flaws of a protocol that was named ``A+B``. Any other is its own one part."""
    with suppress(AuditError):
        if _by_name(protocol.name) == protocol:
            return [_single(name) for name in protocol.name.split("+")]
    return [protocol]


def _alone_and_together(applies: Callable[[Protocol], bool]) -> list[Protocol]:
    alone = [protocol for protocol in FLAWS if applies(protocol)]
    together: list[Protocol] = []
    for protocol in alone:
        with suppress(AuditError):
            _combined([*together, protocol])
            together.append(protocol)
    return [*alone, _combined(together)] if len(together) > 1 else alone


def _by_name(text: str) -> Protocol:
    parts = [part for part in dict.fromkeys(map(_single, text.split("+"))) if part != INTERNAL]
    return _combined(parts) if parts else INTERNAL


def _combined(parts: Sequence[Protocol]) -> Protocol:
    honest, name = asdict(INTERNAL), "+".join(part.name for part in parts)
    changes: dict[str, Any] = {}
    changed_by: dict[str, str] = {}
    for part in parts:
        for key, value in asdict(part).items():
            if key == "name" or value == honest[key]:
                continue
            if key in changes:
                raise AuditError(
                    f"{changed_by[key]} and {part.name} are two ways to do one thing, so {name} has no"
                    " meaning. Give each its own --protocol."
                )
            changes[key], changed_by[key] = value, part.name
    try:
        return Protocol(name, **changes)
    except AuditError as error:
        raise AuditError(f"The flaws of {name} exclude each other. Give each its own --protocol.") from error


def _single(text: str) -> Protocol:
    name, colon, detail = (piece.strip() for piece in text.partition(":"))
    name = name.lower().replace("_", "-")
    protocol = INTERNAL if name == "nested" else NAMED.get(name)
    if protocol is None:
        raise AuditError(f"Unknown protocol {text!r}. {suggest(name, [*NAMED, 'nested'])}")
    if not colon:
        return protocol
    field = PROTOCOLS[protocol.name].detail
    if field == "before_split":
        return replace(protocol, name=f"{name}:{detail}", before_split=detail)
    if not field or not detail.isdecimal() or int(detail) < 1:
        detailed = ", ".join(spelling for spelling in spellings() if ":" in spelling)
        raise AuditError(
            f"Unknown protocol {text!r}. Only these take a count or a step, as in median:10: {detailed}."
        )
    count: dict[str, Any] = {field: int(detail)}
    return replace(protocol, name=f"{name}:{int(detail)}", **count)
