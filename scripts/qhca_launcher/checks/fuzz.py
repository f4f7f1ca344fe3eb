# SPDX-License-Identifier: GPL-2.0-or-later
"""The fuzzers' regressions, and a brief run of each target from a fixed seed."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from .. import paths
from ..builder import sandbox
from ..fuzzing import programs, reproducers
from ..fuzzing.campaign import Campaign, fuzz
from .cases import Case, Request, capture

REGRESSIONS = paths.REPO / "tests/fuzz/regressions"
PLANT = paths.REPO / "tests/fuzz/plant.py"
RUNS = {
    "mixed": 4000,
    "state": 1000,
    "qemu": 120,
    "mlx5-command": 2000,
    "mlx5-wire": 2000,
    "mlx5-mixed": 2000,
    "mlx5-state": 500,
}
USUAL_RUNS = 8000
# Of a run's inputs. A model that judges few of them would find nothing.
MOST_STOOD_DOWN = 0.35


def _regression(built: programs.Programs, file: Path) -> Case:
    return Case(f"fuzz regression {file.name}", *reproducers.replay(built, file))


def _brief_run(built: programs.Programs, target: str) -> Case:
    runs = RUNS.get(target, USUAL_RUNS)
    result = fuzz(built, Campaign(target, runs=runs, seed=1))
    if not result.finding:
        # Some of a kernel's commands always stop the model, so none would be a fault of the count.
        least = int(programs.kind_of(target) == "command")
        judged = least <= result.stood_down.total() <= MOST_STOOD_DOWN * result.inputs
        detail = f"it ended after {result}; {result.stand_down_report()}"
        return Case(f"fuzz {target}", result.inputs >= runs and judged, detail)
    file = reproducers.save(programs.FOLDER / "findings", target, result.finding.input)
    return Case(f"fuzz {target}", False, f"{result.finding.report}./qhca fuzz --replay {file}")


def fuzzers(request: Request) -> Iterator[Case]:
    if request.build:
        programs.build_qemu()
    built = programs.build("default", programs.DEFAULT_TOOLS)
    yield Case("fuzz planted faults", *capture([PLANT, "--kept" if request.slow else "--check"]))
    with ThreadPoolExecutor(sandbox.JOBS) as pool:
        yield from pool.map(partial(_brief_run, built), reversed(programs.TARGETS))
        yield from pool.map(partial(_regression, built), sorted(REGRESSIONS.iterdir()))
