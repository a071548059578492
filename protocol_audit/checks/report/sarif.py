"""The findings of `check` as SARIF 2.1.0, for code scanning."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from protocol_audit import __version__
from protocol_audit.checks.outcome import ScriptCheck, is_exempt
from protocol_audit.checks.rules import RULES
from protocol_audit.findings import Finding

LEVELS = {"leak": "error", "unverified": "error", "warning": "warning"}
_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def line_of(finding: Finding) -> int:
    """The line in the file on disk, which for a notebook is a line of its JSON."""
    return int(finding.evidence.get("file_line") or finding.line or 1)


def render_sarif(scripts: Sequence[ScriptCheck], suppressed: bool = False) -> str:
    """`suppressed` keeps findings that do not gate. GitHub ignores their mark, and shows them as open."""
    findings = [f for script in scripts for f in script.findings if suppressed or not is_exempt(f)]
    results = [_result(finding) for finding in findings]
    if suppressed:
        # SARIF 2.1.0, 3.27.23: either every result of a run has this property, or none has.
        for result, finding in zip(results, findings, strict=True):
            result["suppressions"] = _suppressions(finding)
    rules = [
        {
            "id": name,
            "shortDescription": {"text": rule.title},
            "fullDescription": {"text": f"{rule.title}. {rule.fix}"},
            "help": {"text": rule.fix},
            "defaultConfiguration": {"level": LEVELS[rule.kind]},
        }
        for name, rule in RULES.items()
    ]
    run = {
        "tool": {"driver": {"name": "protocol-audit", "version": __version__, "rules": rules}},
        "results": results,
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _result(finding: Finding) -> dict[str, Any]:
    evidence, path = finding.evidence, Path(finding.file or "")
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix())
    return {
        "ruleId": evidence["rule"],
        "ruleIndex": list(RULES).index(evidence["rule"]),
        "level": LEVELS[finding.kind],
        "message": {"text": _literal(f"{finding.message} Fix: {evidence['fix']}")},
        "locations": [
            {
                "physicalLocation": {
                    "artifactLocation": {"uri": uri},
                    "region": {"startLine": line_of(finding)},
                }
            }
        ],
        "partialFingerprints": {"protocolAudit/v1": evidence["fingerprint"]},
    }


def _literal(text: str) -> str:
    """SARIF 2.1.0, 3.11.5: a single brace begins a placeholder."""
    return text.replace("{", "{{").replace("}", "}}")


def _suppressions(finding: Finding) -> list[dict[str, str]]:
    if not is_exempt(finding):
        return []
    kind = "inSource" if finding.evidence.get("suppressed_in") == "comment" else "external"
    return [{"kind": kind, "justification": finding.evidence.get("suppressed", "In the baseline.")}]
