#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# An all-reduce with Open MPI over UCX, one process in each guest:
#   ./qhca run -n 4 --internet --share examples --packages openmpi-bin,python3-mpi4py -- ./mpi.sh
# Further arguments go to mpirun.
set -eu

# Guest 0's mpirun starts the others' processes, by the ssh of --internet.
[ "$QHCA_RANK" = 0 ] || exit 0

count=$(echo "$QHCA_ADDRS" | wc -w)
hosts=$(seq --format=guest%g --separator=, 0 $((count - 1)))
# Open MPI uses UCX only on devices that it knows, unless it is told otherwise.
if [ "$QHCA_DEV" != mlx5_0 ]; then
    set -- --mca opal_common_ucx_devices any --mca opal_common_ucx_tls any "$@"
fi
# Debian's settings turn UCX off on any device, hence `--mca pml ucx`.
exec mpirun --allow-run-as-root -n "$count" --host "$hosts" \
    --mca pml ucx "$@" python3 "$(dirname "$(realpath "$0")")/allreduce.py"
