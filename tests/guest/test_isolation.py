# SPDX-License-Identifier: GPL-2.0-or-later
"""One process cannot harm another, and leaves nothing behind."""

import json

import pytest

from programs_support import cases_of, counter, eventually
from qhca_launcher.card import open_card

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


@pytest.mark.parametrize("command", cases_of("keys", "rings"))
def test_protection(guests, command):
    guests[0].run(command.split())


def test_neighbour_cannot_touch_another_user(guests):
    figures = json.loads(guests.run_all("qhca-neighbours 2")[0].stdout)
    print(figures)
    assert figures["doorbells"] and figures["wqes"]


def test_uar_is_reused_only_after_its_last_mapping(boot):
    boot(count=1, device_opt=["max-uars=2"])[0].run(["qhca-last-uar"])


def test_rmpp_in_order(guests):
    assert "1048576 bytes verified" in guests.run_all("qhca-rmpp 1M")[1].stdout


def test_rmpp_reordered(boot):
    guests = boot(device_opt="reorder=20")
    before = counter(guests[0], "injected_fault")
    assert "1048576 bytes verified" in guests.run_all("qhca-rmpp 1M")[1].stdout
    assert counter(guests[0], "injected_fault") - before > 100


def test_killed_processes_leave_nothing(guests):
    guest = guests[0]
    objects, pinned = objects_in_card(guest), pinned_pages(guest)
    start_busy_process(guest).kill()
    guest.run(["qhca-sudden-death", "200"], timeout=300)
    eventually(lambda: objects_in_card(guest), objects)
    eventually(lambda: pinned_pages(guest), pinned)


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
