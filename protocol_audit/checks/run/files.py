"""Notes which files a run reads and writes: to find caches, and to repeat downloads without the network."""

import io
import os
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

from protocol_audit.checks.records import Site
from protocol_audit.checks.run.requests import Footprint, Use
from protocol_audit.checks.run.workspace import WRITE_FLAGS, Workspace, absolute
from protocol_audit.checks.watch.observer import is_users
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.state import State

_CODE = (".py", ".pyc", ".ipynb")
_LONGEST_PATH = 300
# A call that has named no file this often in a row is working on text, and looking on would slow it.
_MOST_FRUITLESS = 100


def script_lines(state: State) -> Iterator[Site]:
    """The lines of the checked code that are running, innermost first."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_filename in state.user_files:
            yield Site(frame.f_code.co_filename, frame.f_lineno, "")
        frame = frame.f_back


class Files:
    def __init__(
        self,
        place: Workspace,
        state: State,
        footprint: Footprint,
        hidden: frozenset[str],
        has_loaded: Callable[[], bool],
    ) -> None:
        self.has_loaded, self.guarded = has_loaded, place.guarded
        self._place, self._state, self._footprint = place, state, footprint
        self._hidden = {place.copy_of(Path(path)): path for path in hidden}
        for path in self._hidden:
            place.hide(path)
        self._absent = {path for path in self._hidden if not path.exists()}
        self._directory = Path.cwd()
        self._fruitless: Counter[int] = Counter()
        self._seen: set[Path] = set()
        self._inputs: dict[Path, Use] = {}
        self._read: set[Path] = set()
        self._written: list[Path] = []
        self._outside: dict[Path, tuple[int | None, Site]] = {}
        """Where no kernel guards them: the real files that the script names, with their time and line."""
        self._before_program: dict[Path, int] | None = None
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            (self._writing if arguments[2] & WRITE_FLAGS else self._reading)(absolute(arguments[0]))
        elif event == "os.rename":
            self._writing(absolute(arguments[1]))
        elif event == "os.mkdir" and not os.path.exists(arguments[0]):  # noqa: PTH110
            self._writing(absolute(arguments[0]))
        elif event == "sqlite3.connect":
            self._reading(absolute(arguments[0]))

    def mentioned(self, op: Op) -> None:
        """Compiled readers and tests of existence raise no audit event, but the script names their files."""
        missed, self._footprint.downloading = self._footprint.missed, False
        if op.package == "builtins" or self._fruitless[op.site] > _MOST_FRUITLESS:
            return
        self._fruitless[op.site] += 1
        for path in map(absolute, filter(_may_be_path, op.operands)):
            self._footprint.downloading |= missed is not None and Path(missed).name in str(path)
            self._place.provide(path)
            self._using(path)
            if not self.guarded:
                self._note_if_outside(path)
            if os.path.exists(path):  # noqa: PTH110
                self._fruitless[op.site] = 0

    def _note_if_outside(self, path: Path) -> None:
        real = Path(os.path.realpath(path))
        if real not in self._outside and not self._place.holds(real):
            self._outside[real] = _time_of(real), self._state.trace.sites[self._state.site]

    def _writing(self, path: Path) -> None:
        self._seen.add(path)
        self._written.append(path)

    def _reading(self, path: Path) -> None:
        if path not in self._seen or (path in self._inputs and not self._place.is_new(path)):
            self._read.add(path)
        self._using(path)

    def _using(self, path: Path) -> None:
        for part in (path, *path.parents) if self._absent else ():
            if part in self._absent and not part.exists():
                self._footprint.missed, self._footprint.downloading = self._hidden[part], True
                break
        if path in self._seen or self._state.plan.recording is not None:
            return
        self._seen.add(path)
        if os.path.exists(path) and not is_importing(self._state) and self._is_input(path):  # noqa: PTH110
            self._inputs[path] = path.suffix, tuple(site.line for site in script_lines(self._state))

    def _is_input(self, path: Path) -> bool:
        if path.suffix in _CODE or self._directory.is_relative_to(path) or not self._place.holds(path):
            return False
        original = self._place.original(str(path))
        holds_code = any(Path(file).is_relative_to(original) for file in self._state.user_files)
        return not holds_code and is_users(original) and not self._place.is_new(path)

    def finish(self) -> None:
        for path, (time, site) in self._outside.items():
            if _time_of(path) != time:
                self._footprint.risks.setdefault("files", site)
        self._footprint.rebuilt = {self._hidden[path] for path in self._absent if _has_content(path)}
        # A file that was named only to be overwritten is an output, and so is a folder of nothing else.
        files = {
            path
            for path in self._inputs
            if path in self._read or (path.is_file() and not self._place.is_new(path))
        }
        parents = {parent for path in files for parent in path.parents}
        for path, use in self._inputs.items():
            if path in files or path in parents:
                self._footprint.inputs.setdefault(use, set()).add(self._place.original(str(path)))

    # What an operation wrote, for runs that cannot carry it out.

    def mark(self) -> int:
        """Note that an operation begins, and return its place among the writes."""
        self._before_program = None
        return len(self._written)

    def expect_program(self) -> None:
        """What another program writes shows only by comparing the folders before and after."""
        if self._before_program is None:
            self._before_program = self._place.contents()

    def written_since(self, mark: int, op: Op) -> dict[Path, bytes | None]:
        if (before := self._before_program) is not None:
            self._written += [p for p, time in self._place.contents().items() if before.get(p) != time]
        paths = self._written[mark:]
        for stream in op.operands:
            if isinstance(stream, io.IOBase) and not stream.closed and stream.writable():
                with suppress(AttributeError, TypeError):  # it has no name
                    paths.append(absolute(stream.name))  # type: ignore[attr-defined]
                    stream.flush()
        kept = [path for path in sorted(set(paths)) if self._place.holds(path) and not path.is_symlink()]
        return {path: path.read_bytes() if path.is_file() else None for path in kept if _is_ordinary(path)}

    def restore(self, files: dict[Path, bytes | None]) -> None:
        for path, content in files.items():
            (path if content is None else path.parent).mkdir(parents=True, exist_ok=True)
            if content is not None:
                path.write_bytes(content)

    def checksum(self, value: Any, mark: int) -> int:
        """Of the files written before `mark`, and that a path, an open file or a command names."""
        name = value.name if isinstance(value, io.IOBase) and hasattr(value, "name") else value
        if not isinstance(name, str | Path):
            return 0
        named = [
            path for path in dict.fromkeys(self._written[:mark]) if path.name in str(name) and path.is_file()
        ]
        return hash(tuple(zlib.crc32(path.read_bytes()) for path in named))


def is_importing(state: State) -> bool:
    """Whether a library is being imported, since the script's nearest line."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename not in state.user_files:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False


def _may_be_path(value: Any) -> bool:
    if type(value) is str:
        return 0 < len(value) < _LONGEST_PATH and "\0" not in value
    return isinstance(value, Path)


def _time_of(path: Path) -> int | None:
    """When a file last changed. Of a folder or a device, only that it is there."""
    with suppress(OSError):
        return path.stat().st_mtime_ns if path.is_file() else path.stat().st_ino
    return None


def _is_ordinary(path: Path) -> bool:
    return (path.is_file() or path.is_dir()) and "__pycache__" not in path.parts


def _has_content(path: Path) -> bool:
    return path.is_file() or any(entry.is_file() for entry in path.rglob("*"))
