# SPDX-License-Identifier: GPL-2.0-or-later
"""Running the programs that turn the archive or image of --root into a disk."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..processes import Word, tied
from . import host

# How skopeo, umoci and mkfs.erofs dress up an error.
DECORATION = re.compile(r'^time=".*?" level=\w+ msg="|"\s*$|^\W*(E> erofs: )?|\\(?=")')
MAX_REASON = 400
# Any other program is in the package of its own name.
PACKAGES = {"xz": "xz-utils"}


class RootError(Exception):
    """What is wrong, as the rest of a sentence that starts with the value of --root."""


def need(*programs: str) -> None:
    if missing := [name for name in programs if not shutil.which(name)]:
        if not shutil.which("apt-get"):
            raise RootError(f"needs {' and '.join(missing)}, which this host lacks")
        host.install([PACKAGES.get(name, name) for name in missing])


def reason(said: bytes, status: int) -> str:
    """A program's last words, which may quote a hostile archive or registry."""
    lines = said.decode(errors="replace").strip().splitlines()
    last = DECORATION.sub("", lines[-1]) if lines else f"status {status}"
    return "".join(filter(str.isprintable, last))[:MAX_REASON]


def _bytes_below(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(parent, name).lstat().st_size
    return total


def run(
    command: Sequence[Word], complaint: str, cwd: Path | None = None, patience: float | None = None
) -> bytes:
    """Returns the output. With patience, cwd must grow at least once in so many seconds."""
    pipe = subprocess.PIPE
    env = {**os.environ, "LC_ALL": "C"}
    with subprocess.Popen(
        tied(command), cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
    ) as process:
        size, since = 0, time.monotonic()
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    output, said = process.communicate(timeout=0.5)
                    break
                if not (cwd and patience):
                    continue
                if (now := _bytes_below(cwd)) != size:
                    size, since = now, time.monotonic()
                elif time.monotonic() - since > patience:
                    raise RootError(f"{complaint}: nothing came for {patience:g} s")
        finally:
            process.kill()
    if process.returncode:
        raise RootError(f"{complaint}: {reason(said, process.returncode)}")
    return output
