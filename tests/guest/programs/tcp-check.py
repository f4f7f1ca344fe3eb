#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Keeps one TCP connection busy both ways, and checks every byte.

Without an address it echoes what one client sends. With one it is that client, until FILE exists.
"""

import argparse
import random
import socket
import sys
from pathlib import Path

BLOCK_BYTES = 50_000  # many segments, but less than the sockets' buffers hold


def echo(port):
    with socket.create_server(("", port)) as listener, listener.accept()[0] as connection:
        while data := connection.recv(BLOCK_BYTES):
            connection.sendall(data)


def check(address, port, stop):
    source, blocks = random.Random(1), 0
    with socket.create_connection((address, port)) as connection:
        while not blocks or not stop.exists():
            block = source.randbytes(BLOCK_BYTES)
            connection.sendall(block)
            if connection.recv(BLOCK_BYTES, socket.MSG_WAITALL) != block:
                sys.exit(f"block {blocks} came back changed")
            blocks += 1
    print(f"verified {blocks * BLOCK_BYTES} bytes")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("address", nargs="?")
parser.add_argument("--port", type=int, default=18500)
parser.add_argument("--until", type=Path, default="/tmp/stop", metavar="FILE")
args = parser.parse_args()
if args.address:
    check(args.address, args.port, args.until)
else:
    echo(args.port)
