# SPDX-License-Identifier: GPL-2.0-or-later
"""A session: a named set of running guests, seen as a folder of sockets and logs.

Any process can send requests there. guests/session_server.py answers them.
"""

import argparse
import fcntl
import json
import os
import re
import shutil
import socket
import stat
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .. import paths
from ..builder.steps import fingerprint
from ..channels.frames import Connection, Kind
from ..channels.qmp import Qmp
from ..channels.remote_process import RemoteProcess, raise_error
from ..messages import LauncherError, UsageError, if_slow
from ..options.nics import numbered

DEFAULT_NAME = "default"
NAME = re.compile(r"\w[\w.-]{0,31}", re.ASCII)


def runtime_folder() -> Path:
    """The folder of this user's sessions: private, and with a path short enough for sockets."""
    base = os.environ.get("XDG_RUNTIME_DIR", "")
    if not os.access(base, os.W_OK):
        base = tempfile.gettempdir()
    if len(base) > 32:
        base = "/tmp"
    folder = Path(base, f"qhca-{os.geteuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise LauncherError(f"{folder} must be a folder that only you can use")
    return folder


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    fd = os.open(folder, os.O_RDONLY)
    try:
        yield fd
    finally:
        os.close(fd)


def _is_owned(folder: Path) -> bool:
    """Whether a launcher runs this session, and so holds a lock on its folder."""
    try:
        with _opened(folder) as fd:
            fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


class Session:
    def __init__(self, name: str = DEFAULT_NAME) -> None:
        if not NAME.fullmatch(name):
            raise UsageError(f"a session's name is up to 32 letters, digits and ._-, not {name!r}")
        self.name = name
        self.folder = runtime_folder() / f"{fingerprint(str(paths.REPO))[:6]}-{name}"
        self.control_socket = self.folder / "control"
        self.gdb_socket = self.folder / "gdb"
        self.failure_file = self.folder / "failure"

    def qmp_socket(self, rank: int) -> Path:
        return self.folder / f"qmp{rank}"

    def server_qmp_socket(self, rank: int, card: int = 0) -> Path:
        """qhca-server's monitor. It appears once the server is ready for QEMU."""
        return self.folder / numbered(f"card{rank}", card)

    def console_log(self, rank: int) -> Path:
        return self.folder / f"console{rank}.log"

    def qemu_log(self, rank: int) -> Path:
        return self.folder / f"qemu{rank}.log"

    def is_running(self) -> bool:
        return _is_owned(self.folder)

    def claim(self) -> int:
        """Makes the folder, which is ours until the returned descriptor is closed."""
        with _opened(self.folder.parent) as parent:
            fcntl.flock(parent, fcntl.LOCK_EX)
            if self.is_running():
                raise LauncherError(f"session {self.name} is already up: `qhca down` ends it")
            # Remove the folders that killed launchers have left, but keep those with a
            # failure that `qhca down` has yet to report.
            for other in self.folder.parent.iterdir():
                unseen = (other / self.failure_file.name).exists()
                if other == self.folder or not (unseen or _is_owned(other)):
                    shutil.rmtree(other, ignore_errors=True)
            self.folder.mkdir()
            fd = os.open(self.folder, os.O_RDONLY)
            fcntl.flock(fd, fcntl.LOCK_EX)
            return fd

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def raise_failure(self) -> None:
        """Raises what made the guests stop by themselves, if they have."""
        if self.failure_file.exists():
            raise_error(self.failure_file.read_bytes())

    def _connect(self, operation: str, **arguments: Any) -> tuple[Connection, Any]:
        sock = socket.socket(socket.AF_UNIX)
        connection = Connection(sock)
        if sock.connect_ex(str(self.control_socket)) == 0:
            connection.send(Kind.REQUEST, json.dumps([operation, arguments]).encode())
            frame = connection.receive()
            if frame and frame.kind == Kind.REPLY:
                return connection, json.loads(frame.data)
            if frame:
                connection.close()
                raise_error(frame.data)
        connection.close()
        self.raise_failure()
        raise LauncherError(f"no guests are up in session {self.name}: `qhca up` starts them")

    def request(self, operation: str, **arguments: Any) -> Any:
        """Has the launcher that owns the guests do one of Cluster.operations()."""
        connection, reply = self._connect(operation, **arguments)
        connection.close()
        return reply

    def guests(self) -> list[dict[str, Any]]:
        """For each rank: nic, cards, pid (QEMU's) and env (the QHCA_ variables)."""
        with if_slow(f"waiting for the launcher of session {self.name} to answer"):
            return list(self.request("describe"))

    def start(
        self,
        rank: int,
        argv: Sequence[str],
        env: Mapping[str, str] | None = None,
        terminal: tuple[int, int] | None = None,
    ) -> RemoteProcess:
        """Starts a command in a guest; on a terminal, if its rows and columns are given."""
        connection, _ = self._connect(
            "exec", rank=rank, argv=list(argv), env=dict(env or {}), terminal=terminal
        )
        return RemoteProcess(connection)

    def start_own(self, rank: int, argv: Sequence[str]) -> RemoteProcess:
        """Starts a command where the launcher's scripts run: outside --root, and without --env."""
        connection, _ = self._connect("exec-own", rank=rank, argv=list(argv))
        return RemoteProcess(connection)

    def start_for_user(self, rank: int, argv: Sequence[str], **settings: Any) -> RemoteProcess:
        """Like start(), but tells the user if the guest is slow to answer."""
        with if_slow(f"waiting for guest {rank} to answer: it is booting, paused or hung"):
            return self.start(rank, argv, **settings)

    def qmp(self, rank: int) -> Qmp:
        if not self.qmp_socket(rank).exists():
            self.guests()  # raises why, if the whole session has ended
            raise LauncherError(f"guest {rank} is not running: its QEMU has ended")
        return Qmp(self.qmp_socket(rank))


def no_such_guest(rank: int, count: int) -> UsageError:
    return UsageError(f"there is no guest {rank}: they are numbered from 0 to {count - 1}")


def add_argument(parser: argparse.ArgumentParser, default: str | None = DEFAULT_NAME) -> None:
    parser.add_argument(
        "--session",
        metavar="NAME",
        default=os.environ.get("QHCA_SESSION", default) if default else None,
        help="the name of this set of guests, when there are several",
    )
