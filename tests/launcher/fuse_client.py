# SPDX-License-Identifier: GPL-2.0-or-later
"""Stands for QEMU and a guest before virtiofsd, to send what no honest kernel would."""

import mmap
import os
import select
import socket
import struct

GET_FEATURES, SET_FEATURES, SET_OWNER, SET_MEM_TABLE = 1, 2, 3, 5
SET_VRING_NUM, SET_VRING_ADDR, SET_VRING_BASE, SET_VRING_KICK, SET_VRING_CALL = 8, 9, 10, 12, 13
VERSION_1 = 1 << 32
REQUEST_QUEUE, QUEUE_SIZE = 1, 16
NEXT, WRITABLE = 1, 2
# Where things are in the guest's memory.
DESCRIPTORS, AVAILABLE, USED, REQUEST, REPLY, END = range(0, 6 * 4096, 4096)

LOOKUP, SETATTR, SYMLINK, MKDIR, UNLINK, RENAME, OPEN, INIT = 1, 4, 6, 9, 10, 12, 14, 26
ROOT = 1


class Client:
    def __init__(self, connection):
        self._connection = connection
        self._sent = 0
        self._kick, self._call = os.eventfd(0), os.eventfd(0)
        self._file = os.memfd_create("guest")
        os.ftruncate(self._file, END)
        self._memory = mmap.mmap(self._file, END)
        self._tell(SET_OWNER, "")
        self._tell(SET_FEATURES, "Q", VERSION_1)
        self._tell(SET_MEM_TABLE, "Q4Q", 1, 0, END, 0, 0, fds=[self._file])
        self._tell(SET_VRING_NUM, "II", REQUEST_QUEUE, QUEUE_SIZE)
        self._tell(SET_VRING_ADDR, "II4Q", REQUEST_QUEUE, 0, DESCRIPTORS, USED, AVAILABLE, 0)
        self._tell(SET_VRING_BASE, "II", REQUEST_QUEUE, 0)
        self._tell(SET_VRING_CALL, "Q", REQUEST_QUEUE, fds=[self._call])
        self._tell(SET_VRING_KICK, "Q", REQUEST_QUEUE, fds=[self._kick])
        # Its answer shows that the queue is ready. An earlier kick could be lost.
        self._tell(GET_FEATURES, "")
        connection.recv(20, socket.MSG_WAITALL)
        self.ask(INIT, 0, struct.pack("=4I48x", 7, 38, 0, 0))

    def _tell(self, request, layout, *values, fds=()):
        body = struct.pack(f"={layout}", *values)
        socket.send_fds(self._connection, [struct.pack("=3I", request, 1, len(body)) + body], fds)

    def ask(self, opcode, node, *parts, user=0):
        """Returns the reply's body, or raises its error. A part that is text is a name."""
        body = b"".join(part if isinstance(part, bytes) else f"{part}\0".encode() for part in parts)
        self._sent += 1
        head = struct.pack("=IIQQII8x", 40 + len(body), opcode, self._sent, node, user, user)
        self._memory[REQUEST : REQUEST + len(head + body)] = head + body
        chain = (REQUEST, len(head + body), NEXT, 1, REPLY, END - REPLY, WRITABLE, 0)
        struct.pack_into("=QIHHQIHH", self._memory, DESCRIPTORS, *chain)
        struct.pack_into("=HH", self._memory, AVAILABLE, 0, self._sent)
        os.eventfd_write(self._kick, 1)
        assert select.select([self._call], [], [], 30)[0], "virtiofsd did not answer"
        os.eventfd_read(self._call)
        length, error = struct.unpack_from("=Ii", self._memory, REPLY)
        if error:
            raise OSError(-error, os.strerror(-error))
        return self._memory[REPLY + 16 : REPLY + length]

    def look_up(self, name, parent=ROOT):
        return struct.unpack_from("=Q", self.ask(LOOKUP, parent, name))[0]

    def mkdir(self, name, user=0):
        self.ask(MKDIR, ROOT, struct.pack("=II", 0o755, 0), name, user=user)

    def chown(self, node, user):
        uid_and_gid = 6
        self.ask(SETATTR, node, struct.pack("=I72xII4x", uid_and_gid, user, user))

    def close(self):
        self._connection.close()
        self._memory.close()
        for fd in (self._kick, self._call, self._file):
            os.close(fd)
