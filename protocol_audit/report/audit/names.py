"""Names for the files of figures."""

import re
from collections.abc import Iterable


def file_names(prefix: str, names: Iterable[str]) -> dict[str, str]:
    """By name, a stem that suits any file system and LaTeX, and that no other name has in any letter case."""
    stems: dict[str, str] = {}
    taken = set()
    for name in names:
        stem = base = "-".join([prefix, *re.findall("[A-Za-z0-9]+", name)])[:80]
        number = 1
        while stem.casefold() in taken:
            number += 1
            stem = f"{base}-{number}"
        taken.add(stem.casefold())
        stems[name] = stem
    return stems
