# SPDX-License-Identifier: GPL-2.0-or-later
"""What the launcher prepares for --nic mlx5. The guests have Soft-RoCE, and so need no card."""

from dataclasses import replace

import pytest

from launch import qhca
from qhca_launcher.guests.cluster import Cluster, prepare
from qhca_launcher.machine.qemu_command import nic_device
from qhca_launcher.options.guest_options import GuestOptions
from qhca_launcher.workloads.client_server import run_on

DRIVERS = {"mlx5_core", "mlx5_ib"}


def test_each_guest_gets_the_device_of_its_kind():
    options = GuestOptions.of({"nic": ["mlx5", "qhca", "rxe"], "device_opt": "seed=1"})
    devices = [nic_device(options, rank).split(",") for rank in range(3)]
    assert [words[0] for words in devices] == ["qhca-mlx5", "qhca", "virtio-net-pci"]
    assert ["seed=1" in words for words in devices] == [True, True, False]


@pytest.mark.parametrize(("nic", "expected"), [("mlx5", DRIVERS), ("qhca", set())])
def test_only_its_own_snapshot_has_the_drivers_and_none_is_tainted(nic, expected):
    snapshots = prepare(GuestOptions(nic=("mlx5", "qhca"), no_build=True)).snapshots
    plan = prepare(GuestOptions(count=1, nic=("rxe",), no_build=True, timeout=120))
    with Cluster(replace(plan, snapshots={"rxe": snapshots[nic]})) as guests:
        modules = run_on(guests, 0, ["ls", "/sys/module"]).split()
        assert {*DRIVERS, "qhca"} & set(modules) == expected
        assert run_on(guests, 0, ["cat", "/proc/sys/kernel/tainted"]) == "0\n"


@pytest.mark.slow
@pytest.mark.parametrize(("kernel", "release"), [("bookworm", "6.1."), ("backports", "7.")])
def test_debians_other_kernels_load_the_drivers(kernel, release):
    script = "modprobe --all mlx5_core mlx5_ib && cat /proc/sys/kernel/tainted && uname -r"
    done = qhca("run", "-n", 1, "--nic", "rxe", "--kernel", kernel, "--", "sh", "-c", script)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(f"[0] 0\n[0] {release}")
