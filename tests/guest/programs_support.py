# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests that run tests/guest/programs share."""

import json
import re
import time
from pathlib import Path

from harness import SLOWDOWN, TEST_KERNEL

PROGRAMS = Path(__file__).parent / "programs"


def cases_of(*programs):
    """The command line of each CASE() in these programs."""
    return [
        f"qhca-{program} {case}"
        for program in programs
        for case in re.findall(r"CASE\((\w+)\)", (PROGRAMS / f"{program}.c").read_text())
    ]


def verify(guests, options, initiator=0):
    """The result of qhca-verify, which has checked the data."""
    results = guests.run_all(f"qhca-verify --json --from {initiator} {options}")
    result = json.loads(results[initiator].stdout)
    assert result["verified"]
    return result


def counter(guest, name):
    path = f"/sys/class/infiniband/{guest.device}/ports/1/hw_counters/{name}"
    return int(guest.run(["cat", path]).stdout)


def eventually(read, expected=True, seconds=30, otherwise=""):
    """Waits until read() gives the expected value, and fails if it does not in time."""
    deadline = time.monotonic() + seconds * (SLOWDOWN if TEST_KERNEL.tree else 1)
    while (value := read()) != expected and time.monotonic() < deadline:
        time.sleep(0.1)
    assert value == expected, f"{value} is not {expected}. {otherwise}"
