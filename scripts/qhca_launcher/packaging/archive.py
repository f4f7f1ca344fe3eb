# SPDX-License-Identifier: GPL-2.0-or-later
"""The relocatable archive: an installation that brings its own libraries."""

import re
import shutil
import subprocess
from pathlib import Path

from .. import VERSION
from ..builder import host as host_packages
from ..builder.programs import LOADER
from ..builder.steps import Step, replacing, step
from . import files, host

NAME = f"qhca-{VERSION}"
ARCHIVE = files.OUTPUT / f"{NAME}-x86_64.tar.gz"


def _libraries_of(program: Path) -> list[Path]:
    listing = subprocess.check_output(["ldd", program], text=True)
    return [Path(name) for name in re.findall(r"(/\S+) \(0x", listing)]


def _add_copyright(library: Path, folder: Path) -> None:
    search = ["dpkg-query", "--search", f"*/{library.parent.name}/{library.name}"]
    owners = subprocess.run(search, capture_output=True, text=True, check=False).stdout
    for package in re.findall(r"^([a-z0-9+.-]+):", owners, re.MULTILINE):
        if (notice := Path("/usr/share/doc", package, "copyright")).exists():
            files.copy(notice, folder / f"copyright.{package}")


def _bundle_libraries(prefix: Path) -> None:
    """Puts a script in each program's place, which starts it with our loader and libraries."""
    folder = prefix / host.PROGRAMS
    for program in files.below(folder):
        for library in _libraries_of(program):
            # QEMU finds its firmware from /proc/self/exe, which will be the loader.
            home = folder if library.name == LOADER else folder.parent / "lib"
            files.copy(library, home / library.name)
            _add_copyright(library, prefix / "share/doc/qhca")
        files.make_folder(folder.parent / "libexec")
        program.rename(folder.parent / "libexec" / program.name)
        files.write(program, files.template("with-libraries.sh"), executable=True)


def _make(running: Step) -> None:
    work = files.empty_folder(files.WORK / "archive")
    for add in (host.launcher, host.qemu, host.images):
        add(running, work / NAME)
    _bundle_libraries(work / NAME)
    # gzip is the one format that every machine can unpack.
    tar = ["tar", "--create", "--use-compress-program=pigz -3", "--sort=name"]
    with replacing(ARCHIVE) as new:
        running.run([*tar, "--owner=root:0", "--group=root:0", "--file", new, NAME], cwd=work)
    shutil.rmtree(work)


def build() -> list[Path]:
    host_packages.install(["binutils", "pigz"])
    step("package-archive", "making the archive", _make, inputs=host.inputs(), outputs=[ARCHIVE])
    return [ARCHIVE]
