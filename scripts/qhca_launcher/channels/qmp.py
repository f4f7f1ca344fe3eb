# SPDX-License-Identifier: GPL-2.0-or-later
"""A small client of the QEMU Machine Protocol."""

import json
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from ..messages import LauncherError

NIC_PATH = "/machine/peripheral/nic"


class QmpError(LauncherError):
    """QEMU has refused a command; the text is its own."""


class Qmp:
    """QEMU serves one client at a time, so keep a connection only while it is in use."""

    def __init__(self, path: Path, timeout: float = 60) -> None:
        self._events: list[dict[str, Any]] = []
        with socket.socket(socket.AF_UNIX) as sock:
            sock.settimeout(timeout)
            try:
                sock.connect(str(path))
            except OSError as error:
                raise LauncherError(f"cannot reach QEMU at {path}: {error}") from None
            self._stream = sock.makefile("rwb")
        # An event that was meant for the previous client may come before the greeting.
        while "QMP" not in self._receive():
            pass
        self.execute("qmp_capabilities")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # from flushing what a dead QEMU did not take
            self._stream.close()

    def _receive(self) -> dict[str, Any]:
        try:
            line = self._stream.readline()
        except OSError as error:
            raise LauncherError(f"QEMU's monitor does not answer: {error}") from None
        if not line.endswith(b"\n"):
            raise LauncherError("QEMU has closed its monitor")
        return dict(json.loads(line))

    def execute(self, command: str, **arguments: Any) -> Any:
        try:
            self._stream.write(json.dumps({"execute": command, "arguments": arguments}).encode())
            self._stream.flush()
        except OSError:
            raise LauncherError("QEMU has closed its monitor") from None
        while "event" in (message := self._receive()):
            self._events.append(message)
        if "error" in message:
            raise QmpError(message["error"]["desc"])
        return message["return"]

    def wait_event(self, name: str) -> dict[str, Any]:
        """The data of the next event of this name since the connection was made."""
        while True:
            event = self._events.pop(0) if self._events else self._receive()
            if event.get("event") == name:
                return dict(event.get("data", {}))
