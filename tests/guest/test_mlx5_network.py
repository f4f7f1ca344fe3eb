# SPDX-License-Identifier: GPL-2.0-or-later
"""The Ethernet side of the mlx5 face, under Linux's mlx5e."""

import pytest

from mlx5_support import DRIVER, FUNCTION, driver_complaints, objects_in_card, table
from programs_support import eventually
from qhca_launcher.builder.kernel import BOOKWORM

MTU = 4224
OPTIONS = {"nic": "mlx5", "cpus": 2}

TCP_SERVER = """
import hashlib, socket
server = socket.create_server(("", 7000), family=socket.AF_INET6, dualstack_ipv6=True)
print(hashlib.file_digest(server.accept()[0].makefile("rb"), "md5").hexdigest())
"""

# Prints the first byte and the length of each datagram.
UDP_SERVER = """
import socket
udp = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
udp.bind(("", 7001))
print("ready", flush=True)
while (data := udp.recv(9999)) != b"end":
    print(f"{data[0]}:{len(data)}" if len(set(data)) == 1 else "mixed")
"""

UDP_SEGMENTS = """
import socket, sys
UDP_SEGMENT = 103
udp = socket.socket(socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET, socket.SOCK_DGRAM)
udp.connect((sys.argv[1], 7001))
udp.setsockopt(socket.SOL_UDP, UDP_SEGMENT, 1001)
udp.send(b"".join(bytes([n]) * 1001 for n in range(20)))
udp.send(b"end")
"""

UDP_FLOWS = """
import socket, sys
for port in range(20000, 20064):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.bind(("", port))
        udp.sendto(b"flow", (sys.argv[1], 9))
"""

# Sends frames of an EtherType that nobody knows, to a MAC address and with any tags.
RAW_FRAMES = """
import os, socket, sys
raw = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
raw.bind((os.environ["QHCA_NETDEV"], 0))
destination, tags = (bytes.fromhex(word.replace(":", "")) for word in sys.argv[1:])
for _ in range(100):
    raw.send(destination + raw.getsockname()[4] + tags + b"\\x88\\xb5" + bytes(100))
"""


def troubles(guests):
    return [(driver_complaints(guest), table(guest, "refusals")) for guest in guests]


@pytest.fixture
def guests(boot):
    """Two channels in each guest. No test may draw a complaint or a refusal."""
    guests = boot(**OPTIONS)
    before = troubles(guests)
    yield guests
    guests.run_all(f"""
        ip link set $QHCA_NETDEV mtu {MTU} promisc off allmulticast off
        ip link delete group 7 2>/dev/null || true
        ip address flush dev $QHCA_NETDEV to fd00::/64
    """)
    assert troubles(guests) == before


def python(script, *arguments):
    return ["python3", "-S", "-c", script, *arguments]


def statistics(guest):
    lines = guest.run("ethtool -S $QHCA_NETDEV").stdout.splitlines()[1:]
    return {name.strip(): int(value) for name, value in (line.split(":") for line in lines)}


def growth(guest, before):
    return {name: value - before.get(name, 0) for name, value in statistics(guest).items()}


def ping(guest, address):
    """Its answer also shows that all earlier frames have arrived."""
    guest.run(f"ping -c 1 -w 10 {address}")


def mac_of(guest):
    return guest.run("cat /sys/class/net/$QHCA_NETDEV/address").stdout.strip()


def server_address(guests, version):
    if version == 4:
        return guests[0].address
    guests.run_all("ip address add fd00::$((QHCA_RANK + 1))/64 dev $QHCA_NETDEV nodad")
    return "fd00::1"


