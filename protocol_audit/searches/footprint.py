"""The code that was loaded when a result was computed. A stored result holds only while that is unchanged.

Nobody can tell beforehand what a function will import, so each result records it afterwards, as a
compiler records the headers that it read. The rule errs towards recomputing: it counts every file of
the user's that the process has loaded, and the version of every library, whether or not they were used.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

from protocol_audit.searches.fingerprint import loaded_libraries, reach_of, version_of
from protocol_audit.searches.learner_file import PREFIX
from protocol_audit.searches.user_code import (
    Digests,
    digest_of,
    file_of,
    is_installed,
    on_disk,
    source_of,
)


class Footprint:
    """Of these objects, in this process. It stays empty if they hold none of the user's code."""

    def __init__(self, *objects: Any) -> None:
        reach = reach_of(objects)
        self._is_users = reach.has_users_code
        self._learner_files = reach.learner_files
        self._modules: set[str] = set()
        self.code: dict[str, str] = {}
        """A digest for the path of each file, and a version for the name of each library."""

    @contextmanager
    def recording(self) -> Iterator[None]:
        """To be held while the objects are used."""
        if not self._is_users:
            yield
            return
        for file in self._learner_files:
            file.activate()
        known = set(sys.modules)
        try:
            yield
        finally:
            # Going through every module takes as long as a small fit.
            if sys.modules.keys() != self._modules:
                self._modules = set(sys.modules)
                self.code = self.code | loaded_libraries() | _loaded_files()
                for file in self._learner_files:
                    file.adopt(known)


def unchanged_code() -> Callable[[Mapping[str, str]], bool]:
    """A test of whether a recorded `Footprint.code` is what would run now. It reads each file once."""
    loaded = _loaded_files()

    @cache
    def current(name: str) -> str:
        if name.isidentifier():
            return version_of(name)
        return loaded.get(name) or digest_of(on_disk(name))

    return lambda code: all(current(name) == recorded for name, recorded in code.items())


def _loaded_files() -> Digests:
    """The script and the learners' files are left to the fingerprints of what they define."""
    script = sys.modules.get("__main__")
    return {
        file: digest_of(source_of(module))
        for name, module in list(sys.modules.items())
        if (file := file_of(module))
        and not (is_installed(file) or module is script or name.startswith(PREFIX))
    }
