# SPDX-License-Identifier: GPL-2.0-or-later
"""Traffic inside MACsec: between two cards, and against Linux's software MACsec."""

import json
import re
import struct
from ipaddress import IPv4Address

import pytest

from qhca_launcher.options.guest_options import MACSEC_CIPHERS

ADDRESSES = ["10.1.0.1", "10.1.0.2"]
MACSEC = b"\x88\xe5"
MARKER = "a-marker-in-the-payload"
RPING_MARKER = "rdma-ping-"

NVME_TARGET = """
    modprobe brd rd_nr=1 rd_size=4096
    modprobe nvmet-rdma
    mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
    cd /sys/kernel/config/nvmet
    mkdir -p subsystems/sealed/namespaces/1 ports/1
    echo 1 >subsystems/sealed/attr_allow_any_host
    echo -n /dev/ram0 >subsystems/sealed/namespaces/1/device_path
    echo 1 >subsystems/sealed/namespaces/1/enable
    echo rdma >ports/1/addr_trtype
    echo ipv4 >ports/1/addr_adrfam
    echo 4420 >ports/1/addr_trsvcid
"""
NVME_HOST = """
    echo transport=rdma,traddr=$SERVER,trsvcid=4420,nqn=sealed,queue_size=16 >/dev/nvme-fabrics
    until [ -b /dev/nvme0n1 ]; do sleep 0.05; done
    dd if=/tmp/marked of=/dev/nvme0n1 bs=64k oflag=direct status=none
    dd if=/dev/nvme0n1 bs=64k count=4 iflag=direct status=none | cmp - /tmp/marked
    echo 1 >/sys/class/nvme/nvme0/delete_controller
"""
MAKE_MARKED = f"(yes {MARKER} || true) | head -c 256k >/tmp/marked"
FIND_GID = """
    cd /sys/class/infiniband/$QHCA_DEV/ports/1
    for try in {1..200}; do
        for index in {0..7}; do
            { read -r gid <gids/$index && read -r netdev <gid_attrs/ndevs/$index; } 2>/dev/null &&
                [[ $netdev = macsec0 && $gid = *:ffff:0a01:* ]] && echo $index && exit
        done
        sleep 0.05
    done
    exit 1
"""


def mac_of(guest):
    return "52:54:" + IPv4Address(guest.address).packed.hex(":")


