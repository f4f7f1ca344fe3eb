# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of rdma-core's and perftest's own programs share."""

import re

PORT = "-d $QHCA_DEV -g $QHCA_GID_INDEX"
PERFTEST = "-F -d $QHCA_DEV -x $QHCA_GID_INDEX"
BANDWIDTH_TOOLS = ["ib_send_bw", "ib_write_bw", "ib_read_bw"]
LATENCY_TOOLS = ["ib_send_lat", "ib_write_lat", "ib_read_lat"]


def pair(guests, command, server_rank=0):
    """The outputs of a tool whose client differs from its server only by the address."""
    results = guests.pair(command, f"{command} $SERVER", server_rank)
    return [result.output for result in results]


def rping(guests, server_rank=0):
    """rping exits 0 when a connection breaks, so its rounds are counted too."""
    command = "rping -V -C 10 -S 20000 -a $SERVER"
    _, client = guests.pair(f"{command} -s", f"{command} -c -v | cut -c -40", server_rank)
    assert re.findall(r"rdma-ping-(\d+)", client.stdout) == [str(n) for n in range(10)]


def measured_sizes(output, iterations):
    return [int(size) for size in re.findall(rf"^ *(\d+) +{iterations} +\d", output, re.MULTILINE)]
