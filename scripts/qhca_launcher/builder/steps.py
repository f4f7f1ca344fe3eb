# SPDX-License-Identifier: GPL-2.0-or-later
"""Build steps: cached by their inputs, logged, and safe to run from several launchers."""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

from .. import paths
from ..messages import LauncherError, quote_tail, say
from ..processes import Word, tied

PROGRESS_SECONDS = 15
CAUSE_LINES = 15
ERROR_LINE = re.compile(r"error:|^E: |ERROR|undefined reference")

_cancelled = threading.Event()


class CancelledError(Exception):
    """Another step has failed, or the user has pressed Ctrl-C."""


class CommandError(Exception):
    """A step's command has failed; the log says why."""


def fingerprint(*inputs: object) -> str:
    """A digest that changes when an input does. A Path stands for all the files below it."""
    digest = hashlib.sha256()
    for item in inputs:
        if not isinstance(item, Path):
            digest.update(repr(item).encode())
            continue
        for file in sorted(item.rglob("*")) if item.is_dir() else [item]:
            if file.is_file() and "__pycache__" not in file.parts:
                status = file.stat()
                digest.update(repr((file.name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()[:16]


def stamp_of(name: str) -> Path:
    """The file that is rewritten whenever that step has run: an input for later steps."""
    return paths.STAMPS / name


def log_of(name: str) -> Path:
    return paths.LOGS / f"{name}.log"


def cause_in(log: Path) -> str:
    """The log from its first error on, or else its end."""
    lines = log.read_text(errors="replace").splitlines()
    for number, line in enumerate(lines):
        if len(line) < 1000 and ERROR_LINE.search(line):
            lines = lines[number : number + CAUSE_LINES]
            break
    return quote_tail("\n".join(line[:300] for line in lines), CAUSE_LINES)


class Step:
    """A build step while it runs: it starts commands, logs them and reports progress."""

    def __init__(self, name: str, title: str) -> None:
        self.name = name
        self.title = title
        self.log = log_of(name)
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.log.write_text("")
        self._started = self._reported = time.monotonic()

    def run(
        self,
        command: Sequence[Word],
        cwd: Path = paths.REPO,
        env: Mapping[str, str] | None = None,
        progress: Callable[[], str] | None = None,
    ) -> None:
        """progress says how far the command has come, if it does not count as Ninja does."""
        with self.log.open("a") as log:
            print("$", shlex.join(map(str, command)), file=log, flush=True)
            process = subprocess.Popen(
                tied(command, "TERM"),
                cwd=cwd,
                env={**os.environ, "LC_ALL": "C.UTF-8", **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            self._follow(process, progress or self._count_in_log)
        finally:
            process.terminate()
            process.wait()
        if process.returncode:
            raise CommandError

    def _follow(self, process: subprocess.Popen[bytes], progress: Callable[[], str]) -> None:
        while True:
            try:
                process.wait(0.5)
            except subprocess.TimeoutExpired:
                if _cancelled.is_set():
                    raise CancelledError from None
                self._report(progress)
            else:
                return

    def _count_in_log(self) -> str:
        counts = re.findall(rb"^\[(\d+)/(\d+)\]", self.log.read_bytes(), re.MULTILINE)
        return f"{int(counts[-1][0])} of {int(counts[-1][1])}" if counts else ""

    def _report(self, progress: Callable[[], str]) -> None:
        now = time.monotonic()
        if now - self._reported >= PROGRESS_SECONDS:
            self._reported = now
            parts = filter(None, [f"{now - self._started:.0f} s", progress()])
            say(f"still {self.title} ({', '.join(parts)})")


@contextmanager
def locked(name: str, title: str) -> Iterator[None]:
    """Holds a lock that other launchers share. If it must wait, it says so with the title."""
    paths.STAMPS.mkdir(parents=True, exist_ok=True)
    with (paths.STAMPS / f"{name}.lock").open("w") as lock:
        waited = False
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if not waited:
                    say(f"waiting for another launcher, which is {title}")
                waited = True
                if _cancelled.wait(0.1):
                    raise CancelledError from None
        yield


def step(
    name: str,
    title: str,
    action: Callable[[Step], None],
    *,
    inputs: Sequence[object] = (),
    outputs: Sequence[Path] = (),
) -> None:
    """Runs the action, unless it has succeeded with these inputs and its outputs are there."""
    stamp = stamp_of(name)

    def is_done(key: str) -> bool:
        try:
            return stamp.read_text() == key and all(output.exists() for output in outputs)
        except FileNotFoundError:
            return False

    if is_done(fingerprint(*inputs)):
        return
    with locked(name, title):
        key = fingerprint(*inputs)
        if is_done(key):
            return
        say(title)
        stamp.unlink(missing_ok=True)
        running = Step(name, title)
        try:
            action(running)
        except CommandError:
            raise LauncherError(
                f"{title} failed:\n{cause_in(running.log)}\nThe whole log is {running.log}"
            ) from None
        except OSError as error:
            raise LauncherError(f"{title} failed: {error}\nThe log is {running.log}") from None
        stamp.write_text(key)


def together(*jobs: Callable[[], object]) -> None:
    """Runs the jobs at once. The first failure stops the others."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = [pool.submit(job) for job in jobs]
        try:
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            _cancelled.set()
            wait(futures)
            _cancelled.clear()
            raise


def fresh_folder(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """A name to write to, which then replaces the file. Running guests keep the old one."""
    file.parent.mkdir(parents=True, exist_ok=True)
    new = file.with_name(f"{file.name}.new")
    yield new
    new.replace(file)
