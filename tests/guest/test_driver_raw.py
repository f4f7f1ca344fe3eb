# SPDX-License-Identifier: GPL-2.0-or-later
"""Raw packet QPs, flows and RSS, through libibverbs."""

import pytest

from driver_support import SYSFS, KernelLog, pinned_pages, wait_until_ready
from programs_support import cases_of, counter, eventually


def objects(guest):
    return [counter(guest, f"active_{kind}s") for kind in ("qp", "rq_table", "flow")]


def start_busy_process(guest):
    process = guest.start(["qhca-raw-objects", "--stay"])
    process.wait_for("busy")
    eventually(lambda: objects(guest), [3, 1, 1])
    return process


@pytest.mark.parametrize("command", cases_of("raw-ethernet"))
def test_between_guests(guests, command):
    guests.run_all(command.split())


@pytest.mark.slow
@pytest.mark.parametrize("command", cases_of("raw-ethernet"))
@pytest.mark.parametrize("nic", [("qhca", "mlx5"), ("mlx5", "qhca")], ids="-to-".join)
def test_between_faces(boot, nic, command):
    boot(nic=nic).run_all(command.split())


@pytest.mark.parametrize("command", cases_of("raw-objects"))
def test_in_one_guest(guests, command):
    guests[0].run(command.split())


def test_killed_process_leaves_nothing(guests):
    guest = guests[0]
    log, pinned = KernelLog(guest), pinned_pages(guest)
    process = start_busy_process(guest)
    assert guest.run("rdma resource show qp").stdout.count("RAW_PACKET") == 2
    process.kill()
    eventually(lambda: objects(guest), [1, 0, 0], otherwise="objects are left")
    eventually(lambda: pinned_pages(guest), pinned, otherwise="pages are left pinned")
    assert "the card is stopped" not in log.text(), "the driver has reset the card"


@pytest.mark.slow
@pytest.mark.parametrize(
    "upset", [f"echo 1 >{SYSFS}/device/reset", "rmmod qhca"], ids=["reset", "unload"]
)
def test_device_leaves_under_a_process(guests, upset):
    guest = guests[0]
    pinned = pinned_pages(guest)
    process = start_busy_process(guest)
    guest.run(upset)
    assert "the device has gone" in process.wait().stdout
    eventually(lambda: pinned_pages(guest), pinned, otherwise="pages are left pinned")
    if "rmmod" in upset:
        guests.discard()
    else:
        wait_until_ready(guest)
        start_busy_process(guest).kill()


@pytest.mark.slow
def test_card_without_the_feature_refuses(boot):
    guest = boot(count=1, device_opt=["raw-packet=off"])[0]
    guest.run(["qhca-raw-objects", "--lacking"])
