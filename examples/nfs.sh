#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# NFS over RDMA:
#   ./qhca run --share examples --packages nfs-kernel-server -- ./nfs.sh
# shellcheck source=examples/common.sh
. "${0%/*}/common.sh"

serve() {
    modprobe --all nfsd rpcrdma
    mount -t nfsd nfsd /proc/fs/nfsd
    mount --mkdir -t tmpfs export /srv/export
    exportfs -o rw,fsid=0,insecure,no_root_squash "$CLIENT:/srv/export"
    rpc.mountd --no-nfs-version 3 --no-udp
    rpc.nfsd --no-nfs-version 3 --rdma=20049 2
    # No client can have locks to reclaim. This fails if the wait is over.
    { echo Y >/proc/fs/nfsd/v4_end_grace; } 2>/dev/null || true
}

use() {
    modprobe --all nfsv4 rpcrdma
    mount --mkdir -t nfs -o vers=4.2,proto=rdma,port=20049 "$SERVER:/" /mnt/nfs
    touch /mnt/nfs/file
    verify /mnt/nfs/file
    umount /mnt/nfs
}

main "$@"
