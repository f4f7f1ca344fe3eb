#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Plants faults in a copy of the card, one at a time, and sees a fuzzer find each."""

import argparse
import sys
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.dont_write_bytecode = True
sys.path[:0] = [str(HERE.parent / "mutation"), str(HERE.parents[1] / "scripts")]

from planting import Fault, StaleFault, copy_sources, planted, stale_rows  # noqa: E402

from qhca_launcher.fuzzing import programs, reproducers  # noqa: E402
from qhca_launcher.fuzzing.campaign import Campaign, fuzz  # noqa: E402
from qhca_launcher.messages import LauncherError  # noqa: E402

SECONDS = 120


def fault_of(row):
    return Fault.of("card", row, ["target"])


def build(tree):
    return programs.build("planted", programs.DEFAULT_TOOLS, tree)


def hunt(name, row, args):
    """The reproducer, if the fault is found from the starting corpus."""
    with planted(args.tree, fault_of(row)):
        built = build(args.tree)
        result = fuzz(built, Campaign(row["target"], seconds=args.seconds, seed=args.seed))
        verdict = result.finding.verdict if result.finding else "NOT FOUND"
        effort = f"{result.seconds:5.1f} s {result.inputs:7} inputs"
        print(f"{name:30} {row['target']:13} {effort}  {verdict}", flush=True)
        if result.finding and args.keep:
            small = reproducers.minimise(built, row["target"], result.finding.input)
            args.keep.mkdir(parents=True, exist_ok=True)
            (args.keep / f"planted-{name}").write_bytes(small)
    return result.finding


def still_shows(name, row, tree):
    """Whether the fault's reproducer among the regressions fails with the fault planted."""
    with planted(tree, fault_of(row)):
        passed, steps = reproducers.replay(build(tree), HERE / "regressions" / f"planted-{name}")
    print(f"{name:30} {'NOT SHOWN' if passed else programs.verdict_in(steps)}", flush=True)
    return not passed


def blame_card(findings, table, tree):
    """The findings that also come without their fault, and so prove nothing."""
    built = build(tree)
    for name, finding in findings.items():
        file = reproducers.save(tree / "findings", table[name]["target"], finding.input)
        if not reproducers.replay(built, file)[0]:
            yield f"{name}: {file} fails with no fault planted"


def main():
    table = tomllib.loads((HERE / "planted.toml").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"only these, of: {', '.join(table)}")
    add("--check", action="store_true", help="only check that the table matches the source")
    add("--kept", action="store_true", help="replay the kept reproducers, and do not fuzz")
    add("--seconds", type=int, default=SECONDS, help=f"for each (default: {SECONDS})")
    add("--seed", type=int, default=1, help="of the mutations (default: 1)")
    add("--keep", type=Path, metavar="DIR", help="save each minimised reproducer there")
    add("--tree", type=Path, default=programs.FOLDER / "copy", help="where the copy is kept")
    args = parser.parse_args()
    args.tree = args.tree.resolve()
    if unknown := set(args.names) - set(table):
        parser.error(f"there is no fault {', '.join(sorted(unknown))}")
    names = args.names or list(table)
    if complaints := list(stale_rows({name: fault_of(table[name]) for name in names})):
        raise StaleFault("\n".join(complaints))
    if args.check:
        return 0
    copy_sources(args.tree)
    if args.kept:
        shown = sum(still_shows(name, table[name], args.tree) for name in names)
        print(f"{shown} shown, {len(names) - shown} not")
        return 0 if shown == len(names) else 1
    findings = {name: found for name in names if (found := hunt(name, table[name], args))}
    unproven = list(blame_card(findings, table, args.tree))
    found = len(findings) - len(unproven)
    print(*unproven, f"{found} found, {len(names) - found} not", sep="\n")
    return 0 if found == len(names) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (StaleFault, LauncherError) as error:
        sys.exit(str(error))
