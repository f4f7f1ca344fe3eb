# SPDX-License-Identifier: GPL-2.0-or-later
"""--gdb, used as the launcher tells the user to."""

import re
import shlex
import subprocess

import pytest

from launch import start
from manual_support import from_manual

pytestmark = pytest.mark.slow  # they download the kernel's symbols, or build a kernel


def debug(options, program, steps):
    """What gdb prints."""
    with start("run", "-n", 1, "--gdb", "--timeout", 600, *options, "--", *program) as run:
        try:
            invitation = next(line for line in run.stderr if line.startswith("    gdb "))
            command = [*shlex.split(invitation), "--batch"]
            command += [f"-ex={step}" for step in [*steps, "detach"]]
            output = subprocess.check_output(
                command, stderr=subprocess.STDOUT, text=True, timeout=300
            )
            assert run.wait(120) == 0
        finally:
            run.kill()
    assert "No such file" not in output
    return output


def test_breakpoint_in_the_module_is_hit_with_source_lines():
    steps = from_manual("kernel-lab.md", "(gdb) ").replace("(gdb) ", "").splitlines()
    output = debug(["--no-build"], ["true"], [*steps, "print pdev->vendor"])
    assert re.search(r"Breakpoint 1, qhca_probe .* at \S+/main\.c:\d+\n\d+\t", output)
    assert f"$1 = {0x1AF4}" in output


def test_a_trees_modules_have_their_symbols():
    steps = ["break mlx5_ib_reg_user_mr", "continue", "print length", "backtrace 2", "lx-version"]
    output = debug(["--kernel", "debug", "--nic", "mlx5"], ["qhca-survive", "objects"], steps)
    assert re.search(r"Breakpoint 1, mlx5_ib_reg_user_mr .* at \S+/mr\.c:\d+\n\d+\t", output)
    assert f"$1 = {64 << 10}" in output
    assert re.search(r"#1 .* ib_uverbs_reg_mr .* at \S+/uverbs_cmd\.c:\d+", output)
    assert "Linux version 6.12" in output
