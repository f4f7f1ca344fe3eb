# SPDX-License-Identifier: GPL-2.0-or-later
"""Laying files out for other users to read, whatever our umask is."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from .. import VERSION, paths

TEMPLATES = paths.REPO / "packaging"
DEBIAN = TEMPLATES / "debian"
OUTPUT = paths.BUILD / "packages"
WORK = paths.BUILD / "package-work"


def make_folder(folder: Path) -> Path:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir()
        folder.chmod(0o755)
    return folder


def empty_folder(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    return make_folder(folder)


def write(target: Path, content: str | bytes, executable: bool = False) -> None:
    make_folder(target.parent)
    target.write_bytes(content.encode() if isinstance(content, str) else content)
    target.chmod(0o755 if executable else 0o644)


def copy(source: Path, target: Path) -> None:
    make_folder(target.parent)
    shutil.copyfile(source, target)
    target.chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)


def below(folder: Path) -> list[Path]:
    found = folder.rglob("*")
    return sorted(file for file in found if file.is_file() and "__pycache__" not in file.parts)


def copy_from_checkout(sources: Iterable[Path], target: Path) -> None:
    """Gives each file the place below the target that it has in the checkout."""
    for source in sources:
        copy(source, target / source.relative_to(paths.REPO))


def link(name: Path, target: Path) -> None:
    """The link is relative, so that the tree can be moved."""
    name.symlink_to(os.path.relpath(target, make_folder(name.parent)))


def template(name: str) -> str:
    return (TEMPLATES / name).read_text().replace("@VERSION@", VERSION)
