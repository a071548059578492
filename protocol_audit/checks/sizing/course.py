"""The course of sizing: close the leaks that are known, look for more, and then measure the script."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import groupby
from typing import Any

from protocol_audit.checks.judge.inquiry import Inquiry
from protocol_audit.checks.judge.issue import Issue, Note
from protocol_audit.checks.judge.reported import Reading, union
from protocol_audit.checks.judge.splits import splits_by_result
from protocol_audit.checks.sizing.edits import Change, edits_for
from protocol_audit.checks.sizing.formula import Formula, formulas
from protocol_audit.checks.sizing.measurement import Measurement, estimate, mean_score
from protocol_audit.checks.sizing.repairs import KINDS, Mending, NoNumber, Repair, repairs_for
from protocol_audit.checks.sizing.script import Script
from protocol_audit.stats import Estimate

# A script has one leak of each of these, whichever line is blamed for it under other splits.
_OF_THE_SPLIT = ("groups-on-both-sides", "trained-on-later-rows", "duplicate-rows", "overlapping-windows")
_MOST_LOOKS = 6


@dataclass
class Leak:
    issue: Issue
    repairs: list[Repair]
    """The one in use, and then those to try if that fails."""
    score: float | None = None
    """Without this leak and those before it."""


@dataclass
class Sizing:
    """Its fields hold what is known so far, so a time limit loses no leak."""

    inquiry: Inquiry
    leaks: list[Leak] = field(default_factory=list)
    obstacle: NoNumber | None = None
    saw_all: bool = False
    """No leak that is left open can hide another."""
    metric: str | None = None
    reported: float | None = None
    honest: Estimate | None = None
    measurement: Measurement | None = None

    def conduct(self) -> None:
        found = [issue for issue in self.inquiry.issues if issue.kind == "leak"]
        self.script = Script(self.inquiry, found)
        self.reported = self.script.reported.value
        self._name_metric(next(formulas(self.script.reported), None))
        try:
            self._close_all([issue for issue in found if self.script.concerns(issue)])
            self.saw_all = self.obstacle is None
            if self.obstacle is None:
                self._measure()
                # The figure is honest only as far as no column gives the labels away.
                self.inquiry.examine_columns(splits_by_result(self.inquiry.reading, self.script.entries))
        except NoNumber as obstacle:
            self.obstacle = self.obstacle or obstacle

    def give_up(self, reason: str, **facts: Any) -> None:
        self.obstacle = self.obstacle or NoNumber(reason, **facts)

    def why_not(self) -> Note:
        """Why there is no honest score."""
        assert self.obstacle is not None
        return Note(self.obstacle.reason, self.obstacle.facts)

    def repairs(self) -> Iterator[Note]:
        """How the honest score was obtained."""
        assert self.measurement is not None
        for kind, leaks in groupby(self.leaks, key=lambda leak: leak.repairs[0].kind):
            names = " and ".join(dict.fromkeys(leak.issue.facts.get("name", "the sampler") for leak in leaks))
            yield Note(kind, {"name": names, "parts": self.measurement.parts})

    def edits(self, file: str, lines: list[str]) -> list[Change]:
        """The changes to a file that do what the repairs did. The leaks that they close are marked."""
        if self.honest is None:
            return []
        changes, covered = edits_for(self.script, list(_in_use(self.leaks)), file, lines)
        for leak in self.leaks:
            leak.issue.facts["mended"] = leak.repairs[0] in covered
        return changes

    def _name_metric(self, formula: Formula | None) -> None:
        if formula is not None:
            self.metric = formula.label
            if self.script.reported.value is None:
                self.reported = formula.score_of(self.script.reported.evaluations)

    def _close_all(self, issues: list[Issue]) -> None:
        self._add(issues, self.inquiry.reading)
        looked_at = Mending()
        for _ in range(_MOST_LOOKS):
            mending = _together(self.leaks)
            # Blinding leaves nothing to look for: the probes have followed every path of the labels.
            if mending in (looked_at, looked_at.plus(Repair("blind"))):
                return
            looked_at = mending
            try:
                self._look_again(mending)
            except NoNumber:
                if not self._fall_back([leak for leak in self.leaks if len(leak.repairs) > 1]):
                    raise
        raise NoNumber("repair-ineffective")

    def _look_again(self, mending: Mending) -> None:
        script, part = self.script, None
        trace, plan = script.base(mending), script.plan_for(mending)
        mingled = script.mingled(trace, mending)
        if mending.withheld or mending.nested:
            # One run withholds one fold's rows, so only that fold can be judged in it.
            unblinded = replace(mending, blinded=False)
            part = (script.parts(trace, unblinded) if mending.withheld else script.folds(trace, mending))[-1]
            plan = script.plan_for(mending, part=part)
            trace = script.run(plan)
        elif len(mingled):
            part = union(script.folds(trace, mending))
        inquiry = Inquiry(script.run, plan)
        inquiry.look_again(trace, script.results(trace, mending), part, mingled)
        found = [issue for issue in inquiry.issues if issue.kind == "leak"]
        again = [leak for leak in self.leaks if any(_is_same(leak.issue, issue) for issue in found)]
        still_open = [leak for leak in again if leak.repairs and leak.repairs[0].kind != "blind"]
        self._add(found, inquiry.reading)
        if still_open and not (
            all(len(leak.repairs) > 1 for leak in still_open) and self._fall_back(still_open)
        ):
            raise NoNumber("repair-ineffective")
        is_in_doubt = any(issue.kind == "unverified" for issue in inquiry.issues)
        if is_in_doubt and not found and not mending.blinded:
            raise NoNumber("repaired-unverified")

    def _add(self, issues: list[Issue], reading: Reading) -> None:
        for issue in issues:
            if any(_is_same(issue, leak.issue) for leak in self.leaks):
                continue
            self.leaks.append(leak := Leak(issue, []))
            try:
                leak.repairs = repairs_for(issue, reading, self.inquiry.plan)
            except NoNumber as obstacle:
                self.obstacle = self.obstacle or obstacle
        if sum(repair.kind in ("kin", "forwards") for repair in _in_use(self.leaks)) > 1:
            raise NoNumber("two-kinds-of-split")

    def _fall_back(self, leaks: list[Leak]) -> bool:
        for leak in leaks:
            del leak.repairs[0]
        return bool(leaks)

    def _measure(self) -> None:
        self.leaks.sort(key=lambda leak: KINDS.index(leak.repairs[0].kind))
        script, mending = self.script, _together(self.leaks)
        shown = script.shown(script.base(mending), mending) if mending.nested else script.reported
        if not any(formulas(shown)):
            raise NoNumber("no-number-shown" if shown.value is None else "unknown-metric")
        final = Measurement(script, mending)
        formula = next(filter(final.is_explained_by, formulas(shown)), None)
        if formula is None:
            raise NoNumber("unknown-metric")
        self._name_metric(formula)
        self.honest = estimate(formula, final.folds(formula), script.units(mending))
        self.measurement, self.leaks[-1].score = final, self.honest.mean
        for count, leak in enumerate(self.leaks[:-1], start=1):
            # Leaks that one repair closes together have one figure, which the last of them shows.
            if (stage := _together(self.leaks[:count])) != _together(self.leaks[: count + 1]):
                with suppress(NoNumber):
                    measurement = Measurement(script, stage, final.draws)
                    if measurement.is_explained_by(formula):
                        leak.score = mean_score(formula, measurement.folds(formula))


def _in_use(leaks: list[Leak]) -> Iterator[Repair]:
    return (leak.repairs[0] for leak in leaks if leak.repairs)


def _together(leaks: list[Leak]) -> Mending:
    return reduce(Mending.plus, _in_use(leaks), Mending())


def _is_same(one: Issue, other: Issue) -> bool:
    if one.rule in _OF_THE_SPLIT or other.rule in _OF_THE_SPLIT:
        return one.rule == other.rule
    return one.site == other.site
