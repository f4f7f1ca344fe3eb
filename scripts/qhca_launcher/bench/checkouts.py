# SPDX-License-Identifier: GPL-2.0-or-later
"""Copies of the project: another commit, or a checkout with nothing built."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .. import paths
from ..builder.steps import Step, fresh_folder, step
from ..messages import LauncherError, UsageError
from ..processes import tied

FOLDER = paths.BUILD / "against"


def resolve(commit: str) -> str:
    """The commit's hash, short enough for a folder's name."""
    ask = ["git", "-C", str(paths.REPO), "rev-parse", "--short=12", "--verify", "--end-of-options"]
    done = subprocess.run([*ask, f"{commit}^{{commit}}"], capture_output=True, check=False)
    if done.returncode:
        raise UsageError(f"--against: the history of this checkout has no commit {commit!r}")
    return done.stdout.decode().strip()


def unpack(commit_hash: str) -> Path:
    """The folder with that commit's source, which keeps what is built there."""
    folder = FOLDER / commit_hash

    def action(running: Step) -> None:
        archive = fresh_folder(folder) / "source.tar"
        running.run(["git", "archive", "--output", archive, commit_hash])
        running.run(["tar", "--extract", "--file", archive, "-C", folder])
        archive.unlink()

    step(f"against-{commit_hash}", f"unpacking {commit_hash}", action, outputs=[folder / "qhca"])
    return folder


def build(checkout: Path) -> None:
    """By the checkout's own launcher, whose progress the user sees."""
    command = tied([sys.executable, checkout / "qhca", "build"], "TERM")
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
        raise LauncherError(f"the build in {checkout} failed")


@contextmanager
def unbuilt_copy(checkout: Path) -> Iterator[Path]:
    def left_out(folder: str, _names: list[str]) -> list[str]:
        return [paths.BUILD.name, ".git"] if Path(folder) == checkout else []

    with tempfile.TemporaryDirectory(dir=paths.BUILD) as folder:
        shutil.copytree(checkout, folder, symlinks=True, ignore=left_out, dirs_exist_ok=True)
        yield Path(folder)
