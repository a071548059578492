"""The settings of a check, from `[tool.protocol-audit.check]` in pyproject.toml and from the caller."""

import tomllib
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from protocol_audit.checks.rules import RULES
from protocol_audit.errors import AuditError, suggest

SECTION = "[tool.protocol-audit.check]"
FEWEST_ROWS = 50
_TYPES: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("target", "groups", "time", "metric", "baseline"), (str, "a string")),
    **dict.fromkeys(("trace_only", "size", "fail_on_warning"), (bool, "true or false")),
    **dict.fromkeys(("scripts", "packages"), (list, "a list of strings")),
    "max_rows": (int, "a whole number"),
    "timeout": (int | float, "a number of seconds"),
    "ignore": (list, "a list of tables"),
}


@dataclass(frozen=True)
class Ignore:
    """Sets aside the findings in files that match a pattern, of one rule or of all."""

    file: str
    reason: str
    rule: str | None = None


@dataclass(frozen=True)
class Settings:
    root: Path
    """The folder that paths in settings and in baselines are relative to."""
    scripts: tuple[str, ...] = ()
    target: str | None = None
    groups: str | None = None
    time: str | None = None
    metric: str | None = None
    packages: tuple[str, ...] = ()
    max_rows: int | None = None
    trace_only: bool = False
    size: bool = True
    timeout: float = 1800
    fail_on_warning: bool = False
    baseline: Path | None = None
    ignore: tuple[Ignore, ...] = ()

    def __post_init__(self) -> None:
        if self.max_rows is not None and self.max_rows < FEWEST_ROWS:
            raise AuditError(
                f"max-rows is {self.max_rows}, too few to split and probe. Use {FEWEST_ROWS} or more."
            )
        if not self.timeout > 0:
            raise AuditError(f"timeout is {self.timeout}. Give a positive number of seconds.")


def load_settings(**given: Any) -> Settings:
    """The nearest pyproject.toml's settings, overridden by those given values that are not None."""
    folder = Path.cwd()
    file = next(
        (f / "pyproject.toml" for f in (folder, *folder.parents) if (f / "pyproject.toml").is_file()), None
    )
    settings = Settings(folder) if file is None else _read(file)
    return replace(settings, **{name: value for name, value in given.items() if value is not None})


def _read(file: Path) -> Settings:
    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise AuditError(f"{file} is not valid TOML: {error}.") from error
    values: dict[str, Any] = {}
    for key, value in table.get("tool", {}).get("protocol-audit", {}).get("check", {}).items():
        name = key.replace("-", "_")
        if name not in _TYPES:
            known = [item.name.replace("_", "-") for item in fields(Settings)[1:]]
            raise AuditError(f"{SECTION} in {file} has no setting {key!r}. {suggest(key, known)}")
        if not _fits(name, value):
            raise AuditError(f"{key} in {SECTION} of {file} is {value!r}. It must be {_TYPES[name][1]}.")
        values[name] = tuple(value) if isinstance(value, list) else value
    values["ignore"] = tuple(_ignore(entry, file) for entry in values.get("ignore", ()))
    if "baseline" in values:
        values["baseline"] = file.parent / values["baseline"]
    return Settings(file.parent, **values)


def _fits(name: str, value: Any) -> bool:
    expected = _TYPES[name][0]
    if isinstance(value, bool):  # which Python also counts as a number
        return expected is bool
    if isinstance(value, list):
        return expected is list and all(isinstance(item, dict if name == "ignore" else str) for item in value)
    return isinstance(value, expected)


def _ignore(entry: dict[str, Any], file: Path) -> Ignore:
    where = f"An entry of ignore in {SECTION} of {file}"
    for key in entry.keys() - {"file", "rule", "reason"}:
        raise AuditError(f"{where} has the key {key!r}. {suggest(key, ('file', 'rule', 'reason'))}")
    for key in ("file", "reason"):
        if not isinstance(entry.get(key), str) or not entry[key].strip():
            raise AuditError(f'{where} has no {key}. Write {{ file = "...", reason = "..." }}.')
    if "rule" in entry and entry["rule"] not in list(RULES):
        raise AuditError(f"{where} names the rule {entry['rule']!r}. {suggest(str(entry['rule']), RULES)}")
    return Ignore(**entry)
