# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher's client of QEMU's monitor."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from qhca_launcher.channels.qmp import Qmp
from qhca_launcher.messages import LauncherError

SAID = b"""{"event": "NETDEV_STREAM_CONNECTED"}
{"QMP": {}}
{"return": {}}
{"return": "the answer"}
"""


@contextmanager
def monitor_that_says(text, path):
    def serve():
        with listener.accept()[0] as client:
            client.settimeout(10)
            client.sendall(text)
            client.shutdown(socket.SHUT_WR)
            while client.recv(4096):
                pass

    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor() as pool:
        listener.bind(str(path))
        listener.listen()
        pool.submit(serve)
        with Qmp(path) as qmp:
            yield qmp


def test_event_may_come_before_the_greeting(tmp_path):
    with monitor_that_says(SAID, tmp_path / "qmp") as qmp:
        assert qmp.execute("ask") == "the answer"


def test_qemu_may_die_within_a_reply(tmp_path):
    with (
        monitor_that_says(SAID[:-5], tmp_path / "qmp") as qmp,
        pytest.raises(LauncherError, match="QEMU has closed its monitor"),
    ):
        qmp.execute("ask")
