from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from protocol_audit.report.context import Context
from protocol_audit.report.scores.messages import worded
from protocol_audit.report.scores.report import Report

PUBLISHED = Path(__file__).parents[2] / "data" / "published"
LABEL = r"^(.+?)(?: \(([\w:-]+)\))?$"


def _scores(columns, higher_is_better=True, metric="accuracy", **extra):
    """From {label: scores by data set, or by data set and split}, or from an array of unnamed columns."""
    if not isinstance(columns, dict):
        columns = {f"M{number:02}": column for number, column in enumerate(np.transpose(columns))}
    rows = [
        (f"set{dataset:02}", label, split + 1, score)
        for label, cells in columns.items()
        for (dataset, split), score in np.ndenumerate(np.asarray(cells, float).reshape(len(cells), -1))
        if not np.isnan(score)
    ]
    frame = pd.DataFrame(rows, columns=["dataset", "label", "split", "score"])
    frame[["method", "protocol"]] = frame.pop("label").str.extract(LABEL)
    return frame.assign(higher_is_better=higher_is_better, metric=metric, **extra)


@pytest.fixture(scope="session")
def scores():
    return _scores


@pytest.fixture(scope="session")
def in_words():
    """Gives an analysis the messages that the report would."""
    return lambda analysis: worded(Report(pd.DataFrame(), analysis, Context())).analysis


@pytest.fixture(scope="session")
def published():
    """Cawley's errors under both protocols."""
    frame = pd.concat(
        pd.read_csv(PUBLISHED / f"{name}_error.csv").melt("dataset") for name in ("internal", "median")
    )
    frame[["method", "protocol"]] = frame.pop("variable").str.extract(LABEL)
    frame[["score", "se"]] = frame.pop("value").str.split(" ± ", expand=True).astype(float)
    return frame.assign(resolution=0.001, metric="error (%)", higher_is_better=False)


@pytest.fixture(scope="session")
def as_claimed(published):
    """KRR under the median protocol against honest baselines."""
    return published[(published["method"] == "KRR") == (published["protocol"] == "median")]
