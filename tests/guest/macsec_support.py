# SPDX-License-Identifier: GPL-2.0-or-later
"""Joining two guests by MACsec, and reading what they have sent."""

import json
import re
import struct
from ipaddress import IPv4Address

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
        offloaded = not guest.device.startswith("rxe")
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

    def __init__(self, guests, *settings, gids=None):
        """With `gids`, the guests have macsec0 already."""
        self.guests = guests
        self.gids = gids or protect(guests, *settings)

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
        self.rping_perftest_and_tcp(server_rank)
        self.nvme(server_rank)

    def rping_perftest_and_tcp(self, server_rank=0):
        self.rping(server_rank)
        ud = self.tool("ibv_ud_pingpong -d $QHCA_DEV -g $GID -n 20", server_rank)
        assert "20 iters in" in ud
        bandwidth = self.tool("ib_write_bw -F -d $QHCA_DEV -x $GID -n 8", server_rank)
        assert re.search(r"^ *65536 +8 ", bandwidth, re.MULTILINE)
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
