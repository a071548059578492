"""The check of one program: the inquiry into its leaks, the search for its honest score, and the outcome."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from protocol_audit.checks import exemptions
from protocol_audit.checks.judge.inquiry import Inquiry
from protocol_audit.checks.judge.issue import Issue, Note
from protocol_audit.checks.outcome import Edit, Score, ScriptCheck, Step
from protocol_audit.checks.places import Places, place, shown
from protocol_audit.checks.records import Program, RunPlan, Site, Trace
from protocol_audit.checks.report import wording
from protocol_audit.checks.run.runner import NoRun, OutOfTime, Runner
from protocol_audit.checks.run.series import Series
from protocol_audit.checks.settings import Settings
from protocol_audit.errors import AuditError
from protocol_audit.findings import Finding, gravity


def check_program(
    program: Program,
    settings: Settings,
    runner: Runner,
    baseline: set[str] | None,
    on_run: Callable[[], object] = lambda: None,
    on_sizing: Callable[[], object] = lambda: None,
) -> ScriptCheck:
    """A `baseline` of None is being written, and takes in every finding."""
    check = _Check(program, settings, runner, on_run)
    check.inquire()
    if check.leaks and settings.size and not settings.trace_only:
        on_sizing()
        check.size()
    return check.outcome(baseline)


class _Check:
    def __init__(
        self, program: Program, settings: Settings, runner: Runner, on_run: Callable[[], object]
    ) -> None:
        self.program, self.settings, self.on_run = program, settings, on_run
        self.start, self.runs = time.monotonic(), 0
        self.series = Series(runner, program, self.start + settings.timeout)
        self.faults: list[tuple[Site, str]] = []
        plan = RunPlan(settings.target, settings.max_rows, settings.packages, settings.groups, settings.time)
        compute = partial(runner.compute, deadline=self.start + settings.timeout)
        self.inquiry = Inquiry(self.run, plan, settings.metric, settings.trace_only, compute)
        self.score: Score | None = None
        self.mended: tuple[Edit, ...] = ()
        self.may_hide_leaks = False

    @property
    def leaks(self) -> bool:
        return any(issue.kind == "leak" for issue in self.inquiry.issues)

    @property
    def places(self) -> Places:
        return Places(self.program, self.inquiry.trace, self.settings.root)

    def run(self, plan: RunPlan) -> Trace:
        trace = self.series.run(plan)
        self.runs += 1
        self.faults += trace.faults
        self.on_run()
        return trace

    def inquire(self) -> None:
        whole = Site(self.program.name, 0, "")
        try:
            self.inquiry.conduct()
        except OutOfTime:
            facts = {"timeout": self.settings.timeout, "run": self.runs + 1}
            self.inquiry.issues.append(Issue("out-of-time", "out-of-time", facts=facts))
        except NoRun as refusal:
            if not self.leaks:
                self._note_at(
                    refusal.site or whole, Issue("reaches-outside", refusal.cause, facts={**refusal.facts})
                )
        except AuditError:
            raise
        except Exception as error:
            self.faults.append((whole, repr(error)))
        # Whatever failed inside the check, in any run, may have hidden a leak.
        for site, text in self.faults[:1]:
            self._note_at(site, Issue("not-followed", "check-failed", facts={"error": text}))

    def _note_at(self, site: Site, issue: Issue) -> None:
        sites = self.inquiry.trace.sites
        sites.append(site)
        self.inquiry.issues.append(replace(issue, site=len(sites) - 1))

    def size(self) -> None:
        """Whatever goes wrong here loses the number alone, never the verdict."""
        # Only a script that leaks waits for scikit-learn's metrics to be imported.
        from protocol_audit.checks.sizing.course import Sizing

        sizing, places = Sizing(self.inquiry), self.places
        try:
            sizing.conduct()
            file = places.site_of(sizing.leaks[0].issue).file
            changes = sizing.edits(file, places.lines(file))
            self.mended = tuple(
                Edit(place(Site(file, line, "")), line, old, new) for line, old, new in changes
            )
        except OutOfTime:
            sizing.give_up("out-of-time", timeout=self.settings.timeout)
        except NoRun:
            sizing.give_up("needs-network")
        except Exception as error:
            sizing.give_up("sizing-failed", error=repr(error))
        self.inquiry.issues[:0] = [leak.issue for leak in sizing.leaks]
        self.may_hide_leaks = not sizing.saw_all
        steps = []
        for leak in sizing.leaks:
            site = places.site_of(leak.issue)
            steps.append(Step(leak.issue.rule, shown(site.file), site.line or None, leak.score))
        self.score = Score(sizing.metric, sizing.reported, steps=tuple(steps))
        if sizing.honest is None:
            self.score = replace(self.score, reason=wording.why_no_number(sizing.why_not()))
        else:
            method = wording.how_repaired(sizing.repairs())
            self.score = replace(
                self.score, honest=sizing.honest.mean, interval=sizing.honest.interval, method=method
            )

    def outcome(self, baseline: set[str] | None) -> ScriptCheck:
        findings = self._findings(baseline)
        passed = all(finding.kind == "warning" for finding in findings)
        return ScriptCheck(
            shown(self.program.name),
            findings,
            verified=self._sentences(self._verified()) if passed else (),
            skipped=self._sentences(self._skipped()),
            blind_spots=self._sentences(self.inquiry.blind_spots) if passed else (),
            runs=self.runs,
            seconds=time.monotonic() - self.start,
            score=self.score,
            mended=self.mended,
        )

    def _findings(self, baseline: set[str] | None) -> tuple[Finding, ...]:
        """One for each rule, line and column, the gravest first."""
        places, found = self.places, dict[object, Finding]()
        for issue in self.inquiry.issues:
            site = places.site_of(issue)
            key = (issue.rule, site.file, site.line, issue.facts.get("column"))
            if key not in found:
                finding = wording.worded(places.finding(issue))
                found[key] = exemptions.exempt(finding, places.lines(site.file), self.settings, baseline)
        return tuple(sorted(found.values(), key=lambda finding: (gravity(finding.kind), finding.line or 0)))

    def _verified(self) -> list[Note]:
        notes = [Note("result", {"reported_at": entry.output.site}) for entry in self.inquiry.results[-1:]]
        notes += self.inquiry.verified
        if self.series.caches:
            notes.append(Note("rebuilt", {"files": [shown(path) for path in self.series.caches]}))
        return notes

    def _skipped(self) -> list[Note]:
        trace, settings = self.inquiry.trace, self.settings
        applies = {
            "trace-only": settings.trace_only,
            "max-rows": trace.sampled,
            "no-size": self.leaks and not settings.size,
            "hidden-leaks": self.may_hide_leaks,
            "unguarded": not trace.guarded,
        }
        return [Note(name, {"rows": settings.max_rows}) for name in applies if applies[name]]

    def _sentences(self, notes: list[Note]) -> tuple[str, ...]:
        placed = (Note(note.name, self.places.in_facts(note.facts)) for note in notes)
        return tuple(dict.fromkeys(map(wording.sentence, placed)))
