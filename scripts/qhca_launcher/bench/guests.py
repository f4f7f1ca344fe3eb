# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests that are driven through a launcher's command line, which is the same in every release."""

import itertools
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..messages import LauncherError, quote_tail
from ..processes import Word, tied

READY = "ready-to-measure"
SERVE = f'"$@" & qhca-wait-listen $!; echo {READY}; wait $!'

_session_numbers = itertools.count()


def _check(command: Sequence[Word], status: int, output: str) -> None:
    if status:
        words = shlex.join(map(str, command))
        raise LauncherError(
            f"`qhca {words}` exited with status {status}:\n{quote_tail(output, 20)}", status
        )


class Launcher:
    """The `qhca` of one checkout."""

    def __init__(self, checkout: Path) -> None:
        self.checkout = checkout

    def _start(self, command: Sequence[Word]) -> subprocess.Popen[str]:
        return subprocess.Popen(
            tied([sys.executable, self.checkout / "qhca", *command], "TERM"),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )

    def run(self, *command: Word) -> str:
        """Returns the output of a command, which must succeed."""
        with self._start(command) as process:
            output, _ = process.communicate()
        _check(command, process.returncode, output)
        return output

    @contextmanager
    def running(self, *command: Word, ends: bool) -> Iterator[None]:
        """Runs the body once the command has printed READY. Unless it ends, it is then stopped."""
        with self._start(command) as process, ThreadPoolExecutor(1) as reader:
            lines = iter(process.stdout or ())
            output = ""
            try:
                for line in lines:
                    if READY in line:
                        break
                    output += line
                else:
                    _check(command, process.wait(), output)
                # The command would stop once its pipe is full.
                rest = reader.submit("".join, lines)
                yield
                if ends:
                    output += rest.result()
                    _check(command, process.wait(), output)
            finally:
                process.terminate()


class Guests:
    def __init__(self, launcher: Launcher, options: Sequence[Word]) -> None:
        self._launcher = launcher
        self._options = options
        self._session = f"--session=bench-{os.getpid()}-{next(_session_numbers)}"
        self.has_soft_roce = "--nic=rxe" in options
        self.addresses: list[str] = []

    @contextmanager
    def booted(self) -> Iterator["Guests"]:
        # Unlike those of `qhca up`, these guests end with us, however we end.
        stay = ["sh", "-c", f"echo {READY}; exec sleep infinity"]
        with self._launcher.running("run", self._session, *self._options, "--", *stay, ends=False):
            self.addresses = self.run_on(0, ["printenv", "QHCA_ADDRS"]).split()
            yield self

    def run_on(self, rank: int, command: Sequence[str]) -> str:
        return self._launcher.run("exec", self._session, str(rank), "--", *command)

    @contextmanager
    def _serving(self, ranks: Sequence[int], server: Sequence[str]) -> Iterator[None]:
        with ExitStack() as servers:
            for rank in ranks:
                serve = ["exec", self._session, str(rank), "--", "sh", "-c", SERVE, "sh", *server]
                servers.enter_context(self._launcher.running(*serve, ends=True))
            yield

    def run_pairs(self, server: Sequence[str], client: Sequence[str]) -> list[str]:
        """Even guests serve. The next ones start together, with their server's address added."""
        firsts = range(0, len(self.addresses), 2)

        def connect(first: int) -> str:
            return self.run_on(first + 1, [*client, self.addresses[first]])

        with self._serving(firsts, server), ThreadPoolExecutor(len(firsts)) as pool:
            return list(pool.map(connect, firsts))

    @contextmanager
    def with_faults(self, *specs: str) -> Iterator[None]:
        """The first two guests have these faults meanwhile."""
        for rank in "01":
            self._launcher.run("fault", self._session, rank, "add", *specs)
        yield
        for rank in "01":
            self._launcher.run("fault", self._session, rank, "clear")
