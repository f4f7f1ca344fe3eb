# SPDX-License-Identifier: GPL-2.0-or-later
"""Standard streams that are closed, full, stalled, non-blocking or open the wrong way."""

import fcntl
import os
import select
import subprocess
import time

import pytest

from launch import GUESTS, QHCA, qhca, start
from qhca_launcher.client.session import Session

ODD = ["<&-", ">&-", "2>&-", "<&- >&- 2>&-", "0>/dev/null", "1</dev/null", "2>/dev/full"]


def redirected(redirection, *arguments):
    return subprocess.run(
        ["sh", "-c", f'exec "$@" {redirection}', "sh", QHCA, *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


@pytest.fixture(scope="module")
def up():
    """Started without streams, and with a further descriptor whose end the caller waits for."""
    session = Session(f"test-streams-{os.getpid()}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QHCA_SESSION", session.name)
        try:
            options = ["--no-build", "-n", 1, "--timeout", 300]
            assert redirected("7>&1 <&- >&- 2>&-", "up", *options).returncode == 0
            yield session
        finally:
            assert redirected("<&- >&- 2>&-", "down").returncode == 0


@pytest.mark.parametrize("redirection", ODD)
def test_without_guests(redirection):
    assert redirected(redirection, "--version").returncode == 0
    refused = redirected(redirection, "run", "-n", 0, "--", "true")
    assert (refused.returncode, refused.stdout) == (2, "")


@pytest.mark.parametrize("redirection", ODD[:-1])
def test_exec(up, redirection):
    done = redirected(redirection, "exec", 0, "--", "sh", "-c", "cat; echo a; echo b >&2; exit 5")
    assert done.returncode == 5
    spoilt = redirection.split()
    assert done.stdout == ("" if {">&-", "1</dev/null"} & {*spoilt} else "a\n")
    assert done.stderr == ("" if "2>&-" in spoilt else "b\n")


@pytest.mark.parametrize("words", ["shell 0", "why", "inspect 0", "fault 0 list --json"])
def test_other_subcommands(up, words):
    assert redirected("<&- >&- 2>&-", *words.split()).returncode == 0


@pytest.mark.parametrize("words", ["--help", "exec 0 -- echo hi", "inspect 0 card"])
def test_full_output_is_a_sentence(up, words):
    done = redirected(">/dev/full", *words.split())
    complaint = "qhca: cannot write to standard output: No space left on device\n"
    assert (done.returncode, done.stderr) == (125, complaint)


def test_non_blocking_input_is_waited_for(up):
    theirs, ours = os.pipe()
    os.set_blocking(theirs, False)
    with start("exec", 0, "--", "sh", "-c", "echo ready; cat", stdin=theirs) as cat:
        os.close(theirs)
        assert cat.stdout.readline() == "ready\n"
        os.write(ours, b"late\n")
        os.close(ours)
        assert cat.stdout.read() == "late\n"


def test_non_blocking_output_loses_nothing(up):
    ours, theirs = os.pipe()
    room = fcntl.fcntl(ours, fcntl.F_SETPIPE_SZ, 4096)
    os.set_blocking(theirs, False)
    words = ("inspect", 0, "counters", "--json")
    with start(*words, stdout=theirs) as inspect, open(ours) as pipe:
        os.close(theirs)
        select.select([ours], [], [], 60)
        time.sleep(0.2)  # for it to meet the full pipe
        text = pipe.read()
        assert inspect.wait() == 0
    assert len(text) > room
    assert text.count("\n") == qhca(*words).stdout.count("\n")


def test_run_with_closed_streams():
    script = "cat; echo a; echo b >&2; exit 5"
    done = redirected("<&- >&-", "run", *GUESTS, "-n", 1, "--", "sh", "-c", script)
    assert done.returncode == 5
    assert "[0] b\n" in done.stderr


def test_stalled_reader_does_not_outlast_a_signal():
    with start("run", *GUESTS, "-n", 1, "--", "yes", "an odd length") as run:
        try:
            assert run.stdout.readline() == "[0] an odd length\n"
            time.sleep(1)  # for the pipe to fill
            run.terminate()
            assert run.wait(30) == 143
        finally:
            run.kill()
