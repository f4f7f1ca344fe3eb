# SPDX-License-Identifier: GPL-2.0-or-later
"""Running a server in guest 0 and its client in guest 1."""

import shlex
from collections.abc import Sequence

from ..channels.remote_process import RemoteProcess
from ..guests.cluster import Cluster
from ..messages import LauncherError, quote_tail


def _finish(process: RemoteProcess, command: Sequence[str]) -> str:
    result = process.communicate()
    if result.status:
        raise LauncherError(
            f"`{shlex.join(command)}` exited with status {result.status}:\n"
            + quote_tail(result.output, 20)
        )
    return result.stdout


def run_on(cluster: Cluster, rank: int, command: Sequence[str]) -> str:
    """Returns the standard output of a command, which must succeed."""
    return _finish(cluster.session.start(rank, command), command)


def run_pair(cluster: Cluster, server: Sequence[str], client: Sequence[str]) -> str:
    """Returns the client's standard output. Both must succeed."""
    session = cluster.session
    serving = session.start(0, server)

    def call() -> str:
        session.start(0, ["qhca-wait-listen", str(serving.pid)]).communicate()
        return run_on(cluster, 1, client)

    return cluster.gather([lambda: _finish(serving, server), call])[1]
