"""The outcome of `check` for people, for report.json and for GitHub's annotations."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from protocol_audit.checks.outcome import Edit, Score, ScriptCheck, Step, is_exempt
from protocol_audit.checks.report.sarif import LEVELS, line_of, render_sarif
from protocol_audit.checks.rules import RULES
from protocol_audit.findings import Finding, gravity
from protocol_audit.report.document import (
    Block,
    Bullets,
    Callout,
    Code,
    Document,
    Figure,
    Paragraph,
    Section,
    Table,
    Tone,
)

_STATUS = {
    "leak": "leak",
    "unverified": "could not verify",
    "warning": "no leak found, with a warning",
    "exempt": "nothing new",
    "clean": "no leak found",
}
_TONES: tuple[Tone, ...] = ("good", "bad", "caution")
_NO_SANDBOX = "The check runs your code several times and is no sandbox."
# The table lists every finding. Beyond these few, their evidence is left to the page.
_MOST_EXPLAINED = 3
_CODE_WIDTH = 96
_COUNTS = ("two", "three", "four", "five")


def document(scripts: Sequence[ScriptCheck], exit_status: int, sarif_suppressed: bool = False) -> Document:
    findings = [finding for script in scripts for finding in script.findings]
    open_findings = sorted((f for f in findings if not is_exempt(f)), key=lambda f: gravity(f.kind))
    warnings = [finding for finding in open_findings if finding.kind == "warning"]
    data = {
        "exit_status": exit_status,
        "comparisons": [],
        "bias": [],
        "findings": [finding.to_dict() for finding in findings],
        "scripts": [_as_data(script) for script in scripts],
        "limits": _NO_SANDBOX,
    }
    return Document(
        "Leakage check",
        [_answer(scripts, open_findings), *_explanations(scripts, open_findings)],
        [
            *(_section(script, at) for at, script in enumerate(scripts)),
            Section("Limits", [Paragraph(_NO_SANDBOX)], in_markdown=False),
        ],
        data,
        files={"report.sarif": render_sarif(scripts, sarif_suppressed)},
        tone="caution" if warnings and not exit_status else _TONES[exit_status],
        table=_table(scripts),
        code=_as_diff(scripts[0].mended) if len(scripts) == 1 and scripts[0].status == "leak" else "",
        warnings=[f"{_place(finding)}: {finding.message}" for finding in warnings],
        next_step=_next_step(scripts, open_findings),
    )


def _next_step(scripts: Sequence[ScriptCheck], findings: list[Finding]) -> str:
    """The remedy for the first finding that the changes shown above it leave open."""
    if not findings:
        return ""
    if len(scripts) > 1 or not findings[0].evidence.get("mended"):
        return str(findings[0].evidence["fix"])
    left = [finding for finding in findings if finding.kind == "leak" and not finding.evidence.get("mended")]
    if left:
        return f"Make these changes. Then, for {_place(left[0])}: {left[0].evidence['fix']}"
    return "Make these changes, and check again."


def _as_data(script: ScriptCheck) -> dict[str, Any]:
    keys = ("name", "status", "verified", "skipped", "blind_spots", "runs", "seconds")
    sized = {
        "score": script.score and asdict(script.score),
        "mended": [asdict(edit) for edit in script.mended],
    }
    return {key: getattr(script, key) for key in keys} | sized


def _answer(scripts: Sequence[ScriptCheck], findings: list[Finding]) -> str:
    if len(scripts) > 1:
        counts = Counter[str](script.status for script in scripts)
        summary = "; ".join(
            f"{words}: {counts[status]}" for status, words in _STATUS.items() if counts[status]
        )
        return f"{len(scripts)} scripts. {summary.capitalize()}."
    name, status = scripts[0].name, scripts[0].status
    if status == "leak" and sum(finding.kind == "leak" for finding in findings) > 1:
        return " ".join([f"Leaks in {name}.", *_honest_score(scripts[0].score)])
    if status in ("leak", "unverified"):
        title = RULES[findings[0].evidence["rule"]].title
        opening = "Leak in" if status == "leak" else "Could not verify"
        sized = _honest_score(scripts[0].score) if status == "leak" else []
        return " ".join([f"{opening} {name}: {title[0].lower()}{title[1:]}.", *sized])
    if status == "warning":
        count = "a warning" if len(findings) == 1 else f"{len(findings)} warnings"
        return f"No leak found in {name}, with {count}."
    return f"Nothing new in {name}." if status == "exempt" else f"No leak found in {name}."


def _table(scripts: Sequence[ScriptCheck]) -> Table | None:
    """One row for each finding, which begins with its place so that an editor can jump there."""
    rows = []
    for script in scripts:
        rows += [[_place(finding), _label(finding), step] for finding, step in _in_steps(script)]
        if not script.findings and len(scripts) > 1:
            rows.append([script.name, _STATUS[script.status], ""])
    if any(step for *_, step in rows):
        return Table(["Place", "Finding", "Score"], rows, is_prose=True)
    return Table(["Place", "Finding"], [row[:2] for row in rows]) if rows else None


def _label(finding: Finding) -> str:
    label = f"{finding.kind} [{finding.evidence['rule']}]"
    if is_exempt(finding):
        return f"{label}, {'suppressed' if 'suppressed' in finding.evidence else 'in the baseline'}"
    return label


def _explanations(scripts: Sequence[ScriptCheck], findings: list[Finding]) -> Iterator[str]:
    gating = [finding for finding in findings if finding.kind != "warning"]
    for finding in gating[:_MOST_EXPLAINED]:
        yield from _quoted_line(finding, scripts)
        yield finding.message
    if len(gating) > _MOST_EXPLAINED:
        yield f"The report that --out writes explains all {len(gating)} findings."
    if len(scripts) == 1:
        yield from _what_was_checked(scripts[0])
    if skipped := dict.fromkeys(line for script in scripts for line in script.skipped):
        yield " ".join(["Skipped:", *skipped])
    if len(scripts) == 1 and scripts[0].status == "leak" and scripts[0].mended:
        yield "The standard fix, in the script's own names:"


def _quoted_line(finding: Finding, scripts: Sequence[ScriptCheck]) -> Iterator[str]:
    code = " ".join(finding.evidence["code"].split())
    if len(code) > _CODE_WIDTH:
        code = f"{code[: _CODE_WIDTH - 1]}…"  # not at a space, since code may have none
    is_elsewhere = finding.file != scripts[0].name or "cell" in finding.evidence
    if len(scripts) > 1 or (code and is_elsewhere):
        yield f"{_place(finding)}: {code}"
    elif code:
        yield f"Line {finding.line}: {code}"


def _what_was_checked(script: ScriptCheck) -> Iterator[str]:
    if script.status == "leak":
        yield from _how_obtained(script.score)
    if script.verified:
        yield " ".join(script.verified)
    if script.blind_spots:
        yield " ".join(["Not checked:", *script.blind_spots])


def _as_diff(edits: Sequence[Edit]) -> str:
    lines = []
    for edit in edits:
        lines.append(edit.place if edit.old else f"{edit.place}, above it")
        lines += [*(f"- {line}" for line in edit.old), *(f"+ {line}" for line in edit.new)]
    return "\n".join(lines)


def _place(finding: Finding) -> str:
    place = f"{finding.file}:{finding.line}" if finding.line else str(finding.file)
    if "cell" in finding.evidence:
        place += f" (code cell {finding.evidence['cell']}, line {finding.evidence['cell_line']})"
    return place


def _notes(finding: Finding) -> list[str]:
    evidence = finding.evidence
    if is_exempt(finding):
        return [f"Suppressed: {evidence['suppressed']}" if "suppressed" in evidence else "In the baseline."]
    reported = [f"The score is reported at {evidence['reported_at']}."] if "reported_at" in evidence else []
    return [*reported, f"Fix: {evidence['fix']}"]


def _section(script: ScriptCheck, number: int) -> Section:
    blocks: list[Block] = []
    if script.score is not None:
        blocks.append(Paragraph(" ".join([*_honest_score(script.score), *_how_obtained(script.score)])))
        blocks += _waterfall(script, f"waterfall-{number + 1}" if number else "waterfall")
    for finding in script.findings:
        tone: Tone | None = "neutral" if is_exempt(finding) else None
        blocks.append(Callout(finding.kind, f"{_place(finding)}: {finding.message}", _notes(finding), tone))
        if finding.evidence["code"]:
            blocks.append(Code(finding.evidence["code"]))
    if script.mended:
        blocks += [Paragraph("The standard fix, in the script's own names:"), Code(_as_diff(script.mended))]
    groups = {"Verified": script.verified, "Not checked": script.blind_spots, "Skipped": script.skipped}
    notes = [f"{title}: {line}" for title, lines in groups.items() for line in lines]
    cost = f"Runs: {script.runs}, in {script.seconds:.1f} s."
    return Section(f"{script.name}: {_STATUS[script.status]}", [*blocks, Bullets([*notes, cost])])


def annotations(scripts: Sequence[ScriptCheck]) -> Iterator[str]:
    """GitHub's workflow commands, which show each finding on its line of a pull request."""
    for finding in (finding for script in scripts for finding in script.findings if not is_exempt(finding)):
        title = RULES[finding.evidence["rule"]].title
        properties = {"file": finding.file, "line": line_of(finding), "title": f"protocol-audit: {title}"}
        listed = ",".join(
            f"{name}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
            for name, value in properties.items()
        )
        message = _escaped("\n".join([finding.message, *_notes(finding)]))
        yield f"::{LEVELS[finding.kind]} {listed}::{message}"


