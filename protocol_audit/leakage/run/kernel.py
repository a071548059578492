"""What Linux can enforce: no writes outside the scratch folder, and no process that gets away."""

import ctypes
import os
import struct
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 36, 38
_PATH_BENEATH = 1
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


def forbid_writes_outside(*folders: str) -> bool:
    """Restrict this process and its children with Landlock. Returns whether the kernel could."""
    version = _call("syscall", _CREATE_RULESET, None, 0, 1)
    if version < 2:  # the first version cannot allow a move between folders
        return False
    rights = _WRITES | _REFER | (_TRUNCATE if version >= 3 else 0)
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
