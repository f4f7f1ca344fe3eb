# SPDX-License-Identifier: GPL-2.0-or-later
"""A user's project for the pytest plugin, and what its run must show."""

import re
import shutil

from qhca_launcher.paths import REPO

SAMPLE = REPO / "examples/pytest"
FAILING_TESTS = """
import pytest

@pytest.mark.qhca(count=1, env={"WORD": "shared"})
def test_refused(qhca_guests):
    assert qhca_guests[0].run("ls test_rping.py; echo $WORD").stdout.split()[1] == "shared"
    qhca_guests[0].card.add_fault("fail-command,command=create-qp")
    qhca_guests[0].run("ibv_rc_pingpong -g $QHCA_GID_INDEX")

@pytest.mark.qhca(count=1)
def test_warned(qhca_guests):
    qhca_guests[0].run("echo '<2>WARNING: made up' >/dev/kmsg")
    while "made up" not in qhca_guests[0].console():
        pass
"""


def make_project(folder):
    """The sample, with two tests that fail."""
    shutil.copytree(SAMPLE, folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    (folder / "test_failing.py").write_text(FAILING_TESTS)
    return folder


def assert_is_reported(output):
    assert re.search(r"^=+ 2 failed, 2 passed in ", output, re.MULTILINE), output
    refused, warned = re.split(r"^_+ test_\w+ _+$", output, flags=re.MULTILINE)[1:]
    assert "qhca.CommandError: guest 0: ibv_rc_pingpong" in refused
    report = re.split(r"^-+ qhca -+$", refused, flags=re.MULTILINE)[1]
    assert "echo $WORD\nended with 0. Its output:\ntest_rping.py\nshared\n" in report
    assert re.search(r"Guest 0's card refused:\n.* injected_fault: .*CREATE_QP", report), report
    assert re.search(r"guest 0's kernel warned:\n.*WARNING: made up", warned)