def association(rank, cipher="gcm-aes-128", an=0, generation=0):
    """What guest `rank` sends with. An XPN starts just before its low half wraps."""
    key = f"{rank + 1:02x}{generation:02x}" * (int(cipher[-3:]) // 16)
    xpn = f"xpn {2**32 - 20} salt {'5a' * 12} ssci {rank + 1}"
    return f"sa {an} {xpn if 'xpn' in cipher else 'pn 1'} on key {rank:02x} {key}"


def channel_of(peer):
    return f"macsec0 rx port 1 address {mac_of(peer)}"


def protect(guests, cipher="gcm-aes-128", options="encrypt on"):
    """Sets up macsec0 with stock iproute2, and gives its GID index in each guest."""
    started = []
    for guest, peer in zip(guests, reversed(guests), strict=True):
        offloaded = guest.device == "qhca_0"
        # Soft-RoCE moves to macsec0: it receives only on the interface that it was made on.
        script = f"""
            {"" if offloaded else "rdma link delete $QHCA_DEV"}
            [ ! -e /sys/class/net/macsec0 ] || ip link delete macsec0
            ip -batch - <<END
            link add link {guest.netdev} macsec0 type macsec cipher {cipher} {options}
            {"macsec offload macsec0 mac" if offloaded else ""}
            macsec add macsec0 tx {association(guest.rank, cipher)}
            macsec add {channel_of(peer)}
            macsec add {channel_of(peer)} {association(peer.rank, cipher)}
            addr add {ADDRESSES[guest.rank]}/16 dev macsec0
            link set macsec0 up\nEND
            {"" if offloaded else "rdma link add $QHCA_DEV type rxe netdev macsec0"}
        """
        started.append(guest.start(script + FIND_GID))
    return [int(each.wait().stdout) for each in started]


class Link:
    """Two guests, joined by macsec0."""

    def __init__(self, guests, *settings):
        self.guests = guests
        self.gids = protect(guests, *settings)

    def start(self, rank, command, server_rank):
        env = {"GID": self.gids[rank], "SERVER": ADDRESSES[server_rank]}
        return self.guests[rank].start(command, env=env)

    def start_pair(self, server, client, server_rank=0):
        serving = self.start(server_rank, server, server_rank)
        serving.wait_listening()
        return serving, self.start(1 - server_rank, client, server_rank)

    def pair(self, server, client, server_rank=0):
        serving, calling = self.start_pair(server, client, server_rank)
        output = calling.wait().output
        serving.wait()
        return output

    def tool(self, command, server_rank=0):
        return self.pair(command, f"{command} $SERVER", server_rank)

    def rping(self, server_rank=0):
        command = "rping -V -C 10 -S 9000 -a $SERVER"
        output = self.pair(f"{command} -s", f"{command} -c -v | cut -c -40", server_rank)
        assert re.findall(rf"{RPING_MARKER}(\d+)", output) == [str(n) for n in range(10)]

    def nvme(self, target_rank):
        port = "/sys/kernel/config/nvmet/ports/1"
        serve = f"""
            echo $SERVER >{port}/addr_traddr
            ln -s /sys/kernel/config/nvmet/subsystems/sealed {port}/subsystems/sealed
        """
        self.start(target_rank, serve, target_rank).wait()
        self.start(1 - target_rank, NVME_HOST, target_rank).wait()
        self.guests[target_rank].run(["rm", f"{port}/subsystems/sealed"])

    def all_traffic(self, server_rank=0):
        self.rping(server_rank)
        ud = self.tool("ibv_ud_pingpong -d $QHCA_DEV -g $GID -n 20", server_rank)
        assert "20 iters in" in ud
        bandwidth = self.tool("ib_write_bw -F -d $QHCA_DEV -x $GID -n 8", server_rank)
        assert re.search(r"^ *65536 +8 ", bandwidth, re.MULTILINE)
        self.nvme(server_rank)
        self.pair(
            "busybox nc -l -p 5000 -e busybox cat /tmp/marked",
            "cmp /tmp/marked - </dev/tcp/$SERVER/5000",
            server_rank,
        )


def prepare_traffic(guests):
    guests.run_all(f"{MAKE_MARKED}; modprobe nvme-rdma; {NVME_TARGET}")


def frames_in(capture):
    data, at = capture.read_bytes(), 24
    while at + 16 <= len(data):
        (length,) = struct.unpack_from("=I", data, at + 8)
        yield data[at + 16 : at + 16 + length]
        at += 16 + length


def protected_by(guest, capture):
    source = bytes.fromhex(mac_of(guest).replace(":", ""))
    return [frame for frame in frames_in(capture) if frame[6:14] == source + MACSEC]


def statistics(guest):
    (secy,) = json.loads(guest.run("ip -json -s macsec show macsec0").stdout)
    return secy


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


def rekey(guests, generation):
    """Receivers first, and the old SAs stay until their numbers come round again."""
    an = generation % 4
    steps = []
    for guest, peer in zip(guests, reversed(guests), strict=True):
        lines = []
        for side, rank in (("macsec0 tx", guest.rank), (channel_of(peer), peer.rank)):
            if generation >= 4:
                lines += [f"macsec set {side} sa {an} off", f"macsec del {side} sa {an}"]
            lines.append(f"macsec add {side} {association(rank, an=an, generation=generation)}")
        steps.append(guest.start(["ip", "-batch", "-"], stdin="\n".join(lines) + "\n"))
    for step in steps:
        step.wait()
    guests.run_all(["ip", "link", "set", "macsec0", "type", "macsec", "encodingsa", an])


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
