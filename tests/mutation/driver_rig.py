# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs guest tests, such as test_driver.py::test_identity, on a copy of the driver and provider."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from planting import copy_sources
from rig import BrokenRun, tool

from qhca_launcher import builder, paths
from qhca_launcher.builder import disks, driver, host, payload, sandbox
from qhca_launcher.builder.kernel import Kernel
from qhca_launcher.builder.steps import Step, fresh_folder
from qhca_launcher.checks import pytests

SOURCES = ("guest-driver", "include", "scripts/guest/Makefile")
PYTEST_RAN = (0, 1)


class DriverRig:
    # The guests' compiler sees only the checkout.
    tree = paths.BUILD / "mutation-driver"

    def prepare(self) -> None:
        builder.build()
        host.install(pytests.PACKAGES)
        copy_sources(self.tree, SOURCES)

    def failures(self, tests: Sequence[str]) -> list[str]:
        report = self.tree / "report.xml"
        settings = {
            "QHCA_ACCEL": "tcg",
            "QHCA_TEST_NO_BUILD": "1",
            "QHCA_TEST_KERNEL": "",
            "QHCA_TEST_TOP_DISK": str(self._build_disk()),
        }
        done = subprocess.run(
            [paths.SYSTEM_PYTHON, "-m", "pytest", f"--junitxml={report}", *tests],
            cwd=pytests.GUEST_TESTS,
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode not in PYTEST_RAN:
            raise BrokenRun(f"pytest failed:\n{done.stdout}{done.stderr}")
        # Not the tracebacks: they quote the tests, and so would hold any sign.
        return [
            outcome.get("message", "")
            for outcome in ElementTree.parse(report).iter()
            if outcome.tag in ("failure", "error")
        ]

    def _build_disk(self) -> Path:
        """One that hides the guests' own module and provider."""
        rdma_core = f"RDMA_CORE={sandbox.inside(paths.RDMA_CORE)}"
        place = ["-C", sandbox.inside(self.tree), "OUT=out", rdma_core]
        tool(*sandbox.in_guest_root(*sandbox.make(*place, "module", "provider")))

        root, image = fresh_folder(self.tree / "root"), self.tree / "driver.img"
        module = root / payload.module_path(Kernel(None))
        module.parent.mkdir(parents=True)
        tool("strip", "--strip-debug", "-o", module, self.tree / "out/module" / driver.MODULE)
        shutil.copytree(self.tree / "out/provider", root / payload.PROVIDER_FOLDER)
        disks.pack(Step("mutation-driver", "packing the copy of the driver"), root, image)
        return image
