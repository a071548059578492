"""Reads the JSON keys, attributes, arguments and flags of today's code, to hold against `promised.json`.

That file has what version 0.1.0 offered: its signatures and flags, and the keys and attributes that its
manual shows. `made/` and `one-dataset/` hold what the first and the last 0.1.0 wrote. Never make any of
them with later code: the tests would then compare the code with itself.
"""

import dataclasses
import inspect
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from unittest.mock import patch

import click

import protocol_audit
from protocol_audit import learners
from protocol_audit.cli import main

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
RENDER_IMAGES = "protocol_audit.report.writing.render_images"


def results():
    """One result of each kind, from the inputs in the current folder."""
    return {
        "run": protocol_audit.audit(
            protocol_audit.Study.read("study.toml"), lockbox=0, jobs=1, progress=False
        ),
        "compare": protocol_audit.compare(
            "submission.txt",
            higher_is_better=False,
            protocols={"KRR": "median", "*": "internal"},
            control="KRR",
        ),
        "check": protocol_audit.check("leaky.py", baseline="baseline.json"),
        "tuning log": protocol_audit.corrected_score(EXAMPLES / "tuning/cv_results.csv"),
        "tuning curve": protocol_audit.tuning_curve(
            "searches.py:tree", "heart", splits=3, jobs=1, progress=False
        ),
    }


def key_paths(value, path=""):
    """Every key at any depth, as in `comparisons[].pairs[].p`."""
    if isinstance(value, dict):
        return {
            found
            for key, inner in value.items()
            for found in (f"{path}.{key}", *key_paths(inner, f"{path}.{key}"))
        }
    if isinstance(value, list):
        return {found for inner in value for found in key_paths(inner, f"{path}[]")}
    return set()


def written_keys(result):
    # Drawing takes most of the time of a report, and adds no key.
    blank = {"svg": b"<svg></svg>", "pdf": b"", "png": b""}
    with tempfile.TemporaryDirectory() as folder, patch(RENDER_IMAGES, return_value=blank):
        return key_paths(json.loads((result.save(folder) / "report.json").read_bytes()))


def attribute_paths(value, path="", depth=4):
    """The public attributes of a result and of the package's objects in it, and its tables' columns."""
    if hasattr(value, "columns") and hasattr(value, "iloc"):
        return {f"{path}[{column}]" for column in value.columns}
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return {found for inner in value for found in attribute_paths(inner, f"{path}[]", depth)}
    if depth == 0 or not type(value).__module__.startswith("protocol_audit"):
        return set()
    paths = set()
    for name in dir(value):
        if not name.startswith("_") and not hasattr(tuple, name):
            paths |= {f"{path}.{name}", *attribute_paths(getattr(value, name), f"{path}.{name}", depth - 1)}
    return paths


def arguments(function):
    """The names that can be given by position, in order, and those that can be given by keyword."""
    parameters = inspect.signature(function).parameters.values()
    return {
        "positional": [one.name for one in parameters if one.kind is one.POSITIONAL_OR_KEYWORD],
        "keyword": [one.name for one in parameters if one.kind is one.KEYWORD_ONLY],
        "required": [
            one.name
            for one in parameters
            if one.default is one.empty and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
        ],
    }


def signatures():
    """The arguments of every public function, class and method."""
    found = {}
    for module in (protocol_audit, learners):
        for name in module.__all__:
            value, label = getattr(module, name), f"{module.__name__}.{name}"
            is_result = dataclasses.is_dataclass(value) and hasattr(value, "save")
            constructed = callable(value) and not is_result and value is not protocol_audit.AuditError
            found[label] = arguments(value) if constructed else None
            for method_name, method in inspect.getmembers(value, inspect.isroutine):
                home = getattr(method, "__module__", None) or ""
                if not method_name.startswith("_") and home.startswith("protocol_audit") and callable(method):
                    found[f"{label}.{method_name}"] = arguments(method)
    return found


def flags():
    """Every command, flag and choice, as in `run --task regression`."""
    found = set()
    for name, command in main.commands.items():
        for parameter in command.params:
            spellings = [*parameter.opts, *parameter.secondary_opts]
            if isinstance(parameter, click.Argument):
                spellings = ["ARGUMENT"]
            choices = getattr(parameter.type, "choices", ())
            found |= {f"{name} {spelling}" for spelling in spellings}
            found |= {f"{name} {spellings[0]} {choice}" for choice in choices}
    return found
