"""Reads a study file: TOML, in which every error names its key."""

import os
import tomllib
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model

from protocol_audit.audits.settings import ABOUT, choices_of, plain_type_of
from protocol_audit.datasets import SUITE, Data
from protocol_audit.errors import AuditError, suggest
from protocol_audit.protocols import Protocol, resolve_protocols
from protocol_audit.protocols.names import is_all


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _as_tables(key: str) -> BeforeValidator:
    """One entry or a list of them, where plain text is short for a table with that one key."""
    return BeforeValidator(
        lambda value: [{key: entry} if isinstance(entry, str) else entry for entry in _as_list(value)]
    )


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _as_learners(value: Any) -> Any:
    """A list becomes a table whose keys are positions."""
    return value if isinstance(value, dict) else dict(enumerate(_as_list(value)))


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    def given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set}


def _key(name: str) -> Any:
    """The type of a setting in a file. There are no defaults here: only the keys that are given count."""
    about, kind = ABOUT[name], plain_type_of(name)
    if about.many:
        return Annotated[list[about.in_file or str], BeforeValidator(_as_list)], None  # type: ignore[misc]
    if choices := choices_of(name):
        return Annotated[Literal[choices], BeforeValidator(_lower)], None
    return about.in_file or kind, Field(None, ge=about.least)


_DATA_KEYS: dict[str, Any] = {name: _key(name) for name, about in ABOUT.items() if about.of_data}
_Data: Any = create_model("_Data", __base__=_Table, path=(str, ...), name=(str, None), **_DATA_KEYS)

_Word = Annotated[str, BeforeValidator(_lower)]  # `Protocol` checks its own words, and suggests the nearest
_PROTOCOL_KEYS: dict[str, Any] = {
    each.name: (_Word if get_origin(each.type) is Literal else each.type, None) for each in fields(Protocol)
} | {"name": (str, ...)}
_Protocol: Any = create_model("_Protocol", __base__=_Table, **_PROTOCOL_KEYS)

_STUDY_KEYS: dict[str, Any] = {name: _key(name) for name in ABOUT} | {
    "format": (Literal[1], 1),
    "learners": (Annotated[dict[int | str, str], BeforeValidator(_as_learners)], Field({}, min_length=1)),
    "data": (Annotated[list[_Data], _as_tables("path")], Field([], min_length=1)),
    "protocols": (Annotated[list[_Protocol], _as_tables("name")], []),
}
_Study: Any = create_model("_Study", __base__=_Table, **_STUDY_KEYS)

_TABLES: dict[str, type[_Table]] = {"data": _Data, "protocols": _Protocol}


def read_study_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The arguments of `Study` that the file gives."""
    file = Path(path).expanduser()
    try:
        parsed = _Study.model_validate(tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise AuditError(f"Cannot read the study file {file}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise AuditError(f"{file} is not UTF-8 text, as TOML must be. Save it again as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise AuditError(
            f"{file} is not a valid study file in TOML: {error}. Mend that place; to audit a data file, use"
            " --data."
        ) from error
    except ValidationError as error:
        raise AuditError("\n".join(f"{file}, {problem}" for problem in _problems(error))) from error

    settings: dict[str, Any] = parsed.given()
    settings.pop("format", None)
    if len(settings.get("scoring", ())) == 1:
        settings["scoring"] = parsed.scoring[0]
    if parsed.learners:
        specs = {name: _spec(spec, file.parent) for name, spec in parsed.learners.items()}
        settings["learners"] = [
            spec if isinstance(name, int) else {name: spec} for name, spec in specs.items()
        ]
    if parsed.data:
        settings["data"] = [_data(entry, file.parent) for entry in parsed.data]
    if "protocols" in settings:
        settings["protocols"] = [
            _protocol(entry, f"{file}, protocols[{number}]")
            for number, entry in enumerate(parsed.protocols, 1)
        ]
    return settings


def _problems(error: ValidationError) -> Iterator[str]:
    for problem in error.errors():
        place = problem["loc"]
        key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place)[1:]
        if problem["type"] == "extra_forbidden":
            table, name = _Study if len(place) == 1 else _TABLES[str(place[0])], str(place[-1])
            misplaced = table is not _Study and name in _Study.model_fields
            fix = (
                "Move it above the first [table] heading." if misplaced else suggest(name, table.model_fields)
            )
            yield f"{key}: there is no such key. {fix}"
        elif problem["type"] == "missing":
            yield f"{key}: this key is missing. Add it."
        else:
            expected = (
                "Input should be text or a table" if problem["type"] == "model_type" else problem["msg"]
            )
            yield f"{key}: it is {problem['input']!r}. {expected.replace('Input', 'It')}."


def _spec(spec: str, folder: Path) -> str:
    where, _, attribute = spec.rpartition(":")
    return f"{folder / Path(where).expanduser()}:{attribute}" if where.endswith(".py") else spec


def _data(entry: _Data, folder: Path) -> Data:
    settings, beside = entry.given(), folder / Path(entry.path).expanduser()
    name = settings.pop("path").lower()
    is_path = not name.startswith("openml:") and (name not in SUITE or beside.exists())
    return Data(beside if is_path else entry.path, **settings)


def _protocol(entry: _Protocol, place: str) -> Protocol | str:
    try:
        given = entry.given()
        if given.keys() != {"name"}:
            return resolve_protocols(Protocol(**given))[-1]
        return entry.name if is_all(entry.name) else resolve_protocols(entry.name)[-1]
    except AuditError as error:
        raise AuditError(f"{place}: {error}") from error
