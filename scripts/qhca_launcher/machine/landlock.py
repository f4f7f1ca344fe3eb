# SPDX-License-Identifier: GPL-2.0-or-later
"""Landlock, by which a process gives up changing files. It needs no privilege or namespace."""

import ctypes
import os
import struct
from functools import cache
from pathlib import Path

# From linux/landlock.h, linux/prctl.h and x86-64's table of system calls.
CREATE_RULESET, ADD_RULE, RESTRICT_SELF, PRCTL = 444, 445, 446, 157
GET_VERSION = 1
RULE_PATH_BENEATH = 1
SET_NO_NEW_PRIVS = 38
WRITE_FILE = 1 << 1
REMOVE_AND_MAKE = sum(1 << bit for bit in range(4, 13))
# Moving a file to another folder. Version 1 has no such right, and always forbids that.
REFER = 1 << 13
REFER_VERSION = 2
CHANGES = WRITE_FILE | REMOVE_AND_MAKE | REFER


def _call(*arguments: int | bytes) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result = int(ctypes.CDLL(None, use_errno=True).syscall(*words))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result


@cache
def is_available() -> bool:
    try:
        return _call(CREATE_RULESET, 0, 0, GET_VERSION) >= REFER_VERSION
    except OSError:
        return False


def confine_thread(writable: Path | None) -> None:
    """For good, the calling thread and its children can change files only below this folder."""
    handled = struct.pack("=Q", CHANGES)
    fds = [ruleset := _call(CREATE_RULESET, handled, len(handled), 0)]
    try:
        if writable:
            fds.append(folder := os.open(writable, os.O_PATH))
            _call(ADD_RULE, ruleset, RULE_PATH_BENEATH, struct.pack("=Qi", CHANGES, folder), 0)
        _call(PRCTL, SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _call(RESTRICT_SELF, ruleset, 0)
    finally:
        for fd in fds:
            os.close(fd)
