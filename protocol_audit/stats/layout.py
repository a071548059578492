"""Which columns are compared with which: fixed by their names, before any score is looked at."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from protocol_audit.scores import REFERENCE, UNVERIFIABLE
from protocol_audit.stats.ranking import Bools
from protocol_audit.stats.results import Role
from protocol_audit.stats.table import Key

SINGLE_DRAW = ("first-split", "tune-once")
"""Protocols that reuse one selection on every split."""


@dataclass(frozen=True)
class Twin:
    """An audited column, its method's reference column, and the column whose bias is `tested`."""

    column: int
    reference: int
    tested: int
    skew_guarded: bool


@dataclass(frozen=True)
class Lineup:
    """The columns of one comparison. Except in "self", they match the reference's position by position."""

    id: str
    name: str
    role: Role
    columns: tuple[int, ...]
    protocol: str | None = None
    method: str | None = None


class Layout:
    """The reference holds every column that is not audited, including any without a reference twin."""

    def __init__(self, keys: Sequence[Key]) -> None:
        self.keys = tuple(keys)
        self.position = position = {key: index for index, key in enumerate(keys)}
        self.twins = tuple(
            Twin(
                column=position[key],
                reference=position[Key(key.method, REFERENCE)],
                tested=position.get(key._replace(averaged=True), position[key]),
                skew_guarded=key.protocol in SINGLE_DRAW and key._replace(averaged=True) not in position,
            )
            for key in sorted(keys, key=lambda key: (key.protocol, key.method))
            if is_suspect(key.protocol) and not key.averaged and Key(key.method, REFERENCE) in position
        )
        self.twin_of = {twin.column: number for number, twin in enumerate(self.twins)}
        self.base = tuple(
            index for index, key in enumerate(keys) if not key.averaged and index not in self.twin_of
        )
        self.lineups = list(self._standard_lineups())

        protocols = np.array([keys[index].protocol for index in self.base])
        honest, borrowed = protocols == REFERENCE, np.isin(protocols, UNVERIFIABLE)
        self.verifiable: Bools = honest[:, None] & honest
        self.mixed: Bools = (protocols[:, None] != protocols) | borrowed[:, None] | borrowed
        np.fill_diagonal(self.mixed, False)

    def _standard_lineups(self) -> Iterable[Lineup]:
        protocols = {self.keys[index].protocol for index in self.base}
        shared = next(iter(protocols)) if len(protocols) == 1 else ""
        if len(self.base) > 1:
            name = f"All methods under {shared}" if shared and shared not in UNVERIFIABLE else "All methods"
            yield Lineup("reference", name, "reference", self.base, shared or None)
        for protocol in dict.fromkeys(self.keys[twin.column].protocol for twin in self.twins):
            twins = [twin for twin in self.twins if self.keys[twin.column].protocol == protocol]
            methods = [self.keys[twin.column].method for twin in twins]
            if len(self.base) > 1:
                for twin, method in zip(twins, methods, strict=True):
                    name = f"Only {method} under {protocol}"
                    yield Lineup(f"{protocol}/{method}", name, "one", self._swap([twin]), protocol, method)
            if len(twins) > 1:
                who = "All methods" if len(twins) == len(self.base) else f"{len(twins)} methods"
                identifier = "reference/all" if protocol == "reference" else protocol
                yield Lineup(identifier, f"{who} under {protocol}", "all", self._swap(twins), protocol)
            for twin, method in zip(twins, methods, strict=True):
                how = f"{protocol}, averaged over draws," if twin.tested != twin.column else protocol
                name = f"{method} under {how} against itself"
                columns = (twin.column, twin.reference)
                yield Lineup(f"{protocol}/{method}/self", name, "self", columns, protocol, method)

    def _swap(self, twins: Iterable[Twin]) -> tuple[int, ...]:
        audited = {twin.reference: twin.column for twin in twins}
        return tuple(audited.get(column, column) for column in self.base)

    def lineup_with(self, first: int, second: int) -> Lineup | None:
        """The comparison of these two columns, added if need be. Two audited twins of one method have none."""
        for lineup in self.lineups:
            if first in lineup.columns and second in lineup.columns:
                return lineup
        twins = [self.twins[self.twin_of[column]] for column in (first, second) if column in self.twin_of]
        columns = self._swap(twins)
        if first not in columns or second not in columns:
            return None
        name = f"{self.keys[first].label} and {self.keys[second].label} as claimed"
        self.lineups.append(Lineup(f"claim/{len(self.lineups)}", name, "claim", columns))
        return self.lineups[-1]


def is_suspect(protocol: str) -> bool:
    """Whether this is a declared protocol other than the reference."""
    return protocol not in ("", REFERENCE, *UNVERIFIABLE)
