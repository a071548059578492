"""The standard preparation: impute, encode and scale."""

from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

MAX_CATEGORIES = 50
MISSING = "\N{EMPTY SET} missing"


def standard_preparation(X: Any) -> tuple[Any, Any, list[str]]:
    """The features in plain types, an unfitted transformer for them, and notes for the report.

    Changing a column's type learns nothing from the rows. All that does is in the transformer.
    """
    if not isinstance(X, pd.DataFrame):
        if not isinstance(X, np.ndarray):
            return X, StandardScaler(with_mean=False), []  # centring would fill a sparse matrix
        if X.dtype.kind in "fiub":
            return X, _numeric() if np.isnan(X).any() else StandardScaler(), []
        X = pd.DataFrame(X).infer_objects()
    table = pd.DataFrame({str(name): _plain(column) for name, column in X.items()})
    numbers = list(table.select_dtypes("number"))
    categories = [name for name in table if name not in numbers]
    encoder = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=MAX_CATEGORIES, sparse_output=False
    )
    transformer = ColumnTransformer([("numbers", _numeric(), numbers), ("categories", encoder, categories)])
    return table, transformer, [note for name in table for note in _doubts(name, table[name])]


def _numeric() -> Any:
    return make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler())


def _plain(column: pd.Series) -> pd.Series:
    if _holds_dates(column):
        column = pd.to_datetime(column.astype(object), format="ISO8601", utc=True)
    if pd.api.types.is_datetime64_any_dtype(column):
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    if pd.api.types.is_timedelta64_dtype(column):
        return column.dt.total_seconds()
    if pd.api.types.infer_dtype(column) in (
        "integer",
        "floating",
        "mixed-integer-float",
        "decimal",
        "boolean",
    ):
        return column.astype(object).where(column.notna(), np.nan).astype(float)
    return column.astype(str).astype(object).where(column.notna(), MISSING)


def _holds_dates(column: pd.Series) -> bool:
    """Date objects, or text in ISO order. Other spellings are ambiguous, and stay categories."""
    if pd.api.types.infer_dtype(column) not in ("date", "datetime", "string"):
        return False
    given = column.dropna().astype(str)
    if given.empty or not given.str.match(r"\d{4}-\d\d-\d\d").all():
        return False
    return bool(pd.to_datetime(given, format="ISO8601", utc=True, errors="coerce").notna().all())


def spelled_twice(values: Any) -> list[str]:
    """Distinct texts that differ only in letter case, encoding or what surrounds them: the first such set."""
    texts = pd.Series([value for value in pd.unique(values) if isinstance(value, str)], dtype=object)
    spellings = (
        texts.groupby([normalize("NFKC", text).strip().rstrip(".").casefold() for text in texts]).agg(list)
        if len(texts)
        else []
    )
    return next((sorted(group) for group in spellings if len(group) > 1), [])


def _doubts(name: str, column: pd.Series) -> list[str]:
    if pd.api.types.is_numeric_dtype(column):
        counts_rows = len(column) > 2 and (column.diff().iloc[1:] == 1).all()
        return [
            f"column {name!r} just numbers the rows; unless it is a feature, leave it out with --drop"
        ] * bool(counts_rows)
    if (distinct := column.nunique()) > MAX_CATEGORIES:
        return [
            f"column {name!r} has {distinct} different texts, and all but the {MAX_CATEGORIES - 1} commonest "
            "count as one category; if it is an identifier or a date, leave it out with --drop"
        ]
    if column[column != MISSING].str.fullmatch(r"\d\d?[./-]\d\d?[./-]\d{2,4}").all() and distinct > 1:
        return [
            f"column {name!r} counts as categories; to have its dates read as such, write them as 2024-12-31"
        ]
    if twins := spelled_twice(column):
        return [f"in column {name!r}, {' and '.join(map(repr, twins))} count as different categories"]
    return []
