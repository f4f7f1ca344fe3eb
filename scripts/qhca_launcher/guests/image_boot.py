# SPDX-License-Identifier: GPL-2.0-or-later
"""Attending an image's boot: keeping it off other networks, and seeing when it has stopped."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from ..channels.guest_agent import Agent
from ..channels.qmp import Qmp
from ..machine.plan import Plan
from ..messages import LauncherError, if_slow
from . import console

POLL_SECONDS = 0.5
MONITOR_POLL_SECONDS = 0.01
# How long the agent may lag behind the login prompt, in an image whose console is elsewhere.
AGENT_SECONDS = 10


@contextmanager
def _watched(
    image: Path,
    read_console: Callable[[], str],
    greeted: threading.Event,
    give_up: Callable[[str], None],
) -> Iterator[None]:
    """Calls give_up() with a sentence if, during this block, the console shows a failure."""
    finished = threading.Event()

    def watch() -> None:
        deadline = None
        while not finished.wait(POLL_SECONDS):
            boot = console.last_boot(read_console())
            if cause := console.dead_end_in(boot):
                return give_up(f"{image} does not boot: {cause}")
            if not greeted.is_set() and (cause := console.why_no_agent(boot)):
                deadline = deadline or time.monotonic() + AGENT_SECONDS
                if time.monotonic() > deadline:
                    return give_up(f"{image} has booted, but {cause}")
        return None

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def _outside_links(plan: Plan, rank: int) -> list[str]:
    """QEMU's back ends that lead beyond the guests."""
    options = plan.options
    is_wire_open = (options.network == "user" or options.taps) and not options.has_server(rank)
    return ["internet"] * options.internet + ["wire"] * bool(is_wire_open)


def _set_links(monitor: Path, names: Sequence[str], up: bool) -> None:
    with Qmp(monitor) as qmp:
        for name in names:
            qmp.execute("set_link", name=name, up=up)


def _await_agent_offline(plan: Plan, rank: int, greeted: threading.Event) -> None:
    """The agent shows that cloud-init has taken our settings.

    An image that is tied to one cloud ignores them. It would ask that cloud's metadata
    server, and might reach the host's.
    """
    monitor, links = plan.session.qmp_socket(rank), _outside_links(plan, rank)
    while links and not greeted.wait(MONITOR_POLL_SECONDS):
        with suppress(LauncherError):  # QEMU is still starting, or has ended
            _set_links(monitor, links, up=False)
            greeted.wait()
            _set_links(monitor, links, up=True)


@contextmanager
def attended(
    plan: Plan,
    rank: int,
    agent: Agent,
    read_console: Callable[[], str],
    failure: Callable[[str], LauncherError],
) -> Iterator[None]:
    """Goes round a guest's boot and set-up. If its image fails, the agent is closed with why."""
    if not plan.options.image:
        yield
        return
    image = plan.options.image_of(rank)
    note = f"waiting for the image to boot: {plan.session.console_log(rank)} shows how far it is"
    with (
        _watched(image, read_console, agent.greeted, lambda why: agent.close(failure(why))),
        if_slow(note) if rank == 0 else nullcontext(),
    ):
        _await_agent_offline(plan, rank, agent.greeted)
        yield
