# SPDX-License-Identifier: GPL-2.0-or-later
"""Fetching from Debian 13 and its backports, by apt configurations apart from the host's."""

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
BACKPORTS = f"{SUITE}-backports"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
INHERITED = re.compile(r"Acquire::(Check-Valid-Until|Check-Date|Retries|https?::Proxy\S*) ")

_turn = threading.Lock()  # our own threads queue here, without the message of locked()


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
    # This mode needs no privilege. It is safe for root too, since the hook stops mmdebstrap
    # before it fetches anything.
    mode = ["--mode=chrootless", "--skip=check/chrootless", "--variant=extract"]
    show = '--setup-hook=cat "$1/etc/apt/sources.list"; false'
    trial = _output("mmdebstrap", *mode, show, SUITE, os.devnull)
    if found := re.search(rf"^deb .*?(\S+) {SUITE} main$", trial, re.MULTILINE):
        return found[1]
    raise LauncherError("found no Debian mirror: set QHCA_MIRROR to the URL of one")


def inherited_settings() -> list[str]:
    """The lines of the host's apt configuration that say how to reach a mirror."""
    return [line for line in _output("apt-config", "dump").splitlines() if INHERITED.match(line)]


def _state(suite: str) -> Path:
    """Each suite has its own lists, so that a mirror without backports serves all the rest."""
    return paths.BUILD / ("apt" if suite == SUITE else f"apt-{suite}")


def _apt(suite: str, tool: str, *arguments: Word) -> list[Word]:
    state = _state(suite)
    settings = {
        "Dir::Etc::sourcelist": state / "sources.list",
        "Dir::Etc::sourceparts": state / "empty",
        "Dir::Etc::preferences": state / "empty/preferences",
        "Dir::Etc::preferencesparts": state / "empty",
        "Dir::State::lists": state / "lists",
        "Dir::State::extended_states": state / "extended_states",
        "Dir::State::status": state / "status",
        "Dir::Cache": state / "cache",
        "Dir::Cache::pkgcache": "pkgcache.bin",
        "Dir::Cache::srcpkgcache": "srcpkgcache.bin",
        "APT::Architecture": "amd64",
        "APT::Default-Release": "" if suite == SUITE else suite,
        "APT::Sandbox::User": "root",
        "Debug::NoLocking": "true",
    }
    return [tool, *(f"--option={key}={value}" for key, value in settings.items()), *arguments]


def _update(running: Step, suite: str) -> None:
    state = _state(suite)
    for folder in ("empty", "lists/partial", "cache/archives/partial"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    archive = f"[arch=amd64 signed-by={KEYRING}] {mirror()}"
    suites = dict.fromkeys([SUITE, suite])
    lines = [f"{kind} {archive} {name} main\n" for name in suites for kind in ("deb", "deb-src")]
    (state / "sources.list").write_text("".join(lines))
    running.run(_apt(suite, "apt-get", "update", "--error-on=any"))


def _fetch(running: Step, suite: str, folder: Path, *arguments: Word) -> None:
    command = _apt(suite, "apt-get", *arguments)
    with _turn, locked("apt", "downloading"):
        if any((_state(suite) / "lists").glob("*_Packages*")):
            try:
                running.run(command, cwd=folder)
            except CommandError:
                pass  # A point release may have replaced the files that our lists name.
            else:
                return
        _update(running, suite)
        running.run(command, cwd=folder)


def _download_folder(running: Step, name: str) -> Path:
    """The step's own, since another step may fetch the same package at the same time."""
    return fresh_folder(paths.DOWNLOADS / f"{running.name}-{name}")


def download_source(running: Step, package: str, *options: str, suite: str = SUITE) -> Path:
    """Returns a folder with the files of a source package."""
    folder = _download_folder(running, f"{package}-source")
    _fetch(running, suite, folder, "source", "--download-only", *options, package)
    return folder


def download(running: Step, packages: Sequence[str], suite: str = SUITE) -> list[Path]:
    """With BACKPORTS, a package that has no backport comes from the release itself."""
    folder = _download_folder(running, packages[0])
    _fetch(running, suite, folder, "download", *packages)
    return sorted(folder.glob("*.deb"))


def unpack(running: Step, packages: Sequence[str], target: Path, suite: str = SUITE) -> None:
    """Puts the packages' files in a folder, without their dependencies or scripts."""
    fresh_folder(target)
    for archive in download(running, packages, suite):
        running.run(["dpkg-deb", "--extract", archive, target])
        archive.unlink()


def download_for_guest(
    running: Step, packages: Sequence[str], folder: Path, suite: str = SUITE
) -> None:
    """Fetches the packages, and those of their dependencies that the guests lack."""
    (folder / "partial").mkdir(parents=True)
    _fetch(
        running,
        suite,
        folder,
        f"--option=Dir::State::status={paths.GUEST_ROOT / 'var/lib/dpkg/status'}",
        f"--option=Dir::Cache::archives={folder}",
        "--option=APT::Cmd::Pattern-Only=true",
        *("install", "--download-only", "--yes", "--no-install-recommends", *packages),
    )


def kernel_packages(running: Step, suite: str = SUITE) -> list[str]:
    """The packages with the image, modules and headers of the suite's current kernel."""
    with _turn, locked("apt", "downloading"):
        _update(running, suite)
        depends = _output(
            *_apt(suite, "apt-cache", "depends", "--recurse", "--important"),
            *("linux-image-amd64", "linux-headers-amd64"),
        )
    # Newer kernels are split into more packages. Each has the version in its name.
    if found := re.findall(r"^linux-[a-z-]+-\d\S+(?<!-unsigned)$", depends, re.MULTILINE):
        return sorted(found)
    raise LauncherError(f"the mirror has no kernel for {suite}")


def unpack_tarball(running: Step, tarball: Path, target: Path, strip: int = 1) -> None:
    running.run(
        ["tar", "-x", "--no-same-owner", f"--strip-components={strip}", "-f", tarball], cwd=target
    )
