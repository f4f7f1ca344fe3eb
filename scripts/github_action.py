# SPDX-License-Identifier: GPL-2.0-or-later
"""The steps of action.yml. Usage: github_action.py identify|build|unpack|accelerate|run."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from qhca import _shell, _source

CHECKOUT = Path(__file__).resolve().parents[1]
ARCHIVE = Path(os.environ["RUNNER_TEMP"], "qhca.tar.gz")
PREFIX = Path(os.environ["RUNNER_TEMP"], "qhca")
KVM = Path("/dev/kvm")
# GitHub's own rule for its runners. After a plain chmod, udev could undo the change.
KVM_RULE = 'KERNEL=="kvm", GROUP="kvm", MODE="0666", OPTIONS+="static_node=kvm"'
OPEN_KVM = """
echo "$1" >/etc/udev/rules.d/99-kvm4all.rules
udevadm control --reload-rules
udevadm trigger --settle --name-match=kvm
"""
# The launcher remembers the result of its trial boot, so later steps do not repeat that.
CHOOSE_ACCELERATOR = """
from qhca_launcher import builder
from qhca_launcher.machine import accel
from qhca_launcher.terminal import exit_status

raise SystemExit(exit_status.run(lambda: print(accel.choose(builder.last_built())) or 0))
"""


def _tell_runner(variable: str, line: str) -> None:
    with open(os.environ[variable], "a") as file:
        print(line, file=file)


def identify() -> None:
    """A branch's name would not do as the key, and hashFiles() sees only the workspace."""
    # Another kind of runner would restore an archive that it cannot run.
    if (platform.machine(), platform.system()) != ("x86_64", "Linux"):
        sys.exit(
            f"qhca: the runner must be x86-64 Linux, not {platform.machine()} {platform.system()}"
        )
    _tell_runner("GITHUB_OUTPUT", f"key=qhca-x86_64-{_source.digest_of(CHECKOUT)}")
    _tell_runner("GITHUB_OUTPUT", f"archive={ARCHIVE}")


def build() -> None:
    # Ubuntu gives ordinary users no user namespaces, and the build needs them or root.
    probe = subprocess.run(["unshare", "--mount", "--map-root-user", "true"], check=False)
    sudo = ["sudo", "--preserve-env=QHCA_MIRROR"] if probe.returncode else []
    package = [*sudo, sys.executable, "-B", str(CHECKOUT / "qhca"), "package", "archive"]
    try:
        shutil.copyfile(subprocess.check_output(package, text=True).removesuffix("\n"), ARCHIVE)
    finally:
        if sudo:
            owner = f"{os.getuid()}:{os.getgid()}"
            subprocess.run([*sudo, "chown", "-hR", owner, str(CHECKOUT / "build")], check=False)


def unpack() -> None:
    shutil.rmtree(PREFIX, ignore_errors=True)
    PREFIX.mkdir()
    subprocess.run(["tar", "-xzf", str(ARCHIVE), "--strip-components=1"], cwd=PREFIX, check=True)
    _tell_runner("GITHUB_PATH", str(PREFIX / "bin"))
    _tell_runner("GITHUB_OUTPUT", f"python-path={PREFIX / 'lib/python3/dist-packages'}")


def _open_kvm() -> None:
    """A runner that does not allow this can still emulate."""
    command = ["sudo", "--non-interactive", "sh", "-ec", OPEN_KVM, "sh", KVM_RULE]
    if not shutil.which("sudo") or subprocess.run(command, check=False).returncode:
        print(f"qhca: could not open {KVM} to this user with sudo and udev", file=sys.stderr)


def accelerate() -> None:
    if not os.environ.get("QHCA_ACCEL"):
        os.environ["QHCA_ACCEL"] = "auto"
        _tell_runner("GITHUB_ENV", "QHCA_ACCEL=auto")
    may_use_kvm = os.environ["QHCA_ACCEL"] in ("auto", "kvm")
    if may_use_kvm and KVM.exists() and not os.access(KVM, os.R_OK | os.W_OK):
        _open_kvm()
    choose = [sys.executable, "-c", CHOOSE_ACCELERATOR]
    chosen = subprocess.check_output(choose, cwd=PREFIX / "lib/qhca/scripts", text=True).strip()
    print(f"qhca: the accelerator is {chosen}")
    _tell_runner("GITHUB_OUTPUT", f"accelerator={chosen}")


def run() -> None:
    try:
        options = shlex.split(os.environ["INPUT_OPTIONS"])
    except ValueError as error:
        sys.exit(f"qhca: the input 'options': {error}")
    names = {word.partition("=")[0] for word in options}
    script = os.environ["INPUT_RUN"]
    if not script and "--on" not in names:
        return
    if share := os.environ["INPUT_SHARE"]:
        options.insert(0, f"--share={share}")
    if script:
        options += ["--", *_shell.command_for(script, bool(names & {"--root", "--image"}))]
    os.execv(PREFIX / "bin/qhca", ["qhca", "run", *options])


if __name__ == "__main__":
    steps = (identify, build, unpack, accelerate, run)
    try:
        {step.__name__: step for step in steps}[sys.argv[1]]()
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
