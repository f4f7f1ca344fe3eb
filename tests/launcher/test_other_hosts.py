# SPDX-License-Identifier: GPL-2.0-or-later
"""Other systems and architectures, and an ordinary user on a derivative such as Ubuntu."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from launch import QHCA
from qhca_launcher.builder import debian
from qhca_launcher.builder.steps import Step
from qhca_launcher.paths import SCRIPTS

PRETEND = """
import os, platform, runpy, sys
system, machine = sys.argv[1:3]
platform.system, platform.machine = (lambda: system), (lambda: machine)
if system != "Linux":
    del os.sched_getaffinity, os.memfd_create
sys.argv = sys.argv[3:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
AS_USER = ("unshare", "--map-user=1000", "--map-group=1000")
AS_ROOT = ("unshare", "--map-root-user")

# As under AppArmor's restriction, but with a variable in the place of the capability.
UNSHARE = f"""#!/bin/sh
case "$*" in *--map-root-user*) [ -n "${{BY_SUDO-}}" ] || {{ echo denied >&2; exit 1; }} ;; esac
exec {shutil.which("unshare")} "$@"
"""
SUDO = '#!/bin/sh\necho "$1" >>"$0.log"\nexec env -i PATH="$PATH" BY_SUDO=1 "$@"\n'
IN_THE_SANDBOX = """
import os, subprocess, sys
from qhca_launcher.network import wires
from qhca_launcher.builder import sandbox
from qhca_launcher.options.guest_options import GuestOptions
script = 'echo $(id -u) $PWD $KEPT; test -e qhca; touch "$1"'
for _ in range(2):
    subprocess.run(sandbox.on_host("sh", "-ec", script, "sh", sys.argv[1]), check=True)
print(os.stat(sys.argv[1]).st_uid, len(wires.connect(GuestOptions(count=3))))
"""


def run(command, **env):
    env = {**os.environ, "PYTHONPATH": str(SCRIPTS), **env}
    words = list(map(str, command))
    return subprocess.run(words, env=env, capture_output=True, text=True, timeout=60, check=False)


def on(system, machine, *arguments):
    return run([sys.executable, "-c", PRETEND, system, machine, QHCA, *arguments])


def test_help_on_macos():
    done = on("Darwin", "arm64", "--help")
    assert (done.returncode, done.stderr) == (0, "")
    assert "x86-64 Linux" in done.stdout


@pytest.mark.parametrize(
    ("system", "machine", "name", "words"),
    [
        ("Darwin", "x86_64", "x86_64 macOS", "demo"),
        ("Darwin", "arm64", "arm64 macOS", "check"),
        ("FreeBSD", "amd64", "amd64 FreeBSD", "exec 0 -- true"),
        ("Linux", "aarch64", "aarch64 Linux", "build"),
        ("Linux", "aarch64", "aarch64 Linux", "run --no-build -- true"),
        ("Linux", "i686", "i686 Linux", "package"),
    ],
)
def test_other_hosts_get_a_sentence(system, machine, name, words):
    done = on(system, machine, *words.split())
    complaint = f"qhca: the host must be x86-64 Linux, and this is {name}\n"
    assert (done.returncode, done.stderr) == (125, complaint)


def test_action_refuses_another_architecture(tmp_path):
    output = tmp_path / "output"
    action = [sys.executable, "-c", PRETEND, "Linux", "aarch64", SCRIPTS / "github_action.py"]
    done = run([*action, "identify"], RUNNER_TEMP=str(tmp_path), GITHUB_OUTPUT=str(output))
    assert done.stderr == "qhca: the runner must be x86-64 Linux, not aarch64 Linux\n"
    assert not output.exists()


@pytest.fixture(scope="module")
def newer_mmdebstrap(tmp_path_factory):
    """Debian 13's. Like Ubuntu 24.04's, it is stricter with root than Debian 12's."""
    folder = tmp_path_factory.mktemp("mmdebstrap")
    debian.unpack(Step("test-mmdebstrap", "fetching mmdebstrap"), ["mmdebstrap"], folder)
    return folder / "usr/bin"


@pytest.mark.parametrize("who", [AS_USER, AS_ROOT], ids=["user", "root"])
@pytest.mark.parametrize("is_newer", [False, True], ids=["hosts", "newer"])
def test_host_without_debians_sources_finds_a_mirror_offline(
    tmp_path, who, is_newer, newer_mmdebstrap
):
    settings = tmp_path / "apt.conf"
    settings.write_text('Dir::Etc::sourcelist "/dev/null"; Dir::Etc::sourceparts "/dev/null";\n')
    code = "from qhca_launcher.builder import debian; print(debian.mirror())"
    path = f"{newer_mmdebstrap}:{os.environ['PATH']}" if is_newer else os.environ["PATH"]
    command = [*who, "--net", sys.executable, "-c", code]
    done = run(command, APT_CONFIG=str(settings), QHCA_MIRROR="", PATH=path)
    assert re.fullmatch(r"https?://\S+/debian/?\n", done.stdout), done.stderr


def test_sudo_makes_the_user_namespace_that_is_denied(tmp_path):
    for name, script in (("unshare", UNSHARE), ("sudo", SUDO)):
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    # The capabilities are kept for the stand-in of sudo to hand on.
    user = [shutil.which("unshare"), *AS_USER[1:], "--keep-caps"]
    command = [*user, sys.executable, "-c", IN_THE_SANDBOX, tmp_path / "made"]
    done = run(command, PATH=f"{tmp_path}:{os.environ['PATH']}", KEPT="kept")
    assert done.stdout == "0 /mnt kept\n0 /mnt kept\n1000 3\n", done.stderr
    assert done.stderr.startswith("qhca: using sudo to make a user namespace")
    assert (tmp_path / "sudo.log").read_text() == "true\nsetpriv\n"
