# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher's client of QEMU's monitor."""

import socket
from concurrent.futures import ThreadPoolExecutor

from qhca_launcher.channels.qmp import Qmp

SAID = b"""{"event": "NETDEV_STREAM_CONNECTED"}
{"QMP": {}}
{"return": {}}
{"return": "the answer"}
"""


def test_event_may_come_before_the_greeting(tmp_path):
    def serve():
        with listener.accept()[0] as client:
            client.settimeout(10)
            client.sendall(SAID)
            while client.recv(4096):
                pass

    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor() as pool:
        listener.bind(str(tmp_path / "qmp"))
        listener.listen()
        pool.submit(serve)
        with Qmp(tmp_path / "qmp") as qmp:
            assert qmp.execute("ask") == "the answer"
