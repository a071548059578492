"""The throwaway copy of the user's folders in which one run takes place.

Where Linux allows it, the kernel makes the copy: a copy-on-write view at the folder's own path, which
costs nothing however large the data. Elsewhere the files are copied, and large ones are linked.
"""

import errno
import multiprocessing.synchronize
import os
import shutil
import sys
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import psutil

from protocol_audit.checks.run import kernel
from protocol_audit.checks.run.requests import REQUEST

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# Files and bytes to copy for each run before linking instead: about a quarter of a second's work.
_BUDGET = (2000, 64 << 20)
# With no kernel to stop compiled code from writing through a link, more is worth copying.
_UNGUARDED_BUDGET = (20_000, 2 << 30)
_NEVER_WRITTEN = {".git", ".hg", "node_modules", "site-packages", "__pycache__"}
# How other users and groups appear in an ordinary user's namespace.
_NOBODY = 65534
_RAM_DISK = Path("/dev/shm")
# Python's audit events that change a file's content or attributes, and those that change a folder's entries.
_CHANGES = {"os.chmod", "os.chown", "os.truncate", "os.utime", "os.setxattr", "shutil.rmtree"}
_ENTRIES = {"os.remove": (0,), "os.rmdir": (0,), "os.mkdir": (0,), "os.rename": (0, 1), "os.link": (0, 1)}


class Workspace(ABC):
    """Where a run's files are. Nothing that it writes there outlasts it."""

    guarded = True
    """Whether the kernel refuses all writes to the user's files, also from compiled code and programs."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._start = (scratch / "tmp").stat().st_mtime_ns  # by the clock that files are stamped with

    def inside(self, path: str) -> str:
        """The run's name for a path in the user's folders. Any other text stays as it is."""
        return path

    def original(self, path: str) -> str:
        """The user's name for a path of the run."""
        return path

    def copy_of(self, path: Path) -> Path:
        """Where the run has a path that `original` has named."""
        return path

    def provide(self, path: Path) -> None:  # noqa: B027
        """Make sure that a path, which the script is about to use, is there if the user has it."""

    @abstractmethod
    def holds(self, path: Path) -> bool:
        """Whether the run may change this path."""

    @abstractmethod
    def contents(self) -> dict[Path, int]:
        """Each path that the run may have changed, with the time of its last change."""

    def is_new(self, path: Path) -> bool:
        """Whether the run has written to this file. A copy keeps the time of its original."""
        return path.is_file() and path.stat().st_mtime_ns >= self._start

    def hide(self, path: Path) -> None:
        """Remove a file or folder from this run's copy."""
        if not self.holds(path):
            return
        with suppress(OSError):  # what stays is not rebuilt either, and so is not taken for a cache
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()


def enter(folders: list[Path], scratch: Path, copy_files: bool = False) -> Workspace:
    """Move this process into a throwaway copy of these folders, the first of which it works in."""
    if not copy_files and kernel.works(kernel.enter_private_mounts) and kernel.enter_private_mounts():
        view = View(folders, scratch)
        if view.is_complete:
            os.chdir(folders[0])  # it still stands in the real one
            return view
    return Copy(folders, scratch)


class View(Workspace):
    """Every path is the user's own, since the kernel keeps the changes apart."""

    def __init__(self, folders: list[Path], scratch: Path) -> None:
        super().__init__(scratch)
        self._changes = {scratch / "tmp": scratch / "tmp"}
        needed = [folder.resolve() for folder in folders]
        # Scripts and libraries also write to these by absolute paths.
        wanted = {*needed, *(folder.resolve() for folder in (Path.home(), scratch.parents[1], _RAM_DISK))}
        # A view would also hide the servers that listen in these folders, as databases do in /tmp.
        sockets = [path for path in kernel.socket_paths() if any(map(path.is_relative_to, wanted))]
        real = {}
        for path in (scratch, *sockets):
            with suppress(FileNotFoundError):  # a server may just have ended
                real[path] = os.open(path, os.O_PATH)
        # The view that holds the scratch folder comes last, since changes cannot lie in another view.
        for number, folder in enumerate(sorted(_outermost(wanted), key=scratch.is_relative_to)):
            self._cover(folder, scratch / "layers" / str(number), needed)
        writable = [scratch, *(folder for folder in self._changes if not folder.is_relative_to(scratch))]
        if not self.holds(_RAM_DISK) and kernel.cover_with_empty(_RAM_DISK):
            writable.append(_RAM_DISK)  # Python's locks are made there
        uncovered = [path for path, descriptor in real.items() if kernel.uncover(path, descriptor)]
        for descriptor in real.values():
            os.close(descriptor)
        self.is_complete = (
            scratch in uncovered
            and all(self.holds(folder) for folder in needed)
            and kernel.make_read_only_except(*writable)
        )
        if self.is_complete and not kernel.knows_all_users():
            os.rename, os.replace = _moving_folders(os.rename), _moving_folders(os.replace)

    def holds(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(folder) for folder in self._changes)

    def contents(self) -> dict[Path, int]:
        return {
            folder / path.relative_to(changes): time
            for folder, changes in self._changes.items()
            for path, time in _times_of_change(changes).items()
        }

    def _cover(self, folder: Path, layer: Path, needed: list[Path]) -> None:
        changes, work = layer / "changes", layer / "work"
        changes.mkdir(parents=True)
        work.mkdir()
        if not kernel.knows_all_users():
            for project in needed:
                if project.is_relative_to(folder):
                    _adopt_shared_files(project, changes / project.relative_to(folder))
        if kernel.cover(folder, changes, work):
            self._changes[folder] = changes


