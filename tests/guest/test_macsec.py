# SPDX-License-Identifier: GPL-2.0-or-later
"""The driver's side of MACsec offload. Each test also reads the wire."""

import struct
from dataclasses import dataclass

import pytest

from driver_support import KernelLog, add_fault, gids, rping, wait_for_gid, wait_until_ready
from programs_support import counter, eventually

SERVER = "10.1.0.1"
ETHERTYPE_MACSEC, ETHERTYPE_IPV4, ETHERTYPE_IPV6 = 0x88E5, 0x0800, 0x86DD
ROCE_PORT = (4791).to_bytes(2, "big")

STEPS = {
    "link": "link add link $QHCA_NETDEV macsec0 type macsec encrypt on",
    "offload": "macsec offload macsec0 mac",
    "tx": "macsec add macsec0 tx sa 0 pn 1 on key 00 $OWN_KEY",
    "channel": "macsec add macsec0 rx port 1 address $PEER_MAC",
    "rx": "macsec add macsec0 rx port 1 address $PEER_MAC sa 0 pn 1 on key 01 $PEER_KEY",
    "address": "address add $ADDRESS/16 dev macsec0",
    "up": "link set macsec0 up",
}
NEXT_SA = [
    "macsec add macsec0 tx sa 1 pn 1 on key 02 $OWN_KEY",
    "macsec add macsec0 rx port 1 address $PEER_MAC sa 1 pn 1 on key 03 $PEER_KEY",
]


@dataclass
class Frame:
    data: bytes

    @property
    def ethertype(self):
        return int.from_bytes(self.data[12:14], "big")

    @property
    def association(self):
        return self.data[14] & 3

    @property
    def is_clear_roce(self):
        port_at = {ETHERTYPE_IPV4: 36, ETHERTYPE_IPV6: 56}.get(self.ethertype)
        return bool(port_at) and self.data[port_at : port_at + 2] == ROCE_PORT


class Link:
    """Two guests, and a capture of the wire between them."""

    def __init__(self, guests, capture):
        self.guests = guests
        self.sent_in_clear = False
        self._capture = capture
        self._macs = [
            result.stdout.strip()
            for result in guests.run_all("cat /sys/class/net/$QHCA_NETDEV/address")
        ]
        dump = {"qom-type": "filter-dump", "id": "macsec", "netdev": "wire", "file": str(capture)}
        guests[0].qmp("object-add", **dump)

    def ip(self, commands, ranks=(0, 1), generation=0, check=True):
        """The status of ip commands, or of those that STEPS names. Each generation has its keys."""
        lines = "\n".join(STEPS.get(command, command) for command in commands)
        started = [
            self.guests[rank].start(
                f"ip -batch - <<END\n{lines}\nEND",
                env={
                    "ADDRESS": f"10.1.0.{rank + 1}",
                    "PEER_MAC": self._macs[1 - rank],
                    "OWN_KEY": f"a{generation}{rank}f" * 8,
                    "PEER_KEY": f"a{generation}{1 - rank}f" * 8,
                },
            )
            for rank in ranks
        ]
        return max(each.wait(check=check).status for each in started)

    def set_up(self, order=tuple(STEPS)):
        self.ip(order)
        self.wait_for_gids("10.1.0", "macsec0")

    def wait_for_gids(self, network, interface):
        for guest in self.guests:
            wait_for_gid(guest, f"{network}.{guest.rank + 1}", interface)

    def frames(self):
        data, at, frames = self._capture.read_bytes(), 24, []
        while at + 16 <= len(data):
            (length,) = struct.unpack_from("=I", data, at + 8)
            frames.append(Frame(data[at + 16 : at + 16 + length]))
            at += 16 + length
        return frames

    def protected_from(self, rank):
        source = bytes.fromhex(self._macs[rank].replace(":", ""))
        return [
            frame
            for frame in self.frames()
            if frame.ethertype == ETHERTYPE_MACSEC and frame.data[6:12] == source
        ]

    def start_traffic(self):
        """An endless rping, once it runs; the client's command."""
        self.guests[0].start(f"exec rping -s -V -a {SERVER}").wait_listening()
        client = self.guests[1].start(f"exec rping -c -V -a {SERVER}")
        self.wait_for_traffic()
        return client

    def start_writes(self):
        """Guest 1 then always has a packet to send, or to resend. rping's client may have none."""
        before = counter(self.guests[0], "rx_write_requests")
        for guest in self.guests:
            index = gids(guest)[f"10.1.0.{guest.rank + 1}", "macsec0"]
            # With the check, it would at times sit idle and wait for the target's credit.
            options = f"--from 1 --size 4K --seconds 600 --no-check --gid-index {index}"
            guest.start(f"exec qhca-verify {options}")
        eventually(lambda: counter(self.guests[0], "rx_write_requests") > before, True)

    def wait_for_traffic(self):
        wanted = counter(self.guests[1], "rx_write_requests") + 3
        eventually(lambda: counter(self.guests[1], "rx_write_requests") > wanted, True)


