# SPDX-License-Identifier: GPL-2.0-or-later
"""The steps of action.yml. Usage: github_action.py identify|build|unpack|run."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
SOURCES = (
    *("VERSION", "guest-driver", "hw", "include", "packaging"),
    *("qhca", "scripts", "tests/guest/programs"),
)
ARCHIVE = Path(os.environ["RUNNER_TEMP"], "qhca.tar.gz")
PREFIX = Path(os.environ["RUNNER_TEMP"], "qhca")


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
    digest = hashlib.sha256()
    for top in (CHECKOUT / name for name in SOURCES):
        for file in sorted([top, *top.rglob("*")]):
            name = file.relative_to(CHECKOUT)
            if file.is_file() and "__pycache__" not in name.parts:
                digest.update(bytes(name) + b"\0" + hashlib.sha256(file.read_bytes()).digest())
    _tell_runner("GITHUB_OUTPUT", f"key=qhca-x86_64-{digest.hexdigest()[:32]}")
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


def run() -> None:
    try:
        options = shlex.split(os.environ["INPUT_OPTIONS"])
    except ValueError as error:
        sys.exit(f"qhca: the input 'options': {error}")
    if share := os.environ["INPUT_SHARE"]:
        options.insert(0, f"--share={share}")
    script = ["bash", "-e", "-o", "pipefail", "-c", "--", os.environ["INPUT_RUN"]]
    os.execv(PREFIX / "bin/qhca", ["qhca", "run", *options, "--", *script])


if __name__ == "__main__":
    try:
        {step.__name__: step for step in (identify, build, unpack, run)}[sys.argv[1]]()
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
