"""Measures the guard against rows and columns that hold no scores, on random parts of real tables.

    python benchmarks/table_guard.py SHARED_DIR [--tables N]

Each part has 3 to 8 methods on 5 to 20 data sets, from SHARED_DIR/tables, as accuracies or as error rates.
It is read as it is, and then with one line added under a title that says nothing.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from protocol_audit.errors import NeedsFlags
from protocol_audit.tables import Options, read_tables

SOURCES = (
    "demsar_2006.csv",
    "garcia_herrera_2008.csv",
    "fawaz_long_form.csv",
    "fawaz_2019_mean_sd.csv",
    "fernandez_delgado_2014.txt",
)
# Each makes a further row from the rows of a table, whether those are its methods or its data sets.
EITHER = {
    "running index": lambda rows, rng: np.arange(rows.shape[1]) + 1.0,
    "mean of the rest": lambda rows, rng: rows.mean(),
    "count": lambda rows, rng: np.exp(rng.uniform(1, 9, rows.shape[1])).round(),
    "opposite direction": lambda rows, rng: 100 - rows.iloc[0],
}
ADDED = {
    "method": EITHER
    | {
        "constant": lambda rows, rng: np.full(rows.shape[1], 42.0),
        "description among the scores": lambda rows, rng: rng.uniform(
            rows.min(axis=None), rows.max(axis=None), rows.shape[1]
        ),
        "fractions among percentages": lambda rows, rng: rows.iloc[0] / 100,
    },
    "data set": EITHER | {"cost": lambda rows, rng: np.exp(rng.uniform(0, 7, rows.shape[1]))},
}


def in_percent(path):
    table = read_tables([path], Options(higher_is_better=True)).as_table().dropna(axis=1)
    return table if table.max(axis=None) > 1 else 100 * table


def outcome(table, higher, name=None):
    """What becomes of the line with this name or, without one, of the whole table."""
    try:
        reading = read_tables([table.round(2).rename_axis("dataset")], Options(higher_is_better=higher))
    except NeedsFlags as refusal:
        return "asks" if name is None or repr(name) in refusal.problem else "asks about another"
    read = reading.as_table()
    if name is None:
        return "sets aside" if read.shape != table.shape else "warns" if reading.caveats else "ranks"
    if name not in (*read.index, *read.columns):
        return "sets aside"
    return "warns" if repr(name) in " ".join(reading.caveats) else "ranks"


def random_part(table, rng):
    methods = rng.permutation(table.columns)[: rng.integers(3, 9)]
    return table.loc[rng.permutation(table.index)[: rng.integers(5, 21)], methods].round(2)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", type=Path, metavar="SHARED_DIR")
    parser.add_argument("--tables", type=int, default=200, metavar="N")
    arguments = parser.parse_args()
    tables = [in_percent(arguments.shared / "tables" / name) for name in SOURCES]
    rng = np.random.default_rng(0)
    counts = {}
    for number in range(arguments.tables):
        higher = bool(number % 2)
        part = random_part(tables[number % len(tables)], rng)
        part = part if higher else 100 - part
        counts.setdefault("nothing added", Counter())[outcome(part, higher)] += 1
        for role, kinds in ADDED.items():
            for kind, make in kinds.items():
                rows = part.T if role == "method" else part
                added = rows.copy()
                added.loc["Xy"] = make(rows, rng)
                table = added.T if role == "method" else added
                counts.setdefault(f"{kind}, as a {role}", Counter())[outcome(table, higher, "Xy")] += 1
    for kind, outcomes in counts.items():
        shares = (f"{what} {count / arguments.tables:.1%}" for what, count in outcomes.most_common())
        print(f"{kind:42}{', '.join(shares)}")


if __name__ == "__main__":
    main()
