"""Findings that do not gate: suppressed with a reason, or recorded in a baseline."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory

from protocol_audit.checks.rules import RULES
from protocol_audit.checks.settings import Settings
from protocol_audit.errors import AuditError, suggest
from protocol_audit.findings import Finding

FORMAT = 1
_COMMENT = re.compile(r"#\s*protocol-audit:\s*ignore(?:\[(?P<rule>[^]]*)])?(?P<reason>.*)", re.IGNORECASE)


def without_comment(line: str) -> str:
    return _COMMENT.sub("", line).strip()


def relative(file: str, root: Path) -> str:
    path = Path(file).absolute()
    return (path.relative_to(root) if path.is_relative_to(root) else Path(file)).as_posix()


def exempt(finding: Finding, lines: list[str], settings: Settings, baseline: set[str] | None) -> Finding:
    """The finding, with the reason why it does not gate, if there is one.

    `lines` are those of its file. A baseline of None is being written, and takes in every finding.
    """
    excuse: dict[str, str | bool] = {}
    if (reason := _reason_in_comment(finding, lines)) is not None:
        excuse = {"suppressed": reason, "suppressed_in": "comment"}
    elif (reason := _reason_in_settings(finding, settings)) is not None:
        excuse = {"suppressed": reason}
    elif baseline is None or finding.evidence["fingerprint"] in baseline:
        excuse = {"baseline": True}
    return replace(finding, evidence={**finding.evidence, **excuse})


def _reason_in_settings(finding: Finding, settings: Settings) -> str | None:
    file = relative(finding.file or "", settings.root)
    for entry in settings.ignore:
        if fnmatch(file, entry.file.removeprefix("./")) and entry.rule in (None, finding.evidence["rule"]):
            return entry.reason
    return None


def _reason_in_comment(finding: Finding, lines: list[str]) -> str | None:
    """The reason in a comment on the blamed line, or alone on the line above."""
    if finding.line is None or finding.line > len(lines):
        return None
    candidates = [lines[finding.line - 1]]
    if finding.line > 1 and lines[finding.line - 2].lstrip().startswith("#"):
        candidates.append(lines[finding.line - 2])
    for comment in filter(None, map(_COMMENT.search, candidates)):
        rule, reason = _read_comment(comment, f"The suppression at {finding.file}:{finding.line}")
        if rule in (None, finding.evidence["rule"]):
            return reason
    return None


def _read_comment(comment: re.Match[str], where: str) -> tuple[str | None, str]:
    """The rule that a suppression names, if any, and its reason."""
    rule = None if comment["rule"] is None else comment["rule"].strip()
    if rule is not None and rule not in RULES:
        raise AuditError(f"{where} names the rule {rule!r}. {suggest(rule, RULES)}")
    reason = comment["reason"].strip(" \t-:–—")
    if not reason:
        raise AuditError(f"{where} gives no reason. Write: # protocol-audit: ignore -- why this is fine")
    return rule, reason


def _entries(file: Path) -> list[dict[str, str]]:
    try:
        content = json.loads(file.read_bytes())
        if content["format"] != FORMAT:
            raise ValueError(f"its format is {content['format']}, and this version reads {FORMAT}")
        if others := content.keys() - {"format", "findings"}:  # report.json has these two keys as well
            raise ValueError(f"it has the key {min(others)!r}")
        return [{**entry, "fingerprint": entry["fingerprint"]} for entry in content["findings"]]
    except FileNotFoundError as error:
        raise AuditError(f"The baseline {file} does not exist. Create it with --update-baseline.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise AuditError(f"{file} is not a baseline ({error}). Name another file, or delete it.") from error


def read_baseline(file: Path | None) -> set[str]:
    return set() if file is None else {entry["fingerprint"] for entry in _entries(file)}


def write_baseline(file: Path, findings: Iterable[Finding], checked: set[str], root: Path) -> int:
    """Record these findings, keeping the entries of scripts that were not checked. Returns how many."""
    entries = [
        entry for entry in (_entries(file) if file.exists() else []) if entry.get("script") not in checked
    ]
    new = [
        {
            "script": finding.evidence["script"],
            "file": relative(finding.file or "", root),
            **{key: finding.evidence.get(key, "") for key in ("rule", "code", "fingerprint")},
        }
        for finding in findings
        if "suppressed" not in finding.evidence
    ]
    content = {"format": FORMAT, "findings": sorted(entries + new, key=lambda entry: sorted(entry.items()))}
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".baseline-", dir=file.parent) as staging:
            draft = Path(staging, file.name)
            draft.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
            draft.replace(file)
    except OSError as error:
        raise AuditError(
            f"Could not write the baseline {file}: {error.strerror}. It is as it was."
        ) from error
    return len(new)
