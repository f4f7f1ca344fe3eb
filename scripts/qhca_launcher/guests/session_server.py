# SPDX-License-Identifier: GPL-2.0-or-later
"""The server on a session's control socket, for `qhca exec` and other client processes."""

import json
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..channels.frames import Connection, Kind
from ..channels.guest_agent import Command
from ..channels.remote_process import encode_error
from ..messages import LauncherError
from .environment import SYSTEM_ENV
from .guest import Guest

# By name. Each takes a request's arguments, and returns what JSON can hold.
Operations = Mapping[str, Callable[..., Any]]


class SessionServer:
    """Answers Session.start() by running a command, and Session.request() by an operation."""

    def __init__(
        self, path: Path, find_guest: Callable[[int], Guest], operations: Operations
    ) -> None:
        self._find_guest = find_guest
        self._operations = operations
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(path))
        self._listener.listen(128)
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client = Connection(self._listener.accept()[0])
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: Connection) -> None:
        try:
            if frame := client.receive():
                operation, arguments = json.loads(frame.data)
                if operation == "exec":
                    self._exec(client, **arguments)
                elif operation == "exec-own":
                    self._exec_own(client, **arguments)
                else:
                    reply = self._operations[operation](**arguments)
                    client.send(Kind.REPLY, json.dumps(reply).encode())
        except LauncherError as error:
            client.send(Kind.ERROR, encode_error(error))
        finally:
            client.close()

    def _exec(
        self,
        client: Connection,
        rank: int,
        argv: list[str],
        env: dict[str, str],
        terminal: list[int] | None,
    ) -> None:
        guest = self._find_guest(rank)
        start = guest.encode_start(argv, env, terminal)
        client.send(Kind.REPLY, b"null")
        guest.agent.relay(Command(argv, client), start)

    def _exec_own(self, client: Connection, rank: int, argv: list[str]) -> None:
        agent = self._find_guest(rank).agent
        client.send(Kind.REPLY, b"null")
        agent.relay_own(client, argv, SYSTEM_ENV)
