# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel driver: its life, what it reports, and its recovery."""

import json

import pytest

from driver_support import PORT, SYSFS, KernelLog, add_fault, rping, wait_until_ready
from programs_support import counter, eventually, verify
from qhca_launcher.client.card import open_card

PCI_DEVICE = "/sys/bus/pci/devices/0000:01:00.0"
RESTARTED = "the card runs again after a reset"


def ethtool(guest, option):
    lines = guest.run(["ethtool", option, guest.netdev]).stdout.splitlines()
    pairs = (line.split(":", 1) for line in lines)
    return {name.strip(): value.strip() for name, value in pairs}


def rdma(guest, command):
    return json.loads(guest.run(f"rdma -j {command}").stdout)


def test_unload_and_load(guests):
    guests.discard()
    guest = guests[0]
    guest.run("rmmod qhca")
    assert guest.run("ls /sys/class/infiniband").stdout == ""
    assert "qhca" not in guest.run("cat /proc/interrupts /proc/iomem").stdout

    guest.run(f"""
        modprobe qhca
        ip link set $QHCA_NETDEV mtu 4224 up
        ip address add {guest.address}/24 dev $QHCA_NETDEV
    """)
    wait_until_ready(guest)
    rping(guests, guest.address)


def test_identity(guests):
    for guest in guests:
        names = "hca_type node_guid fw_ver ports/1/link_layer ports/1/gid_attrs/types/0"
        values = guest.run(f"cd {SYSFS}; cat {names} device/net/*/address").stdout.splitlines()
        kind, guid, version, link_layer, gid_type, mac = values
        assert (kind, link_layer, gid_type) == ("qhca", "Ethernet", "RoCE v2")

        octets = bytes.fromhex(mac.replace(":", ""))
        eui64 = bytes([octets[0] ^ 2, *octets[1:3], 0xFF, 0xFE, *octets[3:]])
        assert guid.replace(":", "") == eui64.hex()

        info = ethtool(guest, "-i")
        assert (info["driver"], info["firmware-version"]) == ("qhca", version)
        assert info["bus-info"] == "0000:01:00.0"


def test_every_tool_counts_the_same_writes(guests):
    target = guests[1]

    def readings():
        return [
            counter(target, "rx_write_requests"),
            int(ethtool(target, "-S")["rx_write_requests"]),
            rdma(target, "statistic show link qhca_0")[0]["rx_write_requests"],
        ]

    before = readings()
    verify(guests, "--op write --size 100 --count 32")
    assert [new - old for new, old in zip(readings(), before, strict=True)] == [32] * 3

    packets = target.run(f"cat {PORT}/counters/port_rcv_packets").stdout
    assert int(packets) == counter(target, "rx_roce_packets")


def test_rdma_statistic_shows_a_refusal_once_it_happens(boot):
    guest = boot(count=1, device_opt=["max-uars=2"])[0]
    name = "cmd_object_limit"
    assert name not in rdma(guest, "statistic show link qhca_0")[0]

    guest.start("exec ibv_rc_pingpong -g 0").wait_listening()
    assert guest.run("ibv_devinfo", check=False).status
    refusals = rdma(guest, "statistic show link qhca_0")[0][name]
    assert refusals == counter(guest, name) > 0


def test_rdma_resource_agrees_with_the_card(guests):
    guest = guests[0]
    server = guest.start("exec ibv_srq_pingpong -g $QHCA_GID_INDEX -q 3")
    server.wait_listening()

    summary = rdma(guest, "resource show")[0]
    for kind in ("pd", "cq", "qp", "srq"):
        assert summary[kind] == counter(guest, f"active_{kind}s")

    listed = {qp["lqpn"]: qp for qp in rdma(guest, "resource show qp")}
    with open_card(guest.session, guest.rank) as card:
        assert set(listed) == {row["qpn"] for row in card.table("qp")}
    assert (listed.pop(1)["state"], len(listed)) == ("RTS", 3)
    assert {(qp["type"], qp["state"], qp["pid"]) for qp in listed.values()} == {
        ("RC", "INIT", server.pid)
    }


@pytest.mark.parametrize("limit", ["hca_handle=0", "hca_object=3"])
def test_rdma_cgroup_limits(guests, limit):
    def run_under(limits):
        script = f"""
            mkdir -p /run/cgroups
            mountpoint -q /run/cgroups || mount -t cgroup2 none /run/cgroups
            cd /run/cgroups
            echo +rdma >cgroup.subtree_control
            mkdir -p limited
            echo qhca_0 hca_handle=max hca_object=max >limited/rdma.max
            echo qhca_0 {limits} >limited/rdma.max
            echo $$ >limited/cgroup.procs
            qhca-verify --loopback --count 1
        """
        return guests[0].run(script, check=False)

    refused = run_under(limit)
    assert refused.status and "qhca-verify" in refused.stderr
    assert run_under("hca_handle=2 hca_object=50").status == 0
    usage = "cat /run/cgroups/limited/rdma.current"
    eventually(lambda: "qhca_0 hca_handle=0 hca_object=0" in guests[0].run(usage).stdout, True)


def fatal_error(guest):
    add_fault(guest, "fatal")


def refused_destruction(guest):
    add_fault(guest, "fail-command,command=destroy-cq,nth=1")
    guest.run("qhca-verify --loopback --count 1", check=False)


def function_reset(guest):
    guest.run(f"echo 1 >{PCI_DEVICE}/reset")


@pytest.mark.parametrize("upset", [fatal_error, refused_destruction, function_reset])
def test_recovery_keeps_the_interface(guests, upset):
    guest = guests[0]
    interface = "ip -o -4 address show dev $QHCA_NETDEV"
    before = guest.run(interface).stdout
    log = KernelLog(guest)
    looped = counter(guest, "loopback_packets")
    # Once it sends, it polls its CQ and makes no system call that could fail.
    poller = guest.start("exec qhca-verify --loopback --size 64 --seconds 100 --stall 100")
    eventually(lambda: counter(guest, "loopback_packets") > looped)

    upset(guest)
    log.wait_for(RESTARTED)
    assert poller.wait(timeout=20, check=False).status
    wait_until_ready(guest)
    assert guest.run(interface).stdout == before
    rping(guests, guest.address)


@pytest.mark.slow
def test_card_that_hangs_in_each_restart_is_given_up(guests):
    guest = guests[0]
    log = KernelLog(guest)
    # The core makes QP 1 while the device registers, and ignores a failure.
    add_fault(guest, "hang-command,command=create-qp")
    fatal_error(guest)
    log.wait_for("cannot restart the card", seconds=90)
    assert log.text().count("command CREATE_QP timed out") == 5
    assert RESTARTED not in log.text()

    guest.set_property("clear-fault", "all")
    function_reset(guest)
    wait_until_ready(guest)
    rping(guests, guest.address)


@pytest.mark.parametrize("vector", [1, 15], ids=["completion", "ethernet"])
def test_lost_interrupt_is_repaired(guests, vector):
    guest = guests[0]
    before = counter(guest, "injected_fault")
    add_fault(guest, f"lose-interrupt,vector={vector},nth=1")
    guest.run(f"ping -c 1 -W 5 {guests[1].address}")
    rping(guests, guest.address)
    assert counter(guest, "injected_fault") == before + 1
