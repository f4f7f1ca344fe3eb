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
from qhca import _source
from qhca_launcher.packaging import files, host
from qhca_launcher.paths import REPO

ACTION = yaml.safe_load((REPO / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]

# A checkout's ./qhca whose archive has a launcher that prints its arguments.
FAKE_LAUNCHER = r"""
import pathlib, shutil, subprocess, tempfile
top = pathlib.Path(tempfile.mkdtemp(dir=pathlib.Path(__file__).parent))
launcher = top / "qhca-0/bin/qhca"
launcher.parent.mkdir(parents=True)
launcher.write_text("#!/usr/bin/python3\nimport json, sys\nprint(json.dumps(sys.argv[1:]))")
launcher.chmod(0o755)
shutil.copytree(top.parent / "installed", top / "qhca-0/lib/qhca/scripts/qhca_launcher")
subprocess.run(["tar", "-czf", "archive", "qhca-0"], cwd=top, check=True)
print(top / "archive")
"""
# The archive's choice of accelerator: KVM, if that is allowed and its device can be opened.
FAKE_ACCEL = """
import os
def choose(images):
    may = os.environ["QHCA_ACCEL"] != "tcg" and os.access(os.environ["FAKE_KVM"], os.W_OK)
    return "kvm" if may else "tcg"
"""
# The first runs its command with a folder of the test in place of /etc/udev/rules.d.
FAKE_PROGRAMS = {
    "sudo": 'exec sh -ec "$(echo "$4" | sed "s|/etc/udev/rules.d|$FAKE_RULES|")" "$5" "$6"',
    "udevadm": '[ $1 != trigger ] || { grep -q 0666 "$FAKE_RULES"/* && chmod 666 "$FAKE_KVM"; }',
}
# Root could open any file.
AS_USER = ("unshare", "--map-user=1000", "--map-group=1000")


def _settings_in(file):
    lines = file.read_text().splitlines() if file.exists() else []
    return dict(line.split("=", 1) for line in lines)


class Job:
    """One job on a fresh machine. Jobs in the same folder share a cache and a workspace."""

    def __init__(self, folder, checkout, env=None, prefix=(), **inputs):
        self.temp, self.cache, self.workspace = (folder / name for name in ("t t", "c", "w w"))
        shutil.rmtree(self.temp, ignore_errors=True)
        for each in (self.temp, self.cache, self.workspace):
            each.mkdir(exist_ok=True)
        self.env = {
            **os.environ,
            "GITHUB_ACTION_PATH": str(checkout),
            "GITHUB_ENV": str(self.temp / "env"),
            "GITHUB_OUTPUT": str(self.temp / "output"),
            "GITHUB_PATH": str(self.temp / "path"),
            "RUNNER_TEMP": str(self.temp),
            "XDG_CACHE_HOME": str(self.temp / "cache"),
            "FAKE_KVM": str(folder / "kvm"),
            "QHCA_ACCEL": "tcg",  # no test may touch the host's own /dev/kvm
            **(env or {}),
        }
        self._prefix = prefix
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
        tests = [re.fullmatch(r"(\S+) != '(.*)'", each) for each in step["if"].split(" || ")]
        return any(self.values[test[1]] != test[2] for test in tests)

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
        bash = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c"]
        env = {name: self._expand(value) for name, value in step.get("env", {}).items()}
        self.last = subprocess.run(
            [*self._prefix, *bash, self._expand(step["run"])],
            cwd=self.workspace,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=1800,
            check=False,
        )
        self.env |= _settings_in(Path(self.env["GITHUB_ENV"]))
        return _settings_in(output)

    def _take(self, step):
        self.ran.append(step["name"])
        outputs = self._use_cache(step) if "uses" in step else self._run(step)
        for name, value in outputs.items():
            self.values[f"steps.{step.get('id')}.outputs.{name}"] = value
        return self.last.returncode == 0

    def output(self, name):
        return self._expand(ACTION["outputs"][name]["value"])

    @property
    def has_built(self):
        return "Build the archive" in self.ran


@pytest.fixture
def fake(tmp_path):
    checkout = tmp_path / "the action"
    shutil.copytree(REPO / "scripts/qhca", checkout / "scripts/qhca")
    script = (REPO / "scripts/github_action.py").read_text()
    assert script.count('"/dev/kvm"') == 1
    for name, text in {
        "scripts/github_action.py": script.replace('"/dev/kvm"', 'os.environ["FAKE_KVM"]'),
        "qhca": FAKE_LAUNCHER,
        "installed/builder.py": "def last_built(): pass",
        "installed/machine/accel.py": FAKE_ACCEL,
        "installed/terminal/exit_status.py": "def run(job): return job()",
    }.items():
        files.write(checkout / name, text)
    return checkout


def test_archive_is_built_once_for_each_version_of_the_source(tmp_path, fake):
    assert [Job(tmp_path, fake).has_built for _ in range(2)] == [True, False]
    (fake / "hw").mkdir()
    (fake / "hw/card.c").touch()
    assert [Job(tmp_path, fake).has_built for _ in range(2)] == [True, False]


def test_without_a_command_the_launcher_is_put_on_the_path(tmp_path, fake):
    job = Job(tmp_path, fake)
    assert (job.last.returncode, job.ran[-1]) == (0, "Choose the accelerator")
    assert shutil.which("qhca", path=(job.temp / "path").read_text().strip())


def test_key_covers_all_that_the_archive_is_made_from():
    keyed = {REPO / name for name in _source.files_of(REPO, _source.BUILT_FROM)}
    sources = [each for each in host.inputs() if not each.is_relative_to(REPO / "build")]
    sources = {*sources, *host.launcher_files()} - {*host.DOCUMENTS, *host.TOP_DOCUMENTS}
    assert {REPO / name for name in _source.files_of(REPO, sources)} <= keyed


@pytest.mark.parametrize(
    ("asked", "mode", "sudo_works", "accelerator", "has_rule"),
    [
        ("", 0o000, True, "kvm", True),
        ("", 0o000, False, "tcg", False),
        ("", 0o600, True, "kvm", False),
        ("", None, True, "tcg", False),
        ("tcg", 0o000, True, "tcg", False),
        ("kvm", 0o000, True, "kvm", True),
    ],
)
def test_kvm_is_opened_where_it_is_wanted_and_shut(
    tmp_path, fake, asked, mode, sudo_works, accelerator, has_rule
):
    rules = files.make_folder(tmp_path / "rules")
    for name, text in (FAKE_PROGRAMS | ({} if sudo_works else {"sudo": "exit 1"})).items():
        files.write(tmp_path / "bin" / name, f"#!/bin/sh\n{text}\n", executable=True)
    if mode is not None:
        (tmp_path / "kvm").touch(mode)
    env = {"PATH": f"{tmp_path}/bin:/usr/bin", "QHCA_ACCEL": asked, "FAKE_RULES": str(rules)}
    job = Job(tmp_path, fake, env, AS_USER)
    assert (job.last.returncode, job.last.stdout) == (
        0,
        f"qhca: the accelerator is {accelerator}\n",
    )
    assert (job.output("accelerator"), job.env["QHCA_ACCEL"]) == (accelerator, asked or "auto")
    assert bool([*rules.iterdir()]) == has_rule
    assert ("could not open" in job.last.stderr) != sudo_works


def test_options_with_commands_of_their_own_need_no_script(tmp_path, fake):
    job = Job(tmp_path, fake, share="", options="--on 0 'a b' --on 1 c")
    assert json.loads(job.last.stdout) == ["run", "--on", "0", "a b", "--on", "1", "c"]
    job = Job(tmp_path, fake, options="-n 3")
    assert (job.last.returncode, job.last.stdout) == (0, "")


@pytest.mark.parametrize("options", ["--root a", "--image=a"])
def test_script_needs_no_bash_in_a_users_system(tmp_path, fake, options):
    words = json.loads(Job(tmp_path, fake, run="echo $0", options=options).last.stdout)
    (tmp_path / "sh").symlink_to(shutil.which("dash"))
    command = words[words.index("--") + 1 :]
    assert subprocess.check_output(command, env={"PATH": str(tmp_path)}) == b"sh\n"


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
    assert second.output("accelerator") == "tcg"
    code = "import qhca; print(qhca.boot.__name__)"
    env = {**second.env, "PYTHONPATH": second.output("python-path")}
    assert subprocess.check_output(["python3", "-c", code], cwd="/", env=env) == b"boot\n"

    # The real launcher tries a /dev/kvm that is an empty file, in a namespace of its own.
    (tmp_path / "kvm").touch()
    cover = 'test ! -e /dev/kvm || mount --bind "$FAKE_KVM" /dev/kvm; exec "$@"'
    prefix = ("unshare", "--mount", "--map-root-user", "sh", "-ec", cover, "sh")
    options = "--root host --on 1 'echo second'"
    third = Job(tmp_path, REPO, {"QHCA_ACCEL": ""}, prefix, run="echo first", options=options)
    assert sorted(third.last.stdout.splitlines()) == ["[0] first", "[1] second"], third.last.stderr
    assert (third.output("accelerator"), third.env["QHCA_ACCEL"]) == ("tcg", "auto")
    assert "qhca: using emulation, since " in third.last.stderr
