"""The sentences that lead the report."""

from protocol_audit.report import wording
from protocol_audit.report.subject import Subject


def verdict_of(subject: Subject) -> list[str]:
    analysis = subject.analysis
    lines = [f"{finding.kind}: {finding.message}" for finding in analysis.headline]
    lines += [bias.message for bias in subject.measured_bias if not bias.flatters]
    if subject.reference:
        lines.append(f"{subject.reference.name}: {wording.omnibus(subject.reference, analysis.alpha)}")
    return [*lines, *subject.context.caveats]
