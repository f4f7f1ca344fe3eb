# SPDX-License-Identifier: GPL-2.0-or-later
"""The disks that have been made for --root. Those unused for the longest make room for new ones."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .. import paths
from ..messages import say
from .steps import locked, replacing

FOLDER = paths.BUILD / "roots"
MAX_DISKS = 16
MAX_BYTES = 20 << 30
MAX_ALIASES = 16
# Counts the changes to what a disk has for the same input.
FORMAT = 1

# In a disk's folder.
DISK, SETTINGS, ALIASES = "root.img", "settings.json", "aliases"


@dataclass(frozen=True)
class Settings:
    env: dict[str, str] = field(default_factory=dict)
    start: str | None = None


@dataclass(frozen=True)
class Entry:
    disk: Path
    settings: Settings
    hold: int  # while this descriptor is open the disk stays, for a migration to open again


def _take(folder: Path) -> Entry | None:
    try:
        hold = os.open(folder / DISK, os.O_RDONLY)
    except FileNotFoundError:
        return None
    fcntl.flock(hold, fcntl.LOCK_SH)
    try:
        settings = Settings(**json.loads((folder / SETTINGS).read_text()))
    except FileNotFoundError:  # removed while we waited
        os.close(hold)
        return None
    os.utime(folder)
    return Entry(folder / DISK, settings, hold)


def _aliases(folder: Path) -> list[str]:
    try:
        return (folder / ALIASES).read_text().split()
    except FileNotFoundError:
        return []


def _folders() -> list[Path]:
    return [disk.parent for disk in FOLDER.glob(f"*/{DISK}")]


def find_alias(alias: str) -> Entry | None:
    return next((_take(folder) for folder in _folders() if alias in _aliases(folder)), None)


def _remove(folder: Path) -> None:
    if folder.exists():
        # An image may have folders that even their owner cannot enter.
        subprocess.run(["chmod", "-R", "u+rwX", folder], check=False)
        subprocess.run(["rm", "-rf", folder], check=False)


def _trim() -> None:
    size = 0
    latest_first = sorted(_folders(), key=lambda folder: -folder.stat().st_mtime_ns)
    for count, folder in enumerate(latest_first, 1):
        size += (folder / DISK).stat().st_size
        if count > MAX_DISKS or size > MAX_BYTES:
            with (folder / DISK).open("rb") as disk, suppress(BlockingIOError):
                fcntl.flock(disk, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)


def _add(folder: Path, make: Callable[[Path, Path], Settings]) -> None:
    work = FOLDER / "work"
    new = work / "new"
    _remove(work)  # a launcher that was killed has left it
    FOLDER.mkdir(parents=True, exist_ok=True)
    work.mkdir(mode=0o700)  # it may get an image's set-user-ID programs
    try:
        new.mkdir(mode=0o700)  # the image may be a private one
        (new / SETTINGS).write_text(json.dumps(asdict(make(work, new / DISK))))
        _remove(folder)
        new.rename(folder)
    finally:
        _remove(work)


def get(
    content: object, title: str, make: Callable[[Path, Path], Settings], alias: str | None = None
) -> Entry:
    """Unless this content has a disk, make(work, disk) writes one, with a folder to work in."""
    folder = FOLDER / hashlib.sha256(repr((FORMAT, content)).encode()).hexdigest()[:32]
    if not alias and (entry := _take(folder)):
        return entry
    with locked("roots", "making a disk for --root"):
        while not (entry := _take(folder)):
            say(title)
            _add(folder, make)
        if alias:
            with replacing(folder / ALIASES) as new:
                new.write_text("\n".join([alias, *_aliases(folder)][:MAX_ALIASES]))
        _trim()
        return entry
