# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of migration and of the machine around the card share."""

import itertools
import socket
import struct
from contextlib import contextmanager

from harness import TEST_KERNEL
from mlx5_support import FUNCTION, health, is_mlx5, table
from programs_support import eventually
from qhca_launcher.network.wires import MTU
from qhca_launcher.paths import KERNEL_TREE
from software_support import counters

# Guests under KVM in an emulated host are the slowest that wait here.
FLOW_SECONDS = 240
RECOVERY_SECONDS = 60

FUNCTION_LEVEL_RESET = f"cd /sys/bus/pci/devices/{FUNCTION}; echo flr >reset_method; echo 1 >reset"

_ports = itertools.count(19000)


def compressed_kernel():
    if TEST_KERNEL.tree:
        return TEST_KERNEL.image
    (kernel,) = KERNEL_TREE.glob("boot/vmlinuz-*")
    return kernel


def users_objects(guest):
    """How many objects the card has of each kind that a process can hold."""
    kinds = ["uar", "pd", "xrcd", "qp", "cq", "srq", "mr", "mw", "dm", "mcast"]
    kinds += ["face" if is_mlx5(guest) else "ah"]
    tables = {kind: table(guest, kind) for kind in kinds}
    if is_mlx5(guest):
        # Its driver keeps the keys of freed regions for reuse, with no pages.
        tables["mr"] = [row for row in tables["mr"] if row["valid"]]
    return {kind: len(rows) for kind, rows in tables.items()}


def gid_index(guest, address):
    """Where the card has this IPv4 address, or None."""
    return {row["gid"]: row["index"] for row in table(guest, "gid")}.get(f"::ffff:{address}")


def await_address(guest):
    port = "/sys/class/infiniband/$QHCA_DEV/ports/1"
    guest.run(
        f"until grep -qs ffff: {port}/gids/$QHCA_GID_INDEX && grep -qs ACTIVE {port}/state"
        "; do sleep 0.1; done",
        timeout=30,
    )


def configure_new_interface(guest):
    """mlx5_core recovers by making a new interface, and the guests have no network manager."""
    guest.run(f"""
        ip link set $QHCA_NETDEV mtu {MTU} up
        ip address add {guest.address}/24 dev $QHCA_NETDEV
    """)
    await_address(guest)


@contextmanager
def recovery(guest):
    """The block stops or resets the card. The guest's driver must then bring it back."""
    if is_mlx5(guest):
        # An earlier test may have done the same to this guest, less than 30 s ago.
        guest.run(f"devlink health set pci/{FUNCTION} reporter fw_fatal grace_period 0")
        before = health(guest)["recover"]
    yield
    if is_mlx5(guest):
        eventually(lambda: health(guest)["recover"], before + 1, seconds=RECOVERY_SECONDS)
        configure_new_interface(guest)
    else:
        eventually(lambda: table(guest, "card")[0]["state"], "enabled")
        await_address(guest)


def migrate(guest):
    """Moves the guest, and checks that another process runs it now."""
    old = guest.machine.process
    print(guest.session.request("migrate", rank=guest.rank, downtime_ms=100))
    assert old.poll() is not None
    assert guest.machine.process.poll() is None


def run_job(guest, command, **arguments):
    guest.qmp(command, **{"job-id": "job"}, **arguments)
    eventually(lambda: guest.qmp("query-jobs")[0]["status"], "concluded", seconds=60)
    assert "error" not in guest.qmp("query-jobs")[0]
    guest.qmp("job-dismiss", id="job")


def add_snapshot_disk(guest, path):
    path.touch()
    guest.qmp("blockdev-add", driver="file", filename=str(path), **{"node-name": "file"})
    run_job(guest, "blockdev-create", options={"driver": "qcow2", "file": "file", "size": 0})
    guest.qmp("blockdev-add", driver="qcow2", file="file", **{"node-name": "store"})
    return {"tag": "saved", "vmstate": "store", "devices": ["store"]}


def await_growth(guest, *names):
    before = counters(guest)
    eventually(
        lambda: [name for name in names if counters(guest).get(name, 0) <= before.get(name, 0)],
        [],
        seconds=FLOW_SECONDS,
    )


def await_migration(guest, status):
    eventually(lambda: guest.qmp("query-migrate").get("status"), status, seconds=60)


@contextmanager
def verified_traffic(guests, options=""):
    """Each guest WRITEs, READs, SENDs and adds to the other. Gives a wait for some of each."""
    initiators, targets = [], []
    for rank, op in itertools.product((0, 1), ("write", "read", "send", "fetch-add")):
        run = f"qhca-verify --op {op} --from {rank} --port {next(_ports)} --events --seconds 3"
        run += f" {options}" + ("" if op == "fetch-add" else " --size 1:20000")
        targets.append(guests[1 - rank].start(f"while :; do {run}; done"))
        initiators.append(guests[rank].start(f"{run}; until [ -e /tmp/stop ]; do {run}; done"))

    def flows(guest):
        await_growth(guest, *(f"rx_{op}_requests" for op in ("write", "read", "send", "atomic")))

    before = [error_completions(guest) for guest in guests]
    yield flows
    guests.run_all("touch /tmp/stop")
    for initiator in initiators:
        assert "verified" in initiator.wait().stdout
    for target in targets:
        assert target.running, target.output
        target.kill()
    guests.run_all("rm /tmp/stop")
    assert [error_completions(guest) for guest in guests] == before


