# SPDX-License-Identifier: GPL-2.0-or-later
"""The driver and the applications survive a card that is made to fail."""

import itertools
import re

import pytest

from programs_support import eventually, verify

TABLES = ("uar", "pd", "xrcd", "qp", "cq", "srq", "mr", "mw", "ah", "dm", "mcast")
DRIVER = "/sys/bus/pci/drivers/qhca"
SLOT = "0000:01:00.0"
CREATING_COMMANDS = (
    *("alloc-uar", "alloc-pd", "alloc-xrcd", "create-ah", "alloc-dm", "create-mr", "replace-mr"),
    *("alloc-mw", "create-cq", "resize-cq", "create-srq", "create-qp", "modify-qp", "attach-mcast"),
)

# The driver itself, and what allocates its two devices for it.
ALLOCATORS = r"\[qhca\]|_ib_alloc_device|alloc_netdev_mqs"


def rows(guest, table):
    return guest.get_property(f"inspect-{table}")["rows"]


def hits_of(guest, spec, command):
    """Runs the command under the fault; how often that hit, and the command's status."""
    guest.set_property("fault", spec)
    try:
        status = guest.run(command, check=False).status
        return rows(guest, "faults")[0]["hits"], status
    finally:
        guest.set_property("clear-fault", "all")


def in_card(guest):
    return {table: len(rows(guest, table)) for table in TABLES}


def in_guest(guest):
    """Pinned pages, interrupts, and the live allocations that the driver has made."""
    report = guest.run(
        "grep -h -e nr_foll_pin -e qhca /proc/vmstat /proc/interrupts; echo;"
        f"grep -hE '^ *[0-9].*({ALLOCATORS})' /sys/kernel/debug/slab/kmalloc-*/alloc_traces || true"
    ).stdout
    acquired, released = map(int, re.findall(r"nr_foll_pin_\w+ (\d+)", report))
    return {
        "pinned": acquired - released,
        "interrupts": report.count("MSI"),
        "allocations": sorted(re.findall(r"^ *(\d+) (\w+)\+", report, re.MULTILINE)),
    }


@pytest.fixture
def tracked_set(boot):
    return boot(count=1, append=["slab_debug=U,kmalloc-*"])


@pytest.fixture
def tracked(tracked_set):
    """A guest whose kernel notes who made each allocation."""
    guest = tracked_set[0]
    guest.run("mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug")
    return guest


def test_leaks_would_be_seen(tracked):
    card, kernel = in_card(tracked), in_guest(tracked)
    holder = tracked.start("exec qhca-survive hold_objects")
    holder.wait_for("ready")
    assert all(count > card[table] for table, count in in_card(tracked).items())
    holding = in_guest(tracked)
    assert holding["pinned"] > kernel["pinned"]
    assert holding["allocations"] != kernel["allocations"]
    assert holding["interrupts"]
    holder.kill()
    eventually(lambda: in_card(tracked), card)


def test_each_creation_can_fail(tracked):
    tracked.run("qhca-survive objects")
    before = in_card(tracked), in_guest(tracked)
    for command in CREATING_COMMANDS:
        for nth in itertools.count(1):
            spec = f"fail-command,command={command},nth={nth}"
            hits, status = hits_of(tracked, spec, "qhca-survive objects")
            assert status == hits, spec
            if not hits:
                break
        assert nth > 1, f"{command} was never tried"
    eventually(lambda: (in_card(tracked), in_guest(tracked)), before)


def test_each_command_of_probe_can_fail(tracked_set, tracked):
    tracked_set.discard()
    unbind = f"[ ! -e {DRIVER}/{SLOT} ] || echo {SLOT} >{DRIVER}/unbind"
    bind = f"echo {SLOT} >{DRIVER}/bind"
    tracked.run(unbind)
    # The RDMA core frees a device some seconds after its removal.
    eventually(lambda: "_ib_alloc_device" in str(in_guest(tracked)), False)
    before = in_card(tracked), in_guest(tracked)
    assert not any(before[0].values())
    for nth in itertools.count(1):
        hits, status = hits_of(tracked, f"fail-command,nth={nth}", bind)
        if not hits:
            break
        tracked.run(unbind)
        assert in_card(tracked) == before[0], nth
    assert status == 0
    assert nth > 10
    tracked.run(unbind)
    eventually(lambda: in_guest(tracked), before[1])


def await_recovery(guest):
    eventually(lambda: rows(guest, "card")[0]["state"], "enabled")
    guest.run(
        f"until grep -qs ffff: /sys/class/infiniband/{guest.device}/ports/1/gids/$QHCA_GID_INDEX"
        f" && grep -qs ACTIVE /sys/class/infiniband/{guest.device}/ports/1/state"
        "; do sleep 0.1; done",
        timeout=30,
    )


@pytest.mark.parametrize("spec", ["fatal", "hang-command,nth=1"])
def test_fatal_error_is_reported_and_recovered(guests, spec):
    guest = guests[0]
    application = guest.start("qhca-survive await_fatal")
    application.wait_for("ready")
    guest.set_property("fault", spec)
    guest.run("ibv_devinfo", check=False)
    application.wait()
    guest.set_property("clear-fault", "all")
    await_recovery(guest)
    verify(guests, "--op write --count 200")
    verify(guests, "--op send --count 200", initiator=1)


def test_same_seed_hits_the_same_packets(guests):
    def victims(seed):
        seen = max((record["serial"] for record in rows(guests[0], "refusals")), default=0)
        guests[0].set_property("fault", f"drop,opcode=write,probability=3%,seed={seed}")
        try:
            guests.run_all(
                "qhca-verify --transport uc --op write-imm --size 64 --count 300 --lossy"
            )
        finally:
            guests[0].set_property("clear-fault", "all")
        return [
            re.search(r"PSN (\w+)", record["text"])[1]
            for record in rows(guests[0], "refusals")
            if record["serial"] > seen and record["reason"] == "injected_fault"
        ]

    first = victims(7)
    assert len(first) > 2
    assert victims(7) == first
    assert victims(8) != first
