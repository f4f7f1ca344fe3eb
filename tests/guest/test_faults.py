# SPDX-License-Identifier: GPL-2.0-or-later
"""The driver and the applications survive a card that is made to fail."""

import itertools
import re

import pytest

from driver_support import KernelLog, pinned_pages, rping
from harness import TEST_KERNEL
from mlx5_support import FUNCTION, health, is_mlx5, left_to_the_card
from programs_support import eventually, verify
from software_support import counters, on_both_faces, on_mlx5_too_if_slow
from vm_support import (
    FUNCTION_LEVEL_RESET,
    RECOVERY_SECONDS,
    configure_new_interface,
    recovery,
    users_objects,
)

DRIVERS = {"qhca": "qhca", "mlx5": "mlx5_core"}
CREATING_COMMANDS = {
    "qhca": (
        "alloc-uar alloc-pd alloc-xrcd create-ah alloc-dm create-mr replace-mr alloc-mw create-cq"
        " resize-cq create-srq create-qp modify-qp attach-mcast create-rq-table create-flow"
    ),
    "mlx5": (
        "alloc-uar alloc-pd alloc-xrcd alloc-memic create-mkey create-cq modify-cq create-rmp"
        " create-xrc-srq create-qp rst2init-qp init2rtr-qp rtr2rts-qp attach-to-mcg"
        " create-tis create-sq create-rq create-rqt create-tir create-flow-table"
        " create-flow-group set-flow-table-entry"
    ),
}

# The native driver itself, and what allocates its two devices for it.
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


def in_guest(guest):
    """Pinned pages, interrupts, and the live allocations that the driver has made."""
    if TEST_KERNEL.is_checked:
        # KASAN keeps freed objects from their cache for a while, where they would count as live.
        guest.run("echo 1 | tee /sys/kernel/slab/kmalloc-*/shrink")
    report = guest.run(
        "grep -h -e qhca -e mlx5 /proc/interrupts || true;"
        f"grep -hE '^ *[0-9].*({ALLOCATORS})' /sys/kernel/debug/slab/kmalloc-*/alloc_traces || true"
    ).stdout
    return {
        "pinned": pinned_pages(guest),
        "interrupts": report.count("MSI"),
        "allocations": sorted(re.findall(r"^ *(\d+) (\w+)\+", report, re.MULTILINE)),
    }


@pytest.fixture
def guests(boot, face):
    return boot(nic=face)


@pytest.fixture
def properties():
    return []


@pytest.fixture
def tracked_set(boot, face, properties):
    return boot(count=1, nic=face, device_opt=properties, append=["slab_debug=U,kmalloc-*"])


@pytest.fixture
def tracked(tracked_set):
    """A guest whose kernel notes who made each allocation."""
    guest = tracked_set[0]
    guest.run("mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug")
    return guest


@on_mlx5_too_if_slow
def test_leaks_would_be_seen(tracked):
    tracked.run("qhca-survive objects")  # the mlx5 driver makes some of its own at first use
    card, kernel = users_objects(tracked), in_guest(tracked)
    holder = tracked.start("exec qhca-survive hold_objects")
    holder.wait_for("ready")
    assert all(count > card[table] for table, count in users_objects(tracked).items())
    holding = in_guest(tracked)
    assert holding["pinned"] > kernel["pinned"]
    assert is_mlx5(tracked) or holding["allocations"] != kernel["allocations"]
    assert holding["interrupts"]
    holder.kill()
    eventually(lambda: users_objects(tracked), card)


@on_mlx5_too_if_slow
def test_each_creation_can_fail(tracked, face):
    tracked.run("qhca-survive objects")
    before = users_objects(tracked), in_guest(tracked)
    for command in CREATING_COMMANDS[face].split():
        for nth in itertools.count(1):
            spec = f"fail-command,command={command},nth={nth}"
            hits, status = hits_of(tracked, spec, "qhca-survive objects")
            assert status == hits, spec
            if not hits:
                break
        assert nth > 1, f"{command} was never tried"
    eventually(lambda: (users_objects(tracked), in_guest(tracked)), before)


