# SPDX-License-Identifier: GPL-2.0-or-later
"""--root: a user's system, made ready for the guests."""

import hashlib
import os
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..messages import UsageError
from . import root_cache, root_image, root_tar
from .root_cache import Entry
from .root_tools import RootError
from .steps import fingerprint

ARCHIVE_TRANSPORTS = ("oci-archive", "docker-archive")


@dataclass(frozen=True)
class UserRoot:
    """Its files are in a folder or on an EROFS disk."""

    folder: Path | None = None
    disk: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)  # such as an OCI image's PATH
    start: str | None = None  # the folder that its commands start in


def _identity(file: Path, reference: str) -> str:
    """Changes whenever the file does, and is quicker to get than a digest."""
    status = file.stat()
    times = (status.st_mtime_ns, status.st_ctime_ns)
    return fingerprint(status.st_dev, status.st_ino, status.st_size, times, reference)


def _convert(file: Path, reference: str, work: Path, disk: Path) -> root_cache.Settings:
    with root_tar.opened(file, work) as archive:
        if source := root_image.in_archive(archive, reference, work):
            return root_image.flatten(source, work, disk).settings
        if reference:
            raise RootError(f"is no image, so it has no {reference}")
        archive.pack(work, disk)
    return root_cache.Settings()


def _from_file(file: Path, reference: str = "") -> Entry:
    """reference chooses among the images of an archive."""
    if not file.is_file():
        raise RootError("is not a file")
    identity = _identity(file, reference)
    if entry := root_cache.find_alias(identity):
        return entry
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()

    def make(work: Path, disk: Path) -> root_cache.Settings:
        settings = _convert(file, reference, work, disk)
        if _identity(file, reference) != identity:
            raise RootError("changed while it was being read")
        return settings

    return root_cache.get([digest, reference], f"making a disk of {file}", make, identity)


def _from_image(source: root_image.Source) -> Entry:
    image = root_image.inspect(source)

    def make(work: Path, disk: Path) -> root_cache.Settings:
        if root_image.flatten(source, work, disk) != image:
            raise RootError("changed while it was being fetched")
        return image.settings

    return root_cache.get(image, f"making a disk of {source.folder or source.name}", make)


def _entry_of(choice: str | Path) -> Entry:
    if isinstance(choice, Path):
        return _from_image(root_image.layout(choice)) if choice.is_dir() else _from_file(choice)
    transport, _, rest = choice.partition(":")
    path, _, reference = rest.partition(":")
    if transport in ARCHIVE_TRANSPORTS:
        return _from_file(Path(path).absolute(), reference)
    return _from_image(root_image.Source(choice))


def prepare(choice: str | Path) -> UserRoot:
    """Takes what options/places.py makes of --root."""
    if choice == "host":
        env = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        return UserRoot(folder=Path("/"), env=env, start=os.getcwd())
    if isinstance(choice, Path) and choice.is_dir() and not root_image.is_layout(choice):
        return UserRoot(folder=choice)
    try:
        entry = _entry_of(choice)
    except RootError as error:
        raise UsageError(f"--root: {choice} {error}") from None
    except OSError as error:
        raise UsageError(f"--root: {choice} could not be made into a disk: {error}") from None
    root = UserRoot(disk=entry.disk, env=entry.settings.env, start=entry.settings.start)
    weakref.finalize(root, os.close, entry.hold)
    return root
