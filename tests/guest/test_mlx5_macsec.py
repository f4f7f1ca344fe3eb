# SPDX-License-Identifier: GPL-2.0-or-later
"""MACsec on the mlx5 face, by Linux's own driver. Of our kernels, only one has it."""

import json
import re
import struct
from ipaddress import IPv4Address

import pytest

from driver_support import gids, rping, wait_for_gid
from macsec_support import (
    ADDRESSES,
    FIND_GID,
    MACSEC,
    MAKE_MARKED,
    MARKER,
    RPING_MARKER,
    Link,
    association,
    channel_of,
    frames_in,
    mac_of,
    protected_by,
    rekey,
    statistics,
)
from manual_support import from_manual
from mlx5_support import driver_complaints, left_to_the_card, table
from programs_support import eventually, verify
from qhca_launcher.options.guest_options import MACSEC_CIPHERS
from software_support import counters
from vm_support import add_snapshot_disk, migrate, run_job

pytestmark = pytest.mark.slow

ROCE_PORT = 4791
FCS = 4


@pytest.fixture
def capture(tmp_path):
    return tmp_path / "wire.pcap"


@pytest.fixture
def start(boot, capture):
    def start_guests(peer="mlx5", **options):
        guests = boot(nic=("mlx5", peer), kernel="debug", pcap=capture, fresh=True, **options)
        guests.run_all(MAKE_MARKED)
        return guests

    return start_guests


def port_counters(guest):
    """The driver has these in place of what `ip -s macsec show` asks for."""
    shown = guest.run(f"ethtool -S {guest.netdev}").stdout
    return {name: int(count) for name, count in re.findall(r"macsec_(\w+): (\d+)", shown)}


def refusals(guest, reason):
    return counters(guest).get(reason, 0)


def is_clear_roce(frame):
    frame = frame[:12] + frame[16:] if frame[12:14] == b"\x81\x00" else frame
    udp = {b"\x08\x00": (23, 36), b"\x86\xdd": (20, 56)}.get(frame[12:14])
    return udp and frame[udp[0]] == 17 and struct.unpack_from(">H", frame, udp[1]) == (ROCE_PORT,)


def check_nothing_in_clear(capture):
    frames = list(frames_in(capture))
    assert frames
    assert [frame for frame in frames if is_clear_roce(frame)] == []
    for secret in (MARKER, RPING_MARKER):
        assert [frame for frame in frames if secret.encode() in frame] == []


def follow_the_manual(guests):
    keys = ["a5" * 16, "5a" * 16]
    for guest, peer in zip(guests, reversed(guests), strict=True):
        recipe = from_manual("macsec.md", "$KEY_A").replace("10.1.0.1", ADDRESSES[guest.rank])
        if guest.device.startswith("rxe"):
            recipe = recipe.replace("ip macsec offload macsec0 mac", "rdma link delete $QHCA_DEV")
            recipe += "\nrdma link add $QHCA_DEV type rxe netdev macsec0"
        env = {"KEY_A": keys[guest.rank], "KEY_B": keys[peer.rank], "PEER_MAC": mac_of(peer)}
        guest.run(recipe, env=env | {"DEV": guest.netdev})
    return Link(guests, gids=[int(guest.run(FIND_GID).stdout) for guest in guests])


def octets(frames):
    return sum(len(frame) for frame in frames)


@pytest.mark.parametrize("peer", ["mlx5", "qhca", "rxe"])
def test_traffic_is_hidden_and_counted(start, capture, peer):
    guests = guest, other = start(peer)
    link = follow_the_manual(guests)
    for server_rank in (0, 1):
        link.rping_perftest_and_tcp(server_rank)
    # Neighbour discovery must not go on between the capture and the statistics.
    guests.run_all("ip link set macsec0 down")

    check_nothing_in_clear(capture)
    addresses = [IPv4Address(address).packed for address in ADDRESSES]
    for frame in frames_in(capture):
        assert frame[12:14] == MACSEC or not any(address in frame for address in addresses)
    sent, received = (protected_by(each, capture) for each in guests)
    assert len(sent) > 100
    assert [struct.unpack_from(">I", f, 16)[0] for f in sent] == list(range(1, len(sent) + 1))
    assert port_counters(guest) == {
        "tx_pkts": len(sent),
        "tx_bytes": octets(sent) + FCS * len(sent),
        "rx_pkts": len(received),
        "rx_bytes": octets(received) + FCS * len(received),
    } | {f"{side}_{unit}_drop": 0 for side in ("rx", "tx") for unit in ("pkts", "bytes")}
    rows = {row["kind"]: row["packets"] for row in table(guest, "macsec")}
    assert rows == {"tx-sa": len(sent), "rx-sa": len(received)}
    if peer != "mlx5":
        secy = statistics(other)
        assert secy["OutPktsEncrypted"] == len(received)
        # The first frames came before the peer had its keys.
        assert 0 <= len(sent) - secy["rx_sc"][0]["InPktsOK"] < 10
    # As the manual says, the driver never answers this question.
    assert statistics(guest)["OutPktsEncrypted"] == 0
    assert driver_complaints(guest) == []

    # The same search does find a payload that is sent in clear.
    if peer != "rxe":
        rping(guests, guest.address)
        with pytest.raises(AssertionError):
            check_nothing_in_clear(capture)


