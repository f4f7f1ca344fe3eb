# SPDX-License-Identifier: GPL-2.0-or-later
"""The benchmark's results, as a table, JSON or a plot."""

import statistics
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..builder import host
from ..client.card import align
from .measures import Measure

JSON_VERSION = 1

PLOT_SCRIPT = """
set terminal svg size 720,400 background "white" font "sans-serif,13"
set title "RDMA WRITE between two guests"
set xlabel "message size"
set ylabel "MiB/s"
set logscale xy
set grid
set key top left
set xtics ("64 B" 64, "1 KiB" 1024, "16 KiB" 16384, "256 KiB" 262144, "1 MiB" 1048576)
set xrange [64:1048576]
plot $data using 1:2 with linespoints lw 2 pt 7 title "qhca", \\
     $data using 1:3 with linespoints lw 2 pt 5 title "Soft-RoCE"
"""


@dataclass
class Outcome:
    measure: Measure
    ours: list[float] = field(default_factory=list)
    baseline: list[float] = field(default_factory=list)

    @property
    def ratio(self) -> float:
        return statistics.median(self.ours) / statistics.median(self.baseline)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _spread(runs: Sequence[float]) -> str:
    return f"{_number(statistics.median(runs))} ({_number(min(runs))}-{_number(max(runs))})"


def as_line(outcome: Outcome) -> str:
    measure = outcome.measure
    return (
        f"{measure.title}: {_spread(outcome.ours)} {measure.unit}; "
        f"{measure.baseline_name}: {_spread(outcome.baseline)}"
    )


def as_table(outcomes: Sequence[Outcome]) -> str:
    lines = [["measure", "unit", "qhca (range)", "against", "its figure (range)", "ratio"]]
    for each in outcomes:
        measure = each.measure
        lines.append(
            [
                *(measure.title, measure.unit, _spread(each.ours)),
                *(measure.baseline_name, _spread(each.baseline), _number(each.ratio)),
            ]
        )
    return align(lines)


def as_json(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    def series(runs: list[float]) -> dict[str, Any]:
        return {"median": statistics.median(runs), "min": min(runs), "max": max(runs), "runs": runs}

    measures = {
        each.measure.name: {
            "unit": each.measure.unit,
            "qhca": series(each.ours),
            "baseline": {"name": each.measure.baseline_name, **series(each.baseline)},
            "ratio": each.ratio,
        }
        for each in outcomes
    }
    return {"version": JSON_VERSION, "measures": measures}


def plot(by_size: Mapping[int, Outcome], path: Path) -> None:
    host.install(["gnuplot-nox"])
    rows = "".join(
        f"{size} {statistics.median(each.ours)} {statistics.median(each.baseline)}\n"
        for size, each in by_size.items()
    )
    script = f"$data << END\n{rows}END\n{PLOT_SCRIPT}"
    path.write_bytes(
        subprocess.run(
            ["gnuplot"], input=script.encode(), stdout=subprocess.PIPE, check=True
        ).stdout
    )
