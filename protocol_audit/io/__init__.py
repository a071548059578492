"""Files of rows and columns as people really save them: delimited text, Excel and Parquet."""

from protocol_audit.io.files import as_pandas
from protocol_audit.io.frame import read_frame

__all__ = ["as_pandas", "read_frame"]
