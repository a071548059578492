"""Turns the sites of a trace into files and lines, and the judge's issues into findings that stand there."""

import hashlib
import os
import tokenize
from pathlib import Path
from typing import Any

from protocol_audit.checks import exemptions, notebooks
from protocol_audit.checks.judge.issue import Issue
from protocol_audit.checks.records import Program, Site, Trace
from protocol_audit.findings import Finding


class Places:
    def __init__(self, program: Program, trace: Trace, root: Path) -> None:
        """Fingerprints name files relative to `root`."""
        self.program, self.trace, self.root = program, trace, root

    def site_of(self, issue: Issue) -> Site:
        """Where no line is known, the program as a whole."""
        if issue.rule == "crashed":
            site = self.trace.error_at
        else:
            site = self.trace.sites[issue.site] if self.trace.sites else None
        return site if site is not None and site.file else Site(self.program.name, 0, "")

    def lines(self, file: str) -> list[str]:
        try:
            if notebooks.is_notebook(file):
                return [line for cell in notebooks.read_cells(file) for line in cell.lines]
            with tokenize.open(file) as source:
                return source.read().split("\n")
        except (OSError, SyntaxError, ValueError):
            return dict(self.program.sources).get(file, "").split("\n")

    def finding(self, issue: Issue) -> Finding:
        """With its evidence, but as yet without words."""
        site, script = self.site_of(issue), exemptions.relative(self.program.name, self.root)
        lines = self.lines(site.file)
        code = exemptions.without_comment(lines[site.line - 1]) if 0 < site.line <= len(lines) else ""
        evidence: dict[str, Any] = {"rule": issue.rule, "cause": issue.cause, "script": script, "code": code}
        evidence |= self.in_facts(issue.facts)
        evidence["fingerprint"] = _fingerprint(issue, script, exemptions.relative(site.file, self.root), code)
        if issue.entry is not None:
            evidence["reported_at"] = place(self.trace.sites[issue.entry.output.site])
        if site.line and notebooks.is_notebook(site.file):
            evidence |= _cell(site) | {"file_line": notebooks.line_in_file(site.file, site.line)}
        return Finding(issue.kind, file=shown(site.file), line=site.line or None, evidence=evidence)

    def in_facts(self, facts: dict[str, Any]) -> dict[str, Any]:
        """The facts that apply, with sites as files and lines."""
        return {
            name: place(self.trace.sites[value]) if name.endswith("_at") else value
            for name, value in facts.items()
            if value is not None
        }


def shown(file: str) -> str:
    return exemptions.relative(file, Path.cwd()) if os.path.isabs(file) else file  # noqa: PTH117


def place(site: Site) -> str:
    where = f"{shown(site.file)}:{site.line}"
    if site.line and notebooks.is_notebook(site.file):
        return "{} (code cell {cell}, line {cell_line})".format(where, **_cell(site))
    return where


def _cell(site: Site) -> dict[str, Any]:
    cell = [cell for cell in notebooks.read_cells(site.file) if cell.first_line <= site.line][-1]
    return {"cell": cell.number, "cell_line": site.line - cell.first_line + 1}


def _fingerprint(issue: Issue, script: str, file: str, code: str) -> str:
    """It has no line number, so that edits elsewhere in the file leave a baseline valid."""
    identity = "\n".join([script, file, issue.rule, "".join(code.split())])
    if issue.rule == "proxy-feature":
        identity += issue.facts["column"]  # all columns of a file are loaded on one line
    return hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16]
