# SPDX-License-Identifier: GPL-2.0-or-later
"""The suites that pytest runs."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from .. import builder, paths
from ..builder import driver, host
from ..builder.steps import cause_in, log_of
from ..processes import tied
from .cases import Case, Request

LAUNCHER_TESTS = paths.REPO / "tests/launcher"
GUEST_TESTS = paths.REPO / "tests/guest"
PACKAGES = ("gdb", "openssh-client", "python3-pytest", "python3-yaml", "rsync", "tshark")


def cases_of(report: str) -> Iterator[Case]:
    """The cases in a JUnit report. A skip is a failure; pytest has shown the details."""
    passed: dict[str, bool] = {}
    for case in ElementTree.fromstring(report).iter("testcase"):
        name = f"{case.get('classname', '').rpartition('.')[2]}::{case.get('name')}"
        is_clean = not any(child.tag in ("failure", "error", "skipped") for child in case)
        passed[name] = passed.get(name, True) and is_clean
    return (Case(name, verdict) for name, verdict in passed.items())


def _run(request: Request, folder: Path) -> Iterator[Case]:
    host.install(PACKAGES)
    with tempfile.NamedTemporaryFile("r") as report:
        command = [paths.SYSTEM_PYTHON, "-m", "pytest", "--tb=short", "-rs", "--durations=5"]
        command += ["--no-header", "--continue-on-collection-errors", f"--junitxml={report.name}"]
        command += ["-k", request.keyword] if request.keyword else []
        command += [] if request.slow else ["-m", "not slow"]
        done = subprocess.run(
            tied([*command, *(request.files or [folder])]),
            cwd=paths.REPO,
            env={**os.environ, "QHCA_TEST_NO_BUILD": "1"},
            stdin=subprocess.DEVNULL,
            check=False,
        )
        text = report.read()
    cases = list(cases_of(text)) if text else []
    yield from cases
    if done.returncode and all(case.passed for case in cases):
        yield Case(f"{folder.name} tests", False, f"pytest exited with status {done.returncode}")


def launcher(request: Request) -> Iterator[Case]:
    if request.build:
        builder.build()
    yield from _run(request, LAUNCHER_TESTS)


def guest(request: Request) -> Iterator[Case]:
    if request.build:
        builder.build()
    if driver.PROGRAMS_BROKEN.exists():
        yield Case("the test programs compile", False, cause_in(log_of("guest-programs")))
    yield from _run(request, GUEST_TESTS)
