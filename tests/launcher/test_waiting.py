# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher says whom it waits for, and what the guests were doing at a time-out."""

import os
import queue
import re
import socket

import pytest

from launch import GUESTS, qhca, start
from programs_support import eventually
from qhca_launcher.channels import barrier
from qhca_launcher.channels.frames import Connection, Kind
from qhca_launcher.channels.remote_process import RemoteProcess
from qhca_launcher.client.session import Session
from qhca_launcher.guests.cluster import Cluster, prepare
from qhca_launcher.options.guest_options import GuestOptions

ONE_FAILS = "[ $QHCA_RANK = 1 ] && exit 3; rping -s"


def line_with(stream, text):
    return next((line for line in stream if text in line), None)


def test_wait_after_a_failure_names_the_guest_and_the_cure():
    with start("run", *GUESTS, "--", "sh", "-c", ONE_FAILS) as run:
        try:
            assert line_with(run.stderr, "guest 1: the command exited with status 3")
            line = line_with(run.stderr, "waiting for")
            assert re.match("qhca: waiting for the command in guest 0 .* --fail-fast", line)
        finally:
            run.terminate()


def test_fail_fast_stops_the_others_and_keeps_their_output():
    script = "printf partial; qhca-barrier; [ $QHCA_RANK = 1 ] && exit 3; rping -s"
    done = qhca("run", *GUESTS, "--fail-fast", "--", "sh", "-c", script)
    assert done.returncode == 3
    assert sorted(done.stdout.splitlines()) == ["[0] partial", "[1] partial"]
    assert done.stderr.endswith("exited with status 3\nqhca: stopping guest 0\n")


def test_fail_fast_waits_for_the_others_after_a_success():
    script = "[ $QHCA_RANK = 1 ] || { sleep 3; echo done; }"
    done = qhca("run", *GUESTS, "--fail-fast", "--", "sh", "-c", script)
    assert (done.returncode, done.stdout) == (0, "[0] done\n")


def test_time_out_before_the_command_shows_the_console():
    # A kernel that waits for ever for its root file system.
    stuck = ["--append", "rdinit=/none root=/dev/none rootwait earlyprintk=serial loglevel=7"]
    done = qhca("run", *GUESTS, "-n", 1, *stuck, "--timeout", 8, "--", "true")
    assert done.returncode == 124
    cpu = "QEMU's state is running; CPU 0 is (idle|busy) at 0x[0-9a-f]+"
    assert re.search(rf"8 s\nguest 0 was still booting\n{cpu}\nIts console:\n    ", done.stderr)


def test_time_out_says_what_each_guest_was_doing(session):
    """The time-out is brought forward, so that a slow boot cannot meet it."""
    options = GuestOptions(count=3, nic=("rxe",), no_build=True, timeout=300)
    with Cluster(prepare(options, session.name)) as cluster:
        assert session.start(0, ["sh", "-c", "exit 3"]).communicate().status == 3
        waiter = session.start(1, ["qhca-barrier"])
        eventually(lambda: cluster.barrier.wait_of(1) is not None)
        cluster.time_out()
        waiter.close()
    assert cluster.failure.status == 124
    assert str(cluster.failure).splitlines()[:4] == [
        "timed out after 300 s",
        "guest 0 had finished `sh -c 'exit 3'` with status 3",
        "guest 1 was running `qhca-barrier`, and waiting at qhca-barrier for guests 0 and 2",
        "guest 2 was ready, and had been given no command",
    ]


def test_only_a_long_wait_at_the_barrier_is_explained(monkeypatch):
    monkeypatch.setattr(barrier, "QUIET_SECONDS", 0.2)
    notices = queue.Queue()
    meeting = barrier.Barrier(3, lambda *_: None, lambda *notice: notices.put(notice))
    for rank in range(3):
        meeting.enter(rank, 1)
    meeting.enter(2, 2)
    assert notices.get(timeout=30) == (2, "guest 2 is waiting at qhca-barrier for guests 0 and 1")
    assert notices.empty()


def test_notice_may_come_before_a_command_has_started():
    launcher, client = map(Connection, socket.socketpair())
    launcher.send(Kind.NOTICE, b"another command waits")
    launcher.send(Kind.STARTED, (77).to_bytes(4, "little"))
    assert RemoteProcess(client).pid == 77


@pytest.mark.slow
def test_exec_explains_a_barrier_and_a_paused_guest():
    session = Session(f"test-waiting-{os.getpid()}")
    named = ("--session", session.name)
    assert qhca("up", *GUESTS, *named).returncode == 0
    with session.qmp(1) as qmp:
        qmp.execute("stop")
    with start("exec", *named, 0, "--", "qhca-barrier") as first:
        with start("exec", *named, 1, "--", "qhca-barrier") as second:
            lines = [process.stderr.readline() for process in (first, second)]
            with session.qmp(1) as qmp:
                qmp.execute("cont")
        statuses = [first.wait(60), second.returncode]
    qhca("down", *named)
    assert lines == [
        "qhca: guest 0 is waiting at qhca-barrier for guest 1\n",
        "qhca: waiting for guest 1 to answer: it is booting, paused or hung\n",
    ]
    assert statuses == [0, 0]
