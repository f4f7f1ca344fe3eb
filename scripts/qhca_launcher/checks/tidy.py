# SPDX-License-Identifier: GPL-2.0-or-later
"""clang-tidy, on every C file but the kernel's, each with the headers that it is built with."""

import json
import shlex
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from .. import builder, paths
from ..builder import host, sandbox, vfio_user
from ..builder.steps import fingerprint
from . import meson
from .cases import Case, Request, capture, source_files

PASSED = paths.BUILD / "cache/clang-tidy"
GUEST_CODE = ("guest-driver", "scripts/guest", "tests/guest")
SERVER_CODE = "hw/vfio-user"
HEADER_FILTER = r"^(\./|/mnt/)?(hw|include|guest-driver|scripts|tests)/|/hw/qhca/"
COMMON_FLAGS = ("-std=gnu11", "-D_GNU_SOURCE", "-Wall", "-Iinclude")

# The analyzer's full depth would take many minutes.
ANALYZER_FLAGS = ("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=20000")


def _preprocessor_flags(command: str, folder: Path) -> list[str]:
    flags = []
    words = iter(shlex.split(command))
    for word in words:
        if word.startswith(("-D", "-U")):
            flags.append(word)
        elif option := next((o for o in ("-I", "-iquote", "-isystem") if word.startswith(o)), None):
            flags += [option, str(folder / (word.removeprefix(option) or next(words)))]
    return flags


@cache
def _commands(build: Path) -> dict[str, str]:
    entries = json.loads((build / "compile_commands.json").read_text())
    return {entry["file"]: entry["command"] for entry in entries}


def _flags_of_folder(build: Path, folder: str) -> list[str]:
    """The flags of the first file that the build compiles in the folder, or below it."""
    command = next(command for file, command in _commands(build).items() if f"/{folder}/" in file)
    return _preprocessor_flags(command, sandbox.inside(build))


def _host_flags(file: Path) -> list[str]:
    """Those of the file in the Meson build, or else the card's."""
    if command := _commands(paths.HOST_BUILD).get(f"../../{file}"):
        return _preprocessor_flags(command, sandbox.inside(paths.HOST_BUILD))
    return _flags_of_folder(paths.HOST_BUILD, "hw/hca")


def _flags(file: Path) -> list[str]:
    if file.is_relative_to(SERVER_CODE):
        return _flags_of_folder(vfio_user.OUT, SERVER_CODE)
    if file.is_relative_to("hw/qemu"):
        return _flags_of_folder(paths.QEMU_OUT, "qhca/qemu")
    if not any(file.is_relative_to(folder) for folder in GUEST_CODE):
        return _host_flags(file)
    flags = [f"--sysroot={sandbox.inside(paths.GUEST_ROOT)}"]
    if file.is_relative_to("guest-driver"):
        flags += ["-isystem", str(sandbox.inside(paths.GUEST_OUT / "rdma-include"))]
    return flags


def _findings(file: Path, shared_inputs: str) -> str:
    command = ["clang-tidy", "--quiet", f"--header-filter={HEADER_FILTER}", str(file), "--"]
    command += [*COMMON_FLAGS, *ANALYZER_FLAGS, *_flags(file)]
    memo = PASSED / fingerprint(command, shared_inputs, paths.REPO / file)
    if not memo.exists():
        passed, output = capture(sandbox.on_host(*command))
        if not passed:
            return output or f"{file}: clang-tidy failed\n"
        memo.touch()
    return ""


def clang_tidy(request: Request) -> Iterator[Case]:
    host.install(["clang-tidy"])
    files = [f for f in source_files(request, ".c") if not f.is_relative_to("guest-driver/kernel")]
    if not files:
        return
    if request.build:
        builder.build()
    meson.update_compile_commands()
    if any(file.is_relative_to(SERVER_CODE) for file in files):
        vfio_user.fetch_library()
        vfio_user.configure()
    PASSED.mkdir(parents=True, exist_ok=True)
    headers = (paths.REPO / header for header in source_files(Request(), ".h"))
    shared_inputs = fingerprint(paths.REPO / ".clang-tidy", *headers)
    with ThreadPoolExecutor(sandbox.JOBS) as pool:
        findings = "".join(pool.map(lambda file: _findings(file, shared_inputs), files))
    yield Case("clang-tidy", not findings, findings)
