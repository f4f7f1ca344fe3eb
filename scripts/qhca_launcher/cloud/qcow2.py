# SPDX-License-Identifier: GPL-2.0-or-later
"""The header of a qcow2 file, as QEMU's docs/interop/qcow2 describes it.

QEMU itself would open any file that a header names, so the launcher reads headers first.
"""

import os
import struct
from dataclasses import dataclass
from typing import IO, NamedTuple

MAGIC = b"QFI\xfb"
FIELDS = struct.Struct(">4sIQIIQIIQQIIQQQQII")
VERSION_2_BYTES = 72
CLUSTER_BITS = range(9, 22)
MAX_REFCOUNT_ORDER = 6
MAX_REFCOUNT_TABLE_BYTES = 8 << 20
MAX_BACKING_NAME_BYTES = 1023
EXTENSION = struct.Struct(">II")
BACKING_FORMAT_EXTENSION = 0xE2792ACA
# Bits of incompatible_features.
DATA_FILE = 1 << 2
NOT_ZLIB = 1 << 3


class FormatError(Exception):
    """The text says what is wrong, to follow the file's name."""


TRUNCATED = "is truncated: fetch it again"
DAMAGED = "has a damaged qcow2 header"


class Fields(NamedTuple):
    magic: bytes = MAGIC
    version: int = 3
    backing_file_offset: int = 0
    backing_file_size: int = 0
    cluster_bits: int = 16
    size: int = 0
    crypt_method: int = 0
    l1_size: int = 0
    l1_table_offset: int = 0
    refcount_table_offset: int = 0
    refcount_table_clusters: int = 0
    nb_snapshots: int = 0
    snapshots_offset: int = 0
    incompatible_features: int = 0
    compatible_features: int = 0
    autoclear_features: int = 0
    refcount_order: int = 4
    header_length: int = FIELDS.size


@dataclass(frozen=True)
class Header:
    size: int  # of the disk that a guest sees
    backing_name: str | None
    backing_format: str | None


def _read(file: IO[bytes], offset: int, length: int) -> bytes:
    if offset + length > os.fstat(file.fileno()).st_size:
        raise FormatError(TRUNCATED)
    return os.pread(file.fileno(), length, offset)


def _fields(file: IO[bytes]) -> Fields:
    fields = Fields(*FIELDS.unpack(_read(file, 0, FIELDS.size)))
    if fields.version == 2:
        fields = fields._replace(
            incompatible_features=0, refcount_order=4, header_length=VERSION_2_BYTES
        )
    if (
        fields.version not in (2, 3)
        or fields.cluster_bits not in CLUSTER_BITS
        or fields.refcount_order > MAX_REFCOUNT_ORDER
        or fields.refcount_table_clusters << fields.cluster_bits > MAX_REFCOUNT_TABLE_BYTES
        or fields.backing_file_size > MAX_BACKING_NAME_BYTES
    ):
        raise FormatError(DAMAGED)
    return fields


def _check_length(file: IO[bytes], fields: Fields) -> None:
    """The last cluster in use must be there: QEMU would read a missing one as zeros."""
    cluster = 1 << fields.cluster_bits
    table = _read(file, fields.refcount_table_offset, fields.refcount_table_clusters * cluster)
    blocks = [(index, at) for index, (at,) in enumerate(struct.iter_unpack(">Q", table)) if at]
    if not blocks:
        raise FormatError(DAMAGED)
    index, offset = blocks[-1]
    if used_bytes := len(_read(file, offset, cluster).rstrip(b"\0")):
        last_cluster = (index * cluster + used_bytes - 1) * 8 >> fields.refcount_order
        _read(file, last_cluster * cluster, 1)


def _backing_format(file: IO[bytes], fields: Fields) -> str | None:
    offset = fields.header_length
    while offset < min(fields.backing_file_offset, 1 << fields.cluster_bits):
        kind, length = EXTENSION.unpack(_read(file, offset, EXTENSION.size))
        offset += EXTENSION.size
        if kind == BACKING_FORMAT_EXTENSION:
            return os.fsdecode(_read(file, offset, min(length, 16)))
        if not kind:
            break
        offset += -(-length // 8) * 8
    return None


def read_header(file: IO[bytes]) -> Header:
    fields = _fields(file)
    if fields.crypt_method:
        raise FormatError("is encrypted")
    if fields.incompatible_features & DATA_FILE:
        raise FormatError("keeps its data in another file: `qemu-img convert` joins them")
    if fields.incompatible_features & NOT_ZLIB:
        raise FormatError("is compressed with zstd: `qemu-img convert` unpacks it")
    _check_length(file, fields)
    if not (fields.backing_file_offset and fields.backing_file_size):
        return Header(fields.size, None, None)
    name = _read(file, fields.backing_file_offset, fields.backing_file_size)
    if b"\0" in name:
        raise FormatError(DAMAGED)
    return Header(fields.size, os.fsdecode(name), _backing_format(file, fields))


def write_empty(file: IO[bytes], size: int) -> None:
    """Its clusters are the header, the table of refcounts, one block of them, and the L1 table."""
    cluster = 1 << Fields().cluster_bits
    l1_size = -(-size // (cluster // 8 * cluster))
    clusters = 3 + -(-l1_size * 8 // cluster)
    fields = Fields(
        size=size,
        refcount_table_offset=cluster,
        refcount_table_clusters=1,
        l1_table_offset=3 * cluster,
        l1_size=l1_size,
    )
    for part in (FIELDS.pack(*fields), struct.pack(">Q", 2 * cluster), b"\0\1" * clusters):
        file.write(part.ljust(cluster, b"\0"))
    file.truncate(clusters * cluster)
    file.flush()
