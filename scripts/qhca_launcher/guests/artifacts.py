# SPDX-License-Identifier: GPL-2.0-or-later
"""--artifacts: saving a guest's logs and card tables."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..channels.guest_agent import Agent
from ..client.card import TABLES
from ..lab.asking import kernel_log
from ..machine import tracing
from ..machine.plan import Plan
from ..messages import say
from ..options.nics import numbered
from .postmortem import PATIENCE_SECONDS, refusals, tables_of

FILES = (
    *("console.log", "qemu.log", "trace.log", "server-trace.log", "server-trace-[0-9].log"),
    *("dmesg.log", "refusals.log", "card.json", "card-[0-9].json"),
)


@contextmanager
def pinned_folder(folder: Path) -> Iterator[Path]:
    """Makes the folder, and gives a path that stays with it.

    It may lie in a share. The user's links are resolved already, so any link can be a guest's.
    """
    with ExitStack() as opened:
        pinned = Path(folder.anchor)
        for part in [*reversed(folder.parents), folder][1:]:
            with suppress(FileExistsError):
                (pinned / part.name).mkdir()
            try:
                fd = os.open(pinned / part.name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW)
            except NotADirectoryError:
                raise NotADirectoryError(f"{part} is a link or a file") from None
            opened.callback(os.close, fd)
            pinned = Path(f"/proc/self/fd/{fd}")
        yield pinned


def create(file: Path, text: str) -> None:
    """Mode x follows no link."""
    with file.open("x") as out:
        out.write(text)


def _write_files(plan: Plan, rank: int, agent: Agent | None, folder: Path) -> None:
    session = plan.session
    # A file left by an earlier run could be mistaken for one of this run.
    for file in [file for pattern in FILES for file in folder.glob(pattern)]:
        file.unlink()
    logs = {
        "console": session.console_log(rank),
        "qemu": session.qemu_log(rank),
        "trace": tracing.log_file(session, rank),
    }
    for card in range(plan.options.cards):
        logs[numbered("server-trace", card)] = tracing.server_log_file(session, rank, card)
        if tables := tables_of(plan, rank, card, *TABLES):
            create(folder / f"{numbered('card', card)}.json", json.dumps(tables, indent=2) + "\n")
    if (folder / "card.json").exists():
        create(folder / "refusals.log", refusals(plan, rank))
    if agent and (text := kernel_log(agent, PATIENCE_SECONDS)):
        create(folder / "dmesg.log", text)
    for name, log in logs.items():
        if log.exists():
            with log.open("rb") as source, (folder / f"{name}.log").open("xb") as copy:
                shutil.copyfileobj(source, copy)


def save(plan: Plan, rank: int, agent: Agent | None) -> None:
    """Without an agent to run dmesg, the kernel's log is left out."""
    if folder := plan.options.artifacts:
        try:
            with pinned_folder(folder / f"guest{rank}") as pinned:
                _write_files(plan, rank, agent, pinned)
        except OSError as error:
            say(f"guest {rank}: cannot save the artifacts in {folder}: {error.strerror or error}")
