# SPDX-License-Identifier: GPL-2.0-or-later
"""Guest 1 sleeps and wakes."""

import re

import pytest

from driver_support import KernelLog, rping, wait_for_gid, wait_until_ready
from harness import TEST_KERNEL
from programs_support import eventually
from software_support import EXAMPLES, counters, on_mlx5_too_if_slow
from test_storage import OPTIONS
from vm_support import await_address, compressed_kernel, gid_index

# With pm_test the guest stops its devices, waits and starts them, so it needs no alarm.
SUSPEND = """
    echo 1 >/sys/module/suspend/parameters/pm_test_delay
    echo devices >/sys/power/pm_test
    echo freeze >/sys/power/state
"""
# With no swap to write its image to, the guest goes on after taking it.
FREEZE_AND_THAW = """
    echo none >/sys/power/pm_test
    echo disk >/sys/power/state || dmesg | grep 'Cannot find swap device'
"""
# Writes an image and loads it again, without a reboot.
HIBERNATE_AND_RESTORE = """
    modprobe brd rd_nr=1 rd_size=400000
    busybox mkswap /dev/ram0
    busybox swapon /dev/ram0
    echo 0 >/sys/power/image_size
    echo test_resume >/sys/power/disk
    echo disk >/sys/power/state
"""


def suspend(guest):
    guest.run(SUSPEND)


def freeze_and_thaw(guest):
    guest.run(FREEZE_AND_THAW)


def suspend_to_ram(guest):
    """QEMU resets every device when it wakes, as a loss of power would."""
    sleeper = guest.start("echo none >/sys/power/pm_test; echo mem >/sys/power/state")
    eventually(lambda: guest.qmp("query-status")["status"], "suspended", seconds=60)
    guest.qmp("system_wakeup")
    sleeper.wait()


def options_for(sleep):
    """On waking from S3, QEMU would load the launcher's uncompressed kernel over the running one.
    And a guest that has woken once does not stay in S3 again."""
    stock = {"kernel": None, "qemu_arg": ["-kernel", str(compressed_kernel())]}
    if sleep is not suspend_to_ram:
        return {}
    return {"fresh": True} | ({} if TEST_KERNEL.tree else stock)


SLEEPS = [
    suspend,
    *(pytest.param(how, marks=pytest.mark.slow) for how in (freeze_and_thaw, suspend_to_ram)),
]


@on_mlx5_too_if_slow
@pytest.mark.parametrize("sleep", SLEEPS)
def test_sleep_under_traffic(boot, face, sleep):
    peer, guest = guests = boot(nic=face, cpus=2, **options_for(sleep))
    for each in guests:
        each.run(f"""
            ip link add link $QHCA_NETDEV name tagged up type vlan id 14
            ip address add 10.81.0.{each.rank + 1}/24 dev tagged
        """)
    log = KernelLog(guest)
    holder = guest.start("exec qhca-survive await_fatal")
    holder.wait_for("ready")
    before = counters(guest).get("rx_read_requests", 0)
    load = [each.start("exec qhca-verify --op read --seconds 600 --stall 600") for each in guests]
    eventually(lambda: counters(guest).get("rx_read_requests", 0) > before, True)
    peer.start(f"exec ping -q -i 0.02 {guest.address}")

    sleep(guest)
    assert not re.search("the card is stopped|Fatal error", log.text())
    holder.wait(timeout=20)
    assert load[0].wait(timeout=30, check=False).status
    load[1].kill()
    await_address(guest)
    eventually(lambda: gid_index(guest, "10.81.0.2") is not None)
    rping(guests, guest.address, server_rank=1)
    rping(guests, "10.81.0.1")
    guests.run_all("ip link delete tagged")


@pytest.mark.slow
@pytest.mark.parametrize("sleeper", [0, 1], ids=["target", "host"])
def test_sleep_with_nvme_connected(boot, sleeper):
    """A share would not survive the sleep, so the recipe goes by standard input."""
    target, host = guests = boot(packages=OPTIONS["packages"], fresh=True)
    for guest in guests:
        for name in ("common.sh", "nvme.sh"):
            text = (EXAMPLES / name).read_bytes()
            guest.run(f"cat >/tmp/{name}; chmod +x /tmp/{name}", stdin=text)
    target.run("/tmp/nvme.sh serve")
    host.run("/tmp/nvme.sh connect; /tmp/nvme.sh check")

    suspend(guests[sleeper])
    wait_until_ready(guests[sleeper])
    again = "use" if guests[sleeper] is host else "check"
    assert "verified 8 MiB" in host.run(["/tmp/nvme.sh", again]).stdout


def next_packet_number(guest):
    return int(guest.run("ip macsec show | awk '/: PN / && !seen++ { print $3 + 0 }'").stdout)


@pytest.mark.parametrize("sleep", SLEEPS)
def test_macsec_goes_on_from_its_packet_number(boot, sleep):
    guests = boot(macsec=True, **options_for(sleep))
    guest = guests[1]
    rping(guests, guest.address, server_rank=1)
    before = next_packet_number(guest)

    sleep(guest)
    assert next_packet_number(guest) >= before > 1
    wait_until_ready(guest)
    rping(guests, guest.address, server_rank=1)


def expect_no_keys(guests, log):
    log.wait_for("reset erased the MACsec keys")
    wait_until_ready(guests[1])
    assert guests[1].run(f"ping -c 1 -W 0.5 {guests[0].address}", check=False).status


def test_failure_after_sleep_does_not_reuse_packet_numbers(boot):
    guests = boot(macsec=True)
    guests.discard()
    suspend(guests[1])
    guests[1].run(f"ping -c 1 {guests[0].address}")
    log = KernelLog(guests[1])
    guests[1].set_property("fault", "fatal")
    expect_no_keys(guests, log)


@pytest.mark.slow
def test_hibernation_image_restores_the_card_but_no_key(boot):
    guests = boot(macsec=True, fresh=True)
    guest = guests[1]
    log = KernelLog(guest)
    guest.run(HIBERNATE_AND_RESTORE)
    expect_no_keys(guests, log)
    assert "the card is stopped" not in log.text()
    for each in guests:
        each.run(f"ip address add 10.81.0.{each.rank + 1}/24 dev eth0")
        wait_for_gid(each, f"10.81.0.{each.rank + 1}", "eth0")
    rping(guests, "10.81.0.1")
