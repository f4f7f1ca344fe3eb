# SPDX-License-Identifier: GPL-2.0-or-later
"""Reading the tar file of --root, and making a disk of it without unpacking it.

Other programs get only a copy, with checked names and in the one format that they all read.
"""

import os
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ..processes import tied
from . import root_tools
from .programs import MKFS_EROFS
from .root_tools import RootError

Name = tuple[str, ...]

COMPRESSORS = {
    b"\x1f\x8b": "gzip",
    b"\xfd7zXZ\0": "xz",
    b"BZh": "bzip2",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x50\x2a\x4d\x18": "zstd",  # as pzstd starts
}
NO_ARCHIVE = "is no OCI image or tar file with files in it; a bootable disk needs --image"
DAMAGED = "is cut short or damaged"
# A folder that has one of these is the top of a system or of an OCI layout.
LANDMARKS = (("etc",), ("usr",), ("bin", "sh"), ("bin", "busybox"), ("oci-layout",))
XATTR = "SCHILY.xattr."
CHUNK_BYTES = 1 << 20
MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 4095


def _name_of(text: str) -> Name:
    name = tuple(part for part in text.split("/") if part not in ("", "."))
    if os.pardir in name:
        raise RootError(f"has a path with '..' in it: {text[:200]!r}")
    sizes = [len(os.fsencode(part)) for part in name]
    if max(sizes, default=0) > MAX_NAME_BYTES or sum(sizes) + len(sizes) > MAX_PATH_BYTES:
        raise RootError(f"has a path that is too long: {text[:60]!r}...")
    return name


def _top_of(names: list[Name]) -> Name:
    """The folder that holds the whole system, as after `tar -cf root.tar build/rootfs`."""
    # macOS adds such a file beside each folder.
    names = [name for name in names if name and not name[-1].startswith("._")]
    top: Name = ()
    while below := [name[len(top) :] for name in names if len(name) > len(top)]:
        if any(name[: len(mark)] == mark for name in below for mark in LANDMARKS):
            return top
        if len(children := {name[0] for name in below}) > 1:
            break
        top += tuple(children)
    return ()


def _folder(name: Name) -> tarfile.TarInfo:
    folder = tarfile.TarInfo("/".join(name) or ".")
    folder.type, folder.mode = tarfile.DIRTYPE, 0o755
    return folder


class Archive:
    def __init__(self, tar: tarfile.TarFile, is_ours: bool) -> None:
        self._tar = tar
        named = [(_name_of(member.name), member) for member in tar]
        self._top = () if is_ours else _top_of([name for name, _ in named])
        depth = len(self._top)
        self._members = [
            (name[depth:], member) for name, member in named if name[:depth] == self._top
        ]
        self._files = {name: member for name, member in self._members if member.isreg()}
        if not self._files:
            raise RootError("has no files in it")

    def has(self, name: str) -> bool:
        return (name,) in self._files

    def start_of(self, name: str) -> bytes:
        return self._open(self._files[name,]).read(4096)

    def _open(self, member: tarfile.TarInfo) -> IO[bytes]:
        content = self._tar.extractfile(member)
        assert content
        return content

    def _check_room(self, folder: Path) -> None:
        """A sparse file may be far larger than the archive."""
        size = sum(member.size for _, member in self._members if member.isreg())
        if size > shutil.disk_usage(folder).free:
            raise RootError(f"holds {size >> 20} MiB, and {folder.parent} has no room for that")

    def extract_files(self, folder: Path) -> None:
        """Makes no link, so nothing can lead out of the folder."""
        self._check_room(folder.parent)
        for name, member in self._files.items():
            target = folder.joinpath(*name)
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                shutil.copyfileobj(self._open(member), file)

    def _copy_of(
        self, name: Name, member: tarfile.TarInfo, seen: dict[Name, bool]
    ) -> tarfile.TarInfo:
        copy = tarfile.TarInfo("/".join(name) or ".")
        copy.type = tarfile.REGTYPE if member.isreg() else member.type
        copy.size = member.size if member.isreg() else 0
        copy.mode, copy.uid, copy.gid = member.mode, member.uid, member.gid
        copy.mtime = max(int(member.mtime), 0)
        copy.devmajor, copy.devminor = member.devmajor, member.devminor
        copy.pax_headers = {
            key: value for key, value in member.pax_headers.items() if key.startswith(XATTR)
        }
        if member.issym():
            copy.linkname = member.linkname
        elif member.islnk():
            target = _name_of(member.linkname)[len(self._top) :]
            if seen.get(target, True):
                raise RootError(f"has a hard link, {copy.name!r}, to a file that it lacks")
            copy.linkname = "/".join(target)
        return copy

    def write(self, output: IO[bytes]) -> None:
        """Writes the copy. It has an entry for each folder, before the files in that."""
        is_folder: dict[Name, bool] = {}
        with tarfile.open(fileobj=output, mode="w|", format=tarfile.PAX_FORMAT) as tar:
            for name, member in self._members:
                for parent in (name[:depth] for depth in range(len(name))):
                    if parent not in is_folder:
                        is_folder[parent] = True
                        tar.addfile(_folder(parent))
                    elif not is_folder[parent]:
                        path = "/".join(name)
                        raise RootError(f"has {path!r} below something that is no folder")
                copy = self._copy_of(name, member, is_folder)
                if is_folder.get(name) and not member.isdir():
                    raise RootError(f"has {copy.name!r} both as a folder and as a file")
                # tar stores a file that it is given twice as a link to itself.
                if not (copy.islnk() and copy.linkname == copy.name):
                    is_folder[name] = member.isdir()
                    tar.addfile(copy, self._open(member) if member.isreg() else None)

    def pack(self, work: Path, disk: Path) -> None:
        self._check_room(work)
        MKFS_EROFS.fetch()
        command = [*MKFS_EROFS.words, "--quiet", "--tar=f", "-b4096", str(disk)]
        env = {**os.environ, "TMPDIR": str(work)}
        with tempfile.TemporaryFile(dir=work) as log:
            with (
                suppress(BrokenPipeError),
                subprocess.Popen(
                    tied(command), stdin=subprocess.PIPE, stdout=log, stderr=log, env=env
                ) as mkfs,
            ):
                assert mkfs.stdin
                self.write(mkfs.stdin)
            if status := mkfs.wait():
                log.seek(0)
                reason = root_tools.reason(log.read(), status)
                raise RootError(f"could not be made into a disk: {reason}")


