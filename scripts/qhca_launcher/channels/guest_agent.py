# SPDX-License-Identifier: GPL-2.0-or-later
"""Talking to the agent, a guest's process 1, which runs commands for the launcher.

All commands share one virtio-serial port, each on a numbered channel.
"""

import itertools
import os
import shlex
import socket
import struct
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..messages import LauncherError, UsageError
from .barrier import Barrier
from .frames import Connection, Kind
from .remote_process import RemoteProcess, encode_error

MAX_COMMAND_BYTES = 2 << 20
SHOWN_LENGTH = 60
FROM_CLIENT = (Kind.STDIN, Kind.ACK, Kind.SIGNAL, Kind.RESIZE)
TO_CLIENT = (Kind.STARTED, Kind.STDOUT, Kind.STDERR, Kind.ACK, Kind.EXIT)


def encode_start(
    argv: Sequence[str], env: Mapping[str, str], folder: str, terminal: Sequence[int] | None
) -> bytes:
    strings = [folder, *argv, *(f"{name}={value}" for name, value in env.items())]
    if not argv or any("\0" in string for string in strings):
        raise UsageError("a command needs a name, and cannot hold a NUL")
    data = struct.pack("<HHI", *(terminal or (0, 0)), len(argv))
    data += b"".join(os.fsencode(string) + b"\0" for string in strings)
    if len(data) > MAX_COMMAND_BYTES:
        raise UsageError(f"the command is longer than {MAX_COMMAND_BYTES} bytes")
    return data


@dataclass
class Command:
    """A command in the guest, and what the agent has reported of it so far."""

    argv: Sequence[str]
    client: Connection
    is_ours: bool = False  # run by the launcher for itself, and not by a user
    started: bool = False
    status: int | None = None

    def __str__(self) -> str:
        text = " ".join(shlex.join(self.argv).split())
        return f"`{text}`" if len(text) <= SHOWN_LENGTH else f"`{text[:SHOWN_LENGTH]}...`"


class Agent:
    def __init__(self, rank: int, barrier: Barrier) -> None:
        ours, self.guest_end = socket.socketpair()
        self.greeted = threading.Event()  # set at the agent's HELLO, or by close()
        self._port = Connection(ours)
        self.silenced = self._port.silenced
        self._rank = rank
        self._barrier = barrier
        self._commands: dict[int, Command] = {}  # by channel
        self.last_ended: Command | None = None
        self._channels = itertools.count(1)
        self._lock = threading.Lock()
        self._closed_by: LauncherError | None = None
        threading.Thread(target=self._read_port, daemon=True).start()

    def _read_port(self) -> None:
        while frame := self._port.receive():
            if frame.kind == Kind.HELLO:
                self.greeted.set()
            elif frame.kind == Kind.BARRIER_ENTER:
                self._barrier.enter(self._rank, frame.channel)
            elif frame.kind == Kind.BARRIER_LEAVE:
                self._barrier.leave(self._rank, frame.channel)
            elif frame.kind in TO_CLIENT and (command := self._commands.get(frame.channel)):
                command.started = True
                if frame.kind == Kind.EXIT:
                    command.status = int.from_bytes(frame.data, "little")
                    self.last_ended = command
                command.client.send(frame.kind, frame.data)

    def commands(self) -> list[Command]:
        """The commands that have not ended."""
        with self._lock:
            return [command for command in self._commands.values() if command.status is None]

    def notify(self, text: str) -> None:
        for command in self.commands():
            command.client.send(Kind.NOTICE, text.encode())

    def release(self, ticket: int, complaint: str) -> None:
        self._port.send(Kind.BARRIER_RELEASE, complaint.encode(), ticket)

    def relay(self, command: Command, start: bytes) -> None:
        """Runs a command for its client, until the client hangs up."""
        client = command.client
        with self._lock:
            if self._closed_by:
                client.send(Kind.ERROR, encode_error(self._closed_by))
                return
            channel = next(self._channels)
            self._commands[channel] = command
        self._port.send(Kind.START, start, channel)
        while frame := client.receive():
            if frame.kind in FROM_CLIENT:
                self._port.send(frame.kind, frame.data, channel)
        with self._lock:
            del self._commands[channel]
        self._port.send(Kind.CLOSE, channel=channel)

    def relay_own(self, client: Connection, argv: Sequence[str], env: Mapping[str, str]) -> None:
        """Like relay(), for a command of the launcher's, which runs outside --root."""
        self.relay(Command(argv, client, is_ours=True), encode_start(argv, env, "/", None))

    def start_own(
        self, argv: Sequence[str], env: Mapping[str, str], patience: float | None = None
    ) -> RemoteProcess:
        """Starts a command of the launcher's. It counts as lost after `patience` silent seconds."""
        ours, theirs = socket.socketpair()
        ours.settimeout(patience)

        def relay() -> None:
            with theirs:
                self.relay_own(Connection(theirs), argv, env)

        threading.Thread(target=relay, daemon=True).start()
        return RemoteProcess(Connection(ours))

    def close(self, reason: LauncherError) -> None:
        """Closes the port, and sends the reason as an error to each command's client."""
        with self._lock:
            self._closed_by = self._closed_by or reason
            clients = [command.client for command in self._commands.values()]
        for client in clients:
            client.send(Kind.ERROR, encode_error(self._closed_by))
        self._port.close()
        self.guest_end.close()
        self.greeted.set()
