# SPDX-License-Identifier: GPL-2.0-or-later
"""Fuzz the card, replay a finding, or report what the corpus reaches.

Without TARGET, each target of the face gets an equal share of the time. A finding is made
small and saved, and the exit status is 1.
"""

import argparse
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..builder import qemu
from ..fuzzing import coverage, programs, reproducers
from ..fuzzing.campaign import Campaign, Finding, fuzz
from ..messages import UsageError, say
from ..options import arguments

DEFAULT_SECONDS = 60
UNMODELLED = ("state", "qemu")
MAX_JOBS = 256
MAX_NUMBER = 2**31 - 1 - MAX_JOBS


def _number(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MAX_NUMBER:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {MAX_NUMBER}")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    targets = ", ".join(programs.KINDS)
    add("target", nargs="?", choices=programs.KINDS, metavar="TARGET", help=targets)
    add("--face", choices=programs.FACES, help="of the card (default: native)")
    add("--seconds", type=_number, metavar="N", help=f"in all (default: {DEFAULT_SECONDS})")
    add("--jobs", type=_number, default=1, metavar="N", help="processes at once (default: 1)")
    add("--seed", type=_number, default=0, metavar="N", help="of the mutations (default: any)")
    for name, what in ("corpus", "inputs worth keeping"), ("findings", "reproducers"):
        text = f"where {what} go (default: build/fuzz/{name})"
        add(
            f"--{name}",
            type=arguments.path,
            default=programs.FOLDER / name,
            metavar="DIR",
            help=text,
        )
    add("--asan", action="store_true", help="run the target qemu in a QEMU with ASan")
    add("--no-build", action="store_true", help="use the QEMU that was last built")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--replay", type=arguments.path, metavar="FILE", help="print one input as steps"
    )
    mode.add_argument(
        "--coverage", action="store_true", help="report lines by file; with --seconds, fuzz first"
    )


def _prepare(targets: Sequence[str], args: argparse.Namespace) -> programs.Programs:
    release = qemu.ASAN if args.asan else qemu.STABLE
    if args.asan and "qemu" not in targets:
        raise UsageError("--asan is for the target qemu; the others always have it")
    if "qemu" in targets and not args.no_build:
        programs.build_qemu(release)
    return replace(programs.build("default", {}), qemu=release.program)


def _replay(args: argparse.Namespace) -> int:
    if not os.path.isfile(args.replay):
        raise UsageError(f"{args.replay} is not a file")
    target = programs.target_of(args.replay)
    kind, face = programs.kind_of(target), programs.face_of(target)
    if args.target not in (None, kind):
        raise UsageError(f"{args.replay} is for the target {kind}, not {args.target}")
    if args.face not in (None, face):
        raise UsageError(f"{args.replay} is for the {face} face, not {args.face}")
    passed, steps = reproducers.replay(_prepare([target], args), args.replay)
    print(steps, end="", flush=True)
    say(f"{target}: {'no finding' if passed else programs.verdict_in(steps)}")
    return 0 if passed else 1


def _report(built: programs.Programs, target: str, finding: Finding, folder: Path) -> None:
    say(f"{target}: {finding.verdict}")
    whole = reproducers.save(folder, target, finding.input)
    say("making the reproducer small")
    file = reproducers.save(folder, target, reproducers.minimise(built, target, finding.input))
    if file != whole:
        whole.unlink()
    passed, steps = reproducers.replay(built, file)
    print(finding.report if passed else steps, end="", flush=True)
    if passed:
        say("the input does not fail when it runs alone")
    option = " --asan" if built.qemu == qemu.ASAN.program else ""
    say(f"saved; see it again with: ./qhca fuzz{option} --replay {file}")


def _fuzz_one(built: programs.Programs, campaign: Campaign, findings: Path) -> bool:
    result = fuzz(built, campaign, lambda progress: say(f"{campaign.target}: {progress}"))
    if result.finding:
        _report(built, campaign.target, result.finding, findings)
    verdict = "a finding" if result.finding else "no finding"
    print(f"{campaign.target}: {verdict} after {result}", flush=True)
    if not result.finding and programs.kind_of(campaign.target) not in UNMODELLED:
        print(f"{campaign.target}: {result.stand_down_report()}", flush=True)
    return not result.finding


def _fuzz(targets: Sequence[str], args: argparse.Namespace) -> bool:
    built = _prepare(targets, args)
    seconds = max((args.seconds or DEFAULT_SECONDS) // len(targets), 1)
    campaigns = [
        Campaign(target, args.corpus / target, seconds, jobs=args.jobs, seed=args.seed)
        for target in targets
    ]
    return all(_fuzz_one(built, campaign, args.findings) for campaign in campaigns)


def _targets(kind: str | None, face: str) -> list[str]:
    names = [programs.target_name(each, face) for each in ([kind] if kind else programs.KINDS)]
    targets = [name for name in names if name in programs.TARGETS]
    if not targets:
        raise UsageError(f"the {face} face has no target {kind}")
    return targets


def main(args: argparse.Namespace) -> int:
    if args.jobs > MAX_JOBS:
        raise UsageError(f"--jobs can be at most {MAX_JOBS}")
    if args.replay:
        if args.seconds or args.seed or args.jobs > 1:
            say("--replay runs its input once, so --seconds, --seed and --jobs are not used")
        return _replay(args)
    arguments.check_output_folder("--corpus", args.corpus)
    arguments.check_output_folder("--findings", args.findings)
    face = args.face or "native"
    targets = _targets(args.target, face)
    if args.coverage:
        if args.target == "qemu":
            raise UsageError("QEMU is built without coverage; choose another target")
        targets = [target for target in targets if target != "qemu"]
    if (args.seconds or not args.coverage) and not _fuzz(targets, args):
        return 1
    if args.coverage:
        print(coverage.table(coverage.measure(targets, args.corpus), face))
        say(f"each line's count is in {coverage.REPORT}")
    return 0
