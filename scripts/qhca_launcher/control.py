# SPDX-License-Identifier: GPL-2.0-or-later
"""The socket on which a launcher serves its guests to `qhca exec` and other clients."""

import json
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .agent import encode_start
from .messages import LauncherError
from .migration import migrate
from .protocol import Connection, Kind
from .remote import encode_error

if TYPE_CHECKING:
    from .cluster import Cluster


def _describe(cluster: "Cluster") -> list[dict[str, Any]]:
    return [
        {
            "nic": cluster.options.nic_of(guest.rank),
            "pid": guest.process.pid if guest.process else None,
            "env": {name: value for name, value in guest.env.items() if name.startswith("QHCA_")},
        }
        for guest in cluster.guests
    ]


def _down(cluster: "Cluster") -> None:
    cluster.finish()


# What Session.request() can ask for. Each takes the cluster, and returns what JSON can hold.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "describe": _describe,
    "down": _down,
    "migrate": migrate,
}


class ControlServer:
    def __init__(self, cluster: "Cluster") -> None:
        self._cluster = cluster
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(cluster.session.control_socket))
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
                else:
                    reply = OPERATIONS[operation](self._cluster, **arguments)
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
        guest = self._cluster.guest(rank)
        start = encode_start(argv, guest.env | env, guest.folder, terminal)
        client.send(Kind.REPLY, b"null")
        guest.agent.relay(client, argv, start)
