"""Watched code computes what plain code does, and rows are followed to where they really came from."""

import pickle

import numpy as np
import pandas as pd
import pytest

from protocol_audit.checks.records import POSITION, Program, RunPlan
from protocol_audit.checks.run.series import Series

LANGUAGE = """
import collections, dataclasses, enum, pickle
import numpy as np, pandas as pd
Point = collections.namedtuple("Point", "x y")
class Base:
    size: list[int] = [1]
    def twice(self): return 2
class Child(Base):
    squares = [k * k for k in range(3)]
    def __init__(self): self.__hidden = 1
    def twice(self):
        self.__hidden += super().twice()
        return self.__hidden
def counter():
    total = 0
    while True: total += yield total
def order():
    seen = []
    note = lambda k: seen.append(k) or k
    table = {1: [0]}
    table[note(1)][note(0)] += note(5)
    return seen, table
def limited(frame, limit): return frame.query("a > @limit").a.tolist()
grid = np.arange(24.0).reshape(12, 2)
grid[::2, 1] *= -1
grid[0], (first, *rest) = 7, (1, 2, 3)
del rest[0]
tally = counter(); next(tally)
match Point(1, -2):
    case Point(x=1, y=-2 | 3): matched = True
try: 1 / 0
except ZeroDivisionError as error: line = error.__traceback__.tb_lineno
result = [
    Child().twice(), Child.squares, tally.send(4), order(), grid[..., 1].tolist(), rest, matched, line,
    f"{grid[1, 0]!r:>{20}}|{first=}|{'x'}{{}}", 1 < first + 1 < 3, [n for k in range(4) if (n := k % 3)],
    pickle.loads(pickle.dumps(Point(1, 2))).y, limited(pd.DataFrame({"a": range(14)}), 11),
    sum(v for v in grid[:, 0]), "%s-%d" % ("a", 2), "yes" if first else "no", ~first, __name__,
]
"""


def test_the_language_means_the_same(runner, tmp_path):
    import subprocess
    import sys

    plain = subprocess.run([sys.executable, "-c", LANGUAGE + "print(result)"], capture_output=True, text=True)
    script = tmp_path / "script.py"
    script.write_text(LANGUAGE + f"assert repr(result) == {plain.stdout.strip()!r}, result")
    assert Series(runner, Program("script", str(script)), float("inf")).run(RunPlan()).error is None


STEPS = [
    "df.sample(frac=0.9, random_state=1)",
    "df.sort_values('x', ignore_index=True)",
    "df[df.x > -1.5].reset_index(drop=True)",
    "df.merge(pd.DataFrame({'g': [2, 0, 1]}), on='g', how='right')",
    "pd.concat([df.iloc[50:], df.iloc[:50]])",
    "df.set_index('g', drop=False).rename_axis(None).query('x < 2')",
    "df.groupby('g').head(70)",
    "df.loc[df.x.abs() > 0.05, ['y', 'g', 'x']]",
    "df.assign(x=df.x * 0.9).drop_duplicates()",
    "df.copy(); df.sort_values('x', ascending=False, inplace=True)",
    "pd.DataFrame(df[['g', 'x', 'y']].to_numpy()[::-1], columns=['g', 'x', 'y'])",
]


@pytest.mark.parametrize("seed", range(8))
def test_rows_are_followed_through_random_pandas_steps(runner, tmp_path, seed):
    rng = np.random.default_rng(seed)
    # The label gives away each row's true position.
    frame = pd.DataFrame({"g": rng.integers(3, size=200), "x": rng.normal(size=200), "y": np.arange(200.0)})
    (tmp_path / "data.pickle").write_bytes(pickle.dumps(frame))
    steps = "".join(f"df = {step}\n" for step in rng.choice(STEPS, 5))
    script = tmp_path / "script.py"
    script.write_text(
        f"import pandas as pd, protocol_audit\ndf = pd.read_pickle({str(tmp_path / 'data.pickle')!r})\n"
        f"{steps}protocol_audit.mark_reported(df.y, df.x)"
    )
    trace = Series(runner, Program("script", str(script)), float("inf")).run(RunPlan())
    labels = trace.evaluations[0].labels
    assert not trace.faults
    np.testing.assert_array_equal(labels.rows & POSITION, labels.values, err_msg=steps)
