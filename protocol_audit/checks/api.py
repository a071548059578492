"""Checks evaluation code for leakage and selection bias."""

import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from protocol_audit.checks import exemptions
from protocol_audit.checks.notebooks import is_notebook
from protocol_audit.checks.outcome import ScriptCheck, is_exempt
from protocol_audit.checks.records import Program
from protocol_audit.checks.report.document import document
from protocol_audit.checks.run.functions import package
from protocol_audit.checks.run.runner import Runner
from protocol_audit.checks.script_check import check_program
from protocol_audit.checks.settings import SECTION, Settings, load_settings
from protocol_audit.checks.watch.values import length
from protocol_audit.errors import AuditError
from protocol_audit.findings import Finding
from protocol_audit.report.base import BaseResult
from protocol_audit.report.document import Document
from protocol_audit.report.writing import write_report

StrPath = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class CheckResult(BaseResult):
    """The outcome of a check. Printing it gives the verdict."""

    scripts: tuple[ScriptCheck, ...]
    fail_on_warning: bool = False

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Those of every script, suppressed ones included."""
        return tuple(finding for script in self.scripts for finding in script.findings)

    @property
    def exit_status(self) -> int:
        """0 if no leak was found, 1 for a finding that gates, 2 if something could not be verified."""
        kinds = {finding.kind for finding in self.findings if not is_exempt(finding)}
        if "leak" in kinds or (self.fail_on_warning and "warning" in kinds):
            return 1
        return 2 if "unverified" in kinds else 0

    def save(self, out: StrPath, *, sarif_suppressed: bool = False) -> Path:
        """Write report.html, report.md, report.json and report.sarif into the folder `out`.

        Suppressed and baseline findings are left out of report.sarif, since GitHub would show them as
        open. With `sarif_suppressed` they are kept and marked.
        """
        return write_report(document(self.scripts, self.exit_status, sarif_suppressed), out)

    def _build_document(self) -> Document:
        return document(self.scripts, self.exit_status)


def check(
    *scripts: StrPath,
    module: str | None = None,
    args: Sequence[str] = (),
    target: str | None = None,
    groups: str | None = None,
    time: str | None = None,
    metric: str | None = None,
    packages: Sequence[str] | None = None,
    max_rows: int | None = None,
    trace_only: bool | None = None,
    size: bool | None = None,
    timeout: float | None = None,
    fail_on_warning: bool | None = None,
    baseline: StrPath | None = None,
    update_baseline: bool = False,
) -> CheckResult:
    """Check scripts, notebooks or a module, as `protocol-audit check` does.

    The code is run several times, in other processes. An option left at None comes from
    ``[tool.protocol-audit.check]`` in pyproject.toml.

    Args:
        scripts: Paths of scripts or notebooks. By default, those that pyproject.toml lists.
        module: A module to check as ``python -m`` would run it.
        args: Command-line arguments for the code.
        target: The loaded column that holds the labels, if that is unclear.
        groups: A loaded column. A group on both sides of a split is a leak.
        time: A loaded column. Training on rows later than the scored ones is a leak.
        metric: The reported score: words that are printed with it, or its function's name.
        packages: Installed packages to look inside.
        max_rows: Sample each table down to this many rows as it is loaded.
        trace_only: Run once, without changing any label. That finds fewer leaks.
        size: Whether to repair a leaking script from outside, to find its further leaks and its honest score.
        timeout: Seconds for each script.
        fail_on_warning: Whether a warning makes `exit_status` 1.
        baseline: A file of known findings, which do not gate.
        update_baseline: Record the present findings in that file.
    """
    settings = load_settings(
        target=target,
        groups=groups,
        time=time,
        metric=metric,
        packages=tuple(packages) if packages else None,
        max_rows=max_rows,
        trace_only=trace_only,
        size=size,
        timeout=timeout,
        fail_on_warning=fail_on_warning,
        baseline=Path(baseline) if baseline else None,
    )
    files = [Path(script) for script in scripts] if scripts or module else _configured(settings)
    programs = [_script(file, tuple(args)) for file in dict.fromkeys(files)]
    programs += [Program("module", module, tuple(args))] if module else []
    if not update_baseline:
        return _check(programs, settings, exemptions.read_baseline(settings.baseline))
    if settings.baseline is None:
        raise AuditError(f"There is no baseline to update. Name its file with --baseline or in {SECTION}.")
    if settings.baseline.exists():
        exemptions.read_baseline(settings.baseline)  # refuse another kind of file before the long runs
    result = _check(programs, settings, baseline=None)
    checked = {exemptions.relative(program.name, settings.root) for program in programs}
    exemptions.write_baseline(settings.baseline, result.findings, checked, settings.root)
    return result


def check_function(
    evaluate: Callable[[Any, Any], Any],
    X: Any,
    y: Any,
    *,
    groups: str | None = None,
    time: str | None = None,
    max_rows: int | None = None,
    size: bool | None = None,
    timeout: float | None = None,
) -> CheckResult:
    """Check `evaluate(X, y)`, which splits, fits and scores with any framework.

    It returns its score, or ``(y_true, y_pred)`` for the scored rows, or a list of such pairs, one for
    each fold. It is called several times, in other processes, on copies of the data. `groups` and `time`
    name columns of `X`; `max_rows`, `size` and `timeout` are as for `check`.
    """
    if not callable(evaluate):
        raise AuditError(
            f"evaluate is a {type(evaluate).__name__}. Pass the function itself, without calling it."
        )
    if not length(y) or length(X) not in (None, length(y)):
        raise AuditError(
            f"X has {length(X)} rows and y has {length(y) or 'no'} labels. Give one label for each row."
        )
    settings = load_settings(max_rows=max_rows, size=size, timeout=timeout)
    # These settings describe the project's scripts, and say nothing about a function.
    settings = replace(
        settings, target=None, groups=groups, time=time, metric=None, trace_only=False, fail_on_warning=False
    )
    return _check([package(evaluate, X, y)], settings, set())


def assert_no_leak(
    evaluate: Callable[[Any, Any], Any],
    X: Any,
    y: Any,
    *,
    groups: str | None = None,
    time: str | None = None,
    fail_on_warning: bool = False,
    max_rows: int | None = None,
    size: bool | None = None,
    timeout: float | None = None,
) -> None:
    """Fail a test, with the explanation, unless `check_function` verifies `evaluate` and finds no leak.

    With `fail_on_warning`, a warning fails it too. The other arguments are those of `check_function`.
    """
    __tracebackhide__ = True
    result = check_function(
        evaluate, X, y, groups=groups, time=time, max_rows=max_rows, size=size, timeout=timeout
    )
    if CheckResult(result.scripts, fail_on_warning).exit_status:
        raise AssertionError(str(result))


def _check(programs: list[Program], settings: Settings, baseline: set[str] | None) -> CheckResult:
    checked = []
    runs = itertools.count(1)
    # How many runs a script needs is not known beforehand, so the time left goes by scripts.
    progress = tqdm(total=len(programs), unit="script", leave=False, disable=None, delay=1, miniters=0)

    def on_run() -> None:
        progress.set_postfix(runs=next(runs), refresh=False)
        progress.update(0)

    with Runner() as runner, progress:
        for program in programs:
            name = Path(program.name).name
            progress.set_description(name, refresh=False)
            on_sizing = partial(progress.set_description, f"{name} leaks; finding its honest score", False)
            script = check_program(program, settings, runner, baseline, on_run, on_sizing)
            if baseline and settings.baseline:
                script = replace(
                    script, findings=exemptions.migrate(script.findings, settings.baseline, settings.root)
                )
            checked.append(script)
            progress.update()
    return CheckResult(tuple(checked), settings.fail_on_warning)


def _configured(settings: Settings) -> list[Path]:
    if not settings.scripts:
        raise AuditError(
            f"Nothing to check. Name a script or notebook, use -m MODULE, or list scripts in {SECTION}."
        )
    files = []
    for pattern in settings.scripts:
        found = [Path(pattern)] if Path(pattern).is_absolute() else sorted(settings.root.glob(pattern))
        if not found:
            raise AuditError(f"No file in {settings.root} matches {pattern!r}. Correct scripts in {SECTION}.")
        files += found
    return files


def _script(file: Path, args: tuple[str, ...]) -> Program:
    if not file.is_file():
        problem = "is a folder. Name the scripts in it" if file.is_dir() else "does not exist. Check the path"
        raise AuditError(f"{file} {problem}; a script's own arguments go after --.")
    if file.suffix.lower() not in ("", ".py", ".ipynb"):
        raise AuditError(
            f"{file} is not a Python script or a notebook. A script's own arguments go after --."
        )
    return Program("notebook" if is_notebook(file.name) else "script", os.path.abspath(file), args)  # noqa: PTH100
