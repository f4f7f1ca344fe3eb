# SPDX-License-Identifier: GPL-2.0-or-later
"""up, exec, shell and down."""

import os
import pty
import random
import select
import termios
import time

import pytest

from launch import GUESTS, is_alive, qhca, start
from programs_support import eventually
from qhca_launcher.client.session import Session


@pytest.fixture(scope="module")
def up():
    session = Session(f"test-up-{os.getpid()}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QHCA_SESSION", session.name)
        done = qhca("up", *GUESTS, "--timeout", 300)
        assert done.returncode == 0, done.stderr
        pids = [guest["pid"] for guest in session.guests()]
        yield session
        assert qhca("down").returncode == 0
    assert not any(map(is_alive, pids))
    assert not session.folder.exists()


def test_exec_has_the_commands_streams_and_status(up):
    done = qhca(
        "exec", 1, "--", "sh", "-c", 'echo $QHCA_RANK "$@"; echo no >&2; exit 3', "sh", "--"
    )
    assert (done.returncode, done.stdout, done.stderr) == (3, "1 --\n", "no\n")


def test_exec_carries_any_bytes(up):
    data = random.Random(1).randbytes(1 << 20)
    assert qhca("exec", 0, "--", "cat", input=data, text=False).stdout == data


def test_missing_command_is_127(up):
    done = qhca("exec", 0, "--", "nonsense")
    assert (done.returncode, done.stderr) == (127, "nonsense: command not found\n")


def test_guests_keep_their_state_and_daemons(up):
    assert qhca("exec", 0, "--", "sh", "-c", "sleep 1000 & echo $! >/run/pid").returncode == 0
    assert qhca("exec", 0, "--", "sh", "-c", "kill $(cat /run/pid)").returncode == 0


def test_stalled_reader_holds_up_no_other_and_its_end_kills_the_command(up):
    with start("exec", 0, "--", "yes") as stalled:
        assert stalled.stdout.readline() == "y\n"
        assert qhca("exec", 0, "--", "pidof", "yes").returncode == 0
        stalled.kill()
    eventually(lambda: qhca("exec", 0, "--", "pidof", "yes").returncode == 1)


def test_killed_waiter_does_not_count_at_the_barrier(up):
    for rank in range(2):
        assert qhca("exec", rank, "--", "timeout", 1, "qhca-barrier").returncode == 124


def test_shell_is_on_a_terminal_of_the_same_size(up):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (31, 97))
    modes = termios.tcgetattr(theirs)
    seen = b""

    def expect(text):
        nonlocal seen
        deadline = time.monotonic() + 60
        while text not in seen:
            assert select.select([ours], [], [], max(0, deadline - time.monotonic()))[0], seen
            seen += os.read(ours, 4096)

    with start("shell", 1, stdin=theirs, stdout=theirs, stderr=theirs) as shell:
        try:
            expect(b"root@guest1")
            os.write(ours, b"stty size; exit 5\r")
            expect(b"31 97")
            assert shell.wait(60) == 5
        finally:
            shell.kill()
    assert termios.tcgetattr(theirs) == modes


def test_unknown_guest_is_refused(up):
    done = qhca("exec", 2, "--", "true")
    assert done.returncode == 2
    assert "there is no guest 2" in done.stderr


def test_second_up_is_refused_and_harms_nothing(up):
    assert "is already up" in qhca("up", *GUESTS).stderr
    assert qhca("exec", 0, "--", "true").returncode == 0


def test_qmp_reaches_each_guest(up):
    for rank in range(2):
        with up.qmp(rank) as qmp:
            assert qmp.execute("query-name") == {"name": f"guest{rank}"}


def test_without_guests_exec_fails_and_down_does_not(session):
    done = qhca("exec", "--session", session.name, 0, "--", "true")
    assert done.returncode == 125
    assert "no guests are up" in done.stderr
    assert qhca("down", "--session", session.name).returncode == 0


def test_crash_is_reported_by_exec_and_down(session):
    named = ("--session", session.name)
    assert qhca("up", *GUESTS, "-n", 1, *named).returncode == 0
    crash = qhca("exec", *named, 0, "--", "sh", "-c", "echo c >/proc/sysrq-trigger")
    for done in (crash, qhca("exec", *named, 0, "--", "true"), qhca("down", *named)):
        assert done.returncode == 125
        assert "sysrq triggered crash" in done.stderr
    assert not session.folder.exists()
