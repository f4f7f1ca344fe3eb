# SPDX-License-Identifier: GPL-2.0-or-later
"""Asking a guest whose kernel may be broken, and so may answer without end or never."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from ..channels.guest_agent import Agent
from ..messages import LauncherError
from ..options.places import SYSTEM_PATH

MAX_BYTES = 64 << 20
SHOWN_ERROR = 500


def _collect(output: bytearray, agent: Agent, command: Sequence[str], seconds: float) -> None:
    errors = bytearray()
    deadline = time.monotonic() + seconds

    def take(buffer: bytearray, data: bytes) -> None:
        buffer.extend(data)
        if len(buffer) > MAX_BYTES:
            raise LauncherError(f"its answer is longer than {MAX_BYTES >> 20} MiB")
        if time.monotonic() > deadline:
            raise TimeoutError

    try:
        process = agent.start_own(command, {"PATH": SYSTEM_PATH}, seconds)
        process.feed([])
        status = process.stream(partial(take, output), partial(take, errors))
    except (LauncherError, OSError) as error:
        is_late = time.monotonic() > deadline
        raise LauncherError(
            f"it did not answer in {seconds:g} s" if is_late else str(error)
        ) from None
    if status:
        raise LauncherError(ascii(errors[-SHOWN_ERROR:].decode(errors="replace").strip()))


def output_of(agent: Agent, command: Sequence[str], seconds: float) -> bytes:
    """Raises LauncherError unless the command succeeds, in about this time and within MAX_BYTES."""
    _collect(output := bytearray(), agent, command, seconds)
    return bytes(output)


def kernel_log(agent: Agent, seconds: float) -> str:
    """As much of it as the guest gives in this time."""
    output = bytearray()
    with suppress(LauncherError):
        _collect(output, agent, ["dmesg"], seconds)
    return output.decode(errors="replace")
