# SPDX-License-Identifier: GPL-2.0-or-later
"""The machine around the card: hot-plug, resets, CPUs, memory and an IOMMU."""

import re
import signal
from pathlib import Path

import pytest

from driver_support import by_reset, restart_guest
from mlx5_support import FUNCTION, IN_ONE_GUEST
from programs_support import cases_of, eventually, verify
from qhca_launcher.machine.qemu_command import nic_device
from software_support import on_mlx5_too_if_slow
from vm_support import (
    FUNCTION_LEVEL_RESET,
    IommuTables,
    await_growth,
    compressed_kernel,
    recovery,
)

DEVICE = f"/sys/bus/pci/devices/{FUNCTION}"
POWER_OFF = "for slot in /sys/bus/pci/slots/*; do echo 0 >$slot/power; done"
# For what the allocator keeps. A leak of 52 KiB a cycle exceeds it over the last forty.
SLACK_KIB = 2048
EXERCISE = ("write --size 1:70000", "read --size 1:70000", "send --srq --events", "fetch-add")


def exercise(guests):
    for number, op in enumerate(EXERCISE):
        verify(guests, f"--count 200 --op {op}", initiator=number % 2)


def start_load(guests):
    """Gives the command in guest 0, which must end by an error and not by its own patience."""
    started = [
        guest.start("exec qhca-verify --op read --seconds 600 --stall 600") for guest in guests
    ]
    await_growth(guests[1], "rx_read_requests")
    return started


def expect_error(load):
    result = load[0].wait(timeout=30, check=False)
    assert result.status == 1, result.output
    load[1].kill()
    load[1].wait(check=False)


def has_card(guest):
    return "nic" in [child["name"] for child in guest.qmp("qom-list", path="/machine/peripheral")]


def plug(guest):
    device = nic_device(guest.machine.plan.options, guest.rank)
    assert guest.qmp("human-monitor-command", **{"command-line": f"device_add {device}"}) == ""
    guest.run(f"until [ -e {DEVICE} ]; do sleep 0.05; done", timeout=30)
    guest.machine.set_up()


def heap_kib(guest):
    """QEMU's resident memory, without the guest's RAM and the translated code."""
    smaps = Path(f"/proc/{guest.machine.process.pid}/smaps").read_text()
    areas = re.findall(
        r"^\w+-\w+ rw-p .*\nSize: +(\d+) kB\n(?:.*\n)*?Anonymous: +(\d+)", smaps, re.M
    )
    ram_kib = guest.machine.plan.options.memory << 10
    return sum(int(used) for size, used in areas if int(size) < ram_kib)


