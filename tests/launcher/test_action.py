# SPDX-License-Identifier: GPL-2.0-or-later
"""The steps of action.yml, under a stand-in for GitHub's runner and its cache."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from manual_support import from_manual
from qhca_launcher.paths import REPO

ACTION = yaml.safe_load((REPO / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]

# A checkout's ./qhca whose archive has a launcher that prints its arguments.
FAKE_LAUNCHER = r"""
import pathlib, subprocess, tempfile
top = pathlib.Path(tempfile.mkdtemp(dir=pathlib.Path(__file__).parent))
launcher = top / "qhca-0/bin/qhca"
launcher.parent.mkdir(parents=True)
launcher.write_text("#!/usr/bin/python3\nimport json, sys\nprint(json.dumps(sys.argv[1:]))")
launcher.chmod(0o755)
subprocess.run(["tar", "-czf", "archive", "qhca-0"], cwd=top, check=True)
print(top / "archive")
"""


class Job:
    """One job on a fresh machine. Jobs in the same folder share a cache and a workspace."""

    def __init__(self, folder, checkout, **inputs):
        self.temp, self.cache, self.workspace = (folder / name for name in ("t t", "c", "w w"))
        shutil.rmtree(self.temp, ignore_errors=True)
        for each in (self.temp, self.cache, self.workspace):
            each.mkdir(exist_ok=True)
        self.env = {
            **os.environ,
            "GITHUB_ACTION_PATH": str(checkout),
            "GITHUB_OUTPUT": str(self.temp / "output"),
            "GITHUB_PATH": str(self.temp / "path"),
            "RUNNER_TEMP": str(self.temp),
            "XDG_CACHE_HOME": str(self.temp / "cache"),
        }
        assert set(inputs) <= set(ACTION["inputs"])
        self.values = {
            f"inputs.{name}": inputs.get(name, declared["default"])
            for name, declared in ACTION["inputs"].items()
        }
        self.ran = []
        self.last = None
        for step in STEPS:
            if self._is_wanted(step) and not self._take(step):
                break

    def _is_wanted(self, step):
        if "if" not in step:
            return True
        name, text = re.fullmatch(r"(\S+) != '(.*)'", step["if"]).groups()
        return self.values[name] != text

    def _expand(self, text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: self.values[found[1]], text)

    def _use_cache(self, step):
        entry = self.cache / self._expand(step["with"]["key"])
        path = self._expand(step["with"]["path"])
        if step["uses"].startswith("actions/cache/save@"):
            shutil.copy(path, entry)
            return {}
        assert step["uses"].startswith("actions/cache/restore@")
        if entry.exists():
            shutil.copy(entry, path)
        return {"cache-hit": "true" if entry.exists() else ""}

    def _run(self, step):
        assert step["shell"] == "bash"
        output = Path(self.env["GITHUB_OUTPUT"])
        output.write_text("")
        env = {name: self._expand(value) for name, value in step.get("env", {}).items()}
        self.last = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", self._expand(step["run"])],
            cwd=self.workspace,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=1800,
            check=False,
        )
        return dict(line.split("=", 1) for line in output.read_text().splitlines())

    def _take(self, step):
        self.ran.append(step["name"])
        outputs = self._use_cache(step) if "uses" in step else self._run(step)
        for name, value in outputs.items():
            self.values[f"steps.{step.get('id')}.outputs.{name}"] = value
        return self.last.returncode == 0

    @property
    def has_built(self):
        return "Build the archive" in self.ran


@pytest.fixture
def fake(tmp_path):
    checkout = tmp_path / "the action"
    (checkout / "scripts").mkdir(parents=True)
    shutil.copy(REPO / "scripts/github_action.py", checkout / "scripts")
    (checkout / "qhca").write_text(FAKE_LAUNCHER)
    return checkout


def test_archive_is_built_once_for_each_version_of_the_source(tmp_path, fake):
    assert [Job(tmp_path, fake).has_built for _ in range(2)] == [True, False]
    (fake / "hw").mkdir()
    (fake / "hw/card.c").touch()
    assert [Job(tmp_path, fake).has_built for _ in range(2)] == [True, False]


def test_without_a_command_the_launcher_is_put_on_the_path(tmp_path, fake):
    job = Job(tmp_path, fake)
    assert (job.last.returncode, job.ran[-1]) == (0, "Unpack the archive")
    assert shutil.which("qhca", path=(job.temp / "path").read_text().strip())


def test_inputs_stay_text(tmp_path, fake):
    text = "-x\"; touch a; '$(touch b)' `touch c`\n${{ inputs.share }} *"
    job = Job(tmp_path, fake, run=text, share=text, options="-n 1\n--append '$(touch d) e' *")
    assert json.loads(job.last.stdout) == [
        *("run", f"--share={text}", "-n", "1", "--append", "$(touch d) e", "*"),
        *("--", "bash", "-e", "-o", "pipefail", "-c", "--", text),
    ]
    assert not list(job.workspace.iterdir())
    assert not [step["name"] for step in STEPS if "${{" in step.get("run", "")]


def test_unbalanced_quote_in_the_options(tmp_path, fake):
    job = Job(tmp_path, fake, run="true", options="--append 'a")
    assert job.last.returncode == 1
    assert job.last.stderr == "qhca: the input 'options': No closing quotation\n"


def test_failed_build_is_not_cached(tmp_path, fake):
    (fake / "qhca").write_text("raise SystemExit(125)")
    job = Job(tmp_path, fake, run="true")
    assert (job.last.returncode, job.ran[-1]) == (125, "Build the archive")
    assert not list(job.cache.iterdir())


@pytest.mark.slow
def test_workflow_of_the_manual(tmp_path):
    inputs = yaml.safe_load(from_manual("ci.md", "jobs:"))["jobs"]["rdma"]["steps"][-1]["with"]
    first = Job(tmp_path, REPO, **inputs)
    assert (first.has_built, first.last.returncode) == (True, 127), first.last.stderr

    script = first.workspace / "my-rdma-test"
    script.write_text("#!/bin/sh\nqhca-verify && touch passed$QHCA_RANK\n")
    script.chmod(0o755)
    second = Job(tmp_path, REPO, **inputs)
    assert (second.has_built, second.last.returncode) == (False, 0), second.last.stderr
    assert re.search(r"\[1\] hca_id:\s+qhca_0", second.last.stdout)
    assert len(list(second.workspace.glob("passed[01]"))) == 2
