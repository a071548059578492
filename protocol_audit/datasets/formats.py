"""The formats that hold more than a plain table: ARFF, `.npz`, and Rätsch's `benchmarks.mat`."""

import re
from typing import IO, Any

import arff
import numpy as np
import pandas as pd
from scipy.io import loadmat

from protocol_audit.datasets.dataset import Split
from protocol_audit.datasets.source import Raw
from protocol_audit.datasets.splitting import as_splits
from protocol_audit.errors import AuditError

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*")
_QUOTED_OR_GAP = re.compile(rf"({_QUOTED})|\s*,\s*|\s+")
_ATTRIBUTE = re.compile(rf"(@attribute)\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_WEIGHT = re.compile(r"(?<=[^,\s])[,\s]+\{\s*([\d.eE+-]+)\s*\}$")
# The letters of Java's SimpleDateFormat. A run that is not listed is read as its single letter.
_JAVA_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*")
_DIRECTIVES = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"} | {
    letter: f"%{directive}" for letter, directive in zip("yMdDHhmsSaEzZX", "YmdjHIMSfpaZzz", strict=True)
}


# ARFF, as Weka reads it. liac-arff parses it, once what that library lacks has been rewritten.


def is_arff(text: str) -> bool:
    return bool(re.match(r"(?:\s|%.*\n)*+@(?:relation|attribute)\s", text, re.IGNORECASE))


def read_arff(text: str) -> pd.DataFrame:
    lines, date_formats, weights = _rewritten(text.split("\n"))
    if len(weights) > 1:
        raise AuditError(
            f"its rows have weights, from {min(weights):g} to {max(weights):g}, and an audit counts every row"
            " once, so its scores would not be the weighted ones. Remove the {weight} at the end of each row."
        )
    content = arff.load(lines)
    table = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    for (name, kind), layout in zip(content["attributes"], date_formats, strict=True):
        if layout is not None:
            table[name] = _dates(table[name], layout)
        elif kind != "STRING":
            table[name] = table[name].astype("category" if isinstance(kind, list) else float)
    return table


def _rewritten(lines: list[str]) -> tuple[list[str], list[str | None], set[float]]:
    """Line for line, so that errors name the right one. Also the date formats and the rows' weights."""
    rewritten, date_formats, weights, in_data = [], [], set(), False
    for line in lines:
        if "%" in line and (before := _BEFORE_COMMENT.match(line)):
            line = before[0]
        line = line.strip()
        if in_data and line:
            weight = _WEIGHT.search(line) if line.endswith("}") else None
            weights.add(float(weight[1]) if weight else 1.0)
            line = line[: weight.start()] if weight else line
            if "\t" in line and not line.startswith("{"):
                line = _with_commas(line)
        elif attribute := _ATTRIBUTE.fullmatch(line):
            keyword, name, kind = attribute.groups()
            if _WEIGHT.search(kind):
                raise AuditError(f"the attribute {name} has a weight, which no learner would get. Remove it.")
            is_date = kind.lower().startswith("date")
            date_formats.append(_unquoted(kind[len("date") :].strip()) if is_date else None)
            line = f"{keyword} {name} {'string' if is_date else _kind_for_liac(kind)}"
        else:
            in_data = in_data or line.lower().startswith("@data")
            line = line.replace("\t", " ")
        rewritten.append(line)
    return rewritten, date_formats, weights


def _kind_for_liac(kind: str) -> str:
    if kind.startswith("{"):
        return f"{{{_with_commas(kind[1:].removesuffix('}').strip())}}}"
    # To Weka these are all one type, and it ignores a range after them. liac-arff would truncate integers.
    return "real" if kind.lower().startswith(("integer", "real", "numeric")) else kind


def _with_commas(values: str) -> str:
    return _QUOTED_OR_GAP.sub(lambda found: found[1] or ",", values)


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if re.fullmatch(_QUOTED, text) else text


