# SPDX-License-Identifier: GPL-2.0-or-later
"""RDMA on bonds, bridges and other interfaces above the port.

Guest 0 has the stack, whose top is `top`. Guest 1 has an address on its port and one on
VLAN 5, so it answers only frames that are right on the wire.
"""

import signal

import pytest

from driver_support import KernelLog, gids, rping, wait_for_gid
from manual_support import from_manual
from programs_support import eventually
from qhca_launcher.network.wires import MTU

SECOND_SLOT = ["-device", "pcie-root-port,id=second-slot,chassis=9"]
UNTAGGED, TAGGED = "10.82.0", "10.83.0"
TOP = f"{UNTAGGED}.1"


def add(name, kind, on=""):
    return f"ip link add {on and f'link {on}'} name {name} group 7 up type {kind}\n"


def join(member, master):
    return "".join(f"ip link set {member} {step}\n" for step in ("down", f"master {master}", "up"))


def above(name, kind, member="eth0"):
    """A bond would give the port its own MTU, which would then differ from the peer's."""
    return add(name, kind) + f"ip link set {name} mtu {MTU}\n" + join(member, name)


BOND = "bond mode active-backup miimon 100"
FILTERING = "bridge vlan_filtering 1"
VLAN_5 = "vlan id 5"

STACKS = {
    "bond": (above("top", BOND), UNTAGGED),
    "vlan-on-bond": (above("bond", BOND) + add("top", VLAN_5, "bond"), TAGGED),
    "bridge": (above("top", "bridge"), UNTAGGED),
    "ipvlan": (add("top", "ipvlan mode l2", "eth0"), UNTAGGED),
    # Linux's RDMA core sees no VLAN in the next one, and in the one after it a VLAN too many.
    "bridge-that-tags": (
        above("top", FILTERING)
        + "bridge vlan add vid 5 dev eth0; bridge vlan add vid 5 dev top self pvid untagged\n",
        TAGGED,
    ),
    "bridge-that-untags": (
        above("switch", FILTERING)
        + "bridge vlan add vid 9 dev eth0 pvid untagged; bridge vlan add vid 9 dev switch self\n"
        + add("top", "vlan id 9", "switch"),
        UNTAGGED,
    ),
}
MORE_STACKS = {
    "bond-of-one-that-balances": (above("top", "bond mode balance-xor miimon 100"), UNTAGGED),
    "macvlan-on-bond": (above("bond", BOND) + add("top", "macvlan", "bond"), UNTAGGED),
    "bridge-on-bond": (above("bond", BOND) + above("top", "bridge", "bond"), UNTAGGED),
    "vlan-on-bridge": (above("switch", "bridge") + add("top", VLAN_5, "switch"), TAGGED),
    "ipvlan-on-bridge-on-vlan": (
        add("tagged", VLAN_5, "eth0")
        + above("switch", "bridge", "tagged")
        + add("top", "ipvlan mode l2", "switch"),
        TAGGED,
    ),
}

# A stack that works, a change that the card cannot follow, the cause, and the way back.
CHANGES = {
    "second-port-that-balances": (
        above("top", "bond mode balance-xor") + add("other", "dummy"),
        join("other", "top"),
        "spreads frames over several ports",
        "ip link set other nomaster",
    ),
    "macsec-beside-the-port": (
        above("top", "bridge") + add("other", "dummy") + add("sealed", "macsec", "other"),
        join("sealed", "top"),
        "another port of the bridge has MACsec",
        "ip link set sealed nomaster",
    ),
    "vlan-filtered-out": (
        above("top", FILTERING),
        "bridge vlan delete vid 1 dev eth0",
        "the bridge does not pass this VLAN",
        "bridge vlan add vid 1 dev eth0 pvid untagged",
    ),
    "ipvlan-that-routes": (
        add("top", "ipvlan mode l2", "eth0"),
        "ip link set top type ipvlan mode l3",
        "use mode l2",
        "ip link set top type ipvlan mode l2",
    ),
    "two-ways-down": (
        add("one", VLAN_5, "eth0")
        + add("two", "vlan id 6", "eth0")
        + above("top", "bridge", "one"),
        join("two", "top"),
        "by more than one way",
        "ip link set two nomaster",
    ),
}


