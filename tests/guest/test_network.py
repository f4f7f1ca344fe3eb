# SPDX-License-Identifier: GPL-2.0-or-later
"""The Ethernet interface, and how GIDs and the port follow it."""

import subprocess

import pytest

from driver_support import KernelLog, gids, port_state, rping, wait_for_gid, wait_until_ready
from programs_support import counter, eventually

MTU = 4224

TCP_SERVER = """
import hashlib, socket
connection, _ = socket.create_server(("", 7000)).accept()
print(hashlib.file_digest(connection.makefile("rb"), "md5").hexdigest())
"""


@pytest.fixture
def restored(guests):
    """Guests that get their MTU back, and lose the interfaces of group 7."""
    yield guests
    guests.run_all(f"""
        ip link set $QHCA_NETDEV mtu {MTU}
        ip link delete group 7 2>/dev/null || true
    """)


def active_mtu(guest):
    return int(guest.run("ibv_devinfo | awk '/active_mtu/ { print $2 }'").stdout)


def link_local(guest):
    return next(address for address, _ in gids(guest) if address.startswith("fe80"))


def test_jumbo_frames(restored):
    server, client = restored
    restored.run_all("ip link set $QHCA_NETDEV mtu 9216")
    client.run(f"ping -c 2 -i 0.1 -M do -s {9216 - 28} {server.address}")
    assert client.run("ip link set $QHCA_NETDEV mtu 9217", check=False).status

    received, sent = restored.pair(
        ["python3", "-S", "-c", TCP_SERVER],
        "cd /tmp; head -c 4M /dev/urandom >sent; cat sent >/dev/tcp/$SERVER/7000; md5sum sent",
    )
    assert received.stdout.split()[0] == sent.stdout.split()[0]
    names, values = server.run("grep ^Tcp: /proc/net/snmp").stdout.splitlines()
    assert dict(zip(names.split(), values.split(), strict=True))["InCsumErrors"] == "0"


def test_rdma_mtu_follows_the_interface(restored):
    for mtu, expected in [(4192, 4096), (4191, 2048), (1500, 1024)]:
        restored.run_all(f"ip link set $QHCA_NETDEV mtu {mtu}")
        assert active_mtu(restored[0]) == expected
    rping(restored, restored[0].address)


def test_link_local_ipv6(guests):
    rping(guests, f"{link_local(guests[0])}%$QHCA_NETDEV")


def test_gids_follow_addresses(guests):
    guest = guests[0]
    for each in guests:
        each.run(f"ip address add fd00::{each.rank + 1}/64 dev $QHCA_NETDEV nodad")
        wait_for_gid(each, f"fd00::{each.rank + 1}", each.netdev)
    rping(guests, "fd00::1")

    for each in guests:
        each.run(f"ip address delete fd00::{each.rank + 1}/64 dev $QHCA_NETDEV")
    wait_for_gid(guest, "fd00::1", guest.netdev, present=False)


def test_new_mac_address(guests):
    guests.discard()
    guests[0].run("ip link set $QHCA_NETDEV address 02:00:00:00:00:77")
    wait_for_gid(guests[0], "fe80::ff:fe00:77", guests[0].netdev)
    wait_until_ready(guests[0])
    guests[1].run("ip neighbour flush dev $QHCA_NETDEV")
    rping(guests, guests[0].address)


@pytest.mark.parametrize("how", ["cable", "interface"])
def test_link_down_and_up(guests, how):
    guest = guests[0]

    def set_link(up):
        if how == "cable":
            guest.qmp("set_link", name="nic", up=up)
        else:
            guest.run(f"ip link set $QHCA_NETDEV {'up' if up else 'down'}")

    events = guest.start("exec stdbuf -oL ibv_asyncwatch")
    events.wait_for("async event FD")
    set_link(False)
    events.wait_for("IBV_EVENT_PORT_ERR")
    assert port_state(guest) == "DOWN"
    assert guests[1].run(f"ping -c 1 -W 0.3 {guest.address}", check=False).status

    set_link(True)
    events.wait_for("IBV_EVENT_PORT_ACTIVE")
    wait_until_ready(guest)
    guests[1].run("ip neighbour flush dev $QHCA_NETDEV")
    rping(guests, guest.address)


