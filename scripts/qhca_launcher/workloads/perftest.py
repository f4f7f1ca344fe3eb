# SPDX-License-Identifier: GPL-2.0-or-later
"""Running stock perftest between two guests, and reading its result."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..messages import LauncherError, quote_tail

# perftest times the CPU's clock first. If the host pauses the guest then, all its figures are 0.
UNCALIBRATED = "Correlation coefficient"
CALIBRATIONS = 3


@dataclass(frozen=True)
class Bandwidth:
    mib_per_s: float
    messages_per_s: float


@dataclass(frozen=True)
class Latency:
    """For 2 bytes: one way for send and write, there and back for read."""

    typical_us: float
    p99_us: float


def _row(tool: str, size: int, output: str) -> list[float]:
    """The figures in the tool's row of results, after the size and the count."""
    row = re.search(rf"^\s*{size}\s+\d+\s+(.*)$", output, re.MULTILINE)
    if not row or UNCALIBRATED in output:
        raise LauncherError(f"{tool} gave no result:\n{quote_tail(output, 20)}")
    return [float(figure) for figure in row[1].split()]


@dataclass(frozen=True)
class Perftest:
    # Runs the command as a server, and with that one's address added as its client, in one or more
    # pairs of guests at once. Returns the output of each client.
    run_pairs: Callable[[Sequence[str]], list[str]]

    def _figures(self, tool: str, size: int, options: Sequence[str]) -> list[list[float]]:
        # Each guest has its own index for the GID of its address.
        command = ["sh", "-c", 'exec "$@" --gid-index="$QHCA_GID_INDEX"', "sh"]
        command += [tool, "--CPU-freq", f"--size={size}", *options]
        for _ in range(CALIBRATIONS):
            outputs = self.run_pairs(command)
            if not any(UNCALIBRATED in output for output in outputs):
                break
        return [_row(tool, size, output) for output in outputs]

    def bandwidth(self, operation: str, size: int, *options: str) -> Bandwidth:
        """Of all pairs together."""
        # Finding the peak takes time that grows with the square of the count.
        rows = self._figures(f"ib_{operation}_bw", size, [*options, "--noPeak"])
        _peak, average, millions = map(sum, zip(*rows, strict=True))
        return Bandwidth(average, millions * 1e6)

    def latency(self, operation: str, count: int) -> Latency:
        [figures] = self._figures(f"ib_{operation}_lat", 2, [f"--iters={count}"])
        _least, _most, typical, _mean, _deviation, p99, _p999 = figures
        return Latency(typical, p99)
