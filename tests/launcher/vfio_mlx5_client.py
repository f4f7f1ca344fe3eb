# SPDX-License-Identifier: GPL-2.0-or-later
"""The least of an mlx5 driver, over vfio-user. Like QEMU, it posts its writes to the BAR."""

import struct

from vfio_client import BUS_MASTER, CMDQ, COMMAND, CONFIG, INPUT, REGS, Connection

# hw/hca/face/mlx5/layout/, and pci.c there
MSIX_BAR, PBA, LAST_VECTOR, PAGE = 2, 0x800, 16, 4096
VERSIONS, QUEUE_HIGH, QUEUE_LOW, DOORBELL, HEALTH_SYNDROME = 0x4, 0x10, 0x14, 0x18, 0x23C
INTERFACE_DISABLED = 0x100
CQ_DOORBELL, EQ_ARM_DOORBELL, SEND_DOORBELL = 0x20, 0x40, 0x800
INIT_HCA, ENABLE_HCA, CREATE_EQ, ALLOC_PD, ALLOC_UAR, NOP = 0x102, 0x104, 0x301, 0x800, 0x802, 0x80D
COMMAND_EVENT = 0x0A
# Type, input's length and blocks, heads of input and output, output's blocks and length, owner
SLOT = struct.Struct(">B3xIQ16s16sQI3xB")

EQ_RING = 0x10000


class Mlx5Client(Connection):
    def register(self, offset):
        return int.from_bytes(self.read(REGS, offset).to_bytes(4, "little"))

    def post_words(self, offset, *words):
        self.post(REGS, offset, struct.pack(f">{len(words)}I", *words))

    def flush(self):
        """A read does not pass the writes before it."""
        self.register(VERSIONS)

    def start(self, queue=CMDQ):
        self.write(CONFIG, COMMAND, BUS_MASTER, 2)
        self.post_words(QUEUE_HIGH, queue >> 32)
        self.post_words(QUEUE_LOW, queue & 0xFFFFFFFF)

    def command(self, opcode, rest=b"", block=INPUT):
        """The number in its output, or None if it failed. rest is the input after 16 bytes."""
        self.put(INPUT, rest.ljust(576, b"\0"))
        self.put(CMDQ, SLOT.pack(7, 16 + len(rest), block, opcode.to_bytes(2), b"", 0, 16, 1))
        self.post_words(DOORBELL, 1)
        self.flush()
        *_, output, _, _, is_the_cards = SLOT.unpack_from(self.ram, CMDQ)
        return None if is_the_cards or output[0] else int.from_bytes(output[8:12])

    def enable(self):
        self.start()
        assert self.command(ENABLE_HCA) == self.command(INIT_HCA) == 0

    def create_command_eq(self, uar, vector):
        """Its number. It has 64 entries."""
        rest = struct.pack(">12xI4xI48xQ176xQ", 6 << 24 | uar, vector, 1 << COMMAND_EVENT, EQ_RING)
        return self.command(CREATE_EQ, rest)
