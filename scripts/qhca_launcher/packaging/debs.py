# SPDX-License-Identifier: GPL-2.0-or-later
"""The Debian packages: stages their files, and has debhelper follow packaging/debian."""

import email.utils
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from .. import VERSION, paths
from ..builder import host as host_packages
from ..builder.steps import Step, step
from . import files, guest, host

TOOLS = ("binutils", "debhelper", "dh-dkms", "dpkg-dev", "make")
# Nothing is compiled here, so build-essential is not needed.
BUILD_COMMAND = ("dpkg-buildpackage", "--no-check-builddeps", "--rules-target=binary")


def _maintainer() -> str:
    name = os.environ.get("DEBFULLNAME", "qhca package")
    return f"{name} <{os.environ.get('DEBEMAIL', 'root@localhost')}>"


def _stage(running: Step, source: Path, parts: Mapping[str, host.Part]) -> None:
    """Lays out the folder that debian/rules expects."""
    for file in files.below(files.DEBIAN):
        files.copy(file, source / file.relative_to(files.TEMPLATES))
    changelog = files.template("debian/changelog.in").replace("@MAINTAINER@", _maintainer())
    files.write(source / "debian/changelog", changelog.replace("@DATE@", email.utils.formatdate()))
    files.link(source / "guest-root", paths.GUEST_ROOT)
    for name, add in parts.items():
        add(running, files.make_folder(source / "staged" / name / "usr"))


def _file_name(name: str) -> str:
    stanza = files.template("debian/control").partition(f"Package: {name}\n")[2]
    architecture = stanza.partition("Architecture: ")[2].split()[0]
    return f"{name}_{VERSION}_{architecture}.deb"


def _build(side: str, parts: Mapping[str, host.Part], inputs: list[Path]) -> list[Path]:
    output = files.OUTPUT / side
    debs = [output / _file_name(name) for name in parts]

    def action(running: Step) -> None:
        work = files.empty_folder(files.WORK / side)
        source = work / "source"
        _stage(running, source, parts)
        running.run(BUILD_COMMAND, cwd=source)
        files.empty_folder(output)
        for deb in debs:
            shutil.move(work / deb.name, deb)
        shutil.rmtree(work)

    host_packages.install(TOOLS)
    step(
        f"package-{side}",
        f"making the {side}'s packages",
        action,
        inputs=[VERSION, _maintainer(), *inputs],
        outputs=debs,
    )
    return debs


def for_host() -> list[Path]:
    return _build("host", *host.parts_and_inputs())


def for_guest() -> list[Path]:
    return _build("guest", guest.PARTS, guest.inputs())
