# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs unit tests, such as /keys/remote/write, on a copy of the card."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from planting import copy_sources
from rig import BrokenRun, tool

TEST_SECONDS = 20  # a hang is a failure too


@dataclass
class CardRig:
    tree: Path

    def prepare(self) -> None:
        copy_sources(self.tree)
        if not (self.tree / "build" / "build.ninja").exists():
            options = ["--buildtype=plain", "-Dmachines=disabled"]
            tool("meson", "setup", *options, self.tree / "build", self.tree)

    def failures(self, tests: Sequence[str]) -> list[str]:
        return [f"{test} failed" for test in tests if not self._passes(test)]

    def _passes(self, test: str) -> bool:
        program = f"tests/unit/test-{test.split('/')[1]}"
        tool("ninja", "-C", self.tree / "build", program)
        try:
            done = subprocess.run(
                [self.tree / "build" / program, "-p", test],
                capture_output=True,
                text=True,
                errors="replace",
                timeout=TEST_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            print(f"{test} did not end within {TEST_SECONDS} s")
            return False
        if done.returncode == 0 and f"ok 1 {test}" not in done.stdout:
            raise BrokenRun(f"there is no test {test}")
        return done.returncode == 0
