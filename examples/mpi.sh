#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# An all-reduce with Open MPI over UCX, one process in each guest:
#   ./qhca run -n 4 --share examples --packages openmpi-bin,python3-mpi4py -- ./mpi.sh
# Further arguments go to mpirun.
set -eu

PORT=5557

# The guests have no ssh. On their private network, a shell on a port will do
# for starting mpirun's daemon; it takes one connection, from guest 0.
if [ "${1:-}" = --remote-shell ]; then
    host=$2
    shift 2
    echo "$*" | busybox nc "$host" $PORT
    exit
fi

if [ "$QHCA_RANK" != 0 ]; then
    busybox nc -l -p $PORT -e /bin/sh &
    qhca-wait-listen $!
    qhca-barrier
    wait
    exit
fi

qhca-barrier
count=$(echo "$QHCA_ADDRS" | wc -w)
hosts=$(seq --format=guest%g --separator=, 0 $((count - 1)))
# Open MPI uses UCX only on devices that it knows, unless it is told otherwise.
if [ "$QHCA_DEV" != mlx5_0 ]; then
    set -- --mca opal_common_ucx_devices any --mca opal_common_ucx_tls any "$@"
fi
# Debian's settings turn UCX off on any device, hence `--mca pml ucx`.
exec mpirun --allow-run-as-root -n "$count" --host "$hosts" \
    --prtemca plm_ssh_agent "$(realpath "$0") --remote-shell" \
    --prtemca plm_ssh_no_tree_spawn 1 \
    --mca pml ucx "$@" python3 "$(dirname "$(realpath "$0")")/allreduce.py"
