# SPDX-License-Identifier: GPL-2.0-or-later
"""One process cannot harm another, and leaves nothing behind."""

import json

import pytest

from driver_support import KernelLog, gids, wait_for_gid, wait_until_ready
from programs_support import cases_of, counter, eventually
from qhca_launcher.client.card import open_card

OBJECT_TABLES = ("uar", "pd", "xrcd", "qp", "cq", "srq", "mr", "mw", "ah", "dm", "mcast")


def objects_in_card(guest):
    with open_card(guest.session, guest.rank) as card:
        return {name: len(card.table(name)) for name in OBJECT_TABLES}


def pinned_pages(guest):
    counts = dict(line.split() for line in guest.run(["cat", "/proc/vmstat"]).stdout.splitlines())
    return int(counts["nr_foll_pin_acquired"]) - int(counts["nr_foll_pin_released"])


def start_busy_process(guest):
    """Also shows that the tables and the count of pinned pages see such a process."""
    objects, pinned = objects_in_card(guest), pinned_pages(guest)
    process = guest.start(["qhca-sudden-death", "--stay"])
    process.wait_for("busy")
    assert all(count > objects[name] for name, count in objects_in_card(guest).items())
    assert pinned_pages(guest) > pinned
    return process


@pytest.fixture
def guest(guests):
    """Guest 0. A reset of its card would harm all its users, and hide any leak."""
    log = KernelLog(guests[0])
    yield guests[0]
    assert "the card is stopped" not in log.text(), "the driver has reset the card"


@pytest.mark.parametrize("command", cases_of("contexts", "keys", "regions", "requests", "rings"))
def test_protection(guest, command):
    guest.run(command.split())


@pytest.mark.parametrize("command", cases_of("greed"))
def test_context_takes_only_its_share(boot, command):
    limits = ["context-memory-mib=1", "max-uars=8", "max-mcast-groups=4", "max-mcast-qps=2"]
    boot(count=1, device_opt=limits)[0].run(command.split())


@pytest.mark.usefixtures("guest")
def test_neighbour_cannot_touch_another_user(guests):
    figures = json.loads(guests.run_all("qhca-neighbours 2")[0].stdout)
    print(figures)
    assert figures["doorbells"] and figures["wqes"]


def test_uar_is_reused_only_after_its_last_mapping(boot):
    boot(count=1, device_opt=["max-uars=2"])[0].run(["qhca-last-uar"])


def test_reset_takes_the_doorbell_page_away(guests):
    guests[0].run(["qhca-survive", "lose_doorbell_page"])
    wait_until_ready(guests[0])


def test_removed_address_carries_nothing(guests):
    for guest in guests:
        address = f"10.80.0.{guest.rank + 1}"
        guest.run(f"ip address add {address}/24 dev $QHCA_NETDEV")
        wait_for_gid(guest, address, guest.netdev)
    target = guests[1]
    before = counter(target, "rx_write_requests")
    writer, _ = (
        guest.start(
            "exec qhca-verify --no-check --seconds 600 --retries 7 --gid-index $INDEX",
            env={"INDEX": gids(guest)[f"10.80.0.{guest.rank + 1}", guest.netdev]},
        )
        for guest in guests
    )
    eventually(lambda: counter(target, "rx_write_requests") > before, True)
    target.run("ip address delete 10.80.0.2/24 dev $QHCA_NETDEV")
    assert "transport retry counter exceeded" in writer.wait(timeout=30, check=False).stderr
    guests[0].run("ip address delete 10.80.0.1/24 dev $QHCA_NETDEV")


def test_rmpp_in_order(guests):
    assert "1048576 bytes verified" in guests.run_all("qhca-rmpp 1M")[1].stdout


def test_rmpp_reordered(boot):
    guests = boot(device_opt="reorder=20")
    before = counter(guests[0], "injected_fault")
    assert "1048576 bytes verified" in guests.run_all("qhca-rmpp 1M")[1].stdout
    assert counter(guests[0], "injected_fault") - before > 100


def test_killed_processes_leave_nothing(guest):
    objects, pinned = objects_in_card(guest), pinned_pages(guest)
    start_busy_process(guest).kill()
    guest.run(["qhca-sudden-death", "200"], timeout=300)
    eventually(lambda: objects_in_card(guest), objects, otherwise="objects are left")
    eventually(lambda: pinned_pages(guest), pinned, otherwise="pages are left pinned")


def test_unloading_with_contexts_open_leaves_nothing(guests):
    guests.discard()
    guest = guests[0]
    pinned = pinned_pages(guest)
    processes = [start_busy_process(guest) for _ in range(2)]
    guest.run(["rmmod", "qhca"])
    assert objects_in_card(guest) == dict.fromkeys(OBJECT_TABLES, 0)
    eventually(lambda: pinned_pages(guest), pinned)
    for process in processes:
        assert "the device has gone" in process.wait().stdout
