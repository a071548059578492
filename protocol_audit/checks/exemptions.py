"""Findings that do not gate: suppressed with a reason, or recorded in a baseline."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory

from protocol_audit.checks import notebooks
from protocol_audit.checks.rules import RULES
from protocol_audit.checks.settings import Settings
from protocol_audit.errors import AuditError, suggest
from protocol_audit.findings import Finding

FORMAT = 1
# The rules under which one and the same leak may be named, depending on the line that is blamed for it.
_GENERAL = {"features-from-scored-labels", "depends-on-scored-labels"}
_KINDS_OF_LEAK = (
    {"scored-rows-in-training", "resampled-before-split"},
    {"chosen-on-scored-rows", "search-score-reported"},
    *(_GENERAL | {rule} for rule in ("chosen-on-scored-rows", "stopped-on-scored-rows", "look-ahead")),
    *(_GENERAL | {rule} for rule in ("overlapping-windows", "resampled-before-split")),
    *({name} for name, rule in RULES.items() if rule.kind == "leak"),
)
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


def migrate(findings: Sequence[Finding], file: Path, root: Path) -> tuple[Finding, ...]:
    """One script's findings, with those excused that version 0.1 recorded under another line or rule.

    Such an entry has no cause. It stands for one leak of its kind, for as long as its line is in the code.
    """
    findings, present = list(findings), {finding.evidence["fingerprint"] for finding in findings}
    for entry in _entries(file):
        if "cause" in entry or entry["fingerprint"] in present:
            continue
        for at, finding in enumerate(findings):
            is_open = not {"baseline", "suppressed"} & finding.evidence.keys()
            is_alike = any({entry.get("rule"), finding.evidence["rule"]} <= kind for kind in _KINDS_OF_LEAK)
            if is_open and is_alike and finding.evidence["script"] == entry.get("script"):
                if _is_still_there(entry, root):
                    findings[at] = replace(finding, evidence={**finding.evidence, "baseline": True})
                break
    return tuple(findings)


def _is_still_there(entry: dict[str, str], root: Path) -> bool:
    file = root / entry["file"]
    if not file.is_file():
        return False
    if notebooks.is_notebook(file.name):
        text = "".join(line for cell in notebooks.read_cells(str(file)) for line in cell.lines)
    else:
        text = file.read_text(encoding="utf-8", errors="replace")
    return "".join(entry["code"].split()) in "".join(text.split())


def write_baseline(file: Path, findings: Iterable[Finding], checked: set[str], root: Path) -> int:
    """Record these findings, keeping the entries of scripts that were not checked. Returns how many."""
    entries = [
        entry for entry in (_entries(file) if file.exists() else []) if entry.get("script") not in checked
    ]
    new = [
        {
            "script": finding.evidence["script"],
            "file": relative(finding.file or "", root),
            **{key: finding.evidence.get(key, "") for key in ("rule", "cause", "code", "fingerprint")},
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
