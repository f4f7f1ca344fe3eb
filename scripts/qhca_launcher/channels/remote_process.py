# SPDX-License-Identifier: GPL-2.0-or-later
"""A client's handle on a command that runs in a guest: its input, output and status."""

import json
import struct
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NoReturn

from ..messages import LauncherError
from .frames import CHUNK_SIZE, Connection, Kind

Sink = Callable[[bytes], object]


def encode_error(error: LauncherError) -> bytes:
    return json.dumps({"message": str(error), "status": error.status}).encode()


def raise_error(encoded: bytes) -> NoReturn:
    raise LauncherError(**json.loads(encoded))


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return self.stdout + self.stderr


class RemoteProcess:
    """The command is killed when this is closed, or when our own process ends."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._input_wanted = threading.Semaphore()
        self._first = connection.receive()
        # A notice that comes this early is about another command in the guest.
        while self._first and self._first.kind == Kind.NOTICE:
            self._first = connection.receive()
        started = self._first and self._first.kind == Kind.STARTED
        self.pid = int.from_bytes(self._first.data, "little") if self._first and started else 0

    def feed(self, chunks: Iterable[bytes]) -> None:
        """Sends standard input and then its end, in the background."""

        def send() -> None:
            for chunk in chunks:
                for start in range(0, len(chunk), CHUNK_SIZE):
                    self._input_wanted.acquire()
                    self._connection.send(Kind.STDIN, chunk[start : start + CHUNK_SIZE])
            self._input_wanted.acquire()
            self._connection.send(Kind.STDIN)

        threading.Thread(target=send, daemon=True).start()

    def signal(self, number: int) -> None:
        self._connection.send(Kind.SIGNAL, bytes([number]))

    def resize(self, rows: int, columns: int) -> None:
        self._connection.send(Kind.RESIZE, struct.pack("<HH", rows, columns))

    def close(self) -> None:
        self._connection.close()

    def stream(
        self, stdout: Sink, stderr: Sink, notice: Callable[[str], None] | None = None
    ) -> int:
        """Passes the output on as it comes, and returns the exit status."""
        frame = self._first
        try:
            while frame:
                if frame.kind in (Kind.STDOUT, Kind.STDERR):
                    (stdout if frame.kind == Kind.STDOUT else stderr)(frame.data)
                    self._connection.send(Kind.ACK)
                elif frame.kind == Kind.ACK:
                    self._input_wanted.release()
                elif frame.kind == Kind.NOTICE and notice:
                    notice(frame.data.decode())
                elif frame.kind == Kind.EXIT:
                    return int.from_bytes(frame.data, "little")
                elif frame.kind == Kind.ERROR:
                    raise_error(frame.data)
                frame = self._connection.receive()
        finally:
            self.close()
        raise LauncherError("the guests were stopped while the command ran")

    def communicate(self, data: bytes = b"") -> Result:
        stdout, stderr = bytearray(), bytearray()
        self.feed([data])
        status = self.stream(stdout.extend, stderr.extend)
        return Result(status, stdout.decode(errors="replace"), stderr.decode(errors="replace"))
