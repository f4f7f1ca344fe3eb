# SPDX-License-Identifier: GPL-2.0-or-later
"""The files that make up an image: itself, and any backing files below it.

An image may come from a stranger, and its header can name any file of the user's as its
backing file. So QEMU is told each file and its format, and never follows a name or guesses.
"""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..messages import UsageError
from ..network.wires import escape
from . import qcow2

RAW, QCOW2 = "raw", "qcow2"
MAX_LAYERS = 16
MAX_DISK_BYTES = 64 << 40
BOOT_SIGNATURE = (510, b"\x55\xaa")
# The name of QEMU's block node for the whole image.
NODE = "image0"

HEAD_BYTES = 64 << 10
CONVERT = "`qemu-img convert -O qcow2` makes it one that boots here"
# Files that are mistaken for an image, by the place and value of their magic number.
OTHER_FORMATS = {
    (0, b"\xfd7zXZ\0"): "is compressed with xz: unpack it first",
    (0, b"\x1f\x8b\x08"): "is compressed with gzip: unpack it first",
    (0, b"\x28\xb5\x2f\xfd"): "is compressed with zstd: unpack it first",
    (0, b"BZh"): "is compressed with bzip2: unpack it first",
    (0, b"PK\3\4"): "is a zip archive: unpack it first",
    (257, b"ustar"): "is a tar file: unpack the disk in it or, if it is a root, use --root",
    (0x8001, b"CD001"): "is an ISO, as of an installer, and not an installed system's disk",
    (0x202, b"HdrS"): "is a Linux kernel, and not a disk",
    (0, qcow2.MAGIC + b"\0\0\0\1"): f"is a disk in the first qcow format: {CONVERT}",
    (0, b"KDMV"): f"is a VMDK disk: {CONVERT}",
    (0, b"# Disk DescriptorFile"): f"is a VMDK disk: {CONVERT}",
    (0, b"vhdxfile"): f"is a VHDX disk: {CONVERT}",
    (0, b"conectix"): f"is a VHD disk: {CONVERT}",
    (0x40, b"\x7f\x10\xda\xbe"): f"is a VDI disk: {CONVERT}",
}


@dataclass(frozen=True)
class Layer:
    file: Path
    format: str
    size: int  # of the disk that a guest sees


def has_magic(data: bytes, offset: int, magic: bytes) -> bool:
    return data.startswith(magic, offset)


def _backing_file(layer: Path, name: str) -> Path:
    named = layer.parent / name
    beside = layer.parent / named.name
    if not os.path.isfile(named):
        raise qcow2.FormatError(f"needs the backing file {str(named)!r}, and there is no such file")
    if not (os.path.exists(beside) and beside.samefile(named)):
        raise qcow2.FormatError(
            f"would show the guest {str(named)!r}, a backing file in another folder: "
            f"to allow that, put a link to it in {layer.parent}"
        )
    return named


def _read_layer(path: Path, declared: str | None, is_backing: bool) -> tuple[Layer, qcow2.Header]:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        # A guest can write a qcow2 header into a raw disk, so what is said to be raw stays raw.
        is_qcow2 = head.startswith(qcow2.MAGIC) and declared != RAW
        for (offset, magic), complaint in OTHER_FORMATS.items():
            if has_magic(head, offset, magic) and not (is_qcow2 and offset):
                raise qcow2.FormatError(complaint)
        if is_qcow2:
            header = qcow2.read_header(file)
            return Layer(path, QCOW2, header.size), header
        if not head:
            raise qcow2.FormatError("is empty")
        if head.startswith(qcow2.MAGIC):
            raise qcow2.FormatError("is said to be raw, but has a qcow2 header")
        if is_backing and not has_magic(head, *BOOT_SIGNATURE):
            raise qcow2.FormatError("is not a disk")
        size = os.fstat(file.fileno()).st_size
        return Layer(path, RAW, size), qcow2.Header(size, None, None)


def of_image(image: Path) -> list[Layer]:
    """The image first, and then each one's backing file. Refuses what is no disk."""
    layers: list[Layer] = []
    file, declared = image, RAW if image.suffix == ".raw" else None
    while len(layers) < MAX_LAYERS:
        subject = f"--image: {image}" + (f"'s backing file {str(file)!r}" if layers else "")
        try:
            layer, header = _read_layer(file, declared, bool(layers))
            if layer.size > MAX_DISK_BYTES:
                raise qcow2.FormatError(f"is a disk of over {MAX_DISK_BYTES >> 40} TiB")
            layers.append(layer)
            if header.backing_name is None:
                return layers
            file, declared = _backing_file(file, header.backing_name), header.backing_format
        except qcow2.FormatError as error:
            raise UsageError(f"{subject} {error}") from None
        except OSError as error:
            raise UsageError(f"{subject} cannot be read: {error.strerror}") from None
    raise UsageError(f"--image: {image} has a loop of backing files, or over {MAX_LAYERS - 1}")


def arguments(layers: Sequence[Layer]) -> list[str]:
    """QEMU's words that open the layers read-only, as NODE."""
    words = []
    below = None
    for depth, layer in reversed(list(enumerate(layers))):
        node = f"image{depth}"
        settings: dict[str, object] = {"driver": layer.format, "node-name": node}
        settings |= {"file": f"{node}-file", "read-only": True}
        if layer.format == QCOW2:
            settings["backing"] = below
        # Only JSON can say "no backing file", and only the other form takes any bytes in a name.
        file = f"file,node-name={node}-file,read-only=on,filename={escape(layer.file)}"
        words += ["-blockdev", file, "-blockdev", json.dumps(settings)]
        below = node
    return words