@pytest.fixture
def link(guests, tmp_path):
    link = Link(guests, tmp_path / "wire.pcap")
    yield link
    guests.run_all("""
        ip link delete top 2>/dev/null || true
        ip link delete macsec0 2>/dev/null || true
        ip address flush dev $QHCA_NETDEV to 10.1.0.0/16
    """)
    guests[0].qmp("object-del", id="macsec")
    leaks = [frame for frame in link.frames() if frame.is_clear_roce or b"rdma-ping" in frame.data]
    assert bool(leaks) == link.sent_in_clear


def test_capture_would_show_clear_traffic(guests, tmp_path):
    link = Link(guests, tmp_path / "wire.pcap")
    rping(guests, guests[0].address)
    guests[0].qmp("object-del", id="macsec")
    assert any(frame.is_clear_roce and b"rdma-ping" in frame.data for frame in link.frames())


@pytest.mark.parametrize(
    "order",
    [
        "link offload tx channel rx address up",
        "link address offload up channel rx tx",
    ],
)
def test_any_order_of_commands(link, order):
    link.set_up(order.split())
    rping(link.guests, SERVER)
    assert link.protected_from(0)


def test_gid_comes_and_goes_with_the_offload(link):
    guest = link.guests[0]
    log = KernelLog(guest)
    link.ip(["link", "address"], ranks=[0])
    log.wait_for("MACsec is not offloaded")
    assert (SERVER, "macsec0") not in gids(guest)

    link.ip(["offload"], ranks=[0])
    wait_for_gid(guest, SERVER, "macsec0")
    link.ip(["macsec offload macsec0 off"], ranks=[0])
    assert (SERVER, "macsec0") not in gids(guest)
    log.wait_for("MACsec offload has ended")

    link.ip(["link", "address"], ranks=[1])
    link.set_up(["offload", "tx", "channel", "rx", "up"])
    rping(link.guests, SERVER)


@pytest.mark.parametrize("setting", ["validate check", "protect off", "icvlen 8"])
def test_setting_that_the_card_lacks(link, setting):
    log = KernelLog(link.guests[0])
    assert link.ip([f"{STEPS['link']} {setting}", "offload"], ranks=[0], check=False)
    assert f"cannot offload MACsec: the card needs {setting.split()[0]}" in log.text()


def test_vlan_above_macsec_is_protected(link):
    link.set_up()
    for rank in (0, 1):
        commands = ["link add link macsec0 name tagged up type vlan id 10"]
        link.ip([*commands, f"address add 10.2.0.{rank + 1}/24 dev tagged"], ranks=[rank])
    # The port's own VLAN of that id must not take the protected frames.
    link.ip(["link add link $QHCA_NETDEV name clear up type vlan id 10"])
    link.wait_for_gids("10.2.0", "tagged")
    rping(link.guests, "10.2.0.1")
    link.ip(["link delete clear"])


ABOVE_MACSEC = {
    "macvlan": ["link add link macsec0 name top up type macvlan"],
    "bridge": ["link add name top up type bridge", "link set macsec0 master top"],
}


def put_above_macsec(link, kind):
    link.set_up()
    link.guests.run_all("echo 1 >/proc/sys/net/ipv4/conf/macsec0/arp_ignore")
    for rank in (0, 1):
        link.ip([*ABOVE_MACSEC[kind], f"address add 10.3.0.{rank + 1}/24 dev top"], ranks=[rank])
    link.wait_for_gids("10.3.0", "top")


@pytest.mark.parametrize("kind", ABOVE_MACSEC)
def test_interface_above_macsec_is_protected(link, kind):
    put_above_macsec(link, kind)
    rping(link.guests, "10.3.0.1")


