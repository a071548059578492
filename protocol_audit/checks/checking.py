"""Checks one program, and turns what the judge found into findings with files and lines."""

import hashlib
import os
import time
import tokenize
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from protocol_audit.checks import exemptions, notebooks
from protocol_audit.checks.judge.inquiry import Inquiry
from protocol_audit.checks.judge.issue import Issue, Note
from protocol_audit.checks.outcome import Edit, Outcome, Score, Step
from protocol_audit.checks.records import Program, RunPlan, Site, Trace
from protocol_audit.checks.rules import RULES
from protocol_audit.checks.run.runner import NoRun, OutOfTime, Runner
from protocol_audit.checks.run.series import Series
from protocol_audit.checks.settings import Settings
from protocol_audit.errors import AuditError
from protocol_audit.findings import Finding, gravity

if TYPE_CHECKING:
    from protocol_audit.checks.sizing.course import Sizing


def check_program(
    program: Program,
    settings: Settings,
    runner: Runner,
    baseline: set[str] | None,
    on_run: Callable[[], object],
    on_sizing: Callable[[], object] = lambda: None,
) -> Outcome:
    start, runs = time.monotonic(), 0
    faults: list[tuple[Site, str]] = []
    series = Series(runner, program, start + settings.timeout)

    def run(plan: RunPlan) -> Trace:
        nonlocal runs
        trace = series.run(plan)
        runs += 1
        faults.extend(trace.faults)
        on_run()
        return trace

    plan = RunPlan(settings.target, settings.max_rows, settings.packages, settings.groups, settings.time)
    inquiry = Inquiry(run, plan, settings.metric, settings.trace_only)
    try:
        inquiry.conduct()
    except OutOfTime:
        facts = {"timeout": settings.timeout, "run": runs + 1}
        inquiry.issues.append(Issue("out-of-time", "out-of-time", facts=facts))
    except NoRun as refusal:
        if not any(RULES[issue.rule] == "leak" for issue in inquiry.issues):
            inquiry.trace.sites.append(refusal.site or Site(program.name, 0, ""))
            site = len(inquiry.trace.sites) - 1
            inquiry.issues.append(Issue("reaches-outside", refusal.cause, site, facts=dict(refusal.facts)))
    except AuditError:
        raise
    except Exception as error:
        faults.append((Site(program.name, 0, ""), repr(error)))
    # Whatever failed inside the check, in any run, may have hidden a leak.
    for place, text in faults[:1]:
        inquiry.trace.sites.append(place)
        site = len(inquiry.trace.sites) - 1
        inquiry.issues.append(Issue("not-followed", "check-failed", site, facts={"error": text}))
    if series.caches:
        inquiry.verified.append(Note("rebuilt", {"files": [_shown(path) for path in series.caches]}))
    sizing = None
    if settings.size and not settings.trace_only and any(RULES[i.rule] == "leak" for i in inquiry.issues):
        on_sizing()
        sizing = _sized(inquiry, settings)
        inquiry.issues[:0] = [leak.issue for leak in sizing.leaks]
    mended = () if sizing is None else _mended(sizing, program)
    trace, findings = inquiry.trace, _findings(program, inquiry, settings, baseline)
    passed = all(finding.kind == "warning" for finding in findings)

    def placed(notes: list[Note]) -> tuple[Note, ...]:
        return tuple(Note(note.name, _placed(note.facts, trace)) for note in notes)

    result = [Note("result", {"reported_at": entry.output.site}) for entry in inquiry.results[-1:]]
    return Outcome(
        _shown(program.name),
        findings,
        verified=placed(result + inquiry.verified) if passed else (),
        skipped=placed(_skipped(trace, settings, findings, sizing)),
        blind_spots=placed(inquiry.blind_spots) if passed else (),
        runs=runs,
        seconds=time.monotonic() - start,
        mended=mended,
        score=None if sizing is None else _score(sizing, program),
        sizing=() if sizing is None else tuple(sizing.notes()),
    )


def _sized(inquiry: Inquiry, settings: Settings) -> "Sizing":
    """Whatever goes wrong here loses the number alone, never the verdict."""
    # Only a script that leaks waits for scikit-learn's metrics to be imported.
    from protocol_audit.checks.sizing.course import Sizing
    from protocol_audit.checks.sizing.repairs import NoNumber

    sizing = Sizing(inquiry)
    try:
        sizing.conduct()
    except OutOfTime:
        sizing.obstacle = sizing.obstacle or NoNumber("out-of-time", timeout=settings.timeout)
    except NoRun:
        sizing.obstacle = sizing.obstacle or NoNumber("needs-network")
    except Exception as error:
        sizing.obstacle = sizing.obstacle or NoNumber("sizing-failed", error=repr(error))
    return sizing