@on_mlx5_too_if_slow
@pytest.mark.parametrize("cycles", [2, pytest.param(50, marks=pytest.mark.slow)])
def test_unplug_under_load(boot, face, cycles):
    guests = boot(nic=face, fresh=True)
    guest, heap = guests[0], []
    for cycle in range(cycles):
        load = start_load(guests)
        # Linux gives the attention button five seconds to be pressed again.
        if cycle == 0:
            guest.qmp("device_del", id="nic")
        else:
            guest.run(POWER_OFF)
        expect_error(load)
        eventually(lambda: has_card(guest), False)
        plug(guest)
        heap.append(heap_kib(guest))
    exercise(guests)
    print(f"QEMU's heap in KiB: {heap}")
    assert heap[-1] - heap[cycles // 5] < SLACK_KIB


@on_mlx5_too_if_slow
def test_function_level_reset(boot, face):
    guests = boot(nic=face, fresh=True)
    load = start_load(guests)
    with recovery(guests[0]):
        guests[0].run(FUNCTION_LEVEL_RESET)
        expect_error(load)
    exercise(guests)


def by_kexec(guest):
    images = guest.machine.plan.images
    command = guest.machine.process.args
    guest.run("cat >/tmp/kernel", stdin=compressed_kernel().read_bytes())
    guest.run("cat >/tmp/initramfs", stdin=images.initramfs.read_bytes())
    guest.run(
        "setsid -f qhca-vm kexec >/dev/console 2>&1",
        env={"KERNEL_ARGUMENTS": command[command.index("-append") + 1]},
    )


@pytest.mark.slow
@on_mlx5_too_if_slow
@pytest.mark.parametrize("restart", [by_reset, by_kexec])
def test_restart_under_load(boot, face, restart):
    guests = boot(nic=face, fresh=True)
    guest = guests[0]
    writes = "qhca-verify --op write --from 1 --seconds 600 --port 18999"
    guests[1].start(writes)
    guest.run(f"setsid -f {writes} >/dev/null 2>&1")
    await_growth(guest, "rx_write_requests")
    restart_guest(guest, restart)
    exercise(guests)


@pytest.mark.slow
def test_two_cards_in_one_guest(boot):
    """They are cabled to each other, and the second lives in a network namespace."""
    words = []
    for n in (1, 2):
        words += ["-netdev", f"hubport,id=cable{n},hubid=0"]
        words += ["-device", f"pcie-root-port,id=slot{n},chassis={n + 1}"]
        words += ["-device", f"qhca,bus=slot{n},netdev=cable{n},mac=02:00:00:00:00:0{n}"]
    guest = boot(count=1, qemu_arg=words, fresh=True)[0]
    ends = []
    for rank in (0, 1):
        function = f"/sys/bus/pci/devices/0000:0{rank + 2}:00.0"
        netdev, device = guest.run(f"ls {function}/net; ls {function}/infiniband").stdout.split()
        guest.run(
            f"""ip netns add n{rank}; ip link set {netdev} netns n{rank}
            ip -n n{rank} address add 10.9.0.{rank + 1}/24 dev {netdev}
            ip -n n{rank} link set {netdev} up"""
        )
        gids = f"grep -l ffff:0a09 /sys/class/infiniband/{device}/ports/1/gids/* 2>/dev/null"
        found = guest.run(
            f"until {gids} | grep .; do sleep 0.1; done 2>/dev/null || true", timeout=30
        )
        env = {"QHCA_RANK": rank, "QHCA_DEV": device, "QHCA_ADDRS": "10.9.0.1 10.9.0.2"}
        ends.append(env | {"QHCA_GID_INDEX": Path(found.stdout.split()[0]).name})
    for op in EXERCISE:
        command = f"ip netns exec n$QHCA_RANK qhca-verify --count 200 --op {op}"
        results = [each.wait() for each in [guest.start(command, env=env) for env in ends]]
        assert "verified" in results[0].stdout


def test_access_finds_the_card_while_another_cpu_moves_a_bar(boot, tmp_path):
    """QEMU needs scripts/qemu-tlb-section.patch for this."""
    [guest] = boot(count=1, cpus=2, share=tmp_path, fresh=True)
    # The share's device is idle, and has a BAR below the doorbell pages.
    guest.run("cd /; qhca-remapping /sys/bus/virtio/drivers/virtiofs/virtio*/../config")


@pytest.mark.slow
@on_mlx5_too_if_slow
def test_memory_above_4_gib_and_two_cpus(boot, face):
    guests = boot(nic=face, memory=3072, cpus=2, fresh=True)
    guests.run_all("qhca-vm high_memory")
    guests[0].run("[ $(nproc) = 2 ]; qhca-posting threads_share_a_qp_and_a_cq")
    exercise(guests)


@pytest.fixture
def behind_iommu(boot, face):
    guests = boot(nic=face, iommu=True, cpus=2)
    assert guests[0].run(f"cat {DEVICE}/iommu_group/type").stdout == "DMA\n"  # not DMA-FQ
    return guests


@on_mlx5_too_if_slow
def test_traffic_behind_an_iommu(behind_iommu):
    exercise(behind_iommu)
    behind_iommu[0].run("qhca-posting threads_share_a_qp_and_a_cq")


@pytest.mark.slow
@on_mlx5_too_if_slow
def test_verbs_cases_behind_an_iommu(behind_iommu, face):
    for case in cases_of("keys", "posting", "queues", "transport"):
        program, name = case.removeprefix("qhca-").split()
        if face == "mlx5" and name not in IN_ONE_GUEST[program]:
            continue
        behind_iommu[0].run(case)


@on_mlx5_too_if_slow
def test_refused_dma_fails_only_its_qp(behind_iommu):
    guest = behind_iommu[0]
    behind_iommu.discard()
    tables = IommuTables(guest)
    application = guest.start("exec qhca-vm refused_dma")
    entry = tables.entry_for(int(application.wait_for(r"^unmap (\d+)\n")[1]))
    mapping = tables.read(entry)
    tables.write(entry, 0)
    application.kill(signal.SIGUSR1)
    application.wait_for("^map")
    tables.write(entry, mapping)
    application.kill(signal.SIGUSR1)
    application.wait()
    exercise(behind_iommu)
