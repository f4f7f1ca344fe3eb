# SPDX-License-Identifier: GPL-2.0-or-later
"""Boot two guests, move data between them by RDMA, and measure it."""

import argparse

from ..guests.cluster import Cluster, prepare
from ..messages import LauncherError, say
from ..options.guest_options import GuestOptions
from ..workloads.client_server import run_pair
from ..workloads.perftest import Perftest

ROUNDS = 200
RPING_SIZE = 65000
BANDWIDTH_SIZE = 65536
TIMEOUT = 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--macsec", action="store_true", help="encrypt the link with MACsec")


def _verify(cluster: Cluster, address: str) -> None:
    """rping's server READs the client's buffer and WRITEs it back; -V compares every byte."""
    rping = ["rping", "-a", address, "-V", "-C", str(ROUNDS), "-S", str(RPING_SIZE)]
    # rping exits 0 even if the connection breaks half way, so count its rounds.
    count = 'set -o pipefail; "$@" -v | grep -c "^ping data: rdma-ping-"'
    output = run_pair(cluster, [*rping, "-s"], ["bash", "-c", count, "bash", *rping, "-c"])
    if output.strip() != str(ROUNDS):
        raise LauncherError(f"only {output.strip()} of {ROUNDS} buffers came back")


def main(args: argparse.Namespace) -> int:
    plan = prepare(GuestOptions(timeout=TIMEOUT, macsec=args.macsec))
    say("booting two guests")
    with Cluster(plan) as cluster:
        env = cluster.guests[0].env
        server, client = env["QHCA_ADDRS"].split()
        manner = plan.accel.upper() + (", inside MACsec" if args.macsec else "")
        print(f"Two guests with {env['QHCA_DEV']}, at {server} and {client} ({manner})")

        _verify(cluster, server)
        print(f"data       {ROUNDS} buffers of {RPING_SIZE} bytes READ, WRITTEN back and verified")

        tools = Perftest(lambda tool: [run_pair(cluster, tool, [*tool, server])])
        average = tools.bandwidth("write", BANDWIDTH_SIZE, "--iters=5000").mib_per_s
        print(f"bandwidth  {average:.0f} MiB/s (RDMA WRITE, {BANDWIDTH_SIZE // 1024} KiB)")

        typical = tools.latency("write", 1000).typical_us
        print(f"latency    {typical:.0f} microseconds (RDMA WRITE, 2 bytes, one way, median)")
    return 0
