# SPDX-License-Identifier: GPL-2.0-or-later
"""Boot after boot starts its command, also on a busy host."""

import os
import subprocess

import pytest

from launch import qhca
from qhca_launcher.processes import tied

BOOTS = int(os.environ.get("QHCA_TEST_BOOTS", "26"))
COLD_EVERY = 25


def options_of(number):
    """Two CPUs and one in turn. Most boots resume from a snapshot, as most users' do."""
    machine = ["--cpus", 2, "--memory", "2G"] if number % 2 else ["--cpus", 1]
    return [*machine, *(["--cold-boot"] if number % COLD_EVERY == 0 else [])]


@pytest.fixture
def busy_core():
    with subprocess.Popen(tied(["sh", "-c", "while :; do :; done"])) as busy:
        yield
        busy.kill()


@pytest.mark.slow
@pytest.mark.usefixtures("busy_core")
def test_each_boot_starts_its_command(tmp_path):
    options = ["--no-build", "-n", 1, "--share", tmp_path, "--timeout", 200]
    for number in range(BOOTS):
        done = qhca("run", *options, *options_of(number), "--", "echo", "started")
        assert (done.returncode, done.stdout) == (0, "[0] started\n"), f"{number}: {done.stderr}"
