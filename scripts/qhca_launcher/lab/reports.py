# SPDX-License-Identifier: GPL-2.0-or-later
"""Finding a kernel's warnings, and the reports of its checks, in a console."""

import itertools
import re

COMPLAINT = re.compile(
    r"(^|(?<=login: ))\[[ \d.]+\] "
    r"(WARNING: |BUG: |kernel BUG|Oops|UBSAN: |Kernel panic|general protection fault"
    r"|INFO: task .* blocked|INFO: trying to register non-static key"
    r"|unregister_netdevice: waiting|list_(add|del) corruption)",
    re.MULTILINE,
)
# WARN() prints this, then its own message, and only then the line that COMPLAINT knows.
LEAD_IN = re.compile(r"^\[[ \d.]+\] -+\[ cut here \]-+\n(.*\n){0,3}\Z", re.MULTILINE)
LEAD_IN_BYTES = 2000
# Verbs allow two regions on one page, which the DMA-API check of Linux 6.12 takes for a bug.
HARMLESS = re.compile(r"DMA-API: [^\n]*overlapping mappings.* ib_umem_", re.DOTALL)
END = re.compile(r"^\[[ \d.]+\] (---\[ end trace.*|={60,})$", re.MULTILINE)


def complaint_in(console: str) -> str | None:
    """The console from the kernel's first warning or oops on, if there is one."""
    found = COMPLAINT.search(console)
    return console[found.start() :] if found else None


def reports_in(console: str) -> list[str]:
    """Each report. One that the kernel prints no end for goes on until the next."""
    titles = list(COMPLAINT.finditer(console))
    starts: list[int] = []
    for title in titles:
        earliest = max(title.start() - LEAD_IN_BYTES, starts[-1] + 1 if starts else 0)
        lead_in = LEAD_IN.search(console, earliest, title.start())
        starts.append((lead_in or title).start())
    reports = (console[start:end] for start, end in itertools.pairwise([*starts, len(console)]))
    ended = (END.split(report, maxsplit=1)[0] for report in reports)
    return [report for report in ended if not HARMLESS.search(report)]
