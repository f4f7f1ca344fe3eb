# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs commands of the manual as a reader would: one after another, in one shell."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from manual_transcripts import agrees
from qhca_launcher.paths import REPO

SECONDS = 1200
ASK_STATUS = "echo $?"

# What launcher.md calls the reader's own program.
TEST_CC = """#include <infiniband/verbs.h>
int main() { return !ibv_open_device(*ibv_get_device_list(nullptr)); }
"""


def _furnish(folder):
    """It looks like the checkout, but a file that a command writes there goes with it."""
    (folder / "docs").mkdir(parents=True)
    (folder / "test.cc").write_text(TEST_CC)
    for entry in REPO.iterdir():
        if not (folder / entry.name).exists():
            (folder / entry.name).symlink_to(entry)
    return folder


def _script(steps, folder):
    """Stops at a command that fails, unless the page goes on to show its status."""
    lines, waits = [], []
    for number, step in enumerate(steps):
        may_fail = [each.command for each in steps[number + 1 : number + 2]] == [ASK_STATUS]
        lines.append(f"{{ {step.command}\n}} >{folder}/{number} 2>&1")
        lines[-1] += "" if may_fail else " || exit"
        if step.words[-1] == "&":
            lines.append(f"job{number}=$!")
            waits.append(f"wait $job{number} || exit")
    return "\n".join(["set -o pipefail", *lines, *waits])


def _run(script, folder):
    # A runtime folder of its own keeps this apart from the user's guests.
    how = {
        "cwd": _furnish(folder / "checkout"),
        "env": os.environ | {"XDG_RUNTIME_DIR": str(folder)},
        "stdin": subprocess.DEVNULL,
    }
    with subprocess.Popen(["bash", "-c", script], process_group=0, **how) as shell:
        try:
            return shell.wait(SECONDS)
        except subprocess.TimeoutExpired:
            return "a time-out"
        finally:
            if "./qhca up" in script:
                subprocess.run(["./qhca", "down"], capture_output=True, check=False, **how)
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGTERM)


def walk_through(steps):
    """Each command must succeed, and print what its page shows. Prints the real transcript."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        status = _run(_script(steps, name), Path(name))
        files = (Path(name, str(number)) for number in range(len(steps)))
        outputs = [file.read_text(errors="replace") for file in files if file.exists()]
    for step, output in zip(steps, outputs, strict=False):
        print(f"$ {step.command}\n{output}", end="")
    assert status == 0, f"ended with {status} by `{steps[len(outputs) - 1].command}`"
    untrue = [
        step.command
        for step, output in zip(steps, outputs, strict=True)
        if step.shown is not None and not agrees(step.shown, output)
    ]
    assert not untrue, f"the page shows other output for {untrue}"
    return outputs
