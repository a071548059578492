"""What Linux can do for a run: copy folders at no cost, refuse other writes, and refuse the network.

Each function reports whether the kernel obliged, and none does anything on another system.
"""

import ctypes
import errno
import os
import platform
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

# From <linux/prctl.h>.
_SET_SECCOMP, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 22, 36, 38
# From <linux/sched.h> and <linux/mount.h>.
_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _AT_CWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1
# From <linux/landlock.h>. The writes are: to a file, then removing and making each kind of entry.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1
_WRITE_FILE, _REFER, _TRUNCATE = 1 << 1, 1 << 13, 1 << 14
_WRITES = _WRITE_FILE | sum(1 << bit for bit in range(4, 13))
# From <linux/seccomp.h> and <linux/filter.h>.
_FILTER_MODE, _ALLOW, _FAIL = 2, 0x7FFF0000, 0x00050000
_LOAD, _AND, _IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_NUMBER_AT, _PROCESSOR_AT, _FAMILY_AT, _KIND_AT, _KIND_MASK = 0, 4, 16, 24, 0xF
_Step = tuple[int, int, int, int]
# For each processor: its mark in a filter, and its numbers for `socket`, `connect` and `io_uring_setup`.
_NETWORK_CALLS = {"x86_64": (0xC000003E, 41, 42, 425), "aarch64": (0xC00000B7, 198, 203, 425)}

NETWORK_REFUSED = errno.ENETDOWN


def _call(name: str, *args: int | bytes | None) -> int:
    if sys.platform != "linux":
        return -1
    function = getattr(ctypes.CDLL(None, use_errno=True), name)
    return int(function(*(ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args)))


@cache
def works(restrict: Callable[[], bool]) -> bool:
    """Whether a restriction succeeds, tried in a process of its own, since none can be undone."""
    if sys.platform != "linux" or not hasattr(os, "fork"):
        return False
    child = os.fork()
    if not child:
        succeeded = False
        try:
            succeeded = restrict()
        finally:
            os._exit(0 if succeeded else 1)
    return os.waitpid(child, 0)[1] == 0


def adopt_orphans() -> None:
    """Become the parent of any descendant whose own parent ends, so that it can still be found."""
    _call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def enter_private_mounts() -> bool:
    """Give this process and its children mounts that no other sees.

    Containers often refuse that. Ubuntu refuses it halfway, and leaves the process running as nobody,
    so ask `works` first.
    """
    if _call("unshare", _NEW_MOUNTS) != 0:
        user, group = os.geteuid(), os.getegid()
        if _call("unshare", _NEW_USERS | _NEW_MOUNTS) != 0:
            return False
        try:
            Path("/proc/self/setgroups").write_text("deny")
            Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
            Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        except OSError:
            return False
    return _call("mount", None, b"/", None, _RECURSIVE | _PRIVATE, None) == 0


def knows_all_users() -> bool:
    """False in an ordinary user's namespace, where every other user and group appears as nobody."""
    return Path("/proc/self/uid_map").read_text().split() == ["0", "0", str(2**32 - 1)]


def cover(folder: Path, changes: Path, work: Path) -> bool:
    """Lay a copy-on-write view over a folder, whose changes go to `changes`. Needs private mounts."""
    paths = {"lowerdir": folder, "upperdir": changes, "workdir": work}
    # By descriptor, since a comma or a colon in a name would be read as a separator.
    opened = {name: os.open(path, os.O_RDONLY) for name, path in paths.items()}
    options = [f"{name}=/proc/self/fd/{descriptor}" for name, descriptor in opened.items()]
    # Without `volatile` the whole disk is flushed when the run ends.
    options += ["volatile", "redirect_dir=on" if knows_all_users() else "userxattr"]
    status = _call("mount", b"overlay", bytes(folder), b"overlay", 0, ",".join(options).encode())
    for descriptor in opened.values():
        os.close(descriptor)
    return status == 0


def cover_with_empty(folder: Path) -> bool:
    """Lay an empty folder in memory over a folder. Needs private mounts."""
    return _call("mount", b"tmpfs", bytes(folder), b"tmpfs", 0, None) == 0


def uncover(path: Path, descriptor: int) -> bool:
    """Show the real folder or socket again, which was opened before a view was laid over it."""
    return _call("mount", f"/proc/self/fd/{descriptor}".encode(), bytes(path), None, _BIND, None) == 0


