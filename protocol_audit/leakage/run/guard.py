"""Protects files from calls that the overlay cannot see into: compiled code and other programs."""

import os
from typing import Any

from protocol_audit.errors import AuditError
from protocol_audit.leakage.run.overlay import Overlay
from protocol_audit.leakage.watch.state import Op

_WRITES = ("save", "dump", "write", "export", "sink_", "tofile", "to_", "imsave", "imwrite")
_READS = ("load", "read", "scan_", "fromfile", "genfromtxt", "imread", "Booster")
_OPENS = {"File", "HDFStore", "ParquetWriter", "open_memmap"}
_PATH_KEYWORDS = {
    "path",
    "fname",
    "filename",
    "file",
    "f",
    "filepath",
    "where",
    "model_file",
    "name",
    "source",
}
# These open files through Python, where the overlay sees them, or take text that is no path.
_TRANSPARENT = {"builtins", "_io", "io", "pathlib", "json", "_csv", "csv", "os", "posix", "protocol_audit"}
_NATIVE_PANDAS = {"to_parquet", "to_feather", "to_hdf", "to_orc", "read_parquet", "read_hdf"}


class Guard:
    def __init__(self, overlay: Overlay, enforced: bool) -> None:
        self.overlay, self.enforced = overlay, enforced

    def __call__(self, op: Op) -> None:
        """Redirect the path that a call is about to get."""
        if op.package in _TRANSPARENT and op.name not in ("system", "popen"):
            return
        if op.package == "subprocess" or op.name in ("system", "popen"):
            self._check_program(op)
        elif op.package == "pandas" and op.name not in _NATIVE_PANDAS:
            return
        elif op.name in _OPENS or op.name.startswith(_WRITES):
            reading = op.name == "File" and op.argument(1, "mode") in (None, "r")
            self._redirect(op, writing=not reading)
        elif op.name.startswith(_READS):
            self._redirect(op, writing=False)

    def _redirect(self, op: Op, writing: bool) -> None:
        def moved(value: Any) -> Any:
            if not isinstance(value, str | os.PathLike) or not _is_path(value, op):
                return value
            keep = op.name in _OPENS or op.name == "to_hdf"
            return self.overlay.for_writing(value, keep) if writing else self.overlay.for_reading(value)

        op.args = (*map(moved, op.args[:2]), *op.args[2:])
        for name in _PATH_KEYWORDS.intersection(op.kwargs):
            op.kwargs[name] = moved(op.kwargs[name])

    def _check_program(self, op: Op) -> None:
        command = op.argument(0, "args")
        if self.enforced or op.receiver is not None or not command:
            return
        if str(command.split()[0] if isinstance(command, str) else command[0]) != "git":
            raise AuditError(
                "The script starts another program, and this system cannot keep that from changing files. "
                "Skip the call when the environment variable PROTOCOL_AUDIT is set."
            )


def _is_path(value: Any, op: Op) -> bool:
    text = os.fsdecode(value)
    if "://" in text or "\n" in text:
        return False
    names_a_file = bool(os.path.splitext(text)[1]) and " " not in os.path.splitext(text)[1]  # noqa: PTH122
    return (
        isinstance(value, os.PathLike) or names_a_file or op.name.startswith(("save", "load", "to_parquet"))
    )
