# SPDX-License-Identifier: GPL-2.0-or-later
"""Measure the card beside Soft-RoCE and the host's own limits, or beside another commit."""

import argparse
import json
from contextlib import ExitStack
from dataclasses import replace

from .. import paths
from ..bench import checkouts, report
from ..bench.measures import FIRST_DEMO, MEASURES, SWEEP, Measure
from ..bench.report import Outcome
from ..bench.rig import Rig
from ..messages import EXIT_USAGE, LauncherError, UsageError, say
from ..options import arguments

NAMED = (*MEASURES, FIRST_DEMO)
NAMES = [measure.name for measure in NAMED]
MAX_RUNS = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"only these of: {', '.join(NAMES)}")
    add("--json", action="store_true", help="print JSON, with the figure of each run")
    add("--runs", type=int, default=3, metavar="N", help="runs of each measure (default 3)")
    add("--against", metavar="COMMIT", help="compare each measure with that commit's build")
    add(
        "--plot",
        type=arguments.path,
        metavar="FILE",
        help="draw bandwidth over message size, as SVG",
    )


def _choose(args: argparse.Namespace) -> list[Measure]:
    for name in args.names:
        if name not in NAMES:
            raise UsageError(f"there is no measure {name!r}: choose from {', '.join(NAMES)}")
    if not 1 <= args.runs <= MAX_RUNS:
        raise UsageError(f"--runs must be from 1 to {MAX_RUNS}")
    if args.plot and args.against is not None:
        raise UsageError("--plot draws the card beside Soft-RoCE, so it takes no --against")
    if args.plot:
        arguments.check_output_file("--plot", args.plot)
    if args.names or args.plot:
        named = [measure for measure in NAMED if measure.name in args.names]
        return [*named, *(SWEEP.values() if args.plot else ())]
    return list(MEASURES)


def _take(rig: Rig, measure: Measure, runs: int) -> Outcome:
    """The two sides alternate, so that a busy spell of the host hits both."""
    outcome = Outcome(measure)
    for _ in range(runs):
        outcome.ours.append(measure.ours(rig))
        outcome.baseline.append(measure.baseline(rig))
    say(report.as_line(outcome))
    return outcome


def _beside(other: Rig, name: str, measure: Measure) -> Measure:
    return replace(measure, baseline_name=name, baseline=lambda _rig: measure.ours(other))


def _take_all(rig: Rig, measures: list[Measure], args: argparse.Namespace) -> dict[str, Outcome]:
    outcomes = {}
    for measure in measures:
        try:
            outcomes[measure.name] = _take(rig, measure, args.runs)
        except LauncherError as error:
            # An older launcher refuses the options of what came after it.
            if error.status != EXIT_USAGE or not args.against or args.names:
                raise
            say(f"{measure.name} is left out: {str(error).splitlines()[-1].strip()}")
    return outcomes


def main(args: argparse.Namespace) -> int:
    measures = _choose(args)
    with ExitStack() as rigs:
        if args.against is not None:
            checkout = checkouts.unpack(checkouts.resolve(args.against))
            checkouts.build(checkout)
            other = rigs.enter_context(Rig(checkout))
            measures = [_beside(other, args.against, measure) for measure in measures]
        checkouts.build(paths.REPO)
        outcomes = _take_all(rigs.enter_context(Rig(paths.REPO)), measures, args)
    if args.plot:
        report.plot({size: outcomes[point.name] for size, point in SWEEP.items()}, args.plot)
    ordered = list(outcomes.values())
    print(json.dumps(report.as_json(ordered), indent=2) if args.json else report.as_table(ordered))
    return 0
