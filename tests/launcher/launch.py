# SPDX-License-Identifier: GPL-2.0-or-later
"""Running ./qhca as a user does. The guests have Soft-RoCE: these tests are not of the card."""

import subprocess
from pathlib import Path

from qhca_launcher.paths import REPO

QHCA = REPO / "qhca"
GUESTS = ("--no-build", "--nic", "rxe", "--timeout", "120")


def qhca(*arguments, **popen):
    popen = {"text": True, **popen}
    if "input" not in popen:
        popen["stdin"] = subprocess.DEVNULL
    return subprocess.run(
        [QHCA, *map(str, arguments)], capture_output=True, timeout=300, check=False, **popen
    )


def start(*arguments, **popen):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    # A shell's background job, as these tests may be, hands down an ignored SIGINT.
    command = ["env", "--default-signal=INT", QHCA, *map(str, arguments)]
    return subprocess.Popen(command, **{**pipes, "text": True, **popen})


def is_alive(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False
