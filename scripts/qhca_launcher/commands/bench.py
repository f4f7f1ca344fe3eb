# SPDX-License-Identifier: GPL-2.0-or-later
"""Measure the card beside Soft-RoCE and the host's own limits."""

import argparse
import json

from ..bench import report
from ..bench.measures import MEASURES, SWEEP, Measure
from ..bench.report import Outcome
from ..bench.rig import Rig
from ..messages import UsageError, say
from ..options import arguments

NAMES = [measure.name for measure in MEASURES]
MAX_RUNS = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"only these of: {', '.join(NAMES)}")
    add("--json", action="store_true", help="print JSON, with the figure of each run")
    add("--runs", type=int, default=3, metavar="N", help="runs of each measure (default 3)")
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
    if args.plot:
        arguments.check_output_file("--plot", args.plot)
    if args.names or args.plot:
        named = [measure for measure in MEASURES if measure.name in args.names]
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


def main(args: argparse.Namespace) -> int:
    measures = _choose(args)
    with Rig() as rig:
        outcomes = {measure.name: _take(rig, measure, args.runs) for measure in measures}
    if args.plot:
        report.plot({size: outcomes[point.name] for size, point in SWEEP.items()}, args.plot)
    ordered = list(outcomes.values())
    print(json.dumps(report.as_json(ordered), indent=2) if args.json else report.as_table(ordered))
    return 0
