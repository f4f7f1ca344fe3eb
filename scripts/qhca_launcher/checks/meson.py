# SPDX-License-Identifier: GPL-2.0-or-later
"""The C tests: the Meson build's suite qtest, and all its others as "unit"."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import builder, paths
from ..builder import host, qemu, sandbox
from ..builder.steps import Step, fresh_folder, locked, step
from ..messages import LauncherError
from .cases import Case, Request, capture

OPTIONS = ("--werror", "-Dmachines=disabled")
TAP_RESULT = re.compile(r"^(not )?ok\b(?: \d+)?(?: -)? ?(.*)$", re.MULTILINE)
TAP_NOT_RUN = re.compile(r"# (SKIP|TODO)", re.IGNORECASE)


def configure() -> None:
    def action(running: Step) -> None:
        running.run(["meson", "setup", *OPTIONS, fresh_folder(paths.HOST_BUILD)])

    host.install(host.MESON_PACKAGES)
    step(
        "host-configure",
        "configuring the card's tests",
        action,
        inputs=[OPTIONS, str(paths.REPO)],
        outputs=[paths.HOST_BUILD / "build.ninja"],
    )


def update_compile_commands() -> None:
    """Without this, a build that was configured earlier knows nothing of new files."""
    configure()
    with locked("host-tests", "running the card's tests"):
        passed, output = capture(["ninja", "-C", paths.HOST_BUILD, "build.ninja"])
    if not passed:
        raise LauncherError(f"Meson cannot read the build's description:\n{output}")


def cases_of(record: dict[str, Any]) -> Iterator[Case]:
    """The cases of one test program, from its entry in Meson's log. A skip is a failure."""
    stdout = record.get("stdout", "")
    detail = f"{stdout[-3000:]}\n{record.get('stderr', '')[:6000]}"
    program = record["name"].rpartition(" ")[2]
    cases = [
        Case(f"{program} {name}", not failed and not TAP_NOT_RUN.search(name), detail)
        for failed, name in TAP_RESULT.findall(stdout)
    ]
    yield from cases
    ended_well = record["result"] == "OK"
    if not cases or (not ended_well and all(case.passed for case in cases)):
        yield Case(f"{program} ({record['result']})", ended_well, detail)


def _run(name: str, selection: str, program: Path = paths.QEMU) -> Iterator[Case]:
    configure()
    log = paths.HOST_BUILD / f"meson-logs/{name}.json"
    command = ["meson", "test", "-C", str(paths.HOST_BUILD), selection, f"--logbase={name}"]
    command.append(f"--num-processes={sandbox.JOBS}")
    with locked("host-tests", "running the card's tests"):
        log.unlink(missing_ok=True)
        passed, output = capture(command, {"QTEST_QEMU_BINARY": os.fspath(program)})
        lines = log.read_text().splitlines() if log.exists() else []
    cases = [case for line in lines for case in cases_of(json.loads(line))]
    yield from cases
    if not cases or (not passed and all(case.passed for case in cases)):
        yield Case(f"{name} tests", False, output[-8000:])


def unit(_request: Request) -> Iterator[Case]:
    return _run("unit", "--no-suite=qtest")


def qtest(request: Request) -> Iterator[Case]:
    if request.build:
        builder.build()
    return _run("qtest", "--suite=qtest")


def qtest_backports(request: Request) -> Iterator[Case]:
    """The qtests again, with the device built into the QEMU of Debian's backports."""
    if request.build:
        host.install(host.BUILD_PACKAGES)
        qemu.build(qemu.BACKPORT)
    for case in _run("qtest-backports", "--suite=qtest", qemu.BACKPORT.program):
        yield replace(case, name=f"backports: {case.name}")
