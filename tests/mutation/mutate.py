#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Removes each of the card's protections in turn, and sees its test fail."""

import argparse
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from planting import ROOT, Fault, StaleFault, copy_sources, planted

TABLE = Path(__file__).with_name("protections.toml")
TEST_SECONDS = 20  # a hang is a failure too


@dataclass(frozen=True)
class Protection:
    name: str
    test: str
    fault: Fault


def read_protections() -> list[Protection]:
    return [
        Protection(name, row["test"], Fault(row["file"], row["old"], row.get("new", "false")))
        for name, row in tomllib.loads(TABLE.read_text()).items()
    ]


class BrokenRun(Exception):
    """The run shows nothing about the protection."""


def tool(*argv: str | Path) -> None:
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    if done.returncode:
        raise BrokenRun(f"{argv[0]} failed:\n{done.stdout}{done.stderr}")


def prepare(tree: Path) -> None:
    copy_sources(tree)
    if not (tree / "build" / "build.ninja").exists():
        options = ["--buildtype=plain", "-Dmachines=disabled"]
        tool("meson", "setup", *options, tree / "build", tree)


def passes(tree: Path, test: str) -> bool:
    """Builds and runs one test, such as /keys/remote/write."""
    program = f"tests/unit/test-{test.split('/')[1]}"
    tool("ninja", "-C", tree / "build", program)
    try:
        done = subprocess.run(
            [tree / "build" / program, "-p", test],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TEST_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return False
    if done.returncode == 0 and f"ok 1 {test}" not in done.stdout:
        raise BrokenRun(f"there is no test {test}")
    return done.returncode == 0


def count_survivors(tree: Path, protections: list[Protection]) -> int:
    prepare(tree)
    for test in sorted({protection.test for protection in protections}):
        if not passes(tree, test):
            raise BrokenRun(f"{test} fails with no fault planted")
    survivors = 0
    for protection in protections:
        with planted(tree, protection.fault):
            survived = passes(tree, protection.test)
        verdict = "SURVIVED" if survived else "caught"
        print(f"{verdict:8} {protection.name} ({protection.test})", flush=True)
        survivors += survived
    return survivors


def stale_entries(protections: list[Protection]) -> list[str]:
    complaints = []
    for protection in protections:
        try:
            protection.fault.applied(ROOT)
        except StaleFault as error:
            complaints.append(f"{protection.name}: {error}")
    return complaints


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "words", nargs="*", help="only protections whose name or test has one of these"
    )
    parser.add_argument(
        "--check",
        action="store_true",
        help="only check that the table still matches the source",
    )
    parser.add_argument(
        "--tree",
        type=Path,
        default=ROOT / "build" / "mutation",
        help="where the copy is kept (default: build/mutation)",
    )
    args = parser.parse_args()
    chosen = [
        protection
        for protection in read_protections()
        if any(word in protection.name + protection.test for word in args.words or [""])
    ]
    if not chosen:
        parser.error("no protection matches")
    if complaints := stale_entries(chosen):
        print("\n".join(complaints), file=sys.stderr)
        return 2
    if args.check:
        return 0
    try:
        survivors = count_survivors(args.tree, chosen)
    except BrokenRun as error:
        print(error, file=sys.stderr)
        return 2
    print(f"{len(chosen) - survivors} caught, {survivors} survived")
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main())
