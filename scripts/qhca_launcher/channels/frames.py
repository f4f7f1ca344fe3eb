# SPDX-License-Identifier: GPL-2.0-or-later
"""The frames between a guest's agent, the launcher that owns the guest, and its clients.

A frame is three little-endian words (kind, channel, length) and that many
bytes. scripts/guest/agent.h has the agent's copy of the kinds.
"""

import socket
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import NamedTuple

HEADER = struct.Struct("<III")
CHUNK_SIZE = 16384
MAX_LENGTH = 16 << 20


class Kind(IntEnum):
    HELLO = 1  # the agent has started
    START = 2  # rows and columns (0 for no terminal), argc; then folder, argv and environment
    STARTED = 3  # the process id
    STDIN = 4  # one chunk, and no more until its ACK; empty for end of file
    STDOUT = 5
    STDERR = 6
    ACK = 7  # a chunk has been consumed
    EXIT = 8  # the status, as a shell gives it
    SIGNAL = 9  # one byte, for the command's process group
    RESIZE = 10  # rows and columns
    CLOSE = 11  # kill the command, and send no more frames for it
    BARRIER_ENTER = 12  # the channel is the waiter's ticket
    BARRIER_LEAVE = 13
    BARRIER_RELEASE = 14  # empty, or why the barrier has failed
    # Only between a client and the launcher:
    REQUEST = 100  # JSON
    REPLY = 101  # JSON
    ERROR = 102  # JSON: message and status
    NOTICE = 103  # text: what the guest is waiting for


class Frame(NamedTuple):
    kind: int
    channel: int
    data: bytes


class Connection:
    """Frames on a socket. Any thread may send; one receives."""

    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self._send_lock = threading.RLock()  # a signal handler may send too

    def send(self, kind: int, data: bytes = b"", channel: int = 0) -> None:
        """A peer that has gone is noticed by the receiving thread, not here."""
        with self._send_lock, suppress(OSError):
            self._socket.sendall(HEADER.pack(kind, channel, len(data)) + data)

    @contextmanager
    def silenced(self) -> Iterator[None]:
        """Holds back the frames that other threads send, until the block ends."""
        with self._send_lock:
            yield

    def _read(self, length: int) -> bytes:
        data = bytearray()
        while len(data) < length:
            chunk = self._socket.recv(length - len(data))
            if not chunk:
                raise EOFError
            data += chunk
        return bytes(data)

    def receive(self) -> Frame | None:
        """The next frame; None if the peer has gone, or has sent one that is too long."""
        try:
            kind, channel, length = HEADER.unpack(self._read(HEADER.size))
            return Frame(kind, channel, self._read(length)) if length <= MAX_LENGTH else None
        except (EOFError, OSError):
            return None

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