def transfer(guests, address):
    """Checked TCP from guest 1 to guest 0, which must use both sides' offloads."""
    server, client = guests
    before = [statistics(guest) for guest in guests]
    received, sent = guests.pair(
        python(TCP_SERVER),
        f"cd /tmp; head -c 3M /dev/urandom >sent; cat sent >/dev/tcp/{address}/7000; md5sum sent",
    )
    assert received.stdout.split()[0] == sent.stdout.split()[0]
    assert growth(client, before[1])["tx_tso_packets"] > 0
    assert growth(server, before[0])["rx_csum_complete"] > 0
    for guest in guests:
        assert guest.run("nstat -asz | awk '/CsumErrors|HdrErrors/ && $2'").stdout == ""


@pytest.mark.parametrize("version", [4, 6])
def test_tcp(guests, version):
    transfer(guests, server_address(guests, version))


@pytest.mark.parametrize("version", [4, 6])
def test_udp_segmentation(guests, version):
    server, client = guests
    address = server_address(guests, version)
    ping(client, address)
    receiver = server.start(python(UDP_SERVER))
    receiver.wait_for("ready")
    before = statistics(client)
    client.run(python(UDP_SEGMENTS, address))
    assert receiver.wait().stdout.split()[1:] == [f"{n}:1001" for n in range(20)]
    assert growth(client, before)["tx_tso_packets"] == 1


def test_jumbo_frames(guests):
    server, client = guests
    guests.run_all("ip link set $QHCA_NETDEV mtu 9216")
    before = statistics(server)
    client.run(f"ping -c 2 -i 0.1 -w 10 -M do -s {9216 - 28} {server.address}")
    assert growth(server, before)["rx_8192_to_10239_bytes_phy"] >= 2
    assert client.run("ip link set $QHCA_NETDEV mtu 9217", check=False).status
    transfer(guests, server.address)


@pytest.mark.parametrize(
    ("protocol", "strip"), [("802.1Q", "on"), ("802.1Q", "off"), ("802.1ad", "off")]
)
def test_vlan(guests, protocol, strip):
    guests.run_all(f"""
        ethtool -K $QHCA_NETDEV rxvlan {strip}
        ip link add link $QHCA_NETDEV name tagged group 7 type vlan id 33 proto {protocol}
        ip address add 10.78.0.$((QHCA_RANK + 1))/24 dev tagged
        ip link set tagged up
    """)
    before = statistics(guests[0])
    transfer(guests, "10.78.0.1")
    assert (growth(guests[0], before)["rx_removed_vlan_packets"] > 0) == (strip == "on")
    guests.run_all("ip link delete tagged; ethtool -K $QHCA_NETDEV rxvlan on")


STRANGER = "02:00:00:00:00:99"
GROUP = "01:00:5e:01:02:03"
ADD_LINK = "ip link add link $QHCA_NETDEV name upper up group 7"
DELETE_LINK = "ip link delete group 7"
SET = "ip link set $QHCA_NETDEV"
# mlx5e warns if promiscuous mode meets the stripping of tags.
STRIP = "ethtool -K $QHCA_NETDEV rxvlan"
MEMBERSHIP = f"{GROUP} dev $QHCA_NETDEV"


@pytest.mark.parametrize(
    ("mac", "tags", "admit", "undo"),
    [
        (STRANGER, "", f"{STRIP} off; {SET} promisc on", f"{SET} promisc off; {STRIP} on"),
        (STRANGER, "", f"{ADD_LINK} address {STRANGER} type macvlan", DELETE_LINK),
        (GROUP, "", f"ip maddress add {MEMBERSHIP}", f"ip maddress del {MEMBERSHIP}"),
        (GROUP, "", f"{SET} allmulticast on", f"{SET} allmulticast off"),
        (None, "8100:0021", f"{ADD_LINK} type vlan id 33", DELETE_LINK),
    ],
    ids=["promiscuous", "second-address", "group", "all-groups", "vlan"],
)
def test_flow_tables_filter(guests, mac, tags, admit, undo):
    listener, sender = guests
    send = python(RAW_FRAMES, mac or mac_of(listener), tags)

    def fate():
        """Of the 100 frames, beside which the guests may exchange a few."""
        before = statistics(listener)
        sender.run(send)
        ping(sender, listener.address)
        grown = growth(listener, before)
        return grown["rx_packets"] // 100, grown["rx_steer_missed_packets"] // 100

    assert fate() == (0, 1)
    listener.run(admit)
    eventually(fate, (1, 0))
    listener.run(undo)
    eventually(fate, (0, 1))


