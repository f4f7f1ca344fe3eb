# SPDX-License-Identifier: GPL-2.0-or-later
"""What is measured, and what each figure is compared with."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from .. import paths
from ..client.card import open_card
from ..guests.cluster import Cluster, prepare
from ..options.guest_options import GuestOptions
from ..workloads import perftest
from ..workloads.client_server import run_on, run_pair
from .rig import Rig

KIB, MIB = 1 << 10, 1 << 20
NVME = "/mnt/share/nvme.sh"
NVME_MIB = 64
VERIFY_SECONDS = "1"
# Soft-RoCE sends this many times fewer messages, so that its runs take about as long.
RXE_SHARE = 25

Probe = Callable[[Rig], float]


@dataclass(frozen=True)
class Measure:
    name: str
    unit: str
    title: str
    ours: Probe
    baseline_name: str
    baseline: Probe


def _bandwidth(operation: str, size: int, count: int, cluster: Cluster) -> perftest.Bandwidth:
    if cluster.options.nic_of(0) == "rxe":
        count = max(count // RXE_SHARE, 20)
    return perftest.bandwidth(cluster, operation, size, count)


def _bulk(operation: str, cluster: Cluster) -> float:
    return _bandwidth(operation, 64 * KIB, 15000, cluster).mib_per_s


def _rate(cluster: Cluster) -> float:
    return _bandwidth("write", 64, 200000, cluster).messages_per_s


def _latency(operation: str, cluster: Cluster) -> float:
    return perftest.latency_us(cluster, operation, 1000)


def _verify(figure: str, options: str, cluster: Cluster) -> float:
    command = ["qhca-verify", "--json", "--no-check", "--seconds", VERIFY_SECONDS, *options.split()]
    outputs = cluster.each(lambda guest: run_on(cluster, guest.rank, command))
    return float(json.loads(outputs[0])[figure])


def _nvme(cluster: Cluster) -> float:
    run_on(cluster, 0, [NVME, "serve"])
    run_on(cluster, 1, [NVME, "connect"])
    read = f'dd if="$({NVME} disk)" of=/dev/null bs=4M iflag=direct 2>&1'
    report = run_on(cluster, 1, ["sh", "-c", f"{read} >/dev/null; {read}"])
    run_on(cluster, 1, [NVME, "disconnect"])
    return NVME_MIB / float(re.findall(r"copied, ([\d.]+) s", report)[-1])


def _tcp(cluster: Cluster) -> float:
    server = cluster.guests[0].env["QHCA_ADDRS"].split()[0]
    client = ["iperf3", "--json", "--time=2", "--client", server]
    report = json.loads(run_pair(cluster, ["iperf3", "--server", "--one-off"], client))
    return float(report["end"]["sum_received"]["bits_per_second"]) / 8 / MIB


def _one_qp(rig: Rig) -> float:
    return _bulk("write", rig.guests("qhca"))


def _many_qps(rig: Rig) -> float:
    options = ("--qp=1000", "--tx-depth=16", "--cq-mod=1")
    return perftest.bandwidth(rig.guests("qhca"), "write", 64 * KIB, 16, *options).mib_per_s


def _lossy(rig: Rig) -> float:
    cluster = rig.guests("qhca")

    def tell_cards(name: str, value: str) -> None:
        for guest in cluster.guests:
            with open_card(cluster.session, guest.rank) as card:
                card.set(name, value)

    tell_cards("fault", "drop,probability=1%")
    figure = perftest.bandwidth(cluster, "write", 64 * KIB, 6000).mib_per_s
    tell_cards("clear-fault", "all")
    return figure


def _loopback(rig: Rig) -> float:
    return _verify("mib_per_s", f"--op write --size {MIB} --loopback", rig.guests("alone"))


def _start_up(given: Mapping[str, str], _rig: Rig) -> float:
    prepare(GuestOptions.of(given))  # so that no build and no snapshot is timed
    options = [f"--{name}={value}" for name, value in given.items()]
    command = [sys.executable, str(paths.REPO / "qhca"), "run", *options, "--", "true"]
    started = time.monotonic()
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    return time.monotonic() - started


def _against_rxe(
    name: str, unit: str, title: str, probe: Callable[[Cluster], float], other: str = "Soft-RoCE"
) -> Measure:
    return Measure(
        name,
        unit,
        title,
        lambda rig: probe(rig.guests("qhca")),
        other,
        lambda rig: probe(rig.guests("rxe")),
    )


def _on_server(name: str, unit: str, title: str, probe: Callable[[Cluster], float]) -> Measure:
    return Measure(
        name,
        unit,
        f"{title}, qhca-server",
        lambda rig: probe(rig.guests("vfio-user")),
        "built in, on a socket",
        lambda rig: probe(rig.guests("socket")),
    )


def _operation_measures(operation: str) -> list[Measure]:
    name, bulk = operation.upper(), partial(_bulk, operation)
    return [
        _against_rxe(f"{operation}-bw", "MiB/s", f"{name}, 64 KiB", bulk),
        Measure(
            f"{operation}-socket",
            "MiB/s",
            f"{name}, 64 KiB, over a socket",
            lambda rig: bulk(rig.guests("socket")),
            "raw socket",
            lambda rig: rig.host("socket"),
        ),
        _against_rxe(f"{operation}-lat", "us", f"{name} latency", partial(_latency, operation)),
    ]


MEASURES = (
    *(each for operation in ("write", "read", "send") for each in _operation_measures(operation)),
    _against_rxe("write-rate", "1/s", "WRITE rate, 64 B", _rate),
    _against_rxe(
        "inline-rate",
        "1/s",
        "the same, inline by ibv_wr_*",
        partial(_verify, "messages_per_s", "--op write --size 64 --inline --api wr"),
    ),
    Measure(
        "loopback",
        "MiB/s",
        "loopback WRITE, 1 MiB",
        _loopback,
        "memcpy",
        lambda rig: rig.host("memcpy"),
    ),
    _against_rxe("nvme", "MiB/s", "NVMe-oF sequential read", _nvme),
    Measure("many-qps", "MiB/s", "WRITE on 1,000 QPs", _many_qps, "one QP", _one_qp),
    Measure("loss", "MiB/s", "WRITE at 1% loss", _lossy, "no loss", _one_qp),
    Measure(
        "macsec",
        "MiB/s",
        "WRITE inside MACsec",
        lambda rig: _bulk("write", rig.guests("macsec")),
        "in clear",
        _one_qp,
    ),
    _on_server("server-bw", "MiB/s", "WRITE, 64 KiB", partial(_bulk, "write")),
    _on_server("server-lat", "us", "WRITE latency", partial(_latency, "write")),
    _against_rxe("tcp", "MiB/s", "TCP", _tcp, "virtio-net"),
    Measure(
        "start-up",
        "s",
        "qhca run -- true",
        partial(_start_up, {"nic": "qhca"}),
        "Soft-RoCE",
        partial(_start_up, {"nic": "rxe"}),
    ),
    Measure(
        "mlx5-bw",
        "MiB/s",
        "WRITE, 64 KiB, mlx5 face",
        lambda rig: _bulk("write", rig.guests("mlx5")),
        "native face",
        _one_qp,
    ),
    Measure(
        "mlx5-start-up",
        "s",
        "qhca run --nic mlx5 -- true",
        partial(_start_up, {"nic": "mlx5"}),
        "native face",
        partial(_start_up, {"nic": "qhca"}),
    ),
    Measure(
        "root-start-up",
        "s",
        "qhca run --root host -- true",
        partial(_start_up, {"root": "host"}),
        "our own root",
        partial(_start_up, {"nic": "qhca"}),
    ),
)


def _sweep_point(size: int) -> Measure:
    def probe(cluster: Cluster) -> float:
        return _bandwidth("write", size, min(100000, 512 * MIB // size), cluster).mib_per_s

    return _against_rxe(f"sweep-{size}", "MiB/s", f"WRITE, {size} B", probe)


SWEEP = {size: _sweep_point(size) for size in (64 << shift for shift in range(0, 15, 2))}
