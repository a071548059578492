"""The standard preparation: impute, encode and scale."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import get_config
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from protocol_audit.datasets.features import (
    CATEGORIES,
    MAX_CATEGORIES,
    NUMBERS,
    TEXT,
    Feature,
    read_feature,
)
from protocol_audit.errors import AuditError

# Several learners take no sparse matrix, so a long table gets fewer words: these cells fill 200 MB.
_MOST_WORDS, _FEWEST_WORDS, _MOST_CELLS_OF_WORDS = 2000, 200, 25_000_000


def standard_preparation(X: Any, features: Mapping[str, Feature]) -> tuple[Any, Any]:
    """The features in plain types, and an unfitted transformer that holds all that learns from the rows.

    `features` are the columns of a table as they were read, and are empty for an array.
    """
    if sparse.issparse(X):
        return X, StandardScaler(with_mean=False)  # centring would fill the matrix
    if isinstance(X, np.ndarray) and X.dtype.kind in "fiub":
        _refuse_infinity(pd.DataFrame(X))
        return X, _for_numbers(X)
    if not features:
        columns = pd.DataFrame(X).infer_objects().items()
        features = {str(name): read_feature(column) for name, column in columns}
    table = pd.DataFrame({name: feature.values for name, feature in features.items()})
    _refuse_infinity(table)
    wants_frames = get_config()["transform_output"] != "default"
    if all(feature.kind == NUMBERS for feature in features.values()) and not wants_frames:
        # Every task fits the preparation anew, and on an array that takes a tenth of the time.
        matrix = np.ascontiguousarray(table)
        return matrix, _for_numbers(matrix)
    return table, _for_table(features, len(table))


def _for_numbers(X: Any) -> Any:
    return _impute_and_scale() if np.isnan(X).any() else StandardScaler()


def _for_table(features: Mapping[str, Feature], n_rows: int) -> Any:
    categories = [name for name, feature in features.items() if feature.kind == CATEGORIES]
    texts = [name for name, feature in features.items() if feature.kind == TEXT]
    numbers = [name for name, feature in features.items() if feature.kind not in (CATEGORIES, TEXT)]
    encoder = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=MAX_CATEGORIES, sparse_output=False
    )
    steps: list[Any] = [("numbers", _impute_and_scale(), numbers), ("categories", encoder, categories)]
    for number, name in enumerate(texts, start=1):
        n_words = int(np.clip(_MOST_CELLS_OF_WORDS // (n_rows * len(texts)), _FEWEST_WORDS, _MOST_WORDS))
        steps.append((f"text {number}", TfidfVectorizer(max_features=n_words, sublinear_tf=True), name))
    return ColumnTransformer(steps, sparse_threshold=0)


def _impute_and_scale() -> Any:
    return make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler())


def _refuse_infinity(table: pd.DataFrame) -> None:
    infinite = np.isinf(table.select_dtypes("number")).any()
    if infinite.any():
        raise AuditError(
            f"column {infinite.idxmax()!r} holds an infinite value. Replace it, or leave the cell empty."
        )
