# SPDX-License-Identifier: GPL-2.0-or-later
"""Finding a kernel's warnings, and the reports of its checks, in a console or in its log."""

import itertools
import re

# The time, and with CONFIG_PRINTK_CALLER the task or CPU
PREFIX = r"\[[ \d.]{1,20}\](?:\[ *[TC]\d{1,10}\])? "
COMPLAINT = re.compile(
    rf"(^|(?<=login: )){PREFIX}"
    r"(WARNING: |(\[ )?BUG: |BUG \S+ \(|kernel BUG|Oops|UBSAN: |Kernel panic"
    r"|general protection fault|INFO: task .* blocked|INFO: trying to register non-static key"
    r"|unregister_netdevice: waiting|list_(add|del) corruption|DMA-API: .*(ENOMEM|disabling))",
    re.MULTILINE,
)
# WARN() prints this, then its own message, and only then the line that COMPLAINT knows.
LEAD_IN = re.compile(rf"^{PREFIX}-+\[ cut here \]-+\n(.*\n){{0,3}}\Z", re.MULTILINE)
LEAD_IN_BYTES = 2000
# The DMA-API check tells who made a mapping only after its warning has ended.
END = re.compile(
    rf"^{PREFIX}(---\[ end trace.*|={{60,}})$(?!\n{PREFIX}DMA-API: Mapped at)", re.MULTILINE
)


def complaint_in(console: str) -> str | None:
    """The console from the kernel's first warning or oops on, if there is one."""
    found = COMPLAINT.search(console)
    return console[found.start() :] if found else None


def without_prefixes(text: str) -> str:
    return re.sub(rf"(?m)^{PREFIX}", "", text)


def _is_harmless(report: str) -> bool:
    """Mappings may overlap on x86, as two regions on one page do. Linux 6.12 reports that."""
    return "DMA-API: " in report and "overlapping mappings" in report


def reports_in(console: str) -> list[str]:
    """Each report. One that the kernel prints no end for goes on until the next."""
    starts: list[int] = []
    for title in COMPLAINT.finditer(console):
        earliest = max(title.start() - LEAD_IN_BYTES, starts[-1] + 1 if starts else 0)
        lead_in = LEAD_IN.search(console, earliest, title.start())
        starts.append((lead_in or title).start())
    reports = (console[start:end] for start, end in itertools.pairwise([*starts, len(console)]))
    ended = (END.split(report, maxsplit=1)[0] for report in reports)
    return [report for report in ended if not _is_harmless(report)]
