# SPDX-License-Identifier: GPL-2.0-or-later
"""The debug kernel's reports that are of Linux's own bugs. docs/kernel-lab.md explains each."""

import re

# A report is one of them if it matches all the patterns.
KNOWN = {
    # qhca's driver never holds a task, so this hides no leak of its own.
    "the task that could not open a device": (
        r"^kmemleak: unreferenced",
        r" (copy_process|prepare_creds)\+0x",
    ),
    "fork() against the removal of a device": (
        r"WARNING: possible circular locking dependency",
        r"-> #\d+ \(&file->disassociation_lock\)",
        # No other lock is in the circle.
        r"(?s)\A(?!.*-> #\d+ \((?!&file->disassociation_lock\)|&mm->mmap_lock[/)]))",
    ),
}


def is_linuxs_own(report):
    return any(all(re.search(each, report) for each in signs) for signs in KNOWN.values())
