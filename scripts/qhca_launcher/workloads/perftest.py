# SPDX-License-Identifier: GPL-2.0-or-later
"""Running stock perftest from guest 1 to guest 0, and reading its result."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..guests.cluster import Cluster
from ..messages import LauncherError, quote_tail
from .client_server import run_pair


@dataclass(frozen=True)
class Bandwidth:
    mib_per_s: float
    messages_per_s: float


def _figures(cluster: Cluster, tool: str, size: int, options: Sequence[str]) -> list[float]:
    """The figures in the tool's row of results, after the size and the count."""
    # Each guest has its own index for the GID of its address.
    command = ["sh", "-c", 'exec "$@" --gid-index="$QHCA_GID_INDEX"', "sh"]
    command += [tool, "--CPU-freq", f"--size={size}", *options]
    server = cluster.guests[0].env["QHCA_ADDRS"].split()[0]
    output = run_pair(cluster, command, [*command, server])
    row = re.search(rf"^\s*{size}\s+\d+\s+(.*)$", output, re.MULTILINE)
    if not row:
        raise LauncherError(f"{tool} gave no result:\n{quote_tail(output, 20)}")
    return [float(figure) for figure in row[1].split()]


def bandwidth(cluster: Cluster, operation: str, size: int, count: int, *options: str) -> Bandwidth:
    # Finding the peak takes time that grows with the square of the count.
    options = (f"--iters={count}", "--noPeak", *options)
    _peak, average, millions = _figures(cluster, f"ib_{operation}_bw", size, options)
    return Bandwidth(average, millions * 1e6)


def latency_us(cluster: Cluster, operation: str, count: int) -> float:
    """The median for 2 bytes: one way for send and write, there and back for read."""
    _least, _most, typical, *_ = _figures(cluster, f"ib_{operation}_lat", 2, [f"--iters={count}"])
    return typical
