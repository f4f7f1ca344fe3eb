# SPDX-License-Identifier: GPL-2.0-or-later
"""Commands under scripts/sandbox.sh, which shows the checkout at a fixed path."""

import os
import re
from pathlib import Path

from .. import paths
from ..processes import Word
from . import namespaces

MOUNT = Path("/mnt")
SCRIPT = paths.SCRIPTS / "sandbox.sh"
GUEST_MAKEFILE = paths.SCRIPTS / "guest/Makefile"
# Only Linux has sched_getaffinity(), and --help must work on other systems too.
JOBS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1

_START: list[Word] = [SCRIPT, "--build", paths.BUILD] if paths.INSTALLED else [SCRIPT]


def suits_linux(path: Path) -> bool:
    """Would Linux's build take this path as it is?"""
    return not re.search(r"[^\w/.+-]", str(path))


def relative(path: Path) -> Path:
    if path.is_relative_to(paths.BUILD):
        return "build" / path.relative_to(paths.BUILD)
    return path.relative_to(paths.REPO)


def inside(path: Path) -> Path:
    return MOUNT / relative(path)


def _as_user() -> list[Word]:
    return [*namespaces.enter(), *_START] if os.geteuid() else _START


def on_host(*command: Word) -> list[Word]:
    return [*_as_user(), "--", *command]


def on_host_for_root(*command: Word) -> list[Word]:
    """Like on_host(), for a command that has the prefix from host.as_root()."""
    return [*_START, "--", *command]


def in_guest_root(
    *command: Word, upper: Path | None = None, layer: Path | None = None
) -> list[Word]:
    stack: list[Word] = ["--layer", relative(layer)] if layer else []
    keep: list[Word] = ["--upper", relative(upper)] if upper else []
    return [*_as_user(), "--guest", *stack, *keep, "--", *command]


def make(*arguments: Word) -> list[Word]:
    return ["make", f"-j{JOBS}", "-f", relative(GUEST_MAKEFILE), *arguments]
