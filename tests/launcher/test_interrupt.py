# SPDX-License-Identifier: GPL-2.0-or-later
"""Ctrl-C gives a sentence and status 130, whenever it comes."""

import os
import signal
import subprocess
import sys

import pytest

from launch import GUESTS, QHCA, start
from programs_support import eventually

# Sends the signal at the first audit event that has this name and mentions this text.
AT_EVENT = """
import os, runpy, signal, sys
event, text = sys.argv[1:3]
def hook(name, arguments):
    global event
    if name == event and text in repr(arguments):
        event = None
        os.killpg(group, signal.SIGINT)
group = os.getpgrp()
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(hook)
sys.argv = sys.argv[3:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.mark.parametrize(
    ("subcommand", "event", "text"),
    [
        ("run", "import", "qhca_launcher"),
        ("run", "import", "argparse"),
        ("run", "import", "qhca_launcher.guests.cluster"),
        ("run", "os.mkdir", "qhca-"),
        ("run", "socket.bind", "control"),
        ("run", "subprocess.Popen", "guest1"),
        ("run", "socket.connect", "control"),
        ("up", "os.fork", ""),
        ("up", "subprocess.Popen", "guest1"),
    ],
)
def test_at_each_stage(session, subcommand, event, text):
    words = [subcommand, *GUESTS, "--session", session.name]
    words += ["--", "sleep", "100"] if subcommand == "run" else []
    done = subprocess.run(
        [sys.executable, "-c", AT_EVENT, event, text, QHCA, *words],
        capture_output=True,
        text=True,
        process_group=0,
        timeout=120,
        check=False,
    )
    lines = [line for line in done.stderr.splitlines() if "booting the kernel once" not in line]
    assert (done.returncode, lines) == (130, ["qhca: interrupted"])
    eventually(lambda: not session.is_running())


def test_again_and_again(session):
    words = ["run", *GUESTS, "--session", session.name, "--", "sleep", "100"]
    with start(*words, process_group=0) as run:
        eventually(session.control_socket.exists, seconds=120)
        while run.poll() is None:
            os.killpg(run.pid, signal.SIGINT)
        assert run.returncode == 130
        assert run.stderr.read() == "qhca: interrupted\n"
    assert not session.folder.exists()