def test_service_tag_is_not_taken_for_no_tag(guests):
    listener, sender = guests
    before = statistics(listener)
    sender.run(python(RAW_FRAMES, mac_of(listener), "88a8:0021"))
    ping(sender, listener.address)
    assert growth(listener, before)["rx_steer_missed_packets"] >= 100


def channels(guests):
    """How many frames each channel of guest 0 gets, of 64 UDP flows to port 9 and a few more."""
    server, client = guests
    before = statistics(server)
    client.run(python(UDP_FLOWS, server.address))
    ping(client, server.address)
    grown = growth(server, before)
    return [grown[f"rx{channel}_packets"] for channel in (0, 1)]


@pytest.mark.parametrize("function", ["xor", "toeplitz"])
def test_flows_spread_over_channels(guests, function):
    server, client = guests
    ping(client, server.address)
    key = ":".join(f"{(37 * n + 11) % 256:02x}" for n in range(40))
    # Linux 6.1 refuses what ethtool sends without xfrm.
    rss = "ethtool -X $QHCA_NETDEV xfrm none"
    server.run(f"{rss} hfunc {function} hkey {key} equal 2")
    assert min(channels(guests)) >= 16
    server.run(f"{rss} weight 0 1")
    first, second = channels(guests)
    assert first < 16 and second >= 64
    server.run(f"{rss} default")


def test_ntuple_rules(guests):
    server, client = guests
    rule = "ethtool -N $QHCA_NETDEV flow-type udp4 dst-port 9 loc 1 action"
    ping(client, server.address)
    for channel in (0, 1):
        server.run(f"{rule} {channel}")
        counts = channels(guests)
        assert counts[channel] >= 64 and counts[1 - channel] < 16
    server.run(f"{rule} -1")
    assert sum(channels(guests)) < 16
    server.run("ethtool -N $QHCA_NETDEV delete 1")
    assert sum(channels(guests)) >= 64


def test_flow_follows_its_reader(guests):
    """Accelerated RFS: RSS sends all to channel 0, but the reader is on CPU 1."""
    server = guests[0]

    def follow(switch, entries, weights):
        server.run(f"""
            ethtool -K $QHCA_NETDEV ntuple {switch}
            ethtool -X $QHCA_NETDEV xfrm none {weights}
            echo {entries} | tee /proc/sys/net/core/rps_sock_flow_entries \\
                /sys/class/net/$QHCA_NETDEV/queues/rx-*/rps_flow_cnt
        """)

    follow("on", 1024, "weight 1 0")
    before = statistics(server)
    guests.pair(
        ["taskset", "-c", "1", *python(TCP_SERVER)],
        f"head -c 3M /dev/zero >/dev/tcp/{server.address}/7000",
    )
    grown = growth(server, before)
    follow("off", 0, "default")
    assert grown["rx_arfs_add"] > 0 and grown["rx_arfs_err"] == 0
    assert grown["rx1_packets"] > 0


@pytest.mark.slow
def test_tc_offload(boot):
    """Of the guests' kernels, only Debian 12's has it."""
    guests = boot(kernel=BOOKWORM, fresh=True, **OPTIONS)
    server, client = guests
    ping(client, server.address)
    server.run("""
        ethtool -K $QHCA_NETDEV hw-tc-offload on
        tc qdisc add dev $QHCA_NETDEV ingress
        tc filter add dev $QHCA_NETDEV ingress protocol ip prio 1 flower skip_sw \\
            ip_proto udp dst_port 9 action drop
    """)
    assert sum(channels(guests)) < 16
    show = "tc -s filter show dev $QHCA_NETDEV ingress"
    eventually(lambda: " 64 pkt" in server.run(show).stdout)
    server.run("tc qdisc delete dev $QHCA_NETDEV ingress")
    assert sum(channels(guests)) >= 64
    assert troubles(guests) == [([], [])] * 2