def _outermost(folders: set[Path]) -> list[Path]:
    """A view would hide a disk that is mounted below its folder, so such folders get none."""
    mounts = [Path(partition.mountpoint) for partition in psutil.disk_partitions(all=True)]
    usable = [f for f in folders if os.access(f, os.R_OK) and not any(f in mount.parents for mount in mounts)]
    return [folder for folder in usable if not any(other in folder.parents for other in usable)]


def _adopt_shared_files(project: Path, changes: Path) -> None:
    """Copy ahead what belongs to another user or to a team's group, and may be written.

    An ordinary user's view cannot copy that on demand, since it cannot give the copy the same owner.
    """
    changes.mkdir(parents=True, exist_ok=True)
    files, size = _UNGUARDED_BUDGET[0], _BUDGET[1]
    for entry in islice(_nearest_first([project]), files):
        with suppress(OSError):
            status, copy = entry.lstat(), changes / entry.relative_to(project)
            is_own = _NOBODY not in (status.st_uid, status.st_gid)
            if is_own or entry.is_symlink() or not os.access(entry, os.W_OK):
                continue
            if entry.is_dir():
                copy.mkdir(parents=True, exist_ok=True)
            elif entry.is_file() and status.st_size <= size / 4:
                size -= status.st_size
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(entry, copy)


def _moving_folders(rename: Callable[..., None]) -> Callable[..., None]:
    """An ordinary user's view cannot rename a folder that was there before, so copy it, as `mv` does."""

    def move(src: Any, dst: Any, **options: Any) -> None:
        try:
            rename(src, dst, **options)
        except OSError as error:
            if error.errno != errno.EXDEV or options or not Path(os.fsdecode(src)).is_dir():
                raise
            shutil.copytree(src, dst, symlinks=True, dirs_exist_ok=True)
            shutil.rmtree(src)

    return move


def _nearest_first(folders: list[Path]) -> Iterator[Path]:
    """The entries below these folders, level by level, since scripts mostly write near the top."""
    waiting = deque(dict.fromkeys(folders))
    while waiting:
        with suppress(OSError):
            for entry in sorted(waiting.popleft().iterdir()):
                if os.path.isdir(entry):  # noqa: PTH112  (this one never raises)
                    if not _is_worth_opening(entry):
                        continue
                    waiting.append(entry)
                yield entry


def _is_worth_opening(folder: Path) -> bool:
    is_environment = os.path.exists(folder / "pyvenv.cfg")  # noqa: PTH110
    is_ours = os.path.exists(folder / "run" / REQUEST)  # noqa: PTH110
    return not (folder.name in _NEVER_WRITTEN or is_environment or is_ours)


def _times_of_change(top: Path) -> dict[Path, int]:
    times = {}
    for folder, folders, files in os.walk(top):
        for path in (Path(folder, name) for name in (*folders, *files)):
            with suppress(OSError):  # a program may be removing it
                status = path.lstat()
                times[path] = max(status.st_mtime_ns, status.st_ctime_ns)
    return times


