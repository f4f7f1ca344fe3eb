# SPDX-License-Identifier: GPL-2.0-or-later
"""The parts of an installation on a host. Each function adds one below a prefix.

PREFIX/lib/qhca is laid out as a checkout is, with QEMU and the guests ready made.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from .. import CHECKOUT_COMMANDS, builder, paths
from ..builder import installed, programs, vfio_user
from ..builder.steps import Step
from ..messages import LauncherError, say
from . import files, python

HOME = "lib/qhca"
QEMU_NAME = "qemu-system-x86_64-qhca"
PROGRAMS = f"{HOME}/qemu/bin"
PYTHON_PATH = "lib/python3/dist-packages"

LAUNCHER = paths.SCRIPTS / "qhca_launcher"
CHECKOUT_FOLDERS = ("bench", "checks", "fuzzing", "packaging")
DOCUMENTS = (paths.REPO / "docs", paths.REPO / "examples")
TOP_DOCUMENTS = tuple(paths.REPO / name for name in ("README.md", "LICENSE", "LICENSE.BSD"))

# QEMU and the server are linked with this library's static build.
IPSEC_COPYRIGHT = Path("/usr/share/doc/libipsec-mb-dev/copyright")

Part = Callable[[Step, Path], None]


def launcher_files() -> list[Path]:
    def is_needed(file: Path) -> bool:
        if file.parent.name == "commands":
            return file.stem not in CHECKOUT_COMMANDS
        return file.relative_to(LAUNCHER).parts[0] not in CHECKOUT_FOLDERS

    others = ("qhca", "VERSION", "scripts/sandbox.sh", "scripts/guest/install-packages.sh")
    return [*filter(is_needed, files.below(LAUNCHER)), *(paths.REPO / name for name in others)]


def add_python_package(prefix: Path) -> None:
    home = os.path.relpath(HOME, f"{PYTHON_PATH}/{python.PACKAGE.name}")
    for name, content in (python.package({"home": home}) | python.metadata()).items():
        files.write(prefix / PYTHON_PATH / name, content)


def launcher(running: Step, prefix: Path) -> None:
    files.copy_from_checkout(launcher_files(), prefix / HOME)
    files.make_folder(prefix / HOME / "build")  # sandbox.sh mounts the cache here
    files.link(prefix / "bin/qhca", prefix / HOME / "qhca")
    add_python_package(prefix)
    running.run([sys.executable, paths.SCRIPTS / "cli_references.py", prefix / "share"])
    manual = [file for folder in DOCUMENTS for file in files.below(folder)]
    files.copy_from_checkout([*TOP_DOCUMENTS, *manual], prefix / "share/doc/qhca")
    files.copy(files.DEBIAN / "copyright", prefix / "share/doc/qhca/copyright")


def add_stripped(running: Step, source: Path, target: Path) -> None:
    files.copy(source, target)
    running.run(["strip", "--strip-unneeded", target])


def qemu(running: Step, prefix: Path) -> None:
    program = prefix / PROGRAMS / paths.QEMU.name
    add_stripped(running, paths.QEMU, program)
    files.link(prefix / "bin" / QEMU_NAME, program)
    files.copy(IPSEC_COPYRIGHT, prefix / "share/doc/qhca-qemu/copyright.intel-ipsec-mb")
    for file in files.below(paths.FIRMWARE):
        files.copy(file, prefix / HOME / "qemu/share/qemu" / file.name)


def server(running: Step, prefix: Path) -> None:
    program = prefix / PROGRAMS / vfio_user.SERVER.name
    add_stripped(running, vfio_user.SERVER, program)
    files.link(prefix / "bin" / program.name, program)
    files.copy(
        vfio_user.LIBRARY / "LICENSE", prefix / "share/doc/qhca-server/copyright.libvfio-user"
    )
    files.copy(IPSEC_COPYRIGHT, prefix / "share/doc/qhca-server/copyright.intel-ipsec-mb")


def _image_files() -> dict[str, Path]:
    built = builder.last_built()
    places = (installed.KERNEL, installed.INITRAMFS, installed.MLX5_INITRAMFS, *installed.DISKS)
    sources = (built.kernel, built.initramfs, built.mlx5_initramfs, *built.disks)
    tools = {f"{installed.TOOLS.name}/{file.name}": file for file in files.below(built.tools)}
    tools |= programs.shipped()
    return tools | {place.name: source for place, source in zip(places, sources, strict=True)}


def images(_running: Step, prefix: Path) -> None:
    for name, source in _image_files().items():
        files.copy(source, prefix / HOME / paths.IMAGES.name / name)


PARTS: dict[str, Part] = {
    "qhca": launcher,
    "qhca-qemu": qemu,
    "qhca-server": server,
    "qhca-images": images,
}


def inputs() -> list[Path]:
    """The files that the parts are made from, except for the server's."""
    sources = [paths.SCRIPTS, files.TEMPLATES, *DOCUMENTS, *TOP_DOCUMENTS]
    sources += [paths.REPO / name for name in ("qhca", "VERSION")]
    return [*sources, paths.QEMU, paths.FIRMWARE, *_image_files().values()]


def parts_and_inputs() -> tuple[dict[str, Part], list[Path]]:
    """Leaves the server out if it cannot be built: it alone depends on Debian's backports."""
    try:
        vfio_user.build_server()
    except LauncherError as error:
        say(f"{error}\nqhca-server is left out; the other parts do not need it")
        return {name: add for name, add in PARTS.items() if add is not server}, inputs()
    return PARTS, [*inputs(), vfio_user.SERVER]
