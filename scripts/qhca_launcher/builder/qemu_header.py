# SPDX-License-Identifier: GPL-2.0-or-later
"""Precompiling the header that every file of QEMU starts with, which shortens a first build."""

import json
import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..processes import Word

HEADER = "qemu/osdep.h"
SOURCE = f"../source/include/{HEADER}"
# Each of these compiles a hundred files or more, and has its own macros. See also scripts/qemu-cc.
VARIANTS: tuple[tuple[str, list[str]], ...] = (
    ("libqemuutil.a", ["-O0"]),
    ("libqemuutil.a", []),
    ("libcommon.a", ["-O0"]),
    ("libcommon.a", []),
    ("libqemu-x86_64-softmmu.a", []),
)


def _compiler_of(library: str, out: Path) -> list[str]:
    """The command that compiles the library's files, without those that name one."""
    for entry in json.loads((out / "compile_commands.json").read_text()):
        if entry["output"].startswith(f"{library}.p/"):
            words = shlex.split(entry["command"])
            return words[: words.index("-MD")]
    return []


@contextmanager
def precompiled(out: Path, run_in_out: Callable[[Sequence[Word]], None]) -> Iterator[None]:
    """GCC tries each file of this folder in place of the header. It goes before it can be stale."""
    folder = Path(f"{HEADER}.gch")
    (out / folder).mkdir(parents=True, exist_ok=True)
    # A file that includes the header again looks for it beside that folder.
    if not (out / HEADER).is_symlink():
        (out / HEADER).symlink_to(f"../{SOURCE}")
    try:
        run_in_out(["ninja", "config-poison.h"])
        for number, (library, options) in enumerate(VARIANTS):
            if compiler := _compiler_of(library, out):
                output = folder / str(number)
                run_in_out([*compiler, *options, "-x", "c-header", "-o", output, SOURCE])
        yield
    finally:
        shutil.rmtree(out / folder)