@pytest.fixture
def guests(boot):
    guests = boot(qemu_arg=SECOND_SLOT)
    guests.run_all("modprobe bonding max_bonds=0; echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore")
    yield guests
    guests.run_all(f"""
        ip link delete group 7 2>/dev/null || true
        ip address flush dev eth0 to {UNTAGGED}.0/24
        ip neighbour flush all
        ip link set eth0 up
    """)


def give_address(guest, address, interface="top"):
    guest.run(
        f"""
        until grep -q 1 /sys/class/net/{interface}/carrier; do sleep 0.05; done
        ip address add {address}/24 dev {interface}
    """,
        timeout=20,
    )


def connect_both_ways(guests, network):
    for rank in (0, 1):
        rping(guests, f"{network}.{rank + 1}", server_rank=rank)


def build(guests, stack, network):
    guests[1].run(f"""
        {add("tagged", VLAN_5, "eth0")}
        ip address add {TAGGED}.2/24 dev tagged
        ip address add {UNTAGGED}.2/24 dev eth0
    """)
    guests[0].run(stack)
    give_address(guests[0], f"{network}.1")
    wait_for_gid(guests[0], f"{network}.1", "top")


@pytest.mark.parametrize(
    "name", [*STACKS, *(pytest.param(name, marks=pytest.mark.slow) for name in MORE_STACKS)]
)
def test_stack_carries_rdma(guests, name):
    stack, network = (STACKS | MORE_STACKS)[name]
    build(guests, stack, network)
    connect_both_ways(guests, network)


def test_bond_with_a_new_mac_address(guests):
    build(guests, *STACKS["vlan-on-bond"])
    guests.discard()
    guests[0].run("ip link set bond address 02:00:00:00:00:78")
    wait_for_gid(guests[0], "fe80::ff:fe00:78", "bond")
    wait_for_gid(guests[0], f"{TAGGED}.1", "top")
    connect_both_ways(guests, TAGGED)


@pytest.mark.parametrize("name", CHANGES)
def test_gid_follows_the_stack(guests, name):
    stack, change, cause, undo = CHANGES[name]
    guest = guests[0]
    guest.run(stack)
    give_address(guest, TOP)
    wait_for_gid(guest, TOP, "top")

    log = KernelLog(guest)
    guest.run(change)
    log.wait_for(cause)
    assert (TOP, "top") not in gids(guest)
    guest.run(undo)
    wait_for_gid(guest, TOP, "top")


def test_gid_returns_however_late_linux_removes_it(guests):
    """Linux removes it in a work item of its own, which races with the driver's."""
    stack, change, _, undo = CHANGES["two-ways-down"]
    guest = guests[0]
    guest.run(stack)
    give_address(guest, TOP)
    for _ in range(25):
        guest.run(f"{change}{undo}; sleep 0.05")
        wait_for_gid(guest, TOP, "top")


def test_connection_outlasts_another_port_of_the_bridge(guests):
    """Linux takes the VLAN of a bridge's first port for the bridge's."""
    stack = add("other", "dummy") + above("top", "bridge", "other")
    stack += "ip link set top address 02:00:00:00:00:79\n"
    build(guests, stack + add("tagged", VLAN_5, "eth0") + join("tagged", "top"), TAGGED)
    server = guests[1].start(f"exec rping -s -a {TAGGED}.2")
    server.wait_listening()
    client = guests[0].start(f"exec stdbuf -oL rping -c -V -v -C 300 -a {TAGGED}.2")
    client.wait_for("rdma-ping-1:")
    client.kill(signal.SIGSTOP)

    guests[0].run("ip link set other nomaster; sleep 0.5")
    client.kill(signal.SIGCONT)
    assert "rdma-ping-299:" in client.wait().stdout
    server.kill()
    connect_both_ways(guests, TAGGED)


