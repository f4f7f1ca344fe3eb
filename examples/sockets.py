#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Sockets that the kernel carries over RDMA. Guest 0 echoes, and guest 1 compares.

./qhca run --share examples -- ./sockets.py smc
./qhca run --share examples -- ./sockets.py rds
"""

import argparse
import os
import socket
import struct
import subprocess
import sys

AF_SMC = 43
NETLINK_GENERIC = 16
NLM_F_REQUEST, NLM_F_ACK, NLMSG_ERROR = 1, 4, 2
GENL_ID_CTRL, CTRL_CMD_GETFAMILY, CTRL_ATTR_FAMILY_ID, CTRL_ATTR_FAMILY_NAME = 16, 3, 1, 2
SMC_NETLINK_ADD_UEID, SMC_NLA_EID_TABLE_ENTRY = 10, 1

PORT = 4000
SIZE = 32768
ROUNDS = 64
RANK = int(os.environ["QHCA_RANK"])
ADDRESSES = os.environ["QHCA_ADDRS"].split()


def netlink(family: int, command: int, attribute: int, text: str) -> dict[int, bytes]:
    """A generic netlink request with one string; the attributes of its answer."""
    value = text.encode() + b"\0"
    body = struct.pack("BBxxHH", command, 1, 4 + len(value), attribute) + value
    body += bytes(-len(body) % 4)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_GENERIC) as link:
        link.send(
            struct.pack("IHHII", 16 + len(body), family, NLM_F_REQUEST | NLM_F_ACK, 0, 0) + body
        )
        answer = link.recv(65536)
    length, kind, error = struct.unpack_from("IH10xi", answer)
    if kind == NLMSG_ERROR:
        if error:
            raise OSError(-error, os.strerror(-error))
        return {}
    attributes, rest = {}, answer[20:length]
    while rest:
        size, number = struct.unpack_from("HH", rest)
        attributes[number], rest = rest[4:size], rest[size + -size % 4 :]
    return attributes


def barrier() -> None:
    subprocess.run(["qhca-barrier"], check=True)


def smc_socket() -> socket.socket:
    subprocess.run(["modprobe", "smc"], check=True)
    # Without an enterprise ID in common, SMC-R version 2 falls back to TCP in
    # silence. This is `smcr ueid add QHCA`.
    found = netlink(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, CTRL_ATTR_FAMILY_NAME, "SMC_GEN_NETLINK")
    family = int.from_bytes(found[CTRL_ATTR_FAMILY_ID], sys.byteorder)
    netlink(family, SMC_NETLINK_ADD_UEID, SMC_NLA_EID_TABLE_ENTRY, "QHCA".ljust(32))

    # Python knows only the address formats of the families that it names.
    end = socket.socket(socket.AF_INET, socket.SOCK_STREAM, 0, socket.socket(AF_SMC).detach())
    if RANK == 1:
        barrier()
        end.connect((ADDRESSES[0], PORT))
        return end
    with end:
        end.bind((ADDRESSES[0], PORT))
        end.listen()
        barrier()
        return end.accept()[0]


def rds_socket() -> socket.socket:
    subprocess.run(["modprobe", "rds_rdma"], check=True)
    end = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
    end.bind((ADDRESSES[RANK], PORT))
    end.connect((ADDRESSES[1 - RANK], PORT))
    barrier()
    return end


def receive(end: socket.socket) -> bytes:
    data = b""
    while len(data) < SIZE:
        part = end.recv(SIZE - len(data))
        if not part:
            sys.exit("the peer closed the connection")
        data += part
    return data


def main() -> None:
    makers = {"smc": smc_socket, "rds": rds_socket}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol", choices=makers)
    with makers[parser.parse_args().protocol]() as end:
        for _ in range(ROUNDS):
            if RANK == 0:
                end.sendall(receive(end))
                continue
            sent = os.urandom(SIZE)
            end.sendall(sent)
            if receive(end) != sent:
                sys.exit("the echo differs")
        barrier()
    if RANK == 1:
        print(f"verified {SIZE * ROUNDS >> 20} MiB")


if __name__ == "__main__":
    main()
