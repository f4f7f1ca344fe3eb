# SPDX-License-Identifier: GPL-2.0-or-later
"""The trace events of QEMU and of qhca-server, in one file for each process."""

from pathlib import Path

from ..client.session import Session
from ..options.nics import numbered
from ..terminal.streams import STDERR, PrefixedLines
from .plan import Plan


def log_file(session: Session, rank: int) -> Path:
    return session.folder / f"trace{rank}.log"


def server_log_file(session: Session, rank: int, card: int = 0) -> Path:
    return session.folder / f"{numbered(f'server-trace{rank}', card)}.log"


def _is_of_the_card(pattern: str) -> bool:
    return pattern.lstrip("-").startswith("qhca_")


def server_arguments(plan: Plan, rank: int, card: int) -> list[str]:
    if not plan.options.trace:
        return []
    patterns = [each for each in plan.options.trace if _is_of_the_card(each) or {*each} & {*"*?"}]
    words = [f"--trace={pattern}" for pattern in patterns]
    return [*words, f"--trace-file={server_log_file(plan.session, rank, card)}"]


def arguments(plan: Plan, rank: int) -> list[str]:
    if not plan.options.trace:
        return []
    words = ["-msg", "timestamp=on", "-D", str(log_file(plan.session, rank))]
    for pattern in plan.options.trace:
        if not (plan.options.has_server(rank) and _is_of_the_card(pattern)):
            words += ["-trace", f"enable={pattern}"]
    return words


def _copy(file: Path, sink: PrefixedLines) -> None:
    with file.open("rb") as log:
        # Stop at the file's present size: a busy card may write faster than we copy.
        left = file.stat().st_size
        while left > 0 and (line := log.readline()):
            sink(line)
            left -= len(line)
    sink.flush()


def show(plan: Plan) -> None:
    """Prints the traces, unless they are saved among the artifacts."""
    if not plan.options.trace or plan.options.artifacts:
        return
    for rank in range(plan.options.count):
        servers = [server_log_file(plan.session, rank, n) for n in range(plan.options.cards)]
        for file in (log_file(plan.session, rank), *servers):
            if file.exists():
                _copy(file, PrefixedLines(rank, STDERR))
