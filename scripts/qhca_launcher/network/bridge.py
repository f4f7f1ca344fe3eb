# SPDX-License-Identifier: GPL-2.0-or-later
"""Run in a network namespace of its own: makes a bridge with TAP ports, and hands them out.

Usage: bridge.py SOCKET_FD COUNT. The namespace lives as long as the ports are open.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

TUNSETIFF = 0x400454CA
IFF_TAP = 0x0002
IFF_NO_PI = 0x1000
MTU = 9216

# A port drops what its queue cannot hold, and an emulated guest can stall for long.
QUEUE_FRAMES = 16384


def open_tap(name: str) -> int:
    fd = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(fd, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TAP | IFF_NO_PI))
    return fd


def main(socket_fd: int, count: int) -> None:
    # Without IPv6, the bridge and its ports send no frames of their own.
    ipv6_off = Path("/proc/sys/net/ipv6/conf/default/disable_ipv6")
    if os.access(ipv6_off, os.W_OK):
        ipv6_off.write_text("1")
    names = [f"guest{rank}" for rank in range(count)]
    taps = [open_tap(name) for name in names]
    # group_fwd_mask lets MACsec's key agreement through.
    script = ["link add switch up type bridge mcast_snooping 0 group_fwd_mask 8"]
    script += [
        f"link set {name} mtu {MTU} txqlen {QUEUE_FRAMES} master switch up" for name in names
    ]
    subprocess.run(["ip", "-batch", "-"], input="\n".join(script), text=True, check=True)
    socket.send_fds(socket.socket(fileno=socket_fd), [b"\0"], taps)


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]), int(sys.argv[2]))
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