def test_macsec_above_a_bond_has_no_gid(guests):
    guest = guests[0]
    log = KernelLog(guest)
    guest.run(above("bond", BOND) + add("top", "macsec", "bond"))
    assert guest.run("ip link set top down; ip macsec offload top mac", check=False).status
    guest.run(f"ip address add {TOP}/24 dev top")
    log.wait_for(f"{TOP} on top: MACsec is not offloaded")
    assert (TOP, "top") not in gids(guest)


def plug_second_cards(guests, path):
    """Gives each guest an eth1, and joins the two by a wire of their own."""
    if guests[0].run("ip link show eth1", check=False).status == 0:
        return
    for guest in guests:
        wire = {"id": "second-wire", "addr": {"type": "unix", "path": str(path)}}
        guest.qmp("netdev_add", type="stream", server=guest.rank == 0, **wire)
        card = {"id": "second", "bus": "second-slot", "mac": f"02:00:00:00:02:0{guest.rank}"}
        guest.qmp("device_add", driver="qhca", netdev="second-wire", **card)
    guests.run_all("until [ -e /sys/class/infiniband/qhca_1 ]; do sleep 0.05; done", timeout=30)


def cards_with(guest, address):
    """The RDMA devices that have a GID for this IPv4 address."""
    gid = "ffff:{:02x}{:02x}:{:02x}{:02x}".format(*map(int, address.split(".")))
    found = guest.run(f"cd /sys/class/infiniband; grep -ls {gid} */ports/1/gids/?", check=False)
    return sorted(path.partition("/")[0] for path in found.stdout.split())


def set_link(guests, card, up):
    for guest in guests:
        guest.qmp("set_link", name=card, up=up)


def fail_over_and_back(guests, networks):
    def expect(device):
        for network in networks:
            for guest in guests:
                address = f"{network}.{guest.rank + 1}"
                eventually(lambda g=guest, a=address: cards_with(g, a), [device])
            # Linux announces a new MAC address only for the bond and its VLANs.
            guests.run_all("ip neighbour flush all")
            rping(guests, f"{network}.1")

    expect("qhca_0")
    set_link(guests, "nic", up=False)
    expect("qhca_1")
    set_link(guests, "nic", up=True)
    set_link(guests, "second", up=False)
    expect("qhca_0")
    set_link(guests, "second", up=True)


@pytest.mark.parametrize(
    "fail_over_mac",
    ["none", *(pytest.param(mode, marks=pytest.mark.slow) for mode in ("active", "follow"))],
)
def test_bond_of_two_cards_fails_over(guests, tmp_path, fail_over_mac):
    plug_second_cards(guests, tmp_path / "wire")
    recipe = from_manual("networking.md", "active-backup")
    recipe = recipe.replace("miimon", f"fail_over_mac {fail_over_mac} miimon")
    for guest in guests:
        guest.run(recipe, env={"ADDRESS": f"{UNTAGGED}.{guest.rank + 1}"})
        # Linux offers a macvlan's addresses to the card on standby too.
        guest.run(
            "ip link set bond0 group 7\n"
            + add("tagged", VLAN_5, "bond0")
            + add("top", "macvlan", "tagged")
        )
        give_address(guest, f"{TAGGED}.{guest.rank + 1}")
    fail_over_and_back(guests, [UNTAGGED, TAGGED])


@pytest.mark.slow
def test_team_of_two_cards_fails_over(boot, tmp_path):
    guests = boot(qemu_arg=SECOND_SLOT, packages=["libteam-utils", "wpasupplicant"], fresh=True)
    plug_second_cards(guests, tmp_path / "wire")
    ports = '"ports": {"eth0": {"prio": 1}, "eth1": {}}'
    for guest in guests:
        guest.run(f"""
            ip link set eth0 down
            teamd -d -t top -c '{{"runner": {{"name": "activebackup"}}, {ports}}}'
            ip link set top up
        """)
        give_address(guest, f"{UNTAGGED}.{guest.rank + 1}")
    fail_over_and_back(guests, [UNTAGGED])
