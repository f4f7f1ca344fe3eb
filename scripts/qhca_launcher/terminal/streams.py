# SPDX-License-Identifier: GPL-2.0-or-later
"""The user's standard streams, joined to those of commands in guests."""

import fcntl
import io
import os
import select
import sys
import threading
from collections.abc import Iterator
from typing import Any

from ..channels.frames import CHUNK_SIZE
from ..messages import LauncherError

STDIN = 0
STDOUT = 1
STDERR = 2
MAX_LINE = 1 << 20

_lock = threading.Lock()


def _write_all(fd: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(fd, data) :]
        except BlockingIOError:
            select.select([], [fd], [])
        except BrokenPipeError:
            raise
        except OSError as error:
            name = "output" if fd == STDOUT else "error"
            raise LauncherError(f"cannot write to standard {name}: {error.strerror}") from None


def write(fd: int, data: bytes) -> None:
    """Writes all the data, with no other thread's output in between."""
    with _lock:
        _write_all(fd, data)


def input_chunks() -> Iterator[bytes]:
    while True:
        try:
            chunk = os.read(STDIN, CHUNK_SIZE)
        except BlockingIOError:
            select.select([STDIN], [], [])
            continue
        except OSError:
            return
        if not chunk:
            return
        yield chunk


class _PatientFile(io.FileIO):
    """Retries a write that would block. Python's own streams lose the text in that case."""

    def write(self, data: Any) -> int:
        _write_all(self.fileno(), bytes(data))
        return len(data)


def _is_open_for(fd: int, mode: int) -> bool:
    try:
        return fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE in (mode, os.O_RDWR)
    except OSError:
        return False


def discard(fd: int) -> None:
    """Puts /dev/null in this stream's place."""
    null = os.open(os.devnull, os.O_RDWR)
    if null != fd:
        os.dup2(null, fd)
        os.close(null)
    os.set_inheritable(fd, True)


def adopt() -> None:
    """Opens /dev/null for each unusable standard stream, and replaces sys.stdout and stderr.

    If a stream stayed closed, our next socket would get its descriptor's number.
    """
    for fd, mode in ((STDIN, os.O_RDONLY), (STDOUT, os.O_WRONLY), (STDERR, os.O_WRONLY)):
        if not _is_open_for(fd, mode):
            discard(fd)
    encoding = sys.getfilesystemencoding()
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(_PatientFile(fd, "w", closefd=False), encoding, errors, write_through=True)
        for fd, errors in ((STDOUT, "surrogateescape"), (STDERR, "backslashreplace"))
    )


class PrefixedLines:
    """Writes whole lines, each marked with its guest's rank."""

    def __init__(self, rank: int, fd: int) -> None:
        self._prefix = f"[{rank}] ".encode()
        self._fd = fd
        self._pending = bytearray()

    def __call__(self, data: bytes) -> None:
        lines, newline, rest = data.rpartition(b"\n")
        if newline:
            self._pending += lines
            self._emit()
        self._pending += rest
        if len(self._pending) >= MAX_LINE:
            self._emit()

    def flush(self) -> None:
        if self._pending:
            self._emit()

    def _emit(self) -> None:
        text = bytes(self._pending).replace(b"\n", b"\n" + self._prefix)
        self._pending.clear()
        write(self._fd, self._prefix + text + b"\n")
