"""Numbers that stand for "missing", such as −200 or 9999: finding them, and reading them as empty cells."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from protocol_audit.datasets.features import is_missing_word
from protocol_audit.errors import Fix, NeedsFlags

# A survey may have a code for each reason, such as −9, −8 and −7.
_MOST_CODES = 3
_FEWEST_ROWS = 3
# A code lies at least this many of the usual steps between values beyond the last of them.
_STEPS = 5
_NEAREST = 5
# A blood pressure of 0 lies this many standard deviations below the rest. An amount of which many rows have
# none, such as a bank balance, has more zeros than the larger share. Fewer than the smaller move no score.
_DEVIATIONS, _FEWEST_ZEROS, _MOST_ZEROS = 3.5, 0.005, 0.25
_COLUMNS_FOR_A_COINCIDENCE = 200
_MOST_LISTED = 4


def with_empty_cells(table: pd.DataFrame, codes: Sequence[Any]) -> tuple[pd.DataFrame, list[str]]:
    """The table with these codes read as missing, and notes. ``COLUMN=VALUE`` holds for one column alone."""
    notes = []
    for code in codes:
        column, _, value = str(code).rpartition("=")
        names = [name for name in table.columns if not column or str(name) == column]
        found = {name: cells for name in names if (cells := _holds(table[name], value)).any()}
        table = table.copy(deep=False)
        for name, cells in found.items():
            table[name] = table[name].mask(cells)
        if found:
            counts = [f"{name!r} ({cells.sum():,})" for name, cells in found.items()]
            notes.append(f"{value} is read as missing in {_listed(counts)}")
        elif not is_missing_word(value):
            notes.append(f"no cell holds the --missing-code {code}")
    return table, notes


def _holds(column: pd.Series, value: str) -> Any:
    number = pd.to_numeric(value.replace("−", "-"), errors="coerce")
    if column.dtype.kind in "iuf":
        # A code such as −99.9 is not quite itself in single precision.
        return np.isclose(column.to_numpy(dtype=float, na_value=np.nan), number, rtol=1e-7, atol=0)
    return column.isin([value] if column.dtype.kind == "b" or pd.isna(number) else [value, number]).to_numpy()


def refuse_missing_codes(numbers: pd.DataFrame, allowed: Collection[Hashable]) -> None:
    """Stop if one of these columns of numbers holds what looks like a code. The target comes first."""
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    is_allowed = np.array([name in allowed for name in numbers.columns], dtype=bool)
    if not (by_code := _columns_by_code(values, is_allowed)):
        return
    problems, as_missing = [], []
    for code, positions in by_code.items():
        counts = (values == code).sum(axis=0)
        places = [f"{numbers.columns[at]!r} ({counts[at]:,} of {len(values):,} rows)" for at in positions]
        problems.append(f"{code:.12g} stands far from the other values of {_listed(places)}")
        prefixes = [""]
        if _is_also_a_value(code, values, positions, is_allowed):
            prefixes = [f"{numbers.columns[at]}=" for at in positions]
        for prefix in prefixes:
            as_missing += ["--missing-code", f"{prefix}{code:.12g}"]
    columns = dict.fromkeys(str(numbers.columns[at]) for positions in by_code.values() for at in positions)
    raise NeedsFlags(
        f"{'; '.join(problems)}. Read as a number, a code for a missing value would distort every score.",
        Fix("it stands for a missing value", tuple(as_missing)),
        Fix("it is a real value", tuple(word for name in columns for word in ("--allow", name))),
    )


def _columns_by_code(values: Any, is_allowed: Any) -> dict[float, list[int]]:
    by_code: dict[float, list[int]] = {}
    for position in np.flatnonzero(~is_allowed).tolist():
        for code in codes_in(values[:, position]):
            by_code.setdefault(code, []).append(position)
    if zeros := [at for at in _with_zero_for_missing(values) if not is_allowed[at]]:
        by_code[0] = zeros
    # Among thousands of counts, a few end in a round number by chance. A code would be used in many of them.
    fewest = values.shape[1] // _COLUMNS_FOR_A_COINCIDENCE
    return {code: found for code, found in by_code.items() if len(found) > fewest or code < 0 or 0 in found}


def _is_also_a_value(code: float, values: Any, positions: list[int], is_allowed: Any) -> bool:
    """Whether other columns hold this number in earnest. A weight of 99 is no code, even if an age is."""
    holds_it = (values == code).any(axis=0)
    others = np.delete(values, positions, axis=1)[:, np.delete(holds_it, positions)]
    lies_within = (np.nanmin(others, axis=0) < code) & (np.nanmax(others, axis=0) > code)
    return bool(code == 0 or lies_within.any() or (holds_it & is_allowed).any())


def _with_zero_for_missing(values: Any) -> list[int]:
    """The columns in which 0 is far outside the bell of the other values, and those left blank with them."""
    is_zero = values == 0
    apart = [
        at for at in np.flatnonzero(is_zero.sum(axis=0) >= _FEWEST_ROWS) if _zero_stands_apart(values[:, at])
    ]
    impossible = []
    for at in apart:
        rest = values[values[:, at] > 0, at]
        if _FEWEST_ZEROS <= is_zero[:, at].mean() <= _MOST_ZEROS and rest.mean() >= _DEVIATIONS * rest.std():
            impossible.append(at)
    return [
        int(at) for at in apart if any(is_zero[is_zero[:, lost], at].mean() >= 0.8 for lost in impossible)
    ]


def _zero_stands_apart(values: Any) -> bool:
    zero, *rest = np.unique(values[np.isfinite(values)])
    return bool(zero == 0 and len(rest) >= 10 and rest[0] >= _STEPS * (rest[_NEAREST] - rest[0]) / _NEAREST)


def codes_in(values: Any) -> list[float]:
    """The values at either end of a column that look like codes.

    >>> codes_in(np.array([-200, -200, -200, 0.5, 1.2, 2.0, 2.6, 11.9]))
    [-200.0]
    >>> codes_in(np.array([0, 0, 0, 1200, 1350, 1400, 1900]))
    []
    """
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    return [*_codes_at_start(distinct, counts), *_codes_at_start(distinct[::-1], counts[::-1])]


def _codes_at_start(distinct: Any, counts: Any) -> list[float]:
    for n_codes in range(min(_MOST_CODES, len(distinct) - 2), 0, -1):
        codes, rest = distinct[:n_codes], distinct[n_codes:]
        distance, nearest = abs(rest[0] - codes[-1]), rest[: _NEAREST + 1]
        step = abs(nearest[-1] - nearest[0]) / (len(nearest) - 1)
        if distance < _STEPS * step or 0 in codes:
            continue
        are_codes = _look_like_codes(codes, rest, repeated=counts[:n_codes].sum() >= _FEWEST_ROWS)
        if are_codes and (n_codes == 1 or counts[:n_codes].min() > 1):
            return [float(code) for code in codes]
    return []


def _look_like_codes(codes: Any, rest: Any, repeated: bool) -> bool:
    """The less a number looks like a code, the further it has to stand from the rest."""
    reach = abs(rest[0] - codes[-1]) / abs(rest[-1] - rest[0])
    is_nines = any(_is_nines(code) for code in codes) and abs(codes[0]) > abs(rest[0])
    if not repeated:
        return bool(is_nines and reach >= 3 and abs(codes[0]) >= 99)
    if codes.max() < 0 <= rest.min() or (is_nines and reach >= 0.25):
        return True
    is_round = all(float(f"{code:.1g}") == code or len(set(f"{abs(code):.0f}")) == 1 for code in codes)
    return bool(is_round and reach >= 1 and len(rest) >= 10)


def _is_nines(code: float) -> bool:
    return set(f"{abs(code):.7g}") <= {"9", "."}


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
    return ", ".join(items[:_MOST_LISTED]) + more
