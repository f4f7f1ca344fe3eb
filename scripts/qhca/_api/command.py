# SPDX-License-Identifier: GPL-2.0-or-later
"""A command in a guest, and its result."""

import os
import re
import shlex
import signal
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from qhca_launcher.channels.remote_process import RemoteProcess
from qhca_launcher.guests.guest import Guest as Machine
from qhca_launcher.messages import LauncherError
from qhca_launcher.options import variables
from qhca_launcher.options.arguments import require
from qhca_launcher.options.places import SYSTEM_PATH

from .. import _shell
from .._errors import CommandError
from .errors import PublicErrors

TIMEOUT = 120.0
LAST_OUTPUT_SECONDS = 1.0
# How many characters from the end of a command's output are shown.
IN_ERROR = 8000
IN_REPORT = 1000

# A script for the shell, or the words of a command that no shell reads.
Line = str | Sequence[str | int | os.PathLike[str]]
Env = Mapping[str, object] | None


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        """Standard output, then standard error."""
        return self.stdout + self.stderr


def _words_of(machine: Machine, line: Line) -> list[str]:
    if isinstance(line, str):
        options = machine.plan.options
        return _shell.command_for(line, bool(options.root or options.image))
    return [str(word) for word in line]


def _check(words: Sequence[str], env: Mapping[str, str]) -> None:
    require(words, "the command is empty")
    require("\0" not in "".join([*words, *env.values()]), "the command has a NUL character")
    for name in env:
        require(variables.NAME.fullmatch(name) and "=" not in name, f"{name!r} is no variable")


def _start(
    machine: Machine, words: Sequence[str], env: Mapping[str, str], timeout: float
) -> RemoteProcess | None:
    """None if the guest does not answer in time. The command is then killed once it does."""
    started: futures.Future[RemoteProcess] = futures.Future()

    def start() -> None:
        try:
            started.set_result(machine.plan.session.start(machine.rank, words, env))
        except Exception as error:  # noqa: BLE001 - result() raises it in the caller's thread
            started.set_exception(error)

    def kill(late: futures.Future[RemoteProcess]) -> None:
        if not late.exception():
            late.result().close()

    threading.Thread(target=start, daemon=True).start()
    if futures.wait([started], min(timeout, threading.TIMEOUT_MAX)).done:
        return started.result()
    started.add_done_callback(kill)
    return None