def test_each_suite_against_software(start, capture):
    guests = guest, _ = start("rxe")
    for turn, cipher in enumerate(MACSEC_CIPHERS):
        link = Link(guests, cipher, f"encrypt on replay on window {32 << turn}")
        link.rping_perftest_and_tcp(turn % 2)
        if "xpn" in cipher:
            # Both low halves have wrapped, and the driver has followed the events.
            assert all(row["next_pn"] > 2**32 for row in table(guest, "macsec"))
            sas = [row for row in table(guest, "face") if row["kind"] == "MACsec SA"]
            assert [sa["epn_msb"] for sa in sas] == [1, 1]
    Link(guests, "gcm-aes-128", "encrypt on send_sci off end_station on").rping()
    check_nothing_in_clear(capture)
    assert driver_complaints(guest) == []


def put_address_on_the_port(guests):
    """TCP goes by routes, so the port gets none to the peer that is as good as macsec0's."""
    for guest in guests:
        guest.run(f"ip address add {ADDRESSES[guest.rank]}/16 dev {guest.netdev} metric 100")
        wait_for_gid(guest, ADDRESSES[guest.rank], guest.netdev)


@pytest.mark.parametrize("first", ["plain", "protected"])
def test_ten_rekeys_with_one_address_on_both_interfaces(start, capture, first):
    # The rate limit keeps the capture small.
    guests = start(fault="rate,mbps=20")
    if first == "plain":
        put_address_on_the_port(guests)
    link = Link(guests, "gcm-aes-128", "encrypt on replay on window 32")
    if first == "protected":
        put_address_on_the_port(guests)
    link.rping_perftest_and_tcp()
    plain = Link(guests, gids=[gids(each)[ADDRESSES[each.rank], each.netdev] for each in guests])
    assert plain.gids != link.gids
    plain.tool("ib_write_bw -F -d $QHCA_DEV -x $GID -n 8")

    command = "stdbuf -oL ib_write_bw -F -d $QHCA_DEV -x $GID -t 4 -Q 1 --run_infinitely -D 1"
    load = link.start_pair(command, f"{command} $SERVER")
    for generation in range(11):
        if generation:
            rekey(guests, generation)
        reports = len(re.findall(r"^ *65536 ", load[1].output, re.MULTILINE))
        load[1].wait_for(rf"(^ *65536 .*\n){{{reports + 1},}} *65536 +[1-9]")
    assert load[1].running
    for each in load:
        each.kill()
    check_nothing_in_clear(capture)
    numbers = [frame[14] & 3 for frame in protected_by(guests[1], capture) if len(frame) > 4096]
    turns = [an for an, before in zip(numbers, [None, *numbers], strict=False) if an != before]
    assert turns == [generation % 4 for generation in range(11)]
    # The card did have packets to hold back while the driver had no entries.
    assert sum(refusals(each, "macsec_no_rule") for each in guests) > 0
    assert [driver_complaints(each) for each in guests] == [[], []]

    # The port gets its GID back.
    guests.run_all("ip link delete macsec0")
    rping(guests, ADDRESSES[0])


def test_nothing_leaves_without_an_sa(start, capture):
    guests = guest, peer = start()
    link = Link(guests)
    # With no timeout, the connection outlasts the steps below.
    command = "ib_write_bw -F -d $QHCA_DEV -x $GID -s 64 -t 1 -Q 1 -u 20 --run_infinitely -D 1"
    _, client = link.start_pair(f"stdbuf -oL {command}", f"stdbuf -oL {command} $SERVER", 1)
    client.wait_for(r"^ *64 ")
    guest.run("ip macsec set macsec0 tx sa 0 off")
    eventually(lambda: refusals(guest, "macsec_no_rule") > 0)
    assert f"a packet from {ADDRESSES[0]} is lost" in json.dumps(table(guest, "refusals"))

    # The driver makes no object for this SA, and then names one.
    guest.run(f"ip macsec add macsec0 tx {association(0, an=1, generation=1)}")
    peer.run(f"ip macsec add {channel_of(guest)} {association(0, an=1, generation=1)}")
    guest.run("ip link set macsec0 type macsec encodingsa 1")
    assert guest.run(f"ping -c 1 -W 1 {ADDRESSES[1]}", check=False).status == 1
    assert refusals(guest, "macsec_no_tx_sa") > 0

    guest.run("ip macsec set macsec0 tx sa 0 on; ip link set macsec0 type macsec encodingsa 0")
    link.rping()
    check_nothing_in_clear(capture)


