"""The one line that tells a check which labels and predictions a script reports."""

from collections.abc import Callable
from typing import Any

MARKER_LINE = "import protocol_audit; protocol_audit.mark_reported(y_true, y_pred)"

listeners: list[Callable[[Any, Any], None]] = []


def mark_reported(y_true: Any, y_pred: Any) -> None:
    """Say that the reported score compares these labels with these predictions.

    Outside a check this does nothing. Call it once, or once for each fold.
    """
    for listener in listeners:
        listener(y_true, y_pred)