class Command:
    """A command that runs in the background. Guest.start() makes it."""

    def __init__(
        self, machine: Machine, line: Line, stdin: str | bytes, env: Env, timeout: float
    ) -> None:
        __tracebackhide__ = True
        words = _words_of(machine, line)
        values = {name: str(value) for name, value in (env or {}).items()}
        self._machine = machine
        self._name = f"guest {machine.rank}: {line if isinstance(line, str) else shlex.join(words)}"
        self._stdout, self._stderr = bytearray(), bytearray()
        self._outcome: int | LauncherError | None = None
        self._changed = threading.Condition()
        self._ended: futures.Future[Command] = futures.Future()
        with PublicErrors():
            _check(words, values)
            process = _start(machine, words, values, timeout)
        self._process = process or self._fail(f"the guest did not start it within {timeout:g} s")
        self._process.feed([stdin.encode() if isinstance(stdin, str) else stdin])
        self.pid: int = self._process.pid
        threading.Thread(target=self._collect, daemon=True).start()

    def __repr__(self) -> str:
        return f"<{self._name}>"

    def _collect(self) -> None:
        def into(buffer: bytearray) -> Callable[[bytes], None]:
            def append(data: bytes) -> None:
                with self._changed:
                    buffer.extend(data)
                    self._changed.notify_all()

            return append

        outcome: int | LauncherError
        try:
            outcome = self._process.stream(into(self._stdout), into(self._stderr))
        except LauncherError as error:
            outcome = error
        with self._changed:
            self._outcome = outcome
            self._changed.notify_all()
        self._ended.set_result(self)

    @property
    def running(self) -> bool:
        return self._outcome is None

    @property
    def output(self) -> str:
        """Standard output, then standard error, so far."""
        return (self._stdout + self._stderr).decode(errors="replace")

    def _tell(self, what: str, most: int) -> str:
        output = self.output[-most:]
        return f"{self._name}\n{what}. " + (f"Its output:\n{output}" if output else "No output.")

    def describe(self) -> str:
        """The command, its state and the end of its output."""
        return self._tell(
            "still runs" if self.running else f"ended with {self._outcome}", IN_REPORT
        )

    def _fail(self, what: str) -> NoReturn:
        __tracebackhide__ = True
        raise CommandError(self._tell(what, IN_ERROR))

    def _await(self, condition: Callable[[], object], timeout: float) -> bool:
        """Whether the condition held, or the command ended, in time."""
        with self._changed:
            seconds = min(timeout, threading.TIMEOUT_MAX)
            return bool(self._changed.wait_for(lambda: not self.running or condition(), seconds))

    def _wait(self, condition: Callable[[], object], timeout: float, what: str) -> None:
        __tracebackhide__ = True
        if not self._await(condition, timeout):
            self._fail(f"{what} within {timeout:g} s")
        if isinstance(self._outcome, LauncherError):
            self._fail(str(self._outcome))

    def wait(self, timeout: float = TIMEOUT, check: bool = True) -> Result:
        """Waits for the command's end. With check, its status must be 0."""
        __tracebackhide__ = True
        self._wait(lambda: False, timeout, "did not end")
        assert isinstance(self._outcome, int)
        if check and self._outcome:
            self._fail(f"exited with status {self._outcome}")
        streams = (stream.decode(errors="replace") for stream in (self._stdout, self._stderr))
        return Result(self._outcome, *streams)

    def wait_for(self, pattern: str, timeout: float = TIMEOUT) -> re.Match[str]:
        """Waits until the output has a match of this regular expression, and returns that."""
        __tracebackhide__ = True

        def search() -> re.Match[str] | None:
            return re.search(pattern, self.output, re.MULTILINE)

        self._wait(search, timeout, f"did not print {pattern!r}")
        return search() or self._fail(f"ended without printing {pattern!r}")

    def wait_listening(self, timeout: float = TIMEOUT) -> None:
        """Waits until the command, or a descendant, listens on a TCP port or an rdma_cm address."""
        __tracebackhide__ = True
        env = {"PATH": SYSTEM_PATH}  # the user's own may lack the program
        too_late = f"did not listen within {timeout:g} s"
        try:
            waiter = type(self)(self._machine, ["qhca-wait-listen", self.pid], b"", env, timeout)
        except CommandError:
            self._fail(too_late)
        if not waiter._await(lambda: False, timeout):
            waiter.kill()
            self._fail(too_late)
        if waiter.wait(check=False).status:
            self._await(lambda: False, LAST_OUTPUT_SECONDS)
            self._fail("ended without listening")

    def kill(self, number: int = signal.SIGKILL) -> None:
        """Sends a signal to the command and its children."""
        self._process.signal(number)


def wait_for_all(commands: Sequence[Command], timeout: float, check: bool) -> list[Result]:
    """For one command in each guest. The error is that of the first to fail."""
    __tracebackhide__ = True
    ends = [each._ended for each in commands]
    try:
        with suppress(TimeoutError):
            for end in futures.as_completed(ends, min(timeout, threading.TIMEOUT_MAX)):
                awaited = end.result()
                awaited.wait(check=check)
        for awaited in commands:
            if awaited.running:
                awaited._fail(f"did not end within {timeout:g} s")
    except CommandError as error:
        for rank, other in enumerate(commands):
            if other is not awaited and other.output:
                error.add_note(f"Guest {rank}'s output:\n{other.output[-IN_ERROR:]}")
        raise
    return [each.wait(check=check) for each in commands]
