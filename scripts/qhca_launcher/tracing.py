# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU's trace events, in one file for each guest."""

from pathlib import Path
from typing import TYPE_CHECKING

from .session import Session
from .streams import STDERR, PrefixedLines

if TYPE_CHECKING:
    from .qemu_command import Plan


def log_file(session: Session, rank: int) -> Path:
    return session.folder / f"trace{rank}.log"


def arguments(plan: "Plan", rank: int) -> list[str]:
    if not plan.options.trace:
        return []
    words = ["-msg", "timestamp=on", "-D", str(log_file(plan.session, rank))]
    for pattern in plan.options.trace:
        words += ["-trace", f"enable={pattern}"]
    return words


def show(plan: "Plan") -> None:
    """Prints the traces, unless they are saved among the artifacts."""
    if not plan.options.trace or plan.options.artifacts:
        return
    for rank in range(plan.options.count):
        sink = PrefixedLines(rank, STDERR)
        with log_file(plan.session, rank).open("rb") as log:
            # A card that is still busy could outrun us for ever.
            left = log_file(plan.session, rank).stat().st_size
            while left > 0 and (line := log.readline()):
                sink(line)
                left -= len(line)
        sink.flush()
