# SPDX-License-Identifier: GPL-2.0-or-later
"""Making each guest's wire: the QEMU back end that its port is plugged into."""

import fcntl
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from ..builder import namespaces
from ..messages import LauncherError
from ..options.guest_options import GuestOptions
from ..options.nics import numbered

# RDMA's 4096 bytes, with its headers and MACsec's.
MTU = 4224
SLIRP_MTU = 1500
SOCKET_BUFFER = 4 << 20
RING_HEADER_BYTES = 4096
RING_BYTES = 2 << 20
# The rings grow with the square of the guests: 112 MiB for so many.
MAX_MESH_GUESTS = 8
SHARED_MEMORY = "qhca-shm"
VIRTIO_NIC = "virtio-net-pci,romfile="


@dataclass(frozen=True)
class Wire:
    """One guest's end of the network."""

    netdev: str  # QEMU's back end, without the id
    fds: tuple[int, ...] = ()  # the descriptors that it names
    more_peers: tuple[str, ...] = ()  # devices that join a shared-memory link

    def arguments(self, card: int) -> list[str]:
        option = "-device" if self.netdev.startswith(SHARED_MEMORY) else "-netdev"
        name = numbered("wire", card)
        words = [option, f"{self.netdev},id={name}"]
        for peer in self.more_peers:
            words += ["-device", f"{peer},joins={name}"]
        return words

    def close(self) -> None:
        for fd in self.fds:
            os.close(fd)


def escape(value: object) -> str:
    """Keeps a value in a QEMU option from being read as further options."""
    return str(value).replace(",", ",,")


def mac_of(options: GuestOptions, rank: int, card: int = 0) -> str:
    return "52:54:" + options.address_of(rank, card).packed.hex(":")


def _socket_pair() -> list[Wire]:
    # QEMU makes a socket that it is handed non-blocking, but not one that it accepts itself.
    wires = []
    for end in socket.socketpair():
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BUFFER)
        fd = end.detach()
        wires.append(Wire(f"stream,server=off,addr.type=fd,addr.str={fd}", (fd,)))
    return wires


def _shared_memory() -> list[Wire]:
    memory = os.memfd_create("qhca-link", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    os.ftruncate(memory, 2 * (RING_HEADER_BYTES + RING_BYTES))
    fcntl.fcntl(memory, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
    first, second = (end.detach() for end in socket.socketpair())
    return [
        Wire(f"{SHARED_MEMORY},side={side},memory={fds[0]},socket={fds[1]}", fds)
        for side, fds in enumerate([(memory, first), (os.dup(memory), second)])
    ]


def _mesh(count: int) -> list[Wire]:
    """Shared memory between each two guests."""
    ends: list[list[Wire]] = [[] for _ in range(count)]
    for pair in combinations(ends, 2):
        for own, end in zip(pair, _shared_memory(), strict=True):
            own.append(end)
    return [
        Wire(
            own[0].netdev,
            tuple(fd for end in own for fd in end.fds),
            tuple(end.netdev for end in own[1:]),
        )
        for own in ends
    ]


def _can_share_memory(options: GuestOptions) -> bool:
    # Filters cannot use shared memory: that back end is a device, and QEMU attaches the
    # filters of its command line before it makes any device.
    filtered = options.pcap or options.qemu_arg
    needs_netdev = options.network == "socket" or filtered or options.has_servers
    return not needs_netdev and options.count <= MAX_MESH_GUESTS


def _bridge(count: int) -> list[Wire]:
    ours, theirs = socket.socketpair()
    with ours, theirs:
        script = Path(__file__).with_name("bridge.py")
        command = [*namespaces.enter(), "unshare", "--net", sys.executable, "-I", str(script)]
        done = subprocess.run(
            [*command, str(theirs.fileno()), str(count)],
            pass_fds=[theirs.fileno()],
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise LauncherError(
                "these guests need user namespaces and access to /dev/net/tun, "
                f"for their bridge: {done.stderr.strip()}"
            )
        _, fds, _, _ = socket.recv_fds(ours, 1, count)
    return [Wire(f"tap,fd={fd}", (fd,)) for fd in fds]


def _existing_tap(name: str) -> Wire:
    return Wire(f"tap,ifname={escape(name)},script=no,downscript=no")


def prepare(options: GuestOptions) -> None:
    """Gets the bridge's user namespace early, while sudo can still ask for a password."""
    if options.count > 2 and not options.taps and not _can_share_memory(options):
        if not shutil.which("ip"):
            raise LauncherError("these guests need the program ip, of iproute2, for their bridge")
        namespaces.enter()


def connect(options: GuestOptions) -> list[Wire]:
    """Makes one network, and returns each guest's wire to it, by rank."""
    if options.network == "user":
        return [Wire("user")]
    if options.taps:
        return [_existing_tap(name) for name in options.taps]
    if options.count == 1:
        return [Wire("user,restrict=on,ipv6=off")]  # a link that is up, and leads nowhere
    if _can_share_memory(options):
        return _mesh(options.count)
    return _socket_pair() if options.count == 2 else _bridge(options.count)
