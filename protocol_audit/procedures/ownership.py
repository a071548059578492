"""Tells the user's own code from installed libraries."""

import sysconfig
from pathlib import Path
from typing import Any

_STANDARD_LIBRARY = (sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"))


def is_installed(file: str) -> bool:
    return file.startswith(_STANDARD_LIBRARY) or bool(
        {"site-packages", "dist-packages"} & set(Path(file).parts)
    )


def is_users_module(module: Any) -> bool:
    """Whether this is Python source outside every installed package, ours included."""
    namespace = getattr(module, "__dict__", {})
    file, name = namespace.get("__file__"), namespace.get("__name__", "")
    if not isinstance(file, str) or name.partition(".")[0] == "protocol_audit":
        return False
    return file.endswith(".py") and not is_installed(file)
