"""Which columns are compared with which. Their names decide it, never their scores."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from protocol_audit.scores import REFERENCE, UNVERIFIABLE
from protocol_audit.stats.ranking import Bools, Indices, difference
from protocol_audit.stats.results import Role
from protocol_audit.stats.signed_rank import datasets_needed, positive_share
from protocol_audit.stats.table import NEGLIGIBLE_SHARE, Key, Table


@dataclass(frozen=True)
class Twin:
    """An audited column, its method's reference column, and the column whose bias is `tested`.

    A `single_draw` column reuses one selection on every split. `few_draws` is the number of selections behind
    the tested column, if they are so few that the test must allow for skew. An `unchanged` column has the
    reference's very scores, as a method without a search does, and a `negligible` one differs from them on
    no data set by enough to matter.
    """

    column: int
    reference: int
    tested: int
    single_draw: bool
    few_draws: int | None
    unchanged: bool
    negligible: bool
    unknown_kind: bool


@dataclass(frozen=True)
class ComparisonPlan:
    """The columns of one comparison. Except in "self", they match the reference's position by position."""

    id: str
    name: str
    role: Role
    columns: tuple[int, ...]
    protocol: str | None = None
    method: str | None = None


class Layout:
    """The reference holds every column that is not audited, including any without a reference twin."""

    def __init__(
        self,
        keys: Sequence[Key],
        few_draws: Mapping[Key, int] | None = None,
        *,
        unchanged: Collection[Key] = (),
        negligible: Collection[Key] = (),
        unknown_kinds: Collection[str] = (),
    ) -> None:
        self.keys, few = tuple(keys), few_draws or {}
        self.position = position = {key: index for index, key in enumerate(keys)}
        tested = {key._replace(averaged=False): key for key in sorted(keys)}  # an averaged one sorts last
        self.twins = tuple(
            Twin(
                column=position[key],
                reference=position[Key(key.method, REFERENCE)],
                tested=position[tested[key]],
                single_draw=key in few,
                few_draws=few.get(tested[key]),
                unchanged=key in unchanged,
                negligible=tested[key] in negligible,
                unknown_kind=key.protocol in unknown_kinds,
            )
            for key in sorted(keys, key=lambda key: (key.protocol, key.method))
            if is_suspect(key.protocol) and not key.averaged and Key(key.method, REFERENCE) in position
        )
        self.twin_of = {twin.column: number for number, twin in enumerate(self.twins)}
        self.base = tuple(
            index for index, key in enumerate(keys) if not key.averaged and index not in self.twin_of
        )
        self.plans = list(self._standard_plans())

        protocols = np.array([keys[index].protocol for index in self.base])
        honest, borrowed = protocols == REFERENCE, np.isin(protocols, UNVERIFIABLE)
        self.verifiable: Bools = honest[:, None] & honest
        self.mixed: Bools = (protocols[:, None] != protocols) | borrowed[:, None] | borrowed
        np.fill_diagonal(self.mixed, False)

    @classmethod
    def of(cls, table: Table, margin: float | None = None) -> "Layout":
        position = {key: index for index, key in enumerate(table.keys)}
        changed, negligible = set(), set()
        for key, scores in zip(table.keys, table.values.T, strict=True):
            reference = position.get(Key(key.method, REFERENCE), position[key])
            shifts = difference(scores, table.values[:, reference], table.noise.scores)
            if shifts.any():
                changed.add(key._replace(averaged=False))
                floors = margin or NEGLIGIBLE_SHARE * np.nan_to_num(table.standard_errors[:, reference])
                if ((np.abs(shifts) <= floors) | np.isinf(shifts)).all():
                    negligible.add(key)
        return cls(
            table.keys,
            table.few_draws,
            unchanged={*table.keys} - changed,
            negligible=negligible,
            unknown_kinds={key.protocol for key in table.keys} - table.protocols.keys(),
        )

    def plan(self, identifier: str) -> ComparisonPlan:
        return next(plan for plan in self.plans if plan.id == identifier)

    def twins_in(self, plan: ComparisonPlan) -> Indices:
        """For each column of a comparison, its number among the twins, or −1."""
        return np.array([self.twin_of.get(column, -1) for column in plan.columns])

    def datasets_needed(self, twin: Twin, alpha: float) -> int:
        """The fewest data sets with which a test of this twin's bias can be the first to reject."""
        n_tests = max(1, sum(not other.unchanged for other in self.twins))
        return datasets_needed(n_tests, alpha, positive_share(twin.few_draws) if twin.few_draws else 0.5)

    def _standard_plans(self) -> Iterable[ComparisonPlan]:
        if len(self.base) > 1:
            yield self._reference_plan()
        by_protocol: dict[str, list[Twin]] = {}
        for twin in self.twins:
            by_protocol.setdefault(self.keys[twin.column].protocol, []).append(twin)
        for protocol, twins in by_protocol.items():
            if len(self.base) > 1:
                yield from map(self._plan_of_one, twins)
            if len(twins) > 1:
                yield self._plan_of_all(protocol, twins)
            yield from map(self._plan_against_itself, twins)

    def _reference_plan(self) -> ComparisonPlan:
        protocols = {self.keys[index].protocol for index in self.base}
        shared = protocols.pop() if len(protocols) == 1 else ""
        name = f"All methods under {shared}" if shared and shared not in UNVERIFIABLE else "All methods"
        return ComparisonPlan("reference", name, "reference", self.base, shared or None)

    def _plan_of_one(self, twin: Twin) -> ComparisonPlan:
        method, protocol, _ = self.keys[twin.column]
        name = f"Only {method} under {protocol}"
        return ComparisonPlan(f"{protocol}/{method}", name, "one", self._swap([twin]), protocol, method)

    def _plan_of_all(self, protocol: str, twins: Sequence[Twin]) -> ComparisonPlan:
        who = "All methods" if len(twins) == len(self.base) else f"{len(twins)} methods"
        identifier = "reference/all" if protocol == "reference" else protocol
        return ComparisonPlan(identifier, f"{who} under {protocol}", "all", self._swap(twins), protocol)

    def _plan_against_itself(self, twin: Twin) -> ComparisonPlan:
        method, protocol, _ = self.keys[twin.column]
        how = f"{protocol}, averaged over draws," if twin.tested != twin.column else protocol
        name, columns = f"{method} under {how} against itself", (twin.column, twin.reference)
        return ComparisonPlan(f"{protocol}/{method}/self", name, "self", columns, protocol, method)

    def _swap(self, twins: Iterable[Twin]) -> tuple[int, ...]:
        audited = {twin.reference: twin.column for twin in twins}
        return tuple(audited.get(column, column) for column in self.base)

    def plan_with(self, first: int, second: int) -> ComparisonPlan | None:
        """The comparison of these two columns, added if need be. Two twins of one method have none."""
        for plan in self.plans:
            if first in plan.columns and second in plan.columns:
                return plan
        twins = [self.twins[self.twin_of[column]] for column in (first, second) if column in self.twin_of]
        columns = self._swap(twins)
        if first not in columns or second not in columns:
            return None
        name = f"{self.keys[first].label} and {self.keys[second].label} as claimed"
        self.plans.append(
            ComparisonPlan(
                f"claim/{self.keys[first].label}/{self.keys[second].label}", name, "claim", columns
            )
        )
        return self.plans[-1]


def is_suspect(protocol: str) -> bool:
    """Whether this is a declared protocol other than the reference."""
    return protocol not in ("", REFERENCE, *UNVERIFIABLE)
