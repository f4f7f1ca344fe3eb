# SPDX-License-Identifier: GPL-2.0-or-later
"""How `qhca check` counts: single cases, with no skip or crash taken for a pass."""

import pytest

from launch import qhca
from qhca_launcher.checks import meson, pytests
from qhca_launcher.lab.reports import complaint_in


@pytest.mark.parametrize(
    ("stdout", "result", "verdicts"),
    [
        ("1..2\nok 1 /a\nok 2 /b\n", "OK", [True, True]),
        ("ok 1 /a\nnot ok 2 /b\n", "FAIL", [True, False]),
        ("ok 1 /a\nok 2 /b # SKIP no time\n", "OK", [True, False]),
        ("1..2\nok 1 /a\nBail out!\n", "FAIL", [True, False]),
        ("ok 1 /a\n", "TIMEOUT", [True, False]),
        ("", "SKIP", [False]),
    ],
)
def test_c_tests(stdout, result, verdicts):
    cases = meson.cases_of({"name": "qhca:unit / x", "stdout": stdout, "result": result})
    assert [case.passed for case in cases] == verdicts


def test_python_tests():
    report = """<testsuites><testsuite>
        <testcase classname="t" name="good"/>
        <testcase classname="t" name="bad"><failure/></testcase>
        <testcase classname="t" name="skipped"><skipped/></testcase>
        <testcase classname="t" name="teardown"/>
        <testcase classname="t" name="teardown"><error/></testcase>
    </testsuite></testsuites>"""
    assert [case.passed for case in pytests.cases_of(report)] == [True, False, False, False]


def test_kernel_warnings_are_told_from_other_messages():
    chatter = "[    1.000000] qhca 0000:01:00.0: no WARNING: here\n"
    warning = "[    2.000000] WARNING: CPU: 0 PID: 1 at cq.c:1\n[    2.000001] Call Trace:\n"
    assert complaint_in(chatter) is None
    assert complaint_in(chatter + warning) == warning


def test_unknown_name_lists_the_choices():
    done = qhca("check", "nonsense")
    assert done.returncode == 2
    assert "unit, qtest, qtest-backports, fuzz, launcher, guest" in done.stderr
