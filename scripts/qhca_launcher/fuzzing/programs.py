# SPDX-License-Identifier: GPL-2.0-or-later
"""One build of the fuzz targets, and the inputs that they take."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .. import paths
from ..builder import host, qemu, sandbox
from ..builder.steps import Step, fresh_folder, step
from ..messages import LauncherError, UsageError, quote_tail
from ..processes import Word, tied

FOLDER = paths.BUILD / "fuzz"
FACES = ("native", "mlx5")  # by their numbers in an input's header
KINDS = ("doorbell", "wqe", "command", "wire", "mixed", "state", "qemu")
# A target is a kind on a face. Its name is that of its program, corpus and reproducers.
TARGETS = (*KINDS, *(f"mlx5-{kind}" for kind in KINDS if kind != "qemu"))
PACKAGES = (*host.MESON_PACKAGES, "clang", "libclang-rt-dev", "ninja-build")
BUILD_VARIABLES = ("CC", "CFLAGS", "CXX", "CXXFLAGS", "LIB_FUZZING_ENGINE")
# build.sh takes an empty variable for an unset one.
DEFAULT_TOOLS = dict.fromkeys(BUILD_VARIABLES, "")

MAGIC = b"QHFZ"
FORMAT_VERSION = 1
HEADER_BYTES = 16
STEP_BYTES = 32
MAX_INPUT_BYTES = 32768
INPUT_SECONDS = 30
VERDICT = re.compile(r"^FINDING .*|^SUMMARY: .*", re.MULTILINE)


def target_name(kind: str, face: str) -> str:
    return kind if face == "native" else f"{face}-{kind}"


def kind_of(target: str) -> str:
    return target.rpartition("-")[2]


def face_of(target: str) -> str:
    return target.rpartition("-")[0] or "native"


def target_of(file: Path) -> str:
    """The target that the input is for, by its header."""
    with file.open("rb") as stream:
        header = stream.read(HEADER_BYTES)
    if len(header) < HEADER_BYTES or not header.startswith(MAGIC):
        raise UsageError(f"{file} is not an input of qhca's fuzzers")
    version, kind, face = header[len(MAGIC)], header[len(MAGIC) + 1 : -1], header[-1]
    if version != FORMAT_VERSION:
        raise UsageError(f"{file} has format {version}, but this release reads {FORMAT_VERSION}")
    if face >= len(FACES):
        raise UsageError(f"{file} is for face {face}, which this release lacks")
    target = target_name(kind.rstrip(b"\0").decode("ascii", "replace"), FACES[face])
    if target not in TARGETS:
        raise UsageError(f"{file} is for the target {target!r}, which this release lacks")
    return target


def verdict_in(output: str) -> str:
    """The line that says what a failed run has found."""
    found = VERDICT.search(output)
    return found.group() if found else "the target failed, and did not say why"


@dataclass(frozen=True)
class Programs:
    folder: Path
    qemu: Path = paths.QEMU  # for the target of that name

    def path(self, target: str) -> Path:
        return self.folder / f"qhca-fuzz-{target}"

    def command(self, target: str, *arguments: Word) -> list[str]:
        return tied([self.path(target), f"-timeout={INPUT_SECONDS}", *arguments])

    def environment(self, **more: str) -> dict[str, str]:
        defaults = {"QTEST_QEMU_BINARY": str(self.qemu), "LLVM_PROFILE_FILE": os.devnull}
        return {**defaults, **os.environ, **more}

    def run(self, target: str, *arguments: Word, **variables: str) -> tuple[bool, str]:
        """Whether the target succeeded, and all that it printed."""
        done = subprocess.run(
            self.command(target, "-exact_artifact_path=/dev/null", *arguments),
            env=self.environment(**variables),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
        return done.returncode == 0, done.stdout

    def write_seeds(self, target: str, folder: Path) -> Path:
        passed, output = self.run(target, QHCA_FUZZ_SEEDS=str(fresh_folder(folder)))
        if not passed:
            raise LauncherError(f"{target} cannot make its seeds:\n{quote_tail(output, 30)}")
        return folder


def build(name: str, variables: Mapping[str, str], source: Path = paths.REPO) -> Programs:
    """`variables` go to build.sh, in front of the environment's own."""
    programs = Programs(source / FOLDER.relative_to(paths.REPO) / name)
    env = {**variables, "OUT": str(programs.folder), "WORK": "", "JOBS": str(sandbox.JOBS)}
    settings = [env.get(variable, os.environ.get(variable, "")) for variable in BUILD_VARIABLES]
    parts = ["meson.build", "hw/meson.build", "hw/hca", "include"]
    parts += ["tests/fuzz", "tests/lib", "tests/qtest", "tests/unit"]

    def action(running: Step) -> None:
        running.run([source / "tests/fuzz/build.sh"], env=env)

    host.install(PACKAGES)
    step(
        f"fuzz-{name}",
        "building the fuzzers",
        action,
        inputs=[settings, str(source), *(source / part for part in parts)],
        outputs=[programs.path(target) for target in TARGETS],
    )
    return programs


def build_qemu(release: qemu.Release = qemu.STABLE) -> None:
    host.install(host.BUILD_PACKAGES)
    qemu.build(release)
