# SPDX-License-Identifier: GPL-2.0-or-later
"""How each figure is taken."""

import json
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product

from .. import paths
from ..workloads.perftest import Bandwidth, Latency, Perftest
from . import checkouts
from .guests import Guests, Launcher
from .rig import Rig

KIB, MIB = 1 << 10, 1 << 20
BULK_BYTES = 64 * KIB
NVME = "/tmp/nvme.sh"
NVME_MIB = 64
NVME_READS = 8
# Soft-RoCE sends this many times fewer messages, so that its runs take about as long.
RXE_SHARE = 25


def _perftest(guests: Guests) -> Perftest:
    return Perftest(lambda tool: guests.run_pairs(tool, tool))


def bandwidth(operation: str, size: int, count: int, guests: Guests) -> Bandwidth:
    if guests.has_soft_roce:
        count = max(count // RXE_SHARE, 20)
    return _perftest(guests).bandwidth(operation, size, f"--iters={count}")


def bulk(operation: str, guests: Guests) -> float:
    return bandwidth(operation, BULK_BYTES, 15000, guests).mib_per_s


def rate(guests: Guests) -> float:
    return bandwidth("write", 64, 200000, guests).messages_per_s


def _latency(operation: str, guests: Guests) -> Latency:
    return _perftest(guests).latency(operation, 1000)


def typical_latency(operation: str, guests: Guests) -> float:
    return _latency(operation, guests).typical_us


def p99_latency(operation: str, guests: Guests) -> float:
    return _latency(operation, guests).p99_us


def verify(figure: str, options: str, guests: Guests) -> float:
    command = ["qhca-verify", "--json", "--no-check", "--seconds=1", *options.split()]
    ranks = range(len(guests.addresses))
    with ThreadPoolExecutor(len(ranks)) as pool:
        outputs = list(pool.map(lambda rank: guests.run_on(rank, command), ranks))
    return float(json.loads(outputs[0])[figure])


def _copy_examples(guests: Guests, *names: str) -> None:
    """A shared folder would slow the guests' kernels down: see docs/folders.md."""
    write = 'printf %s "$2" >"/tmp/$1" && chmod +x "/tmp/$1"'
    for rank, name in product((0, 1), names):
        text = (paths.REPO / "examples" / name).read_text()
        guests.run_on(rank, ["sh", "-c", write, "sh", name, text])


def nvme(guests: Guests) -> float:
    _copy_examples(guests, "common.sh", "nvme.sh")
    guests.run_on(0, [NVME, "serve"])
    guests.run_on(1, [NVME, "connect"])
    read = f'dd if="$({NVME} disk)" of=/dev/null bs=4M iflag=direct 2>&1'
    report = guests.run_on(1, ["sh", "-c", " && ".join([read] * (1 + NVME_READS))])
    guests.run_on(1, [NVME, "disconnect"])
    _warm_up, *seconds = re.findall(r"copied, ([\d.]+) s", report)
    return NVME_MIB * len(seconds) / sum(map(float, seconds))


def tcp(guests: Guests) -> float:
    client = ["iperf3", "--json", "--time=2", "--client"]
    [report] = guests.run_pairs(["iperf3", "--server", "--one-off"], client)
    return float(json.loads(report)["end"]["sum_received"]["bits_per_second"]) / 8 / MIB


def many_qps(guests: Guests) -> float:
    options = ("--iters=16", "--qp=1000", "--tx-depth=16", "--cq-mod=1")
    return _perftest(guests).bandwidth("write", BULK_BYTES, *options).mib_per_s


def with_faults(specs: tuple[str, ...], count: int, guests: Guests) -> float:
    """Fills in `{seed}`, or each run would lose the same packets as the last."""
    seed = random.getrandbits(31)
    with guests.with_faults(*(spec.format(seed=seed) for spec in specs)):
        return bandwidth("write", BULK_BYTES, count, guests).mib_per_s


def all_pairs(guests: Guests) -> float:
    """The sum. Only the middle of each run counts, so that all pairs are busy then."""
    return _perftest(guests).bandwidth("write", BULK_BYTES, "--duration=4", "--margin=1").mib_per_s


def _seconds(launcher: Launcher, *command: str) -> float:
    started = time.monotonic()
    launcher.run(*command)
    return time.monotonic() - started


def start_up(option: str, rig: Rig) -> float:
    command = ("run", option, "--", "true")
    rig.launcher.run(*command)  # so that no build and no snapshot is timed
    return _seconds(rig.launcher, *command)


def first_demo(rig: Rig) -> float:
    with checkouts.unbuilt_copy(rig.launcher.checkout) as copy:
        return _seconds(Launcher(copy), "demo")