def test_protected_vlan_that_linux_misreads_has_no_gid(link):
    link.set_up()
    log = KernelLog(link.guests[0])
    stack = [
        "link add link macsec0 name tagged up type vlan id 10",
        "link add link tagged name middle up type macvlan",
        "link add name top up type bridge",
        "link set middle master top",
        "address add 10.3.0.1/24 dev top",
    ]
    link.ip(stack, ranks=[0])
    log.wait_for("10.3.0.1 on top: Linux's RDMA core misreads the VLAN")
    assert ("10.3.0.1", "top") not in gids(link.guests[0])


def test_frames_use_the_encoding_sa(link):
    link.set_up()
    link.ip(NEXT_SA, generation=1)
    client = link.start_traffic()
    assert {frame.association for frame in link.protected_from(1)} == {0}

    link.ip(["link set macsec0 type macsec encodingsa 1"])
    link.wait_for_traffic()
    associations = [frame.association for frame in link.protected_from(1)]
    assert associations == sorted(associations) and associations[-1] == 1
    assert client.running


@pytest.mark.parametrize(
    ("command", "message", "reason"),
    [
        ("macsec set macsec0 tx sa 0 off", "transmit SA 0 is missing or off", "macsec_no_tx_sa"),
        (
            "macsec set macsec0 tx sa 0 pn 4294967290",
            "transmit SA 0 has used up its packet numbers",
            "macsec_pn_exhausted",
        ),
        ("link delete macsec0", "MACsec offload has ended", "gid_gone"),
    ],
    ids=["sa-off", "exhausted", "deleted"],
)
def test_connection_fails_closed(link, command, message, reason):
    guest = link.guests[1]
    link.set_up()
    # A plain twin, to fall back to.
    link.ip(["address add $ADDRESS/32 dev $QHCA_NETDEV"])
    link.start_traffic()
    link.start_writes()
    log, before = KernelLog(guest), counter(guest, reason)
    link.ip([command], ranks=[1])
    log.wait_for(message)
    eventually(lambda: counter(guest, reason) > before, True)


@pytest.mark.parametrize("first", ["plain", "protected"])
def test_twins_connect_protected(link, first):
    def add_plain():
        link.ip(["address add $ADDRESS/16 dev $QHCA_NETDEV"])
        link.wait_for_gids("10.1.0", link.guests[0].netdev)

    for step in (add_plain, link.set_up) if first == "plain" else (link.set_up, add_plain):
        step()
    table = gids(link.guests[0])
    assert (table[SERVER, link.guests[0].netdev] < table[SERVER, "macsec0"]) == (first == "plain")
    rping(link.guests, SERVER)


def expect_only_protected_frames(link, network):
    receiver, sender = link.guests
    mckey = "mckey -m 239.1.2.3 -C 3"
    member = receiver.start(f"exec stdbuf -oL {mckey} -b {network}.1")
    member.wait_for("joined")

    link.sent_in_clear = True
    before = counter(receiver, "group_wrong_secy")
    sender.run(f"{mckey} -s -b {sender.address}")
    eventually(lambda: counter(receiver, "group_wrong_secy") - before, 3)
    assert member.running
    sender.run(f"{mckey} -s -b {network}.2")
    member.wait()


def test_multicast_member_takes_only_protected_frames(link):
    link.set_up()
    expect_only_protected_frames(link, "10.1.0")


def test_multicast_member_on_a_bridge_takes_only_protected_frames(link):
    put_above_macsec(link, "bridge")
    expect_only_protected_frames(link, "10.3.0")


def test_reset_erases_the_keys(link):
    guest = link.guests[0]
    link.set_up()
    log = KernelLog(guest)
    add_fault(guest, "fatal")
    log.wait_for("reset erased the MACsec keys")
    wait_until_ready(guest)
    wait_for_gid(guest, SERVER, "macsec0")

    sent = len(link.protected_from(0))
    assert guest.run("ping -c 1 -W 0.3 10.1.0.2", check=False).status
    assert link.ip(["macsec set macsec0 tx sa 0 on"], ranks=[0], check=False)
    assert len(link.protected_from(0)) == sent

    link.ip([*NEXT_SA, "link set macsec0 type macsec encodingsa 1"], generation=1)
    link.ip(["macsec del macsec0 tx sa 0", "neighbour flush dev macsec0"], ranks=[0])
    rping(link.guests, SERVER)