def test_counters_keep_roce_apart(guests):
    client = guests[1]
    before = [statistics(guest) for guest in guests]
    perftest = "ib_write_bw -F -s 4096 -m 4096 -n 500"
    guests.pair(perftest, f"{perftest} $SERVER")
    received, sent = (growth(guest, counts) for guest, counts in zip(guests, before, strict=True))

    packets = sent["tx_vport_rdma_unicast_packets"]
    assert packets == received["rx_vport_rdma_unicast_packets"] >= 500
    assert sent["tx_vport_rdma_unicast_bytes"] == received["rx_vport_rdma_unicast_bytes"]
    assert sent["tx_vport_unicast_packets"] < 500
    assert sent["tx_packets_phy"] > packets
    assert received["rx_4096_to_8191_bytes_phy"] == packets
    words = client.run(f"cat /sys/class/infiniband/{client.device}/ports/1/counters/port_xmit_data")
    assert int(words.stdout) == statistics(client)["tx_vport_rdma_unicast_bytes"] // 4


@pytest.mark.parametrize("how", ["cable", "interface"])
def test_link_down_and_up(boot, how):
    guest, peer = boot(**OPTIONS)

    def set_link(up):
        if how == "cable":
            guest.qmp("set_link", name="nic", up=up)
        else:
            guest.run(f"ip link set $QHCA_NETDEV {'up' if up else 'down'}")

    def link():
        return guest.run("ethtool $QHCA_NETDEV | grep -o 'Link detected.*'").stdout.strip()

    before = statistics(guest)
    events = guest.start("exec stdbuf -oL ibv_asyncwatch")
    events.wait_for("async event FD")
    set_link(False)
    events.wait_for("IBV_EVENT_PORT_ERR")
    assert link() == "Link detected: no" + (" (No cable)" if how == "cable" else "")
    assert peer.run(f"ping -c 1 -W 0.3 {guest.address}", check=False).status

    set_link(True)
    events.wait_for("IBV_EVENT_PORT_ACTIVE")
    assert link() == "Link detected: yes"
    assert growth(guest, before)["link_down_events_phy"] == (how == "cable")
    peer.run("ip neighbour flush dev $QHCA_NETDEV")
    ping(peer, guest.address)


def test_whole_life_is_quiet(boot):
    guests = boot(fresh=True, **OPTIONS)
    guest, peer = guests

    def ethtool(option, words=""):
        return guest.run(f"ethtool {option} $QHCA_NETDEV {words}").stdout

    assert "Speed: 100000Mb/s" in ethtool("")
    assert "0x11 (QSFP28)" in ethtool("-m")
    assert mac_of(guest) in ethtool("-P")
    assert "FramesTransmittedOK" in ethtool("-S", "--all-groups")
    assert "The test result is PASS" in ethtool("-t")
    for option in ["-a", "-c", "-g", "-i", "-k", "-l", "-n", "-T", "-x", "--show-priv-flags"]:
        ethtool(option)
    guest.run("devlink dev info; devlink dev param; devlink health; devlink port")

    for option, words in [
        ("-L", "combined 1"),
        ("-L", "combined 2"),
        ("-G", "rx 8192 tx 8192"),
        ("-G", "rx 64 tx 64"),
        ("-N", "rx-flow-hash udp4 sd"),
        ("-K", "rx-vlan-filter off"),
        ("-s", "speed 100000 autoneg on"),
    ]:
        ethtool(option, words)
    guest.run("ip link set $QHCA_NETDEV address 02:00:00:00:00:77")
    peer.run("ip neighbour flush dev $QHCA_NETDEV")
    transfer(guests, guest.address)

    guest.run(f"echo {FUNCTION} >{DRIVER}/unbind")
    assert objects_in_card(guest) == {}
    assert troubles(guests) == [([], [])] * 2
