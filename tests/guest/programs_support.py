# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests that run tests/guest/programs share."""

import json
import re
import time
from pathlib import Path

from harness import SLOWDOWN, TEST_KERNEL

PROGRAMS = Path(__file__).parent / "programs"
UNRELIABLE = [
    "--transport uc --op write-imm --size 0:12K",
    "--transport uc --op send-imm --size 0:12K",
    "--transport ud --op send-imm --size 0:4K",
]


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


def most_arrive(guests, options, initiator, is_lossy_to_rxe):
    """Whether over half of the messages do, with one of UNRELIABLE."""
    # Once part of a UC WRITE is lost, Soft-RoCE drops all later messages. 4K is one packet.
    if is_lossy_to_rxe and "write" in options:
        options += " --size 0:4K"
    result = verify(guests, f"--count 160 --events --lossy {options}", initiator)
    return result["received"] > result["messages"] / 2


def counter(guest, name):
    path = f"/sys/class/infiniband/{guest.device}/ports/1/hw_counters/{name}"
    return int(guest.run(["cat", path]).stdout)


def eventually(read, expected=True, seconds=30, otherwise=""):
    """Waits until read() gives the expected value, and fails if it does not in time."""
    deadline = time.monotonic() + seconds * (SLOWDOWN if TEST_KERNEL.tree else 1)
    while (value := read()) != expected and time.monotonic() < deadline:
        time.sleep(0.1)
    assert value == expected, f"{value} is not {expected}. {otherwise}"
