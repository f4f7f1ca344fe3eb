# SPDX-License-Identifier: GPL-2.0-or-later
"""--gdb, used as the launcher tells the user to."""

import re
import shlex
import subprocess

import pytest

from launch import start
from manual_support import from_manual


@pytest.mark.slow  # downloads the kernel's symbols
def test_breakpoint_in_the_module_is_hit_with_source_lines():
    with start("run", "--no-build", "-n", 1, "--gdb", "--timeout", 300, "--", "true") as run:
        try:
            invitation = next(line for line in run.stderr if line.startswith("    gdb "))
            steps = from_manual("driver.md", "(gdb) ").replace("(gdb) ", "").splitlines()
            steps += ["print pdev->vendor", "detach"]
            command = [*shlex.split(invitation), "--batch", *(f"-ex={step}" for step in steps)]
            output = subprocess.check_output(
                command, stderr=subprocess.STDOUT, text=True, timeout=300
            )
            assert run.wait(120) == 0
        finally:
            run.kill()
    assert re.search(r"Breakpoint 1, qhca_probe .* at \S+/main\.c:\d+\n\d+\t", output)
    assert "No such file" not in output
    assert f"$1 = {0x1AF4}" in output
