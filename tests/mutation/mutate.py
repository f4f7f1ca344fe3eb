#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Removes each protection of the card and the driver in turn, and sees its test fail."""

import argparse
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.dont_write_bytecode = True
sys.path.append(str(HERE.parents[1] / "scripts"))

from card_rig import CardRig  # noqa: E402
from driver_rig import DriverRig  # noqa: E402
from planting import PARTS, ROOT, Fault, planted, stale_rows  # noqa: E402
from rig import BrokenRun, Rig  # noqa: E402

from qhca_launcher.messages import LauncherError, quote_tail  # noqa: E402


@dataclass(frozen=True)
class Protection:
    part: str
    name: str
    test: str
    sign: str  # what the test's failure must say
    fault: Fault


def read_protections(part: str) -> Iterator[Protection]:
    """Each part has the tables in this folder whose names start with its own."""
    tables = "\n".join(file.read_text() for file in sorted(HERE.glob(f"{part}*.toml")))
    for name, row in tomllib.loads(tables).items():
        # Much else can fail in a guest, so there the sign is a must.
        sign = row["sign"] if part == "driver" else ""
        yield Protection(part, name, row["test"], sign, Fault.of(part, row, ["test", "sign"]))


def is_caught(rig: Rig, protection: Protection) -> bool:
    with planted(rig.tree, protection.fault):
        failures = rig.failures([protection.test])
    caught = any(protection.sign in failure for failure in failures)
    print(f"{'caught' if caught else 'SURVIVED':8} {protection.name} ({protection.test})")
    if failures and not caught:
        print(f"The test failed, but without `{protection.sign}`:")
        print("\n".join(quote_tail(failure, 20) for failure in failures))
    sys.stdout.flush()
    return caught


def count_caught(rig: Rig, protections: list[Protection]) -> int:
    if not protections:
        return 0
    rig.prepare()
    if failures := rig.failures(sorted({protection.test for protection in protections})):
        raise BrokenRun("\n".join(["with no fault planted:", *failures]))
    return sum(is_caught(rig, protection) for protection in protections)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", help="only protections whose name or test has one of these")
    add("--part", choices=PARTS, help="only those of this part")
    add("--check", action="store_true", help="only check that the tables still match the source")
    add(
        "--tree",
        type=Path,
        default=ROOT / "build" / "mutation",
        help="where the card's copy is kept (default: build/mutation)",
    )
    args = parser.parse_args()
    chosen = [
        protection
        for part in ([args.part] if args.part else PARTS)
        for protection in read_protections(part)
        if any(word in protection.name + protection.test for word in args.words or [""])
    ]
    if not chosen:
        parser.error("no protection matches")
    faults = {f"{each.part}.toml: {each.name}": each.fault for each in chosen}
    if complaints := list(stale_rows(faults)):
        print("\n".join(complaints), file=sys.stderr)
        return 2
    if args.check:
        return 0
    rigs: dict[str, Rig] = {"card": CardRig(args.tree), "driver": DriverRig()}
    try:
        caught = sum(
            count_caught(rig, [protection for protection in chosen if protection.part == part])
            for part, rig in rigs.items()
        )
    except (BrokenRun, LauncherError) as error:
        print(error, file=sys.stderr)
        return 2
    print(f"{caught} caught, {len(chosen) - caught} survived")
    return 0 if caught == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
