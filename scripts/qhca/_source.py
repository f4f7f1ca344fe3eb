# SPDX-License-Identifier: GPL-2.0-or-later
"""The files of a checkout that qhca is built from."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

BUILT_FROM = (
    *("VERSION", "guest-driver", "hw", "include", "meson.build", "meson_options.txt"),
    *("packaging", "qhca", "scripts", "tests/guest/programs"),
)


def files_of(checkout: Path, tops: Iterable[str]) -> list[Path]:
    """Relative to the checkout."""
    found = (file for top in tops for file in (checkout / top, *(checkout / top).rglob("*")))
    names = {file.relative_to(checkout) for file in found if file.is_file()}
    return sorted(name for name in names if "__pycache__" not in name.parts)


def digest_of(checkout: Path) -> str:
    """It changes with the content of the source, and not with its place or its times."""
    digest = hashlib.sha256()
    for name in files_of(checkout, BUILT_FROM):
        digest.update(bytes(name) + b"\0" + hashlib.sha256((checkout / name).read_bytes()).digest())
    return digest.hexdigest()[:32]
