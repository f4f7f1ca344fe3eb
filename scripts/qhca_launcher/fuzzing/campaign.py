# SPDX-License-Identifier: GPL-2.0-or-later
"""Fuzzing one target with libFuzzer."""

import re
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..messages import LauncherError, quote_tail
from .programs import MAX_INPUT_BYTES, Programs, kind_of, verdict_in

PROGRESS_SECONDS = 5
STATUS = re.compile(r"^#(\d+)\s.*?(?:cov: (\d+) )?ft: (\d+) corp: (\d+)", re.MULTILINE)
EXECUTED = re.compile(r"^stat::number_of_executed_units: (\d+)", re.MULTILINE)
STOOD_DOWN = re.compile(r"^stat::stood_down: (\d+) (.*)", re.MULTILINE)
# The entropic schedule would take a third of the time.
OPTIONS = ("-entropic=0", "-print_final_stats=1", "-print_funcs=0", f"-max_len={MAX_INPUT_BYTES}")


# These targets keep an input only if it reaches a new edge. Keeping those that only repeat
# a loop more often would slow them down.
QUICK_TARGETS = ("doorbell", "wqe")


@dataclass(frozen=True)
class Campaign:
    target: str
    corpus: Path | None = None  # None: start from the seeds, and keep nothing
    seconds: int = 0
    runs: int = -1  # in each job; -1: any number
    jobs: int = 1
    seed: int = 0  # 0: any


@dataclass(frozen=True)
class Finding:
    input: bytes
    verdict: str
    report: str


@dataclass(frozen=True)
class Progress:
    seconds: float
    inputs: int
    edges: int
    kept: int
    # The inputs that the model did not judge to their end, by cause. Known once a run has ended.
    stood_down: Counter[str]
    finding: Finding | None = None

    def __str__(self) -> str:
        rate = self.inputs / max(self.seconds, 0.001)
        edges = f", {self.edges:,} edges" if self.edges else ""
        return (
            f"{self.seconds:.0f} s, {self.inputs:,} inputs ({rate:,.0f} a second){edges}, "
            f"{self.kept:,} kept"
        )

    def stand_down_report(self) -> str:
        def share(inputs: int) -> str:
            return f"{inputs:,} ({inputs / max(self.inputs, 1):.2%})"

        total = f"the model stood down in {share(self.stood_down.total())} of them"
        causes = [f"  {share(inputs)}: {why}" for why, inputs in self.stood_down.most_common()]
        return "\n".join([total, *causes])


class Job:
    def __init__(self, programs: Programs, campaign: Campaign, scratch: Path, number: int) -> None:
        self.log = scratch / f"log-{number}"
        self.artifact = scratch / f"finding-{number}"
        command = programs.command(
            campaign.target,
            *OPTIONS,
            f"-use_counters={int(kind_of(campaign.target) not in QUICK_TARGETS)}",
            f"-max_total_time={campaign.seconds}",
            f"-runs={campaign.runs}",
            f"-seed={campaign.seed and campaign.seed + number}",
            f"-reload={int(campaign.jobs > 1)}",
            f"-exact_artifact_path={self.artifact}",
            f"-artifact_prefix={scratch}/",
            (campaign.corpus or scratch / "corpus").resolve(),
            scratch / "seeds",
        )
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command,
                env=programs.environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def counts(self) -> tuple[int, int, int]:
        """Inputs run, edges reached and inputs kept."""
        output = self.output()
        inputs, edges, _, kept = (STATUS.findall(output) or [("0", "0", "0", "0")])[-1]
        return int((EXECUTED.findall(output) or [inputs])[-1]), int(edges or 0), int(kept)

    def stood_down(self) -> Counter[str]:
        return Counter({why: int(inputs) for inputs, why in STOOD_DOWN.findall(self.output())})

    def finding(self) -> Finding | None:
        if not self.process.poll():
            return None
        output = self.output()
        if not self.artifact.exists():
            raise LauncherError(f"the fuzzer failed with no input:\n{quote_tail(output, 20)}")
        report = re.sub(r"(?m)^(#\d+\s|INFO:|stat::).*\n", "", output)
        return Finding(self.artifact.read_bytes(), verdict_in(output), report)


def _progress(jobs: list[Job], started: float) -> Progress:
    finding = next(filter(None, map(Job.finding, jobs)), None)
    inputs, edges, kept = zip(*(job.counts() for job in jobs), strict=True)
    stood_down = sum(map(Job.stood_down, jobs), Counter[str]())
    seconds = time.monotonic() - started
    return Progress(seconds, sum(inputs), max(edges), max(kept), stood_down, finding)


def _follow(jobs: list[Job], show: Callable[[Progress], None] | None) -> Progress:
    started = shown = time.monotonic()
    while None in (states := [job.process.poll() for job in jobs]) and not any(states):
        time.sleep(0.05)
        if show and time.monotonic() - shown >= PROGRESS_SECONDS:
            shown = time.monotonic()
            show(_progress(jobs, started))
    return _progress(jobs, started)


def fuzz(
    programs: Programs, campaign: Campaign, show: Callable[[Progress], None] | None = None
) -> Progress:
    """Runs until the time or the runs are used up, or until the first finding."""
    with tempfile.TemporaryDirectory(prefix="qhca-fuzz-") as name:
        scratch = Path(name)
        programs.write_seeds(campaign.target, scratch / "seeds")
        (campaign.corpus or scratch / "corpus").mkdir(parents=True, exist_ok=True)
        jobs: list[Job] = []
        try:
            jobs.extend(Job(programs, campaign, scratch, number) for number in range(campaign.jobs))
            return _follow(jobs, show)
        finally:
            for job in jobs:
                job.stop()
