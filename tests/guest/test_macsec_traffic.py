# SPDX-License-Identifier: GPL-2.0-or-later
"""Traffic inside MACsec: between two cards, and against Linux's software MACsec."""

import json
import re
import struct
from ipaddress import IPv4Address

import pytest

from macsec_support import (
    ADDRESSES,
    MACSEC,
    MARKER,
    RPING_MARKER,
    Link,
    frames_in,
    prepare_traffic,
    protected_by,
    rekey,
    statistics,
)
from qhca_launcher.options.guest_options import MACSEC_CIPHERS


def test_traffic_is_hidden_and_counted(boot, tmp_path):
    capture = tmp_path / "wire.pcap"
    guests = boot(pcap=capture, fresh=True)
    prepare_traffic(guests)
    Link(guests).all_traffic()

    # Neighbour discovery must not go on between the capture and the statistics.
    guests.run_all("ip link set macsec0 type macsec encodingsa 3")
    sent, received = (protected_by(guest, capture) for guest in guests)
    secy = statistics(guests[0])
    assert len(sent) > 100
    assert secy["OutPktsEncrypted"] == len(sent)
    assert secy["OutOctetsEncrypted"] == sum(len(f) - 44 for f in sent)
    assert [struct.unpack_from(">I", f, 16)[0] for f in sent] == list(range(1, len(sent) + 1))
    (channel,) = secy["rx_sc"]
    # The peer's first frames may have come before this guest had its keys.
    first = len(received) - channel["InPktsOK"]
    assert 0 <= first < 10
    assert channel["InOctetsDecrypted"] == sum(len(f) - 44 for f in received[first:])

    secrets = [MARKER.encode(), RPING_MARKER.encode()]
    addresses = [IPv4Address(address).packed for address in ADDRESSES]
    for frame in frames_in(capture):
        assert not any(secret in frame for secret in secrets)
        assert frame[12:14] == MACSEC or not any(address in frame for address in addresses)

    # The same search does find a payload that is sent in clear.
    guests.pair("rping -s -C 1", "rping -c -C 1 -a $SERVER")
    assert any(RPING_MARKER.encode() in frame for frame in frames_in(capture))


@pytest.mark.slow
def test_against_software_macsec(boot):
    guests = boot(nic=("qhca", "rxe"), fresh=True)
    prepare_traffic(guests)
    for turn, cipher in enumerate(MACSEC_CIPHERS):
        Link(guests, cipher, "encrypt on replay on window 0").all_traffic(turn % 2)
    for options in ("encrypt off", "encrypt on send_sci off end_station on"):
        Link(guests, "gcm-aes-128", options).rping()


def test_rekeys_lose_nothing(boot, tmp_path):
    capture = tmp_path / "wire.pcap"
    # The rate limit keeps the capture small.
    guests = boot(pcap=capture, fault="rate,mbps=20", fresh=True)
    link = Link(guests, "gcm-aes-128", "encrypt on replay on window 0")
    command = "stdbuf -oL ib_write_bw -F -d $QHCA_DEV -x $GID -t 4 -Q 1 --run_infinitely -D 1"
    _, client = link.start_pair(command, f"{command} $SERVER")
    client.wait_for(r"^ *65536 ")
    for generation in range(1, 11):
        rekey(guests, generation)
    reports = len(re.findall(r"^ *65536 ", client.output, re.MULTILINE))
    client.wait_for(rf"(^ *65536 .*\n){{{reports}}} *65536 +[1-9]")
    assert client.running

    counters = f"/sys/class/infiniband/{guests[1].device}/ports/1/hw_counters"
    lost = guests[1].run(f"cd {counters}; cat retransmitted_packets req_cqe_error")
    assert lost.stdout.split() == ["0", "0"]
    numbers = [frame[14] & 3 for frame in protected_by(guests[1], capture) if len(frame) > 4096]
    turns = [an for an, before in zip(numbers, [None, *numbers], strict=False) if an != before]
    assert turns == [generation % 4 for generation in range(11)]


@pytest.mark.parametrize(
    "options",
    [{"macsec": True}, {"macsec_cipher": "gcm-aes-xpn-256", "nic": ("rxe", "qhca")}],
    ids=["default", "xpn-with-rxe"],
)
def test_launcher_option(boot, tmp_path, options):
    capture = tmp_path / "wire.pcap"
    guests = boot(pcap=capture, fresh=True, **options)
    assert [guest.netdev for guest in guests] == ["macsec0"] * 2
    assert json.loads(guests.run_all("qhca-verify --json --count 20")[0].stdout)["verified"]
    assert {frame[12:14] for frame in frames_in(capture)} == {MACSEC}