def test_what_linux_leaves_open(start):
    """The manual warns of these. If one fails, Linux has improved."""
    guests = guest, _ = start()
    for each, address in zip(guests, ADDRESSES, strict=True):
        each.run(f"""
            ip link add link {each.netdev} macsec0 up type macsec encrypt on offload mac
            ip address add {address}/16 dev macsec0
            ip link add link macsec0 vlan5 up type vlan id 5
        """)
        each.run(FIND_GID)

    def protected():
        return [row["gid"] for row in table(guest, "gid") if row.get("needs_macsec")]

    assert protected() == []
    guest.run(f"ip macsec add macsec0 tx {association(0)}; ip address add 10.5.0.1/16 dev vlan5")
    wait_for_gid(guest, "10.5.0.1", "vlan5")
    assert ADDRESSES[0] in str(protected())
    assert "10.5.0.1" not in str(protected())


def test_replayed_frames_are_refused_after_off_and_on(start, capture):
    guests = guest, peer = start("rxe")
    Link(guests, "gcm-aes-128", "encrypt on replay on window 32")
    peer.run(f"ping -q -c 100 -i 0.002 {ADDRESSES[0]}")
    guest.run(f"ip macsec set {channel_of(peer)} sa 0 off")
    guest.run(f"ip macsec set {channel_of(peer)} sa 0 on")
    peer.run("ip macsec set macsec0 tx sa 0 pn 1")
    assert peer.run(f"ping -c 1 -W 1 {ADDRESSES[0]}", check=False).status == 1
    assert refusals(guest, "macsec_replayed") > 0
    eventually(lambda: refusals(guest, "macsec_replayed") == port_counters(guest)["rx_pkts_drop"])
    peer.run(f"ip macsec set macsec0 tx sa 0 pn 1000; ping -c 1 {ADDRESSES[0]}")


def test_above_a_vlan(start, capture):
    guests = guest, _ = start("rxe")
    for each, peer in zip(guests, reversed(guests), strict=True):
        offload = "offload mac" if each is guest else ""
        each.run(f"""
            ip link add link {each.netdev} vlan5 up type vlan id 5
            ip link add link vlan5 macsec0 type macsec encrypt on {offload}
            ip macsec add macsec0 tx {association(each.rank)}
            ip macsec add {channel_of(peer)}
            ip macsec add {channel_of(peer)} {association(peer.rank)}
            ip address add {ADDRESSES[each.rank]}/16 dev macsec0
            ip link set macsec0 up
        """)
    guests[1].run("rdma link delete $QHCA_DEV; rdma link add $QHCA_DEV type rxe netdev macsec0")
    Link(guests, gids=[int(each.run(FIND_GID).stdout) for each in guests]).rping_perftest_and_tcp()
    check_nothing_in_clear(capture)
    assert sum(frame[12:18] == b"\x81\x00\x00\x05" + MACSEC for frame in frames_in(capture)) > 100


@pytest.mark.parametrize(
    "options",
    [{"macsec": True}, {"macsec_cipher": "gcm-aes-xpn-256", "peer": "qhca"}],
    ids=["default", "xpn-with-native"],
)
def test_launcher_option(start, capture, options):
    guests = start(**options)
    assert [guest.netdev for guest in guests] == ["macsec0"] * 2
    verify(guests, "--count 20")
    assert {frame[12:14] for frame in frames_in(capture)} == {MACSEC}


def test_migration_keeps_keys_and_a_snapshot_spends_them(boot, tmp_path):
    guests = guest, peer = boot(nic="mlx5", kernel="debug", macsec=True, fresh=True)
    verify(guests, "--count 20")
    migrate(guest)
    verify(guests, "--count 20")

    snapshot = add_snapshot_disk(guest, tmp_path / "snapshots.qcow2")
    run_job(guest, "snapshot-save", **snapshot)
    run_job(guest, "snapshot-load", **snapshot)
    assert guest.run(["ping", "-c1", "-W1", peer.address], check=False).status == 1
    assert refusals(guest, "macsec_pn_exhausted") > 1
    on_the_peer, *on_the_guest = from_manual("migration.md", "$NEW_KEY").splitlines()
    env = {"RESTORED_MAC": mac_of(guest), "NEW_KEY": "5a" * 16}
    peer.run(on_the_peer, env=env)
    guest.run("\n".join(on_the_guest), env=env)
    verify(guests, "--count 20")


def test_retiring_an_sa_and_unloading(start, capture):
    guests = guest, peer = start()
    link = Link(guests)
    rekey(guests, 1)
    # With this SA, Linux deletes its entries for all RoCE that arrives.
    guest.run(f"ip macsec set {channel_of(peer)} sa 0 off; ip macsec del {channel_of(peer)} sa 0")
    link.rping()
    check_nothing_in_clear(capture)
    peer.run("ip link delete macsec0; modprobe -r mlx5_ib mlx5_core")
    assert (table(peer, "macsec"), left_to_the_card(peer)) == ([], [])
