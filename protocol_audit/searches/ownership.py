"""Tells the user's own code from installed libraries."""

import sys
import sysconfig
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

_STANDARD_LIBRARY = (sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"))
_OURS = Path(__file__).parents[1]


@cache
def is_installed(file: str) -> bool:
    """Whether the file belongs to Python or to an installed package. Ours counts as one wherever it lies."""
    path = Path(file)
    in_packages = bool({"site-packages", "dist-packages"} & set(path.parts))
    return in_packages or file.startswith(_STANDARD_LIBRARY) or path.is_relative_to(_OURS)


def is_users_file(file: str) -> bool:
    """Whether this is Python source outside every installed package."""
    return file.endswith(".py") and not is_installed(file)


def file_of(module: Any) -> str:
    """Empty for a built-in module or a notebook. It does not wake a module that loads lazily."""
    try:
        file = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:  # sys.modules can hold anything
        return ""
    return file if isinstance(file, str) else ""


def is_users_module(module: Any) -> bool:
    return is_users_file(file_of(module))


def is_library(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return False
    file = file_of(module)
    return is_installed(file) if file else not hasattr(module, "__path__")


def users_modules() -> dict[str, ModuleType]:
    """The modules that have been imported from the user's files. The running script is not one."""
    script = sys.modules.get("__main__")
    return {
        name: module
        for name, module in list(sys.modules.items())
        if is_users_module(module) and module is not script
    }
