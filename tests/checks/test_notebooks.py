import json

import pytest

CELLS = [
    "pip install numpy",
    "!pip install numpy \\\n  scipy",
    "  u = 1\n  v = 2",
    "a, b = %time divmod(7, 2)\nassert (a, b) == (3, 1)",
    '%matplotlib inline\ntext = """\n%d rows\n"""\nassert "%d" in text',
    "%%writefile helper.py\nSEVEN = 7",
    "%run helper.py\nassert SEVEN == 7",
    "%env FOLDS=5\nimport os; assert os.environ['FOLDS'] == '5'",
    "len?",
    "ls",
    "ls -la",
    "mkdir out",
    "run = [1]",
    "run .clear()",
    "assert run == []",
    "import asyncio\nassert await asyncio.sleep(0, 'slept') == 'slept'",
]


def notebook(*sources):
    return json.dumps({"cells": [{"cell_type": "code", "source": source} for source in sources]})


def test_cells_are_read_as_ipython_reads_them(run_check, sound):
    assert run_check(notebook(*CELLS, sound), file="n.ipynb").status == "clean"


@pytest.mark.parametrize("failure", ["1 / 0", "x = ("])
def test_lines_keep_their_numbers_where_ipython_joins_or_drops_some(run_check, failure):
    cell = f"\n\n!echo a \\\n  b\n%matplotlib inline\n{failure}"
    evidence = run_check(notebook("x = 1", cell), file="n.ipynb").findings[0].evidence
    assert (evidence["cell"], evidence["cell_line"], evidence["code"]) == (2, 6, failure)