def _check_first_header(block: bytes) -> None:
    try:
        tarfile.TarInfo.frombuf(block[: tarfile.BLOCKSIZE], "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        raise RootError(NO_ARCHIVE) from None


def _save_tar(stream: IO[bytes], file: Path) -> None:
    """Stops early, since a small file can unpack to more than any disk holds."""
    room = shutil.disk_usage(file.parent).free // 2  # the rest is for the disk that is made of it
    with file.open("wb") as output:
        while chunk := stream.read(CHUNK_BYTES):
            if not output.tell():
                _check_first_header(chunk)
            if output.tell() + len(chunk) > room:
                raise RootError(f"holds over {room >> 20} MiB, and {file.parents[1]} has no room")
            output.write(chunk)


def _decompressed(file: Path, work: Path) -> Path:
    with file.open("rb") as content:
        start = content.read(tarfile.BLOCKSIZE)
    if not start:
        raise RootError("is empty")
    program = next((name for magic, name in COMPRESSORS.items() if start.startswith(magic)), None)
    if not program:
        return file
    root_tools.need(program)
    plain = work / "plain.tar"
    options = ["--long=31"] if program == "zstd" else []
    command = tied([program, "--decompress", *options])
    with (
        file.open("rb") as packed,
        tempfile.TemporaryFile(dir=work) as log,
        subprocess.Popen(command, stdin=packed, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        assert process.stdout
        _save_tar(process.stdout, plain)
        if status := process.wait():
            log.seek(0)
            raise RootError(f"could not be decompressed: {root_tools.reason(log.read(), status)}")
    return plain


@contextmanager
def opened(file: Path, work: Path, is_ours: bool = False) -> Iterator[Archive]:
    """is_ours is for umoci's output, which has no top folder and stops with its last file."""
    plain = _decompressed(file, work)
    if is_ours:
        os.truncate(plain, plain.stat().st_size + tarfile.RECORDSIZE)
    with plain.open("rb") as content:
        _check_first_header(content.read(tarfile.BLOCKSIZE))
        content.seek(0)
        try:
            with tarfile.open(fileobj=content, mode="r:") as tar:
                tar.getmembers()
                # tarfile takes a missing or broken header for the end.
                content.seek(tar.offset)
                if content.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                    raise RootError(DAMAGED)
                yield Archive(tar, is_ours)
        except (tarfile.TarError, ValueError, OverflowError, MemoryError, RecursionError):
            raise RootError(DAMAGED) from None
