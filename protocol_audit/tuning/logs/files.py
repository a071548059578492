"""A log's table, from a delimited, Excel, JSON or Parquet file."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from protocol_audit.delimited import read_frame
from protocol_audit.errors import AuditError
from protocol_audit.tuning.logs.cells import key


def read_table_file(path: Path, encoding: str | None) -> tuple[pd.DataFrame, list[str]]:
    """The table, and notes on what was set aside."""
    suffix = path.suffix.lower()
    if suffix in (".pkl", ".pickle", ".joblib"):
        raise AuditError(
            f"{path} is a pickle, which runs code when it is opened. Load it yourself and pass the search to "
            "protocol_audit.corrected_score, or save its cv_results_ as CSV."
        )
    if suffix not in (".json", ".parquet", ".xlsx"):
        return read_frame(path, encoding=encoding, may_mix=_holds_settings)
    try:
        if suffix == ".json":
            return pd.read_json(path, dtype=False, precise_float=True), []
        if suffix == ".parquet":
            return pd.read_parquet(path), []
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, engine="openpyxl")
    except Exception as error:  # A damaged file fails in many ways.
        raise AuditError(f"Cannot read {path} ({error}). Save it again, or as CSV.") from error
    return _read_sheet(path, sheets)


def _read_sheet(path: Path, sheets: dict[str, pd.DataFrame]) -> tuple[pd.DataFrame, list[str]]:
    """The largest sheet. It is read as text, where titles, totals and decimal commas are understood."""
    name = max(sheets, key=lambda sheet: sheets[sheet].count().sum())
    with TemporaryDirectory() as folder:
        text = Path(folder, "sheet.tsv")
        sheets[name].dropna(axis=1, how="all").to_csv(text, sep="\t", header=False, index=False)
        try:
            frame, notes = read_frame(text, may_mix=_holds_settings)
        except AuditError as error:
            raise AuditError(str(error).replace(str(text), str(path))) from error
    notes = [note.replace(str(text), str(path)) for note in notes]
    if len(sheets) > 1:
        notes.append(f"Of the {len(sheets)} sheets, the largest was read: {name!r}.")
    return frame, notes


def _holds_settings(title: str) -> bool:
    """Columns in which a word may stand among numbers, as ``scale`` does among values of gamma."""
    return key(title).startswith(("param", "user_attrs", "system_attrs"))
