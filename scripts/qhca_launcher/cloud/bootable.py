# SPDX-License-Identifier: GPL-2.0-or-later
"""What a disk's first sectors tell of whether a PC's BIOS can boot it."""

import re
import struct
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from .. import paths
from ..messages import UsageError
from ..processes import tied
from . import layers
from .layers import BOOT_SIGNATURE, Layer, has_magic

SECTOR = 512
BOOT_CODE_BYTES = 440
MBR_ENTRIES = slice(446, 510)
MBR_ENTRY = struct.Struct("<B3xB3xII")  # status, type, first sector, sectors
GPT_SIGNATURE = (SECTOR, b"EFI PART")
GPT_ENTRIES = slice(2 * SECTOR, 34 * SECTOR)
GPT_ENTRY = struct.Struct("<16s16xQQ80x")  # type, first sector, last sector
FILE_SYSTEMS = ((0x438, b"\x53\xef"), (0, b"XFSB"), (0, b"hsqs"), (0x400, b"\xe2\xe1\xf5\xe0"))

# Partition types: a number in an MBR, and a UUID in a GPT.
EFI_SYSTEM = (0xEF, UUID("c12a7328-f81f-11d2-ba4b-00a0c93ec93b"))
FOREIGN_TYPES: dict[int | UUID, str] = {
    UUID("b921b045-1df0-41c3-af44-4c6f280d3fae"): "arm64",
    UUID("72ec70a6-cf74-40e6-bd49-4bda08e8f224"): "riscv64",
    UUID("9e1a2d38-c612-4316-aa26-8b49521e5a8b"): "POWER",
    0x41: "POWER",
}
# UEFI's boot loaders, as a FAT folder spells them. Folders are made first, and so lie early.
FOREIGN_LOADERS = {b"BOOTAA64EFI": "arm64", b"BOOTARM EFI": "32-bit Arm", b"BOOTRI~1EFI": "riscv64"}
OWN_LOADER = b"BOOTX64 EFI"
SEARCHED_BYTES = 4 << 20

READ_SECONDS = 60
DUMP_LINE = re.compile(r"^[0-9a-f]{8,}:  ((?:[0-9a-f]{2} )+)", re.MULTILINE)


@dataclass(frozen=True)
class Partition:
    kind: int | UUID
    start: int
    end: int


def _read(disk: Sequence[Layer], offset: int, length: int) -> bytes:
    """What a guest would read there. QEMU thereby also judges the files."""
    length = min(length, disk[0].size - offset)
    command = [str(paths.QEMU), "-nodefaults", "-no-user-config", "-display", "none"]
    command += ["-machine", "none", *layers.arguments(disk)]
    # The bytes come on standard output, where the monitor's echo must not mix with them.
    command += ["-chardev", "file,id=in,path=/dev/null,input-path=/dev/stdin", "-mon", "in"]
    subject = f"--image: QEMU cannot read {disk[0].file}"
    try:
        done = subprocess.run(
            tied(command),
            input=f'qemu-io {layers.NODE} "read -v {offset} {length}"\nquit\n',
            capture_output=True,
            errors="replace",
            timeout=READ_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise UsageError(f"{subject} within {READ_SECONDS} s") from None
    data = bytes.fromhex("".join(DUMP_LINE.findall(done.stdout)))
    if len(data) != length:
        said = re.sub(r"^.*?(-blockdev .*?\}|qcow2): ", "", done.stderr).partition("\n")[0]
        raise UsageError(f"{subject}: {said or 'it is damaged'}")
    return data


def _partitions(head: bytes) -> list[Partition]:
    if not has_magic(head, *BOOT_SIGNATURE):
        return []
    if has_magic(head, *GPT_SIGNATURE):
        return [
            Partition(UUID(bytes_le=kind), first * SECTOR, (last + 1) * SECTOR)
            for kind, first, last in GPT_ENTRY.iter_unpack(head[GPT_ENTRIES])
            if any(kind) and first <= last
        ]
    entries = list(MBR_ENTRY.iter_unpack(head[MBR_ENTRIES]))
    # A file system's own boot sector has code where the table would be.
    if any(status & 0x7F for status, *_ in entries):
        return []
    return [
        Partition(kind, first * SECTOR, (first + count) * SECTOR)
        for _, kind, first, count in entries
        if kind and count
    ]


def _architecture(disk: Sequence[Layer], partitions: Sequence[Partition]) -> str | None:
    """The disk's architecture, if it is known to be another than ours."""
    for partition in partitions:
        if partition.kind in FOREIGN_TYPES:
            return FOREIGN_TYPES[partition.kind]
    for partition in [each for each in partitions if each.kind in EFI_SYSTEM][:1]:
        files = _read(disk, partition.start, SEARCHED_BYTES)
        for loader, name in FOREIGN_LOADERS.items():
            if loader in files and OWN_LOADER not in files:
                return name
    return None


def _obstacle(disk: Sequence[Layer]) -> str | None:
    size = disk[0].size
    if size < GPT_ENTRIES.stop:
        return f"is too small to be a disk: {size} bytes"
    head = _read(disk, 0, GPT_ENTRIES.stop)
    partitions = _partitions(head)
    if (end := max((each.end for each in partitions), default=0)) > size:
        return f"is truncated: its partitions take {end} bytes, and it has {size}"
    if has_magic(head, *BOOT_SIGNATURE) and any(head[:BOOT_CODE_BYTES]):
        return None
    if architecture := _architecture(disk, partitions):
        return f"is for {architecture}, and the guests are x86-64"
    if any(each.kind in EFI_SYSTEM for each in partitions):
        return "boots only by UEFI, and the guests have a BIOS: take an image that boots by both"
    if any(has_magic(head, *magic) for magic in FILE_SYSTEMS):
        return "is a file system with no boot loader: unpack its files, and use --root"
    return "has no boot sector"


def check(disk: Sequence[Layer]) -> None:
    if obstacle := _obstacle(disk):
        raise UsageError(f"--image: {disk[0].file} {obstacle}")
