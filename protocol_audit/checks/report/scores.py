"""The honest score of a script that leaks, as sentences, as steps in the table, and as a waterfall."""

from collections.abc import Iterator

from protocol_audit.checks.outcome import Score, ScriptCheck, Step
from protocol_audit.checks.rules import RULES
from protocol_audit.findings import Finding
from protocol_audit.report.document import Figure

_COUNTS = ("two", "three", "four", "five")


def written(value: float) -> str:
    """Three decimals for a share, and otherwise about as many digits.

    >>> [written(value) for value in (0.9673, 41.901, 23456.7, 0.000421)]
    ['0.967', '41.9', '23,457', '0.000421']
    """
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.3f}" if 0.01 <= abs(value) < 1 or not value else f"{value:#.3g}"


def answer(score: Score | None) -> Iterator[str]:
    if score is None or score.honest is None or score.reported is None or score.metric is None:
        return
    article = "an" if score.metric.startswith((*"aeiou", "AUC", "F1", "MCC", "NPV", "R²")) else "a"
    yield f"It reports {article} {score.metric} of {written(score.reported)}."
    count = len(score.steps)
    leaks = "this leak" if count == 1 else f"its {_COUNTS[count - 2] if count <= 5 else count} leaks"
    limits = score.interval
    interval = f" (95% interval {written(limits.low)} to {written(limits.high)})" if limits else ""
    yield f"Without {leaks} it scores {written(score.honest)}{interval}."


def how(score: Score | None) -> Iterator[str]:
    if score is not None:
        yield score.method or f"No honest score can be given. {score.reason}"


def in_steps(script: ScriptCheck) -> Iterator[tuple[Finding, str]]:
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


def waterfall(script: ScriptCheck, name: str) -> Iterator[Figure]:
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
