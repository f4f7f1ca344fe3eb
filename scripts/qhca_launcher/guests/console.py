# SPDX-License-Identifier: GPL-2.0-or-later
"""Reading a guest's console for signs of trouble."""

import re

COMPLAINT = re.compile(
    r"^\[[ \d.]+\] (WARNING: |BUG: |kernel BUG|Oops|UBSAN: |Kernel panic|general protection fault"
    r"|INFO: task .* blocked|unregister_netdevice: waiting|list_(add|del) corruption)",
    re.MULTILINE,
)


def complaint_in(console: str) -> str | None:
    """The console from the kernel's first warning or oops on, if there is one."""
    found = COMPLAINT.search(console)
    return console[found.start() :] if found else None
