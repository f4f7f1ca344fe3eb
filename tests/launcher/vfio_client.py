# SPDX-License-Identifier: GPL-2.0-or-later
"""A vfio-user client with the least of a driver, to test qhca-server without QEMU."""

import mmap
import os
import socket
import struct

from programs_support import eventually

VERSION, DMA_MAP, DMA_UNMAP, SET_IRQS, REGION_READ, REGION_WRITE, RESET = 1, 2, 3, 8, 9, 10, 13
HEADER = struct.Struct("<HHIII")
NO_REPLY = 0x10
READ, WRITE = 1, 2
REGS, CONFIG = 0, 7
MSIX_IRQS, TRIGGER_BY_EVENTFD = 2, 0x24

# Configuration space
COMMAND, BUS_MASTER = 0x04, 0x4
MSIX_CONTROL, MSIX_ENABLE = 0x42, 0x8000
DEVICE_CONTROL, FLR = 0x88, 0x8000

# include/qhca/regs.h, cmd.h and eth.h
STATUS, READY, CMDQ_ADDR, CMDQ_ENTRIES, CMDQ_PRODUCER = 0x08, 1, 0x20, 0x28, 0x2C
TX_PRODUCER, RX_PRODUCER, ETH_ARM, PBA, ETH_VECTOR = 0x40, 0x44, 0x48, 0x3000, 15
QUERY_PORT, ENABLE, SET_PORT, START_ETH = 0x50, 0x02, 0x51, 0x54
DONE = 0x80000000

# Where this driver keeps things
MAC = bytes.fromhex("525400123456")
RAM_BYTES = 16 << 20
CMDQ, INPUT, OUTPUT, TX_RING, RX_RING = 0x1000, 0x2000, 0x3000, 0x10000, 0x30000
TX_BUFFERS, RX_BUFFERS, BUFFER_BYTES, RING_ENTRIES = 0x100000, 0xA00000, 2048, 4096


def new_file(size):
    fd = os.memfd_create("ram")
    os.ftruncate(fd, size)
    return os.fdopen(fd, "r+b")


class Connection:
    """The protocol, and RAM at address 0."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(20)
        # The server's backlog holds one connection.
        eventually(lambda: self.socket.connect_ex(str(path)) == 0)
        self.request(VERSION, struct.pack("<HH", 0, 0) + b"{}\0")
        with new_file(RAM_BYTES) as file:
            self.ram = mmap.mmap(file.fileno(), RAM_BYTES)
            self.map(0, RAM_BYTES, file)

    def request(self, command, body=b"", fds=()):
        message = HEADER.pack(1, command, HEADER.size + len(body), 0, 0) + body
        socket.send_fds(self.socket, [message], fds)
        return self.reply()

    def reply(self):
        _, _, size, _, error = HEADER.unpack(self.socket.recv(HEADER.size))
        body = self.socket.recv(size - HEADER.size) if size > HEADER.size else b""
        if error:
            raise OSError(error, os.strerror(error))
        return body

    def map(self, address, size, file, rights=READ | WRITE, offset=0):
        body = struct.pack("<IIQQQ", 32, rights, offset, address, size)
        self.request(DMA_MAP, body, [file.fileno()] if file else [])

    def unmap(self, address, size):
        self.request(DMA_UNMAP, struct.pack("<IIQQ", 24, 0, address, size))

    def read(self, region, offset, size=4):
        reply = self.request(REGION_READ, struct.pack("<QII", offset, region, size))
        return int.from_bytes(reply[16:], "little")

    def write(self, region, offset, value, size=4):
        body = struct.pack("<QII", offset, region, size) + value.to_bytes(size, "little")
        self.request(REGION_WRITE, body)

    def post(self, region, offset, data):
        """Writes as QEMU does to a BAR: it asks for no reply."""
        body = struct.pack("<QII", offset, region, len(data)) + data
        self.socket.sendall(
            HEADER.pack(1, REGION_WRITE, HEADER.size + len(body), NO_REPLY, 0) + body
        )

    def connect_vector(self, vector, fd):
        self.request(
            SET_IRQS, struct.pack("<5I", 20, TRIGGER_BY_EVENTFD, MSIX_IRQS, vector, 1), [fd]
        )

    def word(self, address):
        return int.from_bytes(self.ram[address : address + 4], "little")

    def put(self, address, data):
        self.ram[address : address + len(data)] = data


class Client(Connection):
    """Drives the native face."""

    def start(self):
        self.write(CONFIG, COMMAND, BUS_MASTER, 2)
        self.write(REGS, CMDQ_ADDR, CMDQ)
        self.write(REGS, CMDQ_ENTRIES, 1)
        self._commands = self._sent = 0

    def command(self, opcode, source=(0, 0), target=(0, 0)):
        """Whether it succeeded. Input and output are an address and a length each."""
        fields = (opcode, 1, source[0], target[0], source[1], target[1])
        self.put(CMDQ, struct.pack("<HB5xQQII32x", *fields))
        self._commands += 1
        self.write(REGS, CMDQ_PRODUCER, self._commands)
        return self.word(CMDQ + 60) == DONE

    def give(self, opcode, data):
        self.put(INPUT, data)
        assert self.command(opcode, source=(INPUT, len(data)))

    def enable(self):
        self.start()
        self.give(ENABLE, struct.pack("<QI4x", 0, 1 << 16))

    def start_ethernet(self):
        self.enable()
        self.give(SET_PORT, struct.pack("<6sHI4x", MAC, 1500, 1))
        self.give(START_ETH, struct.pack("<QQII", TX_RING, RX_RING, RING_ENTRIES, RING_ENTRIES))
        for slot in range(1024):
            address = RX_BUFFERS + slot * BUFFER_BYTES
            self.put(RX_RING + 32 * slot, struct.pack("<QH22x", address, BUFFER_BYTES))
        self.write(REGS, RX_PRODUCER, 1024)

    def send(self, *frames):
        for frame in frames:
            address = TX_BUFFERS + self._sent * BUFFER_BYTES
            self.put(address, frame)
            self.put(TX_RING + 32 * self._sent, struct.pack("<QHH20x", address, len(frame), 1))
            self._sent += 1
        self.write(REGS, TX_PRODUCER, self._sent)

    def received(self):
        """All frames so far."""
        frames = []
        while self.word(RX_RING + 32 * len(frames) + 28) == DONE:
            address, length = struct.unpack_from("<Q2xH", self.ram, RX_RING + 32 * len(frames))
            frames.append(self.ram[address : address + length])
        return frames