def _mended(sizing: "Sizing", program: Program) -> tuple[Edit, ...]:
    from protocol_audit.checks.sizing.mended import edits

    if sizing.honest is None:
        return ()
    file = sizing.inquiry.trace.sites[sizing.leaks[0].issue.site].file or program.name
    found, covered = edits(
        sizing.script, [leak.repairs[0] for leak in sizing.leaks], file, _lines(file, program)
    )
    for leak in sizing.leaks:
        leak.issue.facts["mended"] = leak.repairs[0] in covered
    return tuple(Edit(_place(Site(file, line, "")), line, old, new) for line, old, new in found)


def _score(sizing: "Sizing", program: Program) -> Score:
    steps = []
    for leak in sizing.leaks:
        site = sizing.inquiry.trace.sites[leak.issue.site]
        steps.append(Step(leak.issue.rule, _shown(site.file or program.name), site.line or None, leak.score))
    if sizing.honest is None:
        return Score(sizing.metric, sizing.reported, steps=tuple(steps))
    return Score(
        sizing.metric, sizing.reported, sizing.honest.mean, sizing.honest.interval, steps=tuple(steps)
    )


def _skipped(
    trace: Trace, settings: Settings, findings: tuple[Finding, ...], sizing: "Sizing | None"
) -> list[Note]:
    leaks = any(finding.kind == "leak" for finding in findings)
    applies = {
        "trace-only": settings.trace_only,
        "max-rows": trace.sampled,
        "no-size": leaks and not settings.size,
        "hidden-leaks": sizing is not None and not sizing.saw_all,
        "unguarded": not trace.guarded,
    }
    facts = {"rows": settings.max_rows}
    return [Note(name, facts) for name in applies if applies[name]]


def _shown(file: str) -> str:
    return exemptions.relative(file, Path.cwd()) if os.path.isabs(file) else file  # noqa: PTH117


def _lines(file: str, program: Program) -> list[str]:
    try:
        if notebooks.is_notebook(file):
            return [line for cell in notebooks.read_cells(file) for line in cell.lines]
        with tokenize.open(file) as source:
            return source.read().split("\n")
    except (OSError, SyntaxError, ValueError):
        return dict(program.sources).get(file, "").split("\n")


def _findings(
    program: Program, inquiry: Inquiry, settings: Settings, baseline: set[str] | None
) -> tuple[Finding, ...]:
    trace, found = inquiry.trace, dict[object, Finding]()

    def site_of(issue: Issue) -> Site:
        site = trace.error_at if issue.rule == "crashed" else trace.sites[issue.site] if trace.sites else None
        return site if site is not None and site.file else Site(program.name, 0, "")

    def located(issue: Issue) -> Finding:
        lines = _lines(site_of(issue).file, program)
        finding = _finding(issue, site_of(issue), lines, trace, program, settings.root)
        return exemptions.exempt(finding, lines, settings, baseline)

    for issue in inquiry.issues:
        key = (issue.rule, site_of(issue).file, site_of(issue).line, issue.facts.get("column"))
        if key not in found:
            found[key] = located(issue)
    return tuple(sorted(found.values(), key=lambda finding: (gravity(finding.kind), finding.line or 0)))


def _finding(
    issue: Issue, site: Site, lines: list[str], trace: Trace, program: Program, root: Path
) -> Finding:
    script = exemptions.relative(program.name, root)
    code = exemptions.without_comment(lines[site.line - 1]) if 0 < site.line <= len(lines) else ""
    # No line number, so that edits elsewhere in the file leave a baseline valid.
    identity = "\n".join([script, exemptions.relative(site.file, root), issue.rule, "".join(code.split())])
    if issue.rule == "proxy-feature":
        identity += issue.facts["column"]  # all columns of a file are loaded on one line
    evidence: dict[str, Any] = {"rule": issue.rule, "cause": issue.cause, "script": script, "code": code}
    evidence |= _placed(issue.facts, trace)
    evidence["fingerprint"] = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16]
    if issue.entry is not None:
        evidence["reported_at"] = _place(trace.sites[issue.entry.output.site])
    if site.line and notebooks.is_notebook(site.file):
        evidence |= _cell(site) | {"file_line": notebooks.line_in_file(site.file, site.line)}
    return Finding(RULES[issue.rule], file=_shown(site.file), line=site.line or None, evidence=evidence)


def _placed(facts: dict[str, Any], trace: Trace) -> dict[str, Any]:
    """The facts that apply, with sites as files and lines."""
    return {
        name: _place(trace.sites[value]) if name.endswith("_at") else value
        for name, value in facts.items()
        if value is not None
    }


def _cell(site: Site) -> dict[str, Any]:
    cell = [cell for cell in notebooks.read_cells(site.file) if cell.first_line <= site.line][-1]
    return {"cell": cell.number, "cell_line": site.line - cell.first_line + 1}


def _place(site: Site) -> str:
    place = f"{_shown(site.file)}:{site.line}"
    if site.line and notebooks.is_notebook(site.file):
        return "{} (code cell {cell}, line {cell_line})".format(place, **_cell(site))
    return place
