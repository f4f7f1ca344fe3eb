# SPDX-License-Identifier: GPL-2.0-or-later
"""Formatters and linters, but for clang-tidy."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from .. import builder, paths
from ..builder import debian, host, sandbox
from ..builder.steps import Step, step
from .cases import Case, Request, capture, source_files

RUFF_SERIES = "0.16"
RUFF = paths.TOOLS / "ruff/bin/ruff"
SPARSE = paths.TOOLS / "sparse"


def _scripts(request: Request, suffix: str, interpreter: bytes) -> list[Path]:
    def is_ours(file: Path) -> bool:
        first_line = (paths.REPO / file).read_bytes().partition(b"\n")[0]
        return first_line.startswith(b"#!") and first_line.endswith(interpreter)

    return [file for file in source_files(request, suffix, "") if file.suffix or is_ours(file)]


def clang_format(request: Request) -> Iterator[Case]:
    host.install(["clang-format"])
    if files := source_files(request, ".c", ".h"):
        passed, output = capture(["clang-format", "--dry-run", "--Werror", *files])
        unformatted = sorted(set(re.findall(r"^(\S+):\d+:\d+: error", output, re.MULTILINE)))
        advice = f"clang-format -i {' '.join(unformatted)}" if unformatted else output
        yield Case("clang-format", passed, advice)


def _install_ruff(running: Step) -> None:
    """Debian has no ruff."""
    prefix = RUFF.parents[1]
    shutil.rmtree(prefix, ignore_errors=True)
    if shutil.which("micromamba"):
        create = ["micromamba", "create", "--yes", "--no-deps", "--channel=conda-forge"]
        running.run([*create, "--prefix", prefix, f"ruff={RUFF_SERIES}"])
    else:
        running.run([paths.SYSTEM_PYTHON, "-m", "venv", prefix])
        running.run([prefix / "bin/python3", "-m", "pip", "install", f"ruff=={RUFF_SERIES}.*"])


def ruff(request: Request) -> Iterator[Case]:
    host.install(["python3-venv"])
    step("ruff", "installing ruff", _install_ruff, inputs=[RUFF_SERIES], outputs=[RUFF])
    if files := _scripts(request, ".py", b"python3"):
        yield Case("ruff check", *capture([RUFF, "check", "--output-format=concise", *files]))
        yield Case("ruff format", *capture([RUFF, "format", "--diff", *files]))


def mypy(_request: Request) -> Iterator[Case]:
    host.install(["python3-mypy", "python3-pytest"])
    files = _scripts(Request([paths.SCRIPTS, paths.REPO / "qhca"]), ".py", b"python3")
    yield Case("mypy", *capture([paths.SYSTEM_PYTHON, "-m", "mypy", *files]))


def shellcheck(request: Request) -> Iterator[Case]:
    host.install(["shellcheck"])
    if files := _scripts(request, ".sh", b"sh"):
        yield Case("shellcheck", *capture(["shellcheck", "--format=gcc", *files]))


def sparse(request: Request) -> Iterator[Case]:
    """The module under sparse and W=1. What they say of the kernel's own headers is left out."""
    if request.build:
        builder.build()
    step(
        "sparse",
        "fetching sparse",
        lambda running: debian.unpack(running, ["sparse"], SPARSE),
        outputs=[SPARSE],
    )
    # The sandbox's /tmp is new each time, so every file is compiled and checked.
    checker = sandbox.inside(SPARSE / "usr/bin/sparse")
    make = sandbox.make("--silent", "module", "MODULE_OUT=/tmp", "W=1", "C=1", f"CHECK={checker}")
    make.append("cmd_checkdoc=")  # kernel-doc needs more of Perl than the guests have
    passed, output = capture(sandbox.in_guest_root(*make))
    findings = [
        line.removeprefix("/tmp/")
        for line in output.splitlines()
        if re.search("(warning|error):", line, re.IGNORECASE) and not line.startswith("/usr/src/")
    ]
    yield Case("sparse", passed and not findings, "\n".join(findings) if passed else output)
