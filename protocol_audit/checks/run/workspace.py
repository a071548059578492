"""The throwaway copy of the user's folder in which one run takes place.

Where Linux allows it, the kernel makes the copy: a copy-on-write view at the folder's own path, which
costs nothing however large the data. Elsewhere the files are copied, and large ones are linked.
"""

import errno
import os
import shutil
import sys
import tempfile
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from protocol_audit.checks.run import kernel

# Files and bytes to copy for each run before linking instead: about a quarter of a second's work.
_BUDGET = (2000, 64 << 20)
# With no kernel to stop compiled code from writing through a link, more is worth copying.
_UNGUARDED_BUDGET = (20_000, 2 << 30)
_NEVER_WRITTEN = {".git", ".hg", "node_modules", "site-packages", "__pycache__"}
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# Python's audit events that change a file's content or attributes, and those that change a folder's entries.
_CHANGES = {"os.chmod", "os.chown", "os.truncate", "os.utime", "os.setxattr", "shutil.rmtree"}
_ENTRIES = {"os.remove": (0,), "os.rmdir": (0,), "os.mkdir": (0,), "os.rename": (0, 1), "os.link": (0, 1)}


class Workspace:
    """Every path is the user's own, since the kernel keeps the changes apart."""

    guarded = True
    """Whether the kernel refuses all writes to the user's files, also from compiled code and programs."""

    def inside(self, path: str) -> str:
        """The run's name for a path in the user's folders. Any other text stays as it is."""
        return path

    def original(self, path: str) -> str:
        return path


def enter(folders: list[Path], scratch: Path, copy_files: bool = False) -> Workspace:
    """Move this process into a throwaway copy of these folders, the first of which it works in."""
    if not copy_files and _cover(folders, scratch):
        os.chdir(folders[0])  # it still stands in the real one
        return Workspace()
    return Copy(folders, scratch)


def _cover(folders: list[Path], scratch: Path) -> bool:
    if not kernel.enter_private_mounts():
        return False
    mounts = [Path(partition.mountpoint) for partition in psutil.disk_partitions(all=True)]
    needed = [folder.resolve() for folder in folders]
    # Scripts and libraries also write to these two by absolute paths.
    wanted = {*needed, Path.home().resolve(), Path(tempfile.gettempdir()).resolve()}
    covered: list[Path] = []
    # The view that holds the scratch folder comes last, since layers cannot lie in another view.
    for folder in sorted(_outermost(wanted, mounts), key=scratch.is_relative_to):
        if kernel.cover(folder, scratch / "layers" / str(len(covered)) / folder.name):
            covered.append(folder)
    if not all(any(folder.is_relative_to(view) for view in covered) for folder in needed):
        return False
    shared_memory = [folder for folder in [Path("/dev/shm")] if folder.is_dir()]
    return kernel.make_read_only_except(*covered, scratch / "tmp", *shared_memory)


def _outermost(folders: set[Path], mounts: list[Path]) -> list[Path]:
    """A view would hide a disk that is mounted below its folder, so such folders get none."""
    usable = [f for f in folders if os.access(f, os.R_OK) and not any(f in mount.parents for mount in mounts)]
    return [folder for folder in usable if not any(other in folder.parents for other in usable)]


class Copy(Workspace):
    """A tree with the shape of the whole file system, so that `../data` works.

    What is not copied is a link to the original, which is replaced by a copy when Python writes to it.
    """

    def __init__(self, folders: list[Path], scratch: Path) -> None:
        self._folders, self._scratch, self._top = folders, scratch, scratch / "files"
        self._links: set[Path] = set()
        self._open(self._top, Path(folders[0].anchor))
        for folder in folders:
            self._own(self._place(folder))
        self._fill(*(_BUDGET if kernel.can_forbid_writes() else _UNGUARDED_BUDGET))
        os.chdir(self._place(folders[0]))
        self.guarded = kernel.forbid_writes_outside(str(scratch), "/dev")
        sys.addaudithook(self._before)

    def inside(self, path: str) -> str:
        is_copied = any(Path(path).is_relative_to(folder) for folder in self._folders)
        return str(self._place(Path(path))) if is_copied and "site-packages" not in path else path

    def original(self, path: str) -> str:
        if not Path(path).is_relative_to(self._top):
            return path
        return str(self._folders[0].anchor / Path(path).relative_to(self._top))

    def _place(self, path: Path) -> Path:
        return self._top / path.relative_to(path.anchor)

    def _open(self, folder: Path, original: Path) -> None:
        """Make a folder of links to the entries of the original."""
        folder.mkdir()
        with suppress(PermissionError):  # a parent may allow passing through but not listing
            for entry in original.iterdir():
                (folder / entry.name).symlink_to(entry)
                self._links.add(folder / entry.name)

    def _own(self, path: Path) -> None:
        """Replace every link on the way to a path of the copy by what it stands for."""
        for step in [*reversed(path.parents), path]:
            if step in self._links and step.is_symlink() and step.exists():
                original = step.readlink()
                self._links.remove(step)
                step.unlink()
                if original.is_dir():
                    self._open(step, original)
                else:
                    shutil.copy2(original, step)

    def _fill(self, files: int, size: int) -> None:
        """Copy as much as the budget allows, nearest first, since scripts mostly write there."""
        waiting = deque(dict.fromkeys(self._place(folder) for folder in self._folders))
        while waiting and files > 0:
            for entry in sorted(self._links.intersection(waiting.popleft().iterdir()))[:files]:
                files -= 1
                if entry.is_dir() and self._is_worth_opening(entry):
                    self._own(entry)
                    waiting.append(entry)
                elif entry.is_file() and os.access(entry, os.R_OK) and entry.stat().st_size <= size / 4:
                    size -= entry.stat().st_size
                    self._own(entry)

    def _is_worth_opening(self, folder: Path) -> bool:
        is_environment = (folder / "pyvenv.cfg").exists()
        return not (
            folder.name in _NEVER_WRITTEN or is_environment or folder.resolve() == self._scratch.parent
        )

    def _before(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Python's audit hook: the guard that every system has."""
        if event == "open":
            if arguments[2] & _WRITE_FLAGS:
                self._claim(arguments[0], follow=True)
        elif event in _CHANGES:
            self._claim(arguments[0], follow=True)
        elif event in _ENTRIES:
            for position in _ENTRIES[event]:
                self._claim(arguments[position], follow=event == "os.link", making=event == "os.mkdir")
        elif event == "sqlite3.connect":
            self._claim(arguments[0], follow=True, refuse=False)  # it may only read

    def _claim(self, name: Any, follow: bool, making: bool = False, refuse: bool = True) -> None:
        if isinstance(name, int):
            return
        path = Path(os.path.abspath(os.fsdecode(name)))  # noqa: PTH100
        if making and path.exists():
            return  # the call fails by itself, as `exist_ok` expects
        self._own(path if follow else path.parent)
        real = path.resolve() if follow else path.parent.resolve()
        is_device = real.is_relative_to("/dev") or real.is_relative_to("/proc") or name == os.devnull
        if refuse and not real.is_relative_to(self._scratch) and not is_device:
            raise PermissionError(errno.EACCES, "The path lies outside the copy", self.original(str(path)))