def _dates(texts: pd.Series, java_format: str) -> pd.Series:
    def directive(field: re.Match[str]) -> str:
        return _DIRECTIVES.get(field[0], _DIRECTIVES.get(field[2], field[0])) if field[2] else field[1]

    layout = _JAVA_FIELD.sub(directive, java_format) or "ISO8601"
    dates = pd.to_datetime(texts, format=layout, utc=True, errors="coerce")
    if (unread := texts[dates.isna() & texts.notna()]).size:
        raise AuditError(
            f"{unread.iloc[0]!r} in column {texts.name!r} is no date of the form {java_format or layout}. "
            "Correct it, or write ? if it is missing."
        )
    return dates


# Arrays with their splits


def read_npz(stored: IO[bytes], name: str) -> Raw:
    with np.load(stored, allow_pickle=False) as file:
        arrays = {key.lower(): file[key] for key in file.files}
    if not {"x", "y"} <= arrays.keys() or ("train" in arrays) != ("test" in arrays):
        raise AuditError(
            f"it holds the arrays {sorted(arrays)}. Save 'x' (rows × features) and 'y' and, for fixed "
            "splits, both 'train' and 'test' (one row of 0-based indices per split)."
        )
    splits = _stored_splits(arrays["train"], arrays["test"], len(arrays["x"])) if "train" in arrays else ()
    return Raw(name, arrays["x"], arrays["y"], splits, arrays.get("groups"))


def read_mat(stored: IO[bytes]) -> list[Raw]:
    structs = {
        name: value[0, 0]
        for name, value in loadmat(stored).items()
        if isinstance(value, np.ndarray) and value.dtype.names and value.shape == (1, 1)
    }
    fields = {"x", "t", "train", "test"}
    incomplete = [name for name, struct in structs.items() if not fields <= set(struct.dtype.names)]
    if incomplete or not structs:
        raise AuditError(
            f"{f'the struct {incomplete[0]!r} is incomplete' if incomplete else 'it holds no struct'}. "
            "Each data set must be a struct with the fields x, t, train and test, as in benchmarks.mat."
        )
    return [_from_patterns(name, struct) for name, struct in structs.items()]


def _stored_splits(train: Any, test: Any, n_rows: int) -> tuple[Split, ...]:
    train, test = np.atleast_2d(train), np.atleast_2d(test)
    if len(train) != len(test):
        raise AuditError(
            f"'train' has {len(train)} rows and 'test' has {len(test)}. Each needs one row per split."
        )
    return as_splits(zip(train, test, strict=True), n_rows)


def _from_patterns(name: str, struct: Any) -> Raw:
    """Give every use of a pattern a row of its own.

    The file lists each distinct pattern once, so an index on both sides of a split means two
    identical rows, not one row that leaks.
    """
    patterns, labels = struct["x"], struct["t"].ravel()
    train, test = (struct[side].astype(np.float64) - 1 for side in ("train", "test"))
    if min(train.min(), test.min()) < 0 or max(train.max(), test.max()) >= len(patterns):
        raise AuditError(f"the splits of {name!r} must count its rows from 1 to {len(patterns)}, and do not.")
    splits = _stored_splits(train, test, len(patterns))
    uses = [np.concatenate(split) for split in splits]
    copies = np.max([np.bincount(used, minlength=len(patterns)) for used in uses], axis=0).clip(min=1)
    first_copy = np.cumsum(copies) - copies
    random = np.random.RandomState(0)
    row_splits = []
    for split, used in zip(splits, uses, strict=True):
        # Identical rows are interchangeable: deal them at random, or training would always get the first.
        dealt = pd.Series(used).sample(frac=1, random_state=random)
        rows = (first_copy[used] + dealt.groupby(dealt).cumcount().sort_index().to_numpy()).astype(np.int32)
        row_splits.append(Split(rows[: len(split.train)], rows[len(split.train) :]))
    return Raw(name, patterns.repeat(copies, axis=0), labels.repeat(copies), tuple(row_splits))
