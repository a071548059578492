"""Data sets with their splits: the built-in suite, and readers for people's own."""

from typing import TYPE_CHECKING, Any

from protocol_audit.datasets.dataset import Dataset, Indices, Rows, Split
from protocol_audit.datasets.source import Data
from protocol_audit.datasets.suite import SUITE

if TYPE_CHECKING:
    from protocol_audit.datasets.loading import load_datasets
else:

    def __getattr__(name: str) -> Any:
        """Loading needs scikit-learn, which `check` and its search for related rows can do without."""
        if name != "load_datasets":
            raise AttributeError(name)
        from protocol_audit.datasets.loading import load_datasets

        return load_datasets


__all__ = ["SUITE", "Data", "Dataset", "Indices", "Rows", "Split", "load_datasets"]
