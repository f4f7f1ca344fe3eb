# SPDX-License-Identifier: GPL-2.0-or-later
"""Run all linters and tests, or those named.

A NAME is a check, "lint" for all linters, or one file of guest or launcher
tests ("tools" for tests/guest/test_tools.py). A skipped test counts as failed.
"""

import argparse
import os
import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from .. import paths
from ..checks import fuzz, layers, linters, meson, pytests, tidy
from ..checks.cases import Case, Check, Request
from ..messages import LauncherError, UsageError, say
from ..options import arguments
from ..options.guest_arguments import kernel_choice
from ..options.guest_options import GuestOptions

LINTERS: dict[str, Check] = {
    "clang-format": linters.clang_format,
    "ruff": linters.ruff,
    "mypy": linters.mypy,
    "shellcheck": linters.shellcheck,
    "layers": layers.layers,
    "sparse": linters.sparse,
    "clang-tidy": tidy.clang_tidy,
}
CHECKS: dict[str, Check] = {
    **LINTERS,
    "unit": meson.unit,
    "qtest": meson.qtest,
    "qtest-backports": meson.qtest_backports,
    "fuzz": fuzz.fuzzers,
    "launcher": pytests.launcher,
    "guest": pytests.guest,
}
SLOW_CHECKS = ("qtest-backports",)
TEST_FOLDERS = {"guest": pytests.GUEST_TESTS, "launcher": pytests.LAUNCHER_TESTS}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"lint, {', '.join(CHECKS)}, or a test file")
    add("--all", "--slow", dest="slow", action="store_true", help="run the slow tests too")
    add("-k", dest="keyword", metavar="EXPRESSION", help="only these of pytest's tests")
    text = "lint only this file or folder"
    add("--only", type=arguments.path, action="append", default=[], metavar="PATH", help=text)
    add("--kernel", type=kernel_choice, metavar="PATH", help="for guest tests, as with run")
    add("--no-build", action="store_true", help="use the QEMU and guests that were last built")


def _test_file(name: str) -> tuple[str, Path]:
    stem = Path(name).stem.removeprefix("test_").replace("-", "_")
    for check, folder in TEST_FOLDERS.items():
        if (file := folder / f"test_{stem}.py").is_file():
            return check, file
    stems = [file.stem[5:] for folder in TEST_FOLDERS.values() for file in folder.glob("test_*.py")]
    choices = ", ".join(["lint", *CHECKS, *sorted(stems)])
    raise UsageError(f"there is no check {name!r}; there are: {choices}")


def _select(args: argparse.Namespace) -> dict[str, Request]:
    whole = Request(keyword=args.keyword, build=not args.no_build, slow=args.slow)
    GuestOptions(kernel=args.kernel, nic=("rxe",))  # raises UsageError if the kernel is unusable
    for path in args.only:
        if not os.path.exists(path) or paths.REPO not in path.parents:
            raise UsageError(f"--only: {path} is not in the checkout")
    selected: dict[str, Request] = {}
    files: dict[str, list[Path]] = {}
    by_default = [name for name in CHECKS if args.slow or name not in SLOW_CHECKS]
    for name in args.names or by_default:
        if name == "lint" or name in LINTERS:
            chosen = LINTERS if name == "lint" else [name]
            selected |= dict.fromkeys(chosen, replace(whole, files=args.only))
        elif name in CHECKS:
            selected[name] = whole
        else:
            check, file = _test_file(name)
            files.setdefault(check, []).append(file)
    return {check: replace(whole, files=some) for check, some in files.items()} | selected


def _say_what_is_unused(args: argparse.Namespace, selected: Collection[str]) -> None:
    for option, value, users in (
        ("--only", args.only, [*LINTERS]),
        ("-k", args.keyword, [*TEST_FOLDERS]),
        ("--kernel", args.kernel, ["guest"]),
    ):
        if value and not any(name in selected for name in users):
            say(f"{option} is not used: it applies only to {', '.join(users)}")


def _run(name: str, request: Request) -> Iterator[Case]:
    try:
        yield from CHECKS[name](request)
    except LauncherError as error:
        yield Case(name, False, str(error))


def _tally(cases: list[Case]) -> str:
    passed = sum(case.passed for case in cases)
    return f"{passed} passed, {len(cases) - passed} failed"


def main(args: argparse.Namespace) -> int:
    os.environ["QHCA_ACCEL"] = "tcg"  # the same on every machine
    os.environ.pop("QHCA_SESSION", None)
    os.environ["QHCA_TEST_KERNEL"] = str(args.kernel or "")
    everything: list[Case] = []
    selected = _select(args)
    _say_what_is_unused(args, selected)
    for name, request in selected.items():
        say(f"checking: {name}")
        started = time.monotonic()
        cases = list(_run(name, request))
        for case in cases:
            if not case.passed and case.detail:
                print(f"--- {case.name}\n{case.detail.rstrip()}", flush=True)
        say(f"{name} took {time.monotonic() - started:.0f} s: {_tally(cases)}")
        everything += cases
    failed = [case for case in everything if not case.passed]
    for case in failed:
        print(f"FAILED {case.name}")
    print(_tally(everything))
    return 1 if failed or not everything else 0
