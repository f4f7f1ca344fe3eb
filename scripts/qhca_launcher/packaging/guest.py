# SPDX-License-Identifier: GPL-2.0-or-later
"""What a user's own guest needs. Each function adds one part below that guest's /usr."""

from pathlib import Path

from .. import VERSION, paths
from ..builder import driver, payload
from ..builder.steps import Step
from . import files
from .host import Part, add_stripped

MODULE_SOURCES = (paths.REPO / "guest-driver/kernel", driver.INCLUDE)
PROVIDER = paths.GUEST_OUT / "provider"
DRIVER_FILE = "etc/libibverbs.d/qhca.driver"


def module_source(_running: Step, prefix: Path) -> None:
    target = prefix / f"src/qhca-{VERSION}"
    for folder in MODULE_SOURCES:
        files.copy_from_checkout(files.below(folder), target)


def provider(running: Step, prefix: Path) -> None:
    root = prefix.parent
    for library in files.below(PROVIDER):
        add_stripped(running, library, root / payload.PROVIDER_FOLDER / library.name)
    files.copy(payload.FILES / DRIVER_FILE, root / DRIVER_FILE)


PARTS: dict[str, Part] = {"qhca-dkms": module_source, "qhca-provider": provider}


def inputs() -> list[Path]:
    return [Path(__file__).parent, files.TEMPLATES, payload.FILES, *MODULE_SOURCES, PROVIDER]