def socket_paths() -> set[Path]:
    """The Unix sockets that this user can see in the file system."""
    with suppress(OSError):
        rows = [line.split(maxsplit=7) for line in Path("/proc/net/unix").read_bytes().splitlines()]
        paths = {Path(os.fsdecode(row[-1])) for row in rows if row[-1].startswith(b"/")}
        return {path for path in paths if os.access(path, os.W_OK) and path.is_socket()}
    return set()


def make_read_only_except(*mounts: Path) -> bool:
    """Needs private mounts. Unlike Landlock, this also protects modes and times."""
    if not _set_attributes(Path("/"), _AT_RECURSIVE, on=_READ_ONLY):
        return False
    for mount in mounts:
        _set_attributes(mount, 0, off=_READ_ONLY)
    return True


def _set_attributes(mount: Path, flags: int, on: int = 0, off: int = 0) -> bool:
    attributes = struct.pack("=4Q", on, off, 0, 0)
    return _call("syscall", _MOUNT_SETATTR, _AT_CWD, bytes(mount), flags, attributes, len(attributes)) == 0


def can_forbid_writes() -> bool:
    return _landlock_version() >= 2  # the first version cannot allow a move between folders


def _landlock_version() -> int:
    return _call("syscall", _CREATE_RULESET, None, 0, 1)


def forbid_writes_outside(folder: Path) -> bool:
    """Restrict this process and its children with Landlock. Devices, such as a GPU, stay usable."""
    if not can_forbid_writes():
        return False
    rights = _WRITES | _REFER | (_TRUNCATE if _landlock_version() >= 3 else 0)
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("=Q", rights), 8, 0)
    if ruleset < 0:
        return False
    # The RAM disk, /dev/shm, is no device but holds the user's files.
    devices = [path for path in Path("/dev").iterdir() if path.is_char_device() or _holds_devices(path)]
    for path, allowed in [(folder, rights), *((device, _WRITE_FILE) for device in devices)]:
        descriptor = os.open(path, os.O_PATH)
        _call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", allowed, descriptor), 0)
        os.close(descriptor)
    _call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    restricted = _call("syscall", _RESTRICT_SELF, ruleset, 0) == 0
    os.close(ruleset)
    return restricted


def _holds_devices(path: Path) -> bool:
    if path.is_symlink() or not path.is_dir() or not os.access(path, os.R_OK):
        return False
    return any(entry.is_char_device() and not entry.is_symlink() for entry in path.iterdir())


def forbid_network() -> bool:
    """Keep this process and its children from reaching any socket, with a seccomp filter.

    That needs no privilege, and holds for compiled code too. They may still make pairs of sockets, and
    Unix sockets of the kinds that cannot send without connecting, since CUDA does not start without those.
    """
    if sys.platform != "linux" or platform.machine() not in _NETWORK_CALLS or struct.calcsize("P") != 8:
        return False
    processor, make_socket, connect, make_ring = _NETWORK_CALLS[platform.machine()]
    fail, allow = (_RETURN, 0, 0, _FAIL | NETWORK_REFUSED), (_RETURN, 0, 0, _ALLOW)

    # Each step is: what to do, how many steps to skip if a test holds and if it does not, and a value.
    def when(value: int, outcome: _Step) -> list[_Step]:
        return [(_IF_EQUAL, 0, 1, value), outcome]

    def unless(value: int, outcome: _Step) -> list[_Step]:
        return [(_IF_EQUAL, 1, 0, value), outcome]

    steps = [(_LOAD, 0, 0, _PROCESSOR_AT), *unless(processor, fail)]
    steps += [(_LOAD, 0, 0, _NUMBER_AT), *when(connect, fail), *when(make_ring, fail)]
    steps += [*unless(make_socket, allow), (_LOAD, 0, 0, _FAMILY_AT), *unless(socket.AF_UNIX, fail)]
    steps += [(_LOAD, 0, 0, _KIND_AT), (_AND, 0, 0, _KIND_MASK)]
    steps += [*when(socket.SOCK_STREAM, allow), *when(socket.SOCK_SEQPACKET, allow), fail]
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    _call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    return _call("prctl", _SET_SECCOMP, _FILTER_MODE, program, 0, 0) == 0
