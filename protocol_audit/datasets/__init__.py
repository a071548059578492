"""Data sets with their splits: the built-in suite, and readers for people's own."""

from protocol_audit.datasets.dataset import Dataset, Indices, Rows, Split
from protocol_audit.datasets.loading import load_datasets
from protocol_audit.datasets.source import Data
from protocol_audit.datasets.suite import SUITE

__all__ = ["SUITE", "Data", "Dataset", "Indices", "Rows", "Split", "load_datasets"]
