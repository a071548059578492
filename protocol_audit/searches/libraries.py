"""The installed libraries that a result depends on, by their versions and their source."""

import sys
from functools import cache
from importlib import import_module, metadata
from pathlib import Path

from packaging.requirements import Requirement

from protocol_audit.searches.sources import digest_of, on_disk

_CORE = ("numpy", "pandas", "scipy", "sklearn", "protocol_audit")

_distributions = cache(metadata.packages_distributions)


def core_versions() -> dict[str, str]:
    """What every result depends on."""
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return {"Python": python, **{name: import_module(name).__version__ for name in _CORE}}


def loaded_libraries() -> dict[str, str]:
    packages = sys.modules.keys() & _distributions().keys()
    return {package: version_of(package) for package in sorted(packages) if package.isidentifier()}


@cache
def version_of(package: str) -> str:
    return " ".join(metadata.version(name) for name in sorted(_distributions().get(package, ())))


@cache
def installed_file(file: str) -> str:
    return digest_of(on_disk(file)) if file.endswith(".py") else ""


@cache
def package_digests(package: str) -> tuple[str, ...]:
    """A package's source, which can change within a version, and the versions of what it requires."""
    if package in sys.stdlib_module_names or (package in _CORE and package != "protocol_audit"):
        return ()
    names = set() if package in _CORE else set(_distributions().get(package, ()))
    required = (Requirement(line) for name in tuple(names) for line in metadata.requires(name) or ())
    names |= {item.name for item in required if item.marker is None or item.marker.evaluate({"extra": ""})}
    versions = (
        f"{name} {found.version}" for name in sorted(names) for found in metadata.distributions(name=name)
    )
    folders = vars(sys.modules[package]).get("__path__", ())
    files = sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
    return (*versions, *(installed_file(str(file)) for file in files))
