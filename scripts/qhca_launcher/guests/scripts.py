# SPDX-License-Identifier: GPL-2.0-or-later
"""Running the launcher's own scripts in a guest, which are in scripts/guest/files."""

from collections.abc import Callable, Mapping, Sequence

from ..channels.guest_agent import Agent
from ..messages import LauncherError, UsageError, quote_tail
from .environment import SYSTEM_ENV

FOLDER = "/usr/lib/qhca"
ENTER = f"{FOLDER}/qhca-enter"
# Where a root of the user's sees our own system.
SYSTEM_IN_ROOT = "/run/qhca/system"
SHELL_IN_ROOT = (ENTER, "/", f"{SYSTEM_IN_ROOT}/usr/bin/busybox", "sh")
# A script exits with this when the user's options cannot work, and says why in one sentence.
EXIT_BAD_OPTION = 64


class Scripts:
    """They run in qhca's own Debian, also with --root. With --image they run in that image."""

    def __init__(self, agent: Agent, failure: Callable[[str], LauncherError]) -> None:
        self._agent = agent
        self._failure = failure

    def run(
        self,
        argv: Sequence[str],
        complaint: str,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
    ) -> str:
        """Returns the standard output. complaint says what it means if the script fails."""
        result = self._agent.start_own(argv, {**SYSTEM_ENV, **(env or {})}).communicate(stdin)
        if result.status == EXIT_BAD_OPTION:
            raise UsageError(result.stderr.strip())
        if result.status:
            raise self._failure(f"{complaint}:\n{quote_tail(result.stderr, 20)}")
        return result.stdout