class Copy(Workspace):
    """A tree with the shape of the whole file system, so that `../data` and `~/data` work.

    What is not copied is a link to the original, which is replaced by a copy when Python writes to it.
    Windows lets few users make links. There it is left out, and copied when the script asks for it.
    """

    def __init__(self, folders: list[Path], scratch: Path) -> None:
        super().__init__(scratch)
        self._folders, self._top = folders, scratch / "files"
        self._uncopied: dict[Path, Path] = {}
        self._can_link = True
        self._top.mkdir()
        for folder in (*folders, Path.home()):
            if not self.copy_of(Path(folder.anchor)).exists():
                self._open(self.copy_of(Path(folder.anchor)), Path(folder.anchor))
            self._own(self.copy_of(folder))
        self._fill(*(_BUDGET if kernel.can_forbid_writes() else _UNGUARDED_BUDGET))
        os.chdir(self.copy_of(folders[0]))
        os.environ.update(dict.fromkeys(("HOME", "USERPROFILE"), str(self.copy_of(Path.home()))))
        self.guarded = kernel.forbid_writes_outside(scratch)
        if self.guarded:
            _lock_without_ram_disk()
        sys.addaudithook(self._before)

    def inside(self, path: str) -> str:
        is_copied = any(Path(path).is_relative_to(folder) for folder in self._folders)
        return str(self.copy_of(Path(path))) if is_copied and "site-packages" not in path else path

    def original(self, path: str) -> str:
        if not Path(path).is_relative_to(self._top) or Path(path) == self._top:
            return path
        drive, *parts = Path(path).relative_to(self._top).parts
        anchors = {_name_of_drive(folder): folder.anchor for folder in (*self._folders, Path.home())}
        return str(Path(anchors.get(drive, self._folders[0].anchor), *parts))

    def provide(self, path: Path) -> None:
        if not self._can_link:
            self._own(path)
            for entry in [entry for entry in self._uncopied if entry.parent == path]:
                self._own(entry)  # it may be about to list the folder

    def holds(self, path: Path) -> bool:
        return path.is_relative_to(self._scratch)

    def contents(self) -> dict[Path, int]:
        return _times_of_change(self._top) | _times_of_change(self._scratch / "tmp")

    def copy_of(self, path: Path) -> Path:
        return self._top / _name_of_drive(path) / path.relative_to(path.anchor)

    def _open(self, folder: Path, original: Path) -> None:
        """Make a folder of links to the entries of the original."""
        folder.mkdir()
        with suppress(PermissionError):  # a parent may allow passing through but not listing
            for entry in original.iterdir():
                self._link(folder / entry.name, entry)

    def _link(self, path: Path, original: Path) -> None:
        self._uncopied[path] = original
        try:
            if self._can_link:
                path.symlink_to(original)
        except OSError:
            self._can_link = False

    def _own(self, path: Path) -> None:
        """Replace every link on the way to a path of the copy by what it stands for."""
        for step in [*reversed(path.parents), path]:
            original = self._uncopied.pop(step, None)
            if original is None or not original.exists() or (self._can_link and not step.is_symlink()):
                continue
            step.unlink(missing_ok=True)
            if original.is_dir():
                self._open(step, original)
            else:
                shutil.copy2(original, step)

    def _fill(self, files: int, size: int) -> None:
        """Copy as much as the budget allows."""
        for entry in islice(_nearest_first(self._folders), files):
            if not os.access(entry, os.R_OK):
                continue
            if entry.is_dir():
                self._own(self.copy_of(entry))
            elif entry.is_file() and entry.stat().st_size <= size / 4:
                size -= entry.stat().st_size
                self._own(self.copy_of(entry))

    def _before(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Python's audit hook: the guard that every system has."""
        if event == "open" and arguments[2] & WRITE_FLAGS:
            self._claim(arguments[0], follow=True)
        elif event in ("open", "os.listdir", "os.scandir"):
            if not self._can_link and not isinstance(arguments[0], int | None):
                self.provide(absolute(arguments[0]))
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
        path = absolute(name)
        if making and path.exists():
            return  # the call fails by itself, as `exist_ok` expects
        self._own(path if follow or not self._can_link else path.parent)
        real = path.resolve() if follow else path.parent.resolve()
        is_system = real.is_relative_to("/dev") or real.is_relative_to("/proc") or name == os.devnull
        is_device = is_system and not real.is_relative_to(_RAM_DISK)
        if refuse and not real.is_relative_to(self._scratch) and not is_device:
            raise PermissionError(errno.EACCES, "The path lies outside the copy", self.original(str(path)))


def absolute(name: str | bytes | os.PathLike[Any]) -> Path:
    """The path from the root, without `..` but with its links as they are."""
    return Path(os.path.abspath(os.fsdecode(name)))  # noqa: PTH100


def _name_of_drive(path: Path) -> str:
    return "".join(filter(str.isalnum, path.drive)) or "root"


def _lock_without_ram_disk() -> None:
    """Pools of threads and progress bars make locks for processes, which would be files in /dev/shm."""
    locks = {"Lock": lambda ctx: threading.Lock(), "RLock": lambda ctx: threading.RLock()}
    vars(multiprocessing.synchronize).update(locks)