@pytest.mark.parametrize(
    ("face", "properties"),
    [
        pytest.param("qhca", [], id="qhca"),
        # Linux 6.12 crashes if it can make only some of the flow groups for aRFS.
        pytest.param("mlx5", ["raw-packet=off"], id="mlx5", marks=pytest.mark.slow),
    ],
)
def test_each_command_of_probe_can_fail(tracked_set, tracked, face):
    tracked_set.discard()
    driver = f"/sys/bus/pci/drivers/{DRIVERS[face]}"
    unbind = f"[ ! -e {driver}/{FUNCTION} ] || echo {FUNCTION} >{driver}/unbind"
    bind = f"echo {FUNCTION} >{driver}/bind"
    tracked.run(unbind)
    # A device and its GIDs are freed some seconds after their removal.
    eventually(lambda: re.findall("_ib_alloc_device|qhca_", str(in_guest(tracked))), [])
    before = users_objects(tracked), in_guest(tracked)
    assert not any(before[0].values())
    # Linux's mlx5 drivers send too many to try each.
    stride = 5 if face == "mlx5" else 1
    for nth in itertools.count(1, stride):
        hits, status = hits_of(tracked, f"fail-command,nth={nth}", bind)
        if not hits:
            break
        tracked.run(unbind)
        assert users_objects(tracked) == before[0], nth
        assert left_to_the_card(tracked) == [], nth
    assert status == 0
    assert nth > 10 * stride
    tracked.run(unbind)
    eventually(lambda: in_guest(tracked), before[1])


@on_both_faces
@pytest.mark.parametrize(
    ("spec", "evidence"),
    [
        ("drop,nth=5", "retransmitted_packets"),
        ("corrupt,nth=5", "retransmitted_packets"),
        ("duplicate,dir=rx,nth=5", "duplicate_request"),
        ("reorder,opcode=send-middle,nth=5", "packet_seq_err"),
        ("delay,opcode=send-middle,ms=20,nth=5", "packet_seq_err"),
        ("mark", "rp_cnp_handled"),
        ("rate,mbps=50", "tx_roce_packets"),
        ("rnr,count=3", "out_of_buffer"),
        ("flap,nth=5,ms=50", "link_downed"),
    ],
)
def test_transfer_survives(guests, spec, evidence):
    guest = guests[0]
    initiator = int(spec.startswith("rnr") or "dir=rx" in spec)
    before = counters(guest).get(evidence, 0)
    guest.set_property("fault", spec)
    try:
        verify(guests, "--op send --size 32K --count 16 --events", initiator)
        assert rows(guest, "faults")[0]["hits"]
    finally:
        guest.set_property("clear-fault", "all")
    assert counters(guest)[evidence] > before


@on_both_faces
@pytest.mark.parametrize(
    ("spec", "sign"),
    [
        ("fail-wqe,nth=1,status=rnr-retry-exc-err", "RNR retry counter exceeded (vendor_err 24)"),
        ("fail-command,command=create-qp", "(errno: Input/output error)"),
    ],
)
def test_program_gets_the_error(guests, spec, sign):
    guests[0].set_property("fault", spec)
    result = guests[0].run("qhca-mistakes range", check=False)
    guests[0].set_property("clear-fault", "all")
    assert sign in result.output


@on_both_faces
def test_program_hears_of_an_overrun(guests):
    assert hits_of(guests[0], "cq-overrun,nth=1", "qhca-survive await_overrun") == (1, 0)


@pytest.mark.parametrize(
    ("face", "spec"),
    [
        ("qhca", "fatal"),
        ("qhca", "hang-command,nth=1"),
        pytest.param("mlx5", "fatal", marks=pytest.mark.slow),
    ],
)
def test_fatal_error_is_reported_and_recovered(guests, spec):
    guest = guests[0]
    application = guest.start("qhca-survive await_fatal")
    application.wait_for("ready")
    with recovery(guest):
        guest.set_property("fault", spec)
        guest.run("ibv_devinfo", check=False)
        application.wait()
        guest.set_property("clear-fault", "all")
    verify(guests, "--op write --count 200")
    verify(guests, "--op send --count 200", initiator=1)


def summary(report):
    return report["state"], report["error"], report["recover"]


@pytest.mark.slow
def test_devlink_shows_each_fatal_error(boot):
    guests = guest, _ = boot(nic="mlx5", fresh=True)
    reporter = f"pci/{FUNCTION} reporter fw_fatal"
    assert summary(health(guest)) == ("healthy", 0, 0)
    assert health(guest)["grace_period"] == 30_000
    guest.set_property("fault", "fatal")
    eventually(lambda: summary(health(guest)), ("healthy", 1, 1), seconds=RECOVERY_SECONDS)
    assert "firmware internal error" in guest.run("dmesg").stdout
    configure_new_interface(guest)
    verify(guests, "--op read --count 50")

    # Within its grace period, the driver leaves the second recovery to the user.
    guest.run(f"devlink health set {reporter} grace_period 3600000")
    guest.set_property("fault", "fatal")
    eventually(lambda: summary(health(guest)), ("error", 2, 1))
    eventually(lambda: guest.run("ls /sys/class/infiniband").stdout, "")
    guest.run(f"devlink health recover {reporter}")
    assert summary(health(guest)) == ("healthy", 2, 2)
    configure_new_interface(guest)
    verify(guests, "--op read --count 50")


