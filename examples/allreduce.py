# SPDX-License-Identifier: GPL-2.0-or-later
"""Adds up a vector across all processes, and checks each sum. mpi.sh starts it."""

import sys
from array import array

from mpi4py import MPI  # type: ignore[import]

COUNT = 1 << 16

world = MPI.COMM_WORLD
mine = array("q", range(world.rank, world.rank + COUNT))
total = array("q", bytes(8 * COUNT))
world.Allreduce(mine, total, MPI.SUM)

first = sum(range(world.size))
if total != array("q", range(first, first + world.size * COUNT, world.size)):
    sys.exit(f"rank {world.rank}: wrong sums")
print(f"rank {world.rank} of {world.size} verified {COUNT} sums")
