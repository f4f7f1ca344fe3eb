# SPDX-License-Identifier: GPL-2.0-or-later
"""Run by ninja: builds QEMU and the guests, and lays out in FOLDER what `meson install` copies."""

import shutil
import sys
from pathlib import Path

from .. import builder
from ..builder.steps import Step, fingerprint, step
from ..terminal import exit_status
from . import host


def stage(folder: Path) -> int:
    builder.build()
    parts, inputs = host.parts_and_inputs()
    tops = [folder / name for name in ("bin", "lib", "share")]

    def action(running: Step) -> None:
        for top in tops:
            shutil.rmtree(top, ignore_errors=True)
        for add in parts.values():
            add(running, folder)

    name = f"package-meson-{fingerprint(str(folder))}"
    step(name, "laying out the installation", action, inputs=inputs, outputs=tops)
    return 0


if __name__ == "__main__":
    sys.exit(exit_status.run(lambda: stage(Path(sys.argv[1]).resolve())))
