"""The protocols that `--protocol` knows by name."""

from collections.abc import Iterable
from dataclasses import replace

from protocol_audit.errors import AuditError, suggest
from protocol_audit.protocols.protocol import Protocol
from protocol_audit.scores import REFERENCE, UNVERIFIABLE

INTERNAL = Protocol(REFERENCE)

NAMED = {
    protocol.name: protocol
    for protocol in (
        INTERNAL,
        Protocol("median", select_on="first-splits", selections=5),
        Protocol("median-fresh", select_on="fresh-rows", selections=5),
        Protocol("first-split", select_on="first-splits"),
        Protocol("tune-once", select_on="all-rows"),
        Protocol("best-on-test", validate_on="test"),
        Protocol("best-cv-score", report="selection-score"),
        Protocol("best-seed", seeds=5),
    )
}


def resolve_protocols(given: str | Protocol | Iterable[str | Protocol]) -> tuple[Protocol, ...]:
    """The reference, then each of these once."""
    protocols = {REFERENCE: INTERNAL}
    for item in [given] if isinstance(given, str | Protocol) else given:
        protocol = item if isinstance(item, Protocol) else _by_name(str(item))
        folded = protocol.name.casefold()
        if folded in UNVERIFIABLE or NAMED.get(folded, protocol) != protocol:
            raise AuditError(f"The protocol name {protocol.name!r} has a fixed meaning. Give yours another.")
        if protocols.setdefault(folded, protocol) != protocol:
            raise AuditError(f"Two different protocols are called {protocol.name!r}. Rename one.")
    return tuple(protocols.values())


def _by_name(text: str) -> Protocol:
    name, colon, number = text.strip().lower().replace("_", "-").partition(":")
    if name not in NAMED:
        raise AuditError(f"Unknown protocol {text!r}. {suggest(name, NAMED)}")
    protocol = NAMED[name]
    if not colon:
        return protocol
    if max(protocol.seeds, protocol.selections) == 1 or not number.isdecimal() or int(number) < 1:
        raise AuditError(
            f"Unknown protocol {text!r}. Only median, median-fresh and best-seed take a count, as in"
            " median:10."
        )
    counted = replace(protocol, name=f"{name}:{int(number)}")
    return (
        replace(counted, seeds=int(number))
        if protocol.seeds > 1
        else replace(counted, selections=int(number))
    )