@pytest.mark.slow
@pytest.mark.parametrize("face", ["mlx5"])
@pytest.mark.parametrize("way_out", ["reset", "fatal"])
def test_mlx5_driver_reports_hung_commands_and_waits(guests, way_out):
    guest = guests[0]
    log = KernelLog(guest)
    with recovery(guest):
        guest.set_property("fault", "hang-command,command=alloc-pd,nth=1")
        waiting = guest.start("qhca-survive objects")
        log.wait_for("device's health compromised", seconds=40)
        eventually(lambda: health(guest, "fw")["state"], "error")
        assert waiting.running
        assert rows(guest, "card")[0]["state"] == "hung"
        if way_out == "reset":
            guest.run(FUNCTION_LEVEL_RESET)
        else:
            guest.set_property("fault", "fatal")
        assert waiting.wait(timeout=30, check=False).status == 1
    guest.set_property("clear-fault", "all")
    verify(guests, "--op write --count 50")


@pytest.mark.slow
@pytest.mark.parametrize("face", ["mlx5"])
def test_lost_interrupt_stops_its_vector(guests):
    guest, peer = guests
    ping = f"ping -c 3 -i 0.2 -w 1 {peer.address}"
    assert hits_of(guest, "lose-interrupt,vector=1,nth=1", ping) == (1, 1)
    with recovery(guest):
        guest.run(FUNCTION_LEVEL_RESET)
    guest.run(f"ping -c 1 {peer.address}")


@on_both_faces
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


# What the drivers keep for themselves in a guest with one CPU, and a little more.
SMALL_MLX5 = {
    "max-uars": 4,
    "max-pds": 8,
    "max-xrcds": 2,
    "max-qps": 32,
    "max-cqs": 32,
    "max-srqs": 2,
    "max-mrs": 64,
    "max-mws": 4,
    "max-wrs": 1024,
    "max-cqes": 1024,
    "max-message-size": 65536,
    "max-gids": 2,
    "max-mcast-groups": 4,
    "max-mcast-qps": 3,
    "dm-kib": 64,
}


def device_attributes(guest):
    return dict(re.findall(r"^\s+(\w+):\s+(\S+)", guest.run("ibv_devinfo -v").stdout, re.M))


@pytest.mark.slow
def test_mlx5_driver_sees_the_limits(boot):
    guests = boot(nic="mlx5", device_opt=[f"{name}={n}" for name, n in SMALL_MLX5.items()])
    seen = device_attributes(guests[0])
    wanted = {
        "max_pd": "8",
        "max_qp": "32",
        "max_cq": "32",
        "max_srq": "2",
        "max_mr": "64",
        "max_srq_wr": "1023",
        "max_cqe": "1023",
        "max_msg_sz": "0x10000",
        "gid_tbl_len": "2",
        "max_mcast_grp": "4",
        "max_mcast_qp_attach": "3",
    }
    assert {name: seen[name] for name in wanted} == wanted
    rping(guests, guests[0].address)
    for kind in ("qp", "cq", "mr"):
        guests[0].run(f"qhca-limits every_{kind}")


@pytest.mark.slow
def test_mlx5_driver_sees_what_is_off(boot):
    signs = ("MEM_WINDOW", "ODP_SUPPORT", "ATOMIC_HCA", "max_cq_count", "available device memory")
    shown = boot(nic="mlx5")[0].run("ibv_devinfo -v").stdout
    assert [sign for sign in signs if sign not in shown] == []

    features = "windows odp atomics cq-moderation dm uc resize cq-ignore-overrun global-rkey"
    guests = boot(nic="mlx5", device_opt=[f"{name}=off" for name in features.split()])
    shown = guests[0].run("ibv_devinfo -v").stdout
    assert [sign for sign in signs if sign in shown] == []
    rping(guests, guests[0].address)
    # The driver does not look at this capability, so it is the card that refuses.
    assert "Couldn't create QP" in guests[0].run("ibv_uc_pingpong -g 1", check=False).stderr
    assert rows(guests[0], "refusals")[-1]["reason"] == "feature_disabled"