def test_promiscuous_mode(guests):
    listener, sender = guests
    sender.run("ip neighbour replace 10.77.0.99 lladdr 02:00:00:00:00:99 dev $QHCA_NETDEV")

    def frames_filtered():
        before = counter(listener, "wrong_mac")
        sender.run("ping -c 1 -W 0.1 10.77.0.99", check=False)
        # The answer to this one shows that the first has arrived.
        sender.run(f"ping -c 1 {listener.address}")
        return counter(listener, "wrong_mac") - before

    listener.run("ip link set $QHCA_NETDEV promisc on")
    assert frames_filtered() == 0
    listener.run("ip link set $QHCA_NETDEV promisc off")
    assert frames_filtered() == 1


def test_macvlan_in_another_namespace(restored):
    server, client = restored
    client.run("""
        ip netns add box
        ip link add link $QHCA_NETDEV name inner group 7 type macvlan
        ip link set inner netns box
        ip -n box address add 10.77.0.50/24 dev inner
        ip -n box link set inner up
    """)
    inside = "nsenter --net=/run/netns/box"
    table = "/sys/class/infiniband/qhca_0/ports/1/gids"
    eventually(
        lambda: (
            client.run(f"ip netns exec box grep -rqs ffff:0a4d:0032 {table}", check=False).status
        ),
        0,
    )
    command = "rping -V -C 3 -a $SERVER"
    _, result = restored.pair(f"{command} -s", f"{inside} {command} -c -v")
    assert result.stdout.count("ping data") == 3
    assert "10.77.0.50" in server.run("ip neighbour").stdout
    client.run("ip -n box link delete inner; ip netns delete box")


@pytest.mark.parametrize(
    ("links", "cause"),
    [
        (["link $QHCA_NETDEV name top group 7 type vlan id 5 proto 802.1ad"], "only 802.1Q"),
        (
            [
                "link $QHCA_NETDEV name outer group 7 type vlan id 5",
                "link outer name top group 7 type vlan id 6",
            ],
            "only one VLAN tag",
        ),
        (["name top group 7 type vxlan id 5 dstport 4789 dev $QHCA_NETDEV"], "only VLAN, macvlan"),
    ],
    ids=["802.1ad", "two-tags", "vxlan"],
)
def test_stack_that_the_card_cannot_reproduce(restored, links, cause):
    guest = restored[0]
    log = KernelLog(guest)
    guest.run("\n".join(f"ip link add {link}" for link in links))
    guest.run("ip address add 10.79.0.1/24 dev top")
    log.wait_for("no GID for ::ffff:10.79.0.1 on top")
    assert cause in log.text()
    assert ("10.79.0.1", "top") not in gids(guest)


def test_header_fields_on_the_wire(restored, tmp_path):
    capture = tmp_path / "wire.pcap"
    for guest in restored:
        guest.run(f"""
            ip link add link $QHCA_NETDEV name tagged group 7 type vlan id 33
            ip address add 10.78.0.{guest.rank + 1}/24 dev tagged
            ip link set tagged up
            ip route change 10.78.0.0/24 dev tagged hoplimit 9
        """)
        wait_for_gid(guest, f"10.78.0.{guest.rank + 1}", "tagged")

    dump = {"qom-type": "filter-dump", "id": "fields", "netdev": "wire", "file": str(capture)}
    restored[0].qmp("object-add", **dump)
    perftest = "ib_write_bw -R -T 104 -s 64 -n 5 -F"
    restored.pair(perftest, f"{perftest} 10.78.0.1")
    restored[0].qmp("object-del", id="fields")

    write_only = "infiniband.bth.opcode == 10"
    command = ["tshark", "-r", capture, "-Y", write_only, "-T", "fields"]
    command += ["-e", "vlan.id", "-e", "ip.dsfield.dscp", "-e", "ip.ttl"]
    lines = subprocess.check_output(command, text=True).splitlines()
    assert {tuple(map(int, line.split())) for line in lines} == {(33, 104 >> 2, 9)}
