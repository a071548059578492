"""Keeps thousands of fits from flooding the terminal."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quietly() -> Iterator[list[warnings.WarningMessage]]:
    """Collects warnings, and holds back log lines such as Optuna's one per trial."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.resetwarnings()  # scikit-learn installs every filter anew for each tree of a forest
            warnings.simplefilter("always")
            yield caught
    finally:
        logging.disable(level)
