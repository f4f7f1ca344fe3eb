# SPDX-License-Identifier: GPL-2.0-or-later
"""What is measured, and what each figure is compared with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from . import probes
from .guests import Guests
from .probes import MIB
from .rig import Rig

Probe = Callable[[Rig], float]
GuestProbe = Callable[[Guests], float]


@dataclass(frozen=True)
class Measure:
    name: str
    unit: str
    title: str
    ours: Probe
    baseline_name: str
    baseline: Probe


def _on(guests: str, probe: GuestProbe) -> Probe:
    return lambda rig: probe(rig.guests(guests))


WRITES = partial(probes.bulk, "write")
ONE_QP = _on("qhca", WRITES)
DELAY = "delay,ms=10"


def _with_faults(count: int, *specs: str) -> Probe:
    return _on("qhca", partial(probes.with_faults, specs, count))


def _against_rxe(
    name: str, unit: str, title: str, probe: GuestProbe, other: str = "Soft-RoCE"
) -> Measure:
    return Measure(name, unit, title, _on("qhca", probe), other, _on("rxe", probe))


def _on_server(name: str, unit: str, title: str, probe: GuestProbe) -> Measure:
    ours, built_in = _on("vfio-user", probe), _on("socket", probe)
    return Measure(name, unit, f"{title}, qhca-server", ours, "built in, on a socket", built_in)


def _on_mlx5(name: str, unit: str, title: str, probe: GuestProbe) -> Measure:
    ours, native = _on("mlx5", probe), _on("qhca", probe)
    return Measure(name, unit, f"{title}, mlx5 face", ours, "native face", native)


def _start_up(name: str, title: str, option: str, other: str, other_option: str) -> Measure:
    ours, baseline = (partial(probes.start_up, each) for each in (option, other_option))
    return Measure(name, "s", title, ours, other, baseline)


def _operation_measures(operation: str) -> list[Measure]:
    name, bulk = operation.upper(), partial(probes.bulk, operation)
    typical = partial(probes.typical_latency, operation)
    p99 = partial(probes.p99_latency, operation)
    return [
        _against_rxe(f"{operation}-bw", "MiB/s", f"{name}, 64 KiB", bulk),
        Measure(
            f"{operation}-socket",
            "MiB/s",
            f"{name}, 64 KiB, over a socket",
            _on("socket", bulk),
            "raw socket",
            lambda rig: rig.host("socket"),
        ),
        _against_rxe(f"{operation}-lat", "us", f"{name} latency", typical),
        _against_rxe(f"{operation}-p99", "us", f"{name} latency, 99th percentile", p99),
    ]


MEASURES = (
    *(each for operation in ("write", "read", "send") for each in _operation_measures(operation)),
    _against_rxe("write-rate", "1/s", "WRITE rate, 64 B", probes.rate),
    _against_rxe(
        "inline-rate",
        "1/s",
        "the same, inline by ibv_wr_*",
        partial(probes.verify, "messages_per_s", "--op write --size 64 --inline --api wr"),
    ),
    Measure(
        "loopback",
        "MiB/s",
        "loopback WRITE, 1 MiB",
        _on("alone", partial(probes.verify, "mib_per_s", f"--op write --size {MIB} --loopback")),
        "memcpy",
        lambda rig: rig.host("memcpy"),
    ),
    _against_rxe("nvme", "MiB/s", "NVMe-oF sequential read", probes.nvme),
    Measure(
        "many-qps", "MiB/s", "WRITE on 1,000 QPs", _on("qhca", probes.many_qps), "one QP", ONE_QP
    ),
    Measure(
        "loss",
        "MiB/s",
        "WRITE at 1% loss",
        _with_faults(6000, "drop,probability=1%,seed={seed}"),
        "no loss",
        ONE_QP,
    ),
    Measure(
        "far-loss",
        "MiB/s",
        "WRITE at 10 ms of delay and 0.1% loss",
        _with_faults(2000, DELAY, "drop,probability=0.1%,seed={seed}"),
        "the delay alone",
        _with_faults(2000, DELAY),
    ),
    Measure("macsec", "MiB/s", "WRITE inside MACsec", _on("macsec", WRITES), "in clear", ONE_QP),
    Measure(
        "two-pairs",
        "MiB/s",
        "WRITE in two pairs of guests, in all",
        _on("four", probes.all_pairs),
        "one pair",
        _on("qhca", probes.all_pairs),
    ),
    _on_server("server-bw", "MiB/s", "WRITE, 64 KiB", WRITES),
    _on_server("server-lat", "us", "WRITE latency", partial(probes.typical_latency, "write")),
    _against_rxe("tcp", "MiB/s", "TCP", probes.tcp, "virtio-net"),
    _start_up("start-up", "qhca run -- true", "--nic=qhca", "Soft-RoCE", "--nic=rxe"),
    _on_mlx5("mlx5-bw", "MiB/s", "WRITE, 64 KiB", WRITES),
    _on_mlx5("mlx5-rate", "1/s", "WRITE rate, 64 B", probes.rate),
    _on_mlx5("mlx5-lat", "us", "SEND latency", partial(probes.typical_latency, "send")),
    _start_up(
        "mlx5-start-up", "qhca run --nic mlx5 -- true", "--nic=mlx5", "native face", "--nic=qhca"
    ),
    _start_up(
        "root-start-up", "qhca run --root host -- true", "--root=host", "our own root", "--nic=qhca"
    ),
)

# It builds everything anew for each run, so it is taken only when it is named.
FIRST_DEMO = Measure(
    "first-demo",
    "s",
    "qhca demo, with nothing built",
    probes.first_demo,
    "qhca run -- true",
    partial(probes.start_up, "--nic=qhca"),
)


def _sweep_point(size: int) -> Measure:
    def probe(guests: Guests) -> float:
        return probes.bandwidth("write", size, min(100000, 512 * MIB // size), guests).mib_per_s

    return _against_rxe(f"sweep-{size}", "MiB/s", f"WRITE, {size} B", probe)


SWEEP = {size: _sweep_point(size) for size in (64 << shift for shift in range(0, 15, 2))}
