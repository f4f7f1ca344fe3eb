# SPDX-License-Identifier: GPL-2.0-or-later
"""The user's standard streams, joined to those of commands in guests."""

import os
import select
import threading
from collections.abc import Iterator
from contextlib import suppress

from .protocol import CHUNK_SIZE

STDOUT = 1
STDERR = 2
MAX_LINE = 1 << 20

_lock = threading.Lock()


def write(fd: int, data: bytes) -> None:
    """Writes all of it, in one piece as far as other threads can tell."""
    with _lock:
        while data:
            select.select([], [fd], [])
            data = data[os.write(fd, data) :]


def input_chunks() -> Iterator[bytes]:
    with suppress(OSError):
        while chunk := os.read(0, CHUNK_SIZE):
            yield chunk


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
