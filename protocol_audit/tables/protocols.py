"""The protocol of each column, from its title or from a flag."""

import re
from difflib import get_close_matches
from pathlib import PurePath

from protocol_audit.errors import AuditError, Fix, NeedsFlags
from protocol_audit.known_protocols import PROTOCOLS
from protocol_audit.scores import REFERENCE, UNVERIFIABLE
from protocol_audit.tables.cells import NARROW
from protocol_audit.tables.options import Session

KNOWN = (*PROTOCOLS, *UNVERIFIABLE, "external", "non-nested")
"""Anything else in brackets, as in ``k-NN (k=1)``, is part of the name unless --protocol gives that word."""

NONE = "none"

_SYNONYMS = {"nested": REFERENCE, "nested-cv": REFERENCE, "non-nested-cv": "non-nested"}
_BRACKETS = re.compile(
    r"(?P<stem>.+?)\s*[(\[](?:(?P<rest>[^()\[\]]+)[,;])?\s*(?P<last>[^()\[\],;]+)[)\]](?P<mark>[*†‡]*)"
)


def _spelled(text: str) -> str:
    name = re.sub(r"[\s_]+", "-", text.strip().lower())
    return _SYNONYMS.get(name, name)


def known_protocol(text: str, session: Session) -> str:
    """The protocol's own spelling, or empty if the text names none."""
    name = _spelled(text)
    declared = {_spelled(protocol) for protocol in session.options.protocols.values()} - {NONE}
    # As in "median:3", "before-split:scaler" and "ignore-groups+tune-once".
    flaws = [re.sub(r":\d+$|(?<=before-split):.+", "", flaw) for flaw in name.split("+")]
    return name if name in declared or all(flaw in KNOWN for flaw in flaws) else ""


def stated_protocol(text: str, where: str) -> str:
    """A protocol from a flag or a column of protocols, where any name is allowed but a slip is not."""
    name = _spelled(text)
    if meant := _near_miss(name):
        raise AuditError(f"{where}: {text!r} is no known protocol. Did you mean {meant!r}?")
    return name if name in KNOWN or name == NONE else text.strip()


def _near_miss(name: str) -> str:
    close = (
        []
        if name in (*KNOWN, "medium", "media") or ":" in name
        else get_close_matches(name, KNOWN, n=1, cutoff=0.82)
    )
    return close[0] if close and abs(len(close[0]) - len(name)) < 2 else ""


def method_and_protocol(
    title: str, protocol: str, declared: bool, file: str, session: Session
) -> tuple[str, str]:
    """Apply the aliases and find the protocol.

    `protocol` is what the table says apart from the title. If it has a whole column for that (`declared`),
    brackets in the title are left alone.
    """
    name = session.aliases.get(title) or title
    flagged = session.protocols.get(title, name)
    method = name
    if not declared and _spelled(flagged or "") != NONE:
        method, in_title = _split_title(name, title, bool(flagged), session)
        protocol = in_title or protocol
    stem, method = method, (session.aliases.get(method) if name == title else None) or method
    if not protocol and not flagged:
        path = PurePath(file)
        flagged = session.protocols.get(stem, method, file, path.name, path.stem)
        flagged = flagged or session.options.protocols.get("*")
    if flagged:
        protocol = stated_protocol(flagged, "--protocol")
    return method, "" if protocol == NONE else protocol


def _split_title(name: str, title: str, flagged: bool, session: Session) -> tuple[str, str]:
    """``KRR`` and ``median`` for ``KRR (median)``. `title` is the name before any alias."""
    found = _BRACKETS.fullmatch(name.translate(NARROW))
    if not found:
        return name, ""
    if protocol := known_protocol(found["last"], session):
        return (f"{found['stem']} ({found['rest'].strip()})" if found["rest"] else found["stem"]), protocol
    meant = _near_miss(_spelled(found["last"]))
    if meant and not flagged:
        raise NeedsFlags(
            f"{title!r} names no known protocol.",
            Fix(f"{meant!r} was meant", ("--protocol", f"{title}={meant}")),
            Fix("it is just a name", ("--protocol", f"{title}={NONE}")),
        )
    return (found["stem"] if meant else name), ""
