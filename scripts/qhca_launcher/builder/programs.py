# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs of Debian 13 that run on the host, whose own release may lack them.

Each has a folder with all the libraries that it needs, so an installation can ship it.
"""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .. import paths
from ..messages import LauncherError
from . import debian
from .steps import Step, fresh_folder, step

FOLDER = paths.IMAGES / "programs" if paths.INSTALLED else paths.BUILD / "programs"
LIBRARIES = "usr/lib/x86_64-linux-gnu"
LOADER = "ld-linux-x86-64.so.2"


def on_libraries(loader: Path, program: Path, search: str) -> list[str]:
    """Runs an unmodified binary on Debian 13's C library, which may be newer than the host's."""
    return [str(loader), "--inhibit-cache", "--library-path", search, str(program)]


@dataclass(frozen=True)
class Program:
    path: str  # in its package
    packages: tuple[str, ...]  # its own, and those of its libraries that the guests lack

    @property
    def file(self) -> Path:
        name = Path(self.path).name
        return FOLDER / name / name

    @property
    def words(self) -> list[str]:
        return on_libraries(self.file.with_name(LOADER), self.file, "$ORIGIN")

    def _fetch(self, running: Step) -> None:
        unpacked = paths.DOWNLOADS / running.name
        debian.unpack(running, self.packages, unpacked)
        folder = fresh_folder(self.file.parent)
        shutil.copy(unpacked / self.path, folder)
        shutil.copy(unpacked / "usr/share/doc" / self.packages[0] / "copyright", folder)
        shutil.copy(paths.GUEST_ROOT / LIBRARIES / LOADER, folder)
        lacking = [self.file]
        while lacking:
            for name in _needed_by(lacking.pop()):
                if not (folder / name).exists():
                    source = unpacked / LIBRARIES / name
                    source = source if source.exists() else paths.GUEST_ROOT / LIBRARIES / name
                    lacking.append(Path(shutil.copy(source, folder)))
        shutil.rmtree(unpacked)

    def fetch(self) -> None:
        name = self.file.name
        if not paths.INSTALLED:
            title = f"fetching Debian's {name}"
            step(f"program-{name}", title, self._fetch, inputs=[self], outputs=[self.file])
        elif not self.file.exists():
            raise LauncherError(f"the installation is incomplete: there is no {self.file}")


def _needed_by(file: Path) -> list[str]:
    headers = subprocess.check_output(["objdump", "--private-headers", file], text=True)
    return re.findall(r"^ +NEEDED +(\S+)$", headers, re.MULTILINE)


VIRTIOFSD = Program("usr/libexec/virtiofsd", ("virtiofsd",))
# Debian 12's cannot read a tar file.
MKFS_EROFS = Program("usr/bin/mkfs.erofs", ("erofs-utils", "libdeflate0"))
ALL = (VIRTIOFSD, MKFS_EROFS)


def shipped() -> dict[str, Path]:
    """Fetches all that an installation needs, and lists it by its place below paths.IMAGES."""
    files: list[Path] = []
    for program in ALL:
        program.fetch()
        files += sorted(program.file.parent.iterdir())
    return {str(file.relative_to(FOLDER.parent)): file for file in files}
