# SPDX-License-Identifier: GPL-2.0-or-later
"""Build steps: caching, failure and concurrency."""

import time

import pytest

from qhca_launcher import paths
from qhca_launcher.builder import debian
from qhca_launcher.builder.steps import Step, step, together
from qhca_launcher.messages import LauncherError


def test_step_runs_again_only_when_it_must(scratch_build):
    sources, output = scratch_build / "sources", scratch_build / "output"
    sources.mkdir()
    (sources / "a.c").write_text("1")
    runs = []

    def ran():
        runs.clear()
        step("s", "s", lambda _: runs.append(output.touch()), inputs=[sources], outputs=[output])
        return bool(runs)

    assert ran()
    for change in (
        lambda: (sources / "a.c").write_text("22"),
        (sources / "b.c").touch,
        (sources / "a.c").unlink,
        output.unlink,
    ):
        assert not ran()
        change()
        assert ran()


def test_failure_names_step_cause_and_log_and_is_not_cached(scratch_build):
    script = "seq 100; echo 'a.c:1: err''or: oh no'; seq 100; exit 1"
    for _ in range(2):
        with pytest.raises(LauncherError) as caught:
            step("s", "making things", lambda running: running.run(["sh", "-c", script]))
        lines = str(caught.value).splitlines()
        assert lines[:2] == ["making things failed:", "    a.c:1: error: oh no"]
        assert lines[-1] == f"The whole log is {scratch_build}/logs/s.log"


def test_concurrent_launchers_run_a_step_once(scratch_build):
    runs = []

    def action(_running):
        runs.append(1)
        time.sleep(0.3)

    together(*[lambda: step("s", "s", action)] * 3)
    assert runs == [1]


def test_failure_stops_the_other_jobs(scratch_build):
    with pytest.raises(LauncherError, match="quick failed"):
        together(
            lambda: step("slow", "slow", lambda running: running.run(["sleep", "100"])),
            lambda: step("quick", "quick", lambda running: running.run(["false"])),
        )
    assert not (scratch_build / "stamps/slow").exists()


def test_steps_keep_their_downloads_of_one_package_apart(scratch_build, monkeypatch):
    monkeypatch.setattr(paths, "DOWNLOADS", scratch_build / "downloads")
    monkeypatch.setattr(debian, "_fetch", lambda *_: None)
    tarball = debian.download_source(Step("first", "first"), "qemu") / "qemu.tar"
    tarball.touch()
    debian.download_source(Step("second", "second"), "qemu")
    assert tarball.exists()
