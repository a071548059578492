"""How large a table may be."""

from protocol_audit.errors import AuditError

MOST = {"bytes": 100_000_000, "cells": 5_000_000, "data sets": 20_000, "methods": 1_000}


def check_size(source: str, count: int, what: str) -> None:
    if count > MOST[what]:
        raise AuditError(
            f"{source} has more {what} than the limit of {MOST[what]:,}. "
            "Compare a part of it, or give one mean for each data set and method."
        )