@contextmanager
def verified_tcp(guests):
    """One connection that is busy both ways. Gives a wait for more of its bytes."""
    run = f"qhca-tcp-check --port {next(_ports)} --until /tmp/stop-tcp"
    server = guests[0].start(run)
    server.wait_listening(FLOW_SECONDS)
    client = guests[1].start(f"{run} {guests[0].address}")

    def flows(guest):
        goal = counters(guest).get("rx_eth_bytes", 0) + 100_000
        eventually(lambda: counters(guest).get("rx_eth_bytes", 0) > goal, seconds=FLOW_SECONDS)

    yield flows
    guests[1].run("touch /tmp/stop-tcp")
    assert "verified" in client.wait().stdout
    server.wait()
    guests[1].run("rm /tmp/stop-tcp")


@contextmanager
def verified_connections(guests):
    """rdma_cm connects and disconnects all the time. Gives a wait for one more connection."""
    run = f"rping -V -C 2 -S 5000 -a {guests[0].address} -p {next(_ports)}"
    server = guests[0].start(f"exec {run} -s -P")
    server.wait_listening(FLOW_SECONDS)
    client = guests[1].start(f"until [ -e /tmp/stop-cm ]; do {run} -c -v; done")

    def rounds():
        return client.output.count("ping data: rdma-ping-1")

    def flows():
        goal = rounds() + 1
        eventually(lambda: rounds() > goal or not client.running, seconds=FLOW_SECONDS)
        assert client.running, client.output[-1000:]

    yield flows
    guests[1].run("touch /tmp/stop-cm")
    assert client.wait().stdout.count("ping data: rdma-ping-0") == rounds()
    assert server.running, server.output[-1000:]
    server.kill()
    guests[1].run("rm /tmp/stop-cm")


def migrate_under_all_traffic(guests, ranks, options=""):
    """Moves these guests in turn. RDMA and TCP must flow before and after each move."""
    with verified_traffic(guests, options) as rdma_flows, verified_tcp(guests) as tcp_flows:
        for guest in (guests[rank] for rank in ranks):
            rdma_flows(guest)
            tcp_flows(guest)
            migrate(guest)
            rdma_flows(guest)
            tcp_flows(guest)


def error_completions(guest):
    now = counters(guest)
    return now.get("req_cqe_error", 0), now.get("resp_cqe_error", 0)


class IommuTables:
    """The VT-d page table of the card, reached behind the guest's back by QEMU's qtest."""

    ROOT_REGISTER = 0xFED90020
    ADDRESS = ((1 << 52) - 1) & ~0xFFF
    READ_AND_WRITE = 0x3

    def __init__(self, guest):
        path = str(guest.session.folder / "qtest")
        address = {"type": "unix", "data": {"path": path}}
        backend = {"type": "socket", "data": {"addr": address, "server": True, "wait": False}}
        guest.qmp("chardev-add", id="qtest", backend=backend)
        guest.qmp("object-add", id="tester", chardev="qtest", log="none", **{"qom-type": "qtest"})
        with socket.socket(socket.AF_UNIX) as sock:
            sock.connect(path)
            self._stream = sock.makefile("rw")

    def _ask(self, line):
        print(line, file=self._stream, flush=True)
        status, *values = self._stream.readline().split()
        assert status == "OK"
        return values

    def read(self, address):
        return int(self._ask(f"readq {address}")[0], 16)

    def write(self, address, value):
        self._ask(f"writeq {address} {value}")

    def _leaves(self, table, levels):
        entries = struct.unpack("<512Q", bytes.fromhex(self._ask(f"read {table} 4096")[0][2:]))
        for index, entry in enumerate(entries):
            if entry & self.READ_AND_WRITE and levels > 1:
                yield from self._leaves(entry & self.ADDRESS, levels - 1)
            elif entry & self.READ_AND_WRITE:
                yield entry & self.ADDRESS, table + 8 * index

    def entry_for(self, page, bus=1):
        """Where the entry lies that lets function 0 of this bus reach a physical page."""
        context = (
            self.read((self.read(self.ROOT_REGISTER) & self.ADDRESS) + 16 * bus) & self.ADDRESS
        )
        levels = 2 + (self.read(context + 8) & 0x7)
        return dict(self._leaves(self.read(context) & self.ADDRESS, levels))[page]