def _escaped(message: str) -> str:
    return message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def written(value: float) -> str:
    """Three decimals for a share, and otherwise about as many digits.

    >>> [written(value) for value in (0.9673, 41.901, 23456.7, 0.000421)]
    ['0.967', '41.9', '23,457', '0.000421']
    """
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.3f}" if 0.01 <= abs(value) < 1 or not value else f"{value:#.3g}"


def _honest_score(score: Score | None) -> Iterator[str]:
    if score is None or score.honest is None or score.reported is None or score.metric is None:
        return
    article = "an" if score.metric.startswith((*"aeiou", "AUC", "F1", "MCC", "NPV", "R²")) else "a"
    yield f"It reports {article} {score.metric} of {written(score.reported)}."
    count = len(score.steps)
    leaks = "this leak" if count == 1 else f"its {_COUNTS[count - 2] if count <= 5 else count} leaks"
    limits = score.interval
    interval = f" (95% interval {written(limits.low)} to {written(limits.high)})" if limits else ""
    yield f"Without {leaks} it scores {written(score.honest)}{interval}."


def _how_obtained(score: Score | None) -> Iterator[str]:
    if score is not None:
        yield score.method or f"No honest score can be given. {score.reason}"


def _in_steps(script: ScriptCheck) -> Iterator[tuple[Finding, str]]:
    """Each finding with what closing it does to the score, in the order in which they were closed."""
    rest, score = list(script.findings), script.score
    level = None if score is None or score.honest is None else score.reported
    for step in score.steps if score is not None and level is not None else ():
        finding = next((finding for finding in rest if _is_of(step, finding)), None)
        if finding is not None and level is not None:
            rest.remove(finding)
            yield (
                finding,
                "with the next" if step.score is None else f"{written(level)} → {written(step.score)}",
            )
        level = level if step.score is None else step.score
    yield from ((finding, "") for finding in rest)


def _is_of(step: Step, finding: Finding) -> bool:
    return (step.rule, step.file, step.line) == (finding.evidence["rule"], finding.file, finding.line)


def _waterfall(script: ScriptCheck, name: str) -> Iterator[Figure]:
    score = script.score
    if score is None or score.honest is None or score.reported is None:
        return
    from protocol_audit.report.figures.waterfall import waterfall_chart
    from protocol_audit.stats import Estimate

    steps, names = [], []
    for step in score.steps:
        names.append(f"{f'Line {step.line}' if step.line else 'Line unknown'}: {RULES[step.rule].title}")
        if step.score is not None:
            steps.append((". ".join(names), step.score))
            names = []
    honest = Estimate(score.honest, score.interval)
    chart = waterfall_chart(("As reported", score.reported), steps, honest, score.metric or "", written)
    yield chart.as_figure(name, f"The score of {script.name} as one leak after another is closed.")
