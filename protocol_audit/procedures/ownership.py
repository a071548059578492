"""Tells the user's own code from installed libraries."""

import sysconfig
from pathlib import Path
from typing import Any

_STANDARD_LIBRARY = (sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"))
_OURS = Path(__file__).parents[1]


def is_installed(file: str) -> bool:
    return file.startswith(_STANDARD_LIBRARY) or bool(
        {"site-packages", "dist-packages"} & set(Path(file).parts)
    )


def is_users_file(file: str) -> bool:
    """Whether this is Python source outside every installed package, ours included."""
    return file.endswith(".py") and not is_installed(file) and not Path(file).is_relative_to(_OURS)


def is_users_module(module: Any) -> bool:
    file = getattr(module, "__dict__", {}).get("__file__")
    return isinstance(file, str) and is_users_file(file)
