import pytest

from protocol_audit.scores import label
from protocol_audit.tables import Options, read_tables


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Reads texts, bytes or DataFrames. A dict gives files by name."""
    monkeypatch.chdir(tmp_path)

    def read(*tables, higher_is_better=True, **options):
        sources = []
        for number, table in enumerate(tables, 1):
            files = {f"t{number}.txt": table} if isinstance(table, str | bytes) else table
            if not isinstance(files, dict):
                sources.append(table)
                continue
            for name, content in files.items():
                (tmp_path / name).parent.mkdir(exist_ok=True)
                (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
                sources.append(name)
        return read_tables(sources, Options(higher_is_better=higher_is_better, **options))

    return read


@pytest.fixture
def cells():
    """{(data set, label): mean over splits} of one column of a reading's scores."""

    def cells(reading, column="score"):
        means = reading.scores.groupby(["dataset", "method", "protocol"])[column].mean()
        return {(dataset, label(*names)): value for (dataset, *names), value in means.items()}

    return cells
