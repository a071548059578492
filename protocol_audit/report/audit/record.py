"""The content of `report.json`."""

from typing import Any

from protocol_audit.report.subject import Subject


def record(subject: Subject) -> dict[str, Any]:
    analysis = subject.analysis
    return {
        "findings": [finding.to_dict() for finding in subject.findings],
        "bias": analysis.bias,
        "comparisons": analysis.comparisons,
        **subject.context.data,
    }
