"""What Linux can do for a run: copy folders at no cost, refuse other writes, and keep hold of processes."""

import ctypes
import os
import struct
import sys
from pathlib import Path

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 36, 38
_PATH_BENEATH = 1
_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _AT_CWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1
# From <linux/landlock.h>: write to a file, then remove and make each kind of entry.
_WRITES = 1 << 1 | sum(1 << bit for bit in range(4, 13))
_REFER, _TRUNCATE = 1 << 13, 1 << 14


def _call(name: str, *args: int | bytes | None) -> int:
    if sys.platform != "linux":
        return -1
    function = getattr(ctypes.CDLL(None, use_errno=True), name)
    return int(function(*(ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args)))


def adopt_orphans() -> None:
    """Become the parent of any descendant whose own parent ends, so that it can still be found."""
    _call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def enter_private_mounts() -> bool:
    """Give this process and its children mounts that no other sees. Containers often refuse that."""
    if _call("unshare", _NEW_MOUNTS) != 0:
        if sys.platform != "linux":
            return False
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


def cover(folder: Path, layers: Path) -> bool:
    """Lay a copy-on-write view over a folder, whose changes go to `layers`. Needs private mounts."""
    (layers / "upper").mkdir(parents=True)
    (layers / "work").mkdir()
    paths = {"lowerdir": folder, "upperdir": layers / "upper", "workdir": layers / "work"}
    # By descriptor, since a comma or a colon in a name would be read as a separator.
    opened = {name: os.open(path, os.O_RDONLY) for name, path in paths.items()}
    options = [f"{name}=/proc/self/fd/{descriptor}" for name, descriptor in opened.items()]
    # Without `volatile` the whole disk is flushed when the run ends.
    options += ["volatile", "redirect_dir=on" if os.geteuid() == 0 else "userxattr"]
    status = _call("mount", b"overlay", bytes(folder), b"overlay", 0, ",".join(options).encode())
    for descriptor in opened.values():
        os.close(descriptor)
    return status == 0


def make_read_only_except(*folders: Path) -> bool:
    """Needs private mounts. Unlike Landlock, this also protects modes and times."""
    for folder in folders:
        if not folder.is_mount():
            _call("mount", bytes(folder), bytes(folder), None, _BIND, None)
    if not _set_attributes(Path("/"), _AT_RECURSIVE, on=_READ_ONLY):
        return False
    for folder in folders:
        _set_attributes(folder, 0, off=_READ_ONLY)
    return True


def _set_attributes(mount: Path, flags: int, on: int = 0, off: int = 0) -> bool:
    attributes = struct.pack("=4Q", on, off, 0, 0)
    return _call("syscall", _MOUNT_SETATTR, _AT_CWD, bytes(mount), flags, attributes, len(attributes)) == 0


def can_forbid_writes() -> bool:
    return _landlock_version() >= 2  # the first version cannot allow a move between folders


def _landlock_version() -> int:
    return _call("syscall", _CREATE_RULESET, None, 0, 1)


def forbid_writes_outside(*folders: str) -> bool:
    """Restrict this process and its children with Landlock. Returns whether the kernel could."""
    if not can_forbid_writes():
        return False
    rights = _WRITES | _REFER | (_TRUNCATE if _landlock_version() >= 3 else 0)
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("=Q", rights), 8, 0)
    if ruleset < 0:
        return False
    for folder in folders:
        descriptor = os.open(folder, os.O_RDONLY)
        _call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)
    _call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    restricted = _call("syscall", _RESTRICT_SELF, ruleset, 0) == 0
    os.close(ruleset)
    return restricted
