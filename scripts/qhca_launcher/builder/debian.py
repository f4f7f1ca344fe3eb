# SPDX-License-Identifier: GPL-2.0-or-later
"""Fetching from Debian 13, through an apt configuration apart from the host's."""

import os
import re
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path

from .. import paths
from ..messages import LauncherError
from ..processes import Word
from .steps import CommandError, Step, fresh_folder, locked

SUITE = "trixie"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
STATE = paths.BUILD / "apt"
INHERITED = re.compile(r"Acquire::(Check-Valid-Until|Check-Date|Retries|https?::Proxy\S*) ")

_turn = threading.Lock()  # among our own steps, which need no word of the wait


def _output(*command: Word) -> str:
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    return done.stdout


def mirror() -> str:
    """QHCA_MIRROR, else the host's Debian mirror, else mmdebstrap's default."""
    if chosen := os.environ.get("QHCA_MIRROR"):
        return chosen
    ours = _output("apt-get", "indextargets", "--format=$(REPO_URI)", "Label: Debian").split()
    if ours and "://" in ours[0]:
        return ours[0]
    trial = _output("mmdebstrap", "--dry-run", "--verbose", "--variant=extract", SUITE, os.devnull)
    if found := re.search(rf"^\w+:\d+ (\S+) {SUITE} InRelease", trial, re.MULTILINE):
        return found[1]
    raise LauncherError("found no Debian mirror: set QHCA_MIRROR to the URL of one")


def inherited_settings() -> list[str]:
    """The lines of the host's apt configuration that say how to reach a mirror."""
    return [line for line in _output("apt-config", "dump").splitlines() if INHERITED.match(line)]


def _apt(tool: str, *arguments: Word) -> list[Word]:
    settings = {
        "Dir::Etc::sourcelist": STATE / "sources.list",
        "Dir::Etc::sourceparts": STATE / "empty",
        "Dir::Etc::preferences": STATE / "empty/preferences",
        "Dir::Etc::preferencesparts": STATE / "empty",
        "Dir::State::lists": STATE / "lists",
        "Dir::State::extended_states": STATE / "extended_states",
        "Dir::State::status": STATE / "status",
        "Dir::Cache": STATE / "cache",
        "Dir::Cache::pkgcache": "pkgcache.bin",
        "Dir::Cache::srcpkgcache": "srcpkgcache.bin",
        "APT::Architecture": "amd64",
        "APT::Default-Release": "",
        "APT::Sandbox::User": "root",
        "Debug::NoLocking": "true",
    }
    return [tool, *(f"--option={key}={value}" for key, value in settings.items()), *arguments]


def _update(running: Step) -> None:
    for folder in ("empty", "lists/partial", "cache/archives/partial"):
        (STATE / folder).mkdir(parents=True, exist_ok=True)
    (STATE / "status").touch()
    source = f"[arch=amd64 signed-by={KEYRING}] {mirror()} {SUITE} main"
    (STATE / "sources.list").write_text(f"deb {source}\ndeb-src {source}\n")
    running.run(_apt("apt-get", "update", "--error-on=any"))


def _fetch(running: Step, folder: Path, *arguments: Word) -> None:
    with _turn, locked("apt", "downloading"):
        if any((STATE / "lists").glob("*_Packages*")):
            try:
                running.run(_apt("apt-get", *arguments), cwd=folder)
            except CommandError:
                pass  # A point release may have replaced the files that our lists name.
            else:
                return
        _update(running)
        running.run(_apt("apt-get", *arguments), cwd=folder)


def download_source(running: Step, package: str, *options: str) -> Path:
    """Returns a folder with the files of a source package."""
    folder = fresh_folder(paths.DOWNLOADS / f"{package}-source")
    _fetch(running, folder, "source", "--download-only", *options, package)
    return folder


def download(running: Step, packages: Sequence[str]) -> list[Path]:
    folder = fresh_folder(paths.DOWNLOADS / packages[0])
    _fetch(running, folder, "download", *packages)
    return sorted(folder.glob("*.deb"))


def unpack(running: Step, packages: Sequence[str], target: Path) -> None:
    """Puts the packages' files in a folder, without their dependencies or scripts."""
    fresh_folder(target)
    for archive in download(running, packages):
        running.run(["dpkg-deb", "--extract", archive, target])
        archive.unlink()


def download_for_guest(running: Step, packages: Sequence[str], folder: Path) -> None:
    """Fetches the packages, and those of their dependencies that the guests lack."""
    (folder / "partial").mkdir(parents=True)
    _fetch(
        running,
        folder,
        f"--option=Dir::State::status={paths.GUEST_ROOT / 'var/lib/dpkg/status'}",
        f"--option=Dir::Cache::archives={folder}",
        "--option=APT::Cmd::Pattern-Only=true",
        *("install", "--download-only", "--yes", "--no-install-recommends", *packages),
    )


def current_kernel(running: Step) -> str:
    """The release that linux-image-amd64 stands for, such as 6.12.48+deb13-amd64."""
    with _turn, locked("apt", "downloading"):
        _update(running)
        depends = _output(*_apt("apt-cache", "depends", "linux-image-amd64"))
    if found := re.search(r"linux-image-(\d\S+)", depends):
        return found[1]
    raise LauncherError(f"the mirror has no kernel for {SUITE}")


def unpack_tarball(running: Step, tarball: Path, target: Path, strip: int = 1) -> None:
    running.run(
        ["tar", "-x", "--no-same-owner", f"--strip-components={strip}", "-f", tarball], cwd=target
    )
