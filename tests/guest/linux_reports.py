# SPDX-License-Identifier: GPL-2.0-or-later
"""The debug kernel's reports that are of Linux's own bugs. docs/kernel-lab.md explains each."""

import re

from qhca_launcher.lab.reports import reports_in, without_prefixes


def circle_of(first, second):
    """lockdep's report of a circle that has these two locks and no other."""
    link = r"-> #\d+ \("
    return (
        "WARNING: possible circular locking dependency",
        link + first,
        link + second,
        rf"(?s)\A(?!.*{link}(?!({first}|{second})[/)]))",
    )


# A report is one of them if it matches all the patterns.
KNOWN = {
    "an interrupt's file that could not be made": (
        r"(?m)name '(smp_affinity|affinity_hint|node|effective_affinity|spurious)\w*'\r?$",
        r"WARNING: .* remove_proc_entry\+0x",
        r" unregister_irq_proc\+0x",
    ),
    "fork() against a device's removal": circle_of("&file->disassociation_lock", "&mm->mmap_lock"),
    "RDS's bind() against its accept": circle_of("rds_trans_sem", "&id_priv->handler_mutex"),
    "the direction of RDS's headers": (
        r"DMA-API: .* frees DMA memory with different direction",
        r" rds_dma_hdrs?_alloc\b",
    ),
}
# lockdep puts a blank line and a rule above its report.
RULES = r"(?m)(^[ =]*\n){0,2}"
END_OF_A_WARNING = r"(---\[ end trace .*\n)?"
# Neither lockdep nor the DMA-API check marks the end of its report.
AFTER_THE_LAST_BACKTRACE = r"(?s)(stack backtrace:\n.*?</TASK>\n|Mapped at:\n( [^\n]*\n)*).*"


def is_linuxs_own(report):
    return any(all(re.search(each, report) for each in signs) for signs in KNOWN.values())


def without_linuxs_own(log):
    """The log's lines, less their prefixes. Those after such a report's last backtrace stay."""
    rest = without_prefixes(log)
    for report in filter(is_linuxs_own, reports_in(log)):
        text = re.sub(AFTER_THE_LAST_BACKTRACE, r"\1", without_prefixes(report))
        rest = re.sub(RULES + re.escape(text) + END_OF_A_WARNING, "", rest)
    return rest
