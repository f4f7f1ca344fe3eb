# SPDX-License-Identifier: GPL-2.0-or-later
"""Running qhca-server, for the tests of both its faces."""

import socket
import subprocess

import pytest

from programs_support import eventually
from qhca_launcher.builder import vfio_user
from qhca_launcher.channels.qmp import Qmp
from qhca_launcher.client.card import Card
from qhca_launcher.processes import tied

NOWHERE = "--netdev=user,restrict=on,ipv6=off"


@pytest.fixture(scope="module", autouse=True)
def built():
    vfio_user.build_server()


class Server:
    def __init__(self, folder, arguments, fds, prefix):
        self.socket, self.control, self.log = (folder / name for name in ("s", "c", "log"))
        command = [*prefix, vfio_user.SERVER]
        command += [f"--socket={self.socket}", f"--control={self.control}"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(tied([*command, *arguments]), stderr=log, pass_fds=fds)
        eventually(self._listens)

    def _listens(self):
        assert self.process.poll() is None, self.log.read_text()
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.control)) == 0

    def qmp(self, command, **arguments):
        with Qmp(self.control) as qmp:
            return qmp.execute(command, **arguments)

    def table(self, name):
        with Qmp(self.control) as qmp:
            return Card(qmp).table(name)

    def card(self, field):
        return self.table("card")[0][field]


@pytest.fixture
def serve(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s")
    servers = []

    def start(*arguments, fds=(), prefix=()):
        servers.append(Server(folder, arguments, fds, prefix))
        return servers[-1]

    start.folder = folder
    yield start
    for server in servers:
        server.process.kill()
        server.process.wait()


def refusal(folder, *arguments):
    command = [vfio_user.SERVER, "--socket=s", NOWHERE, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=20, check=False)
    assert done.returncode == 1
    return done.stderr.decode()
