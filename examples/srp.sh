#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# SCSI over RDMA (SRP), from the kernel's own target:
#   ./qhca run --share examples -- ./srp.sh
# shellcheck source=examples/common.sh
. "${0%/*}/common.sh"

PORT=5555
GUID_PORT=5556

serve() {
    mount_configfs
    modprobe --all target_core_file ib_srpt
    cd /sys/kernel/config/target
    store=$PWD/core/fileio_0/demo
    mkdir -p "$store"
    echo fd_dev_name=/tmp/srp-disk,fd_dev_size=33554432 >"$store/control"
    echo 1 >"$store/enable"

    # The port's name is the last half of its first GID. Linux names a session
    # after the address that it came in by.
    group=srpt/$(cut -d: -f5- "/sys/class/infiniband/$QHCA_DEV/ports/1/gids/0")/tpgt_1
    mkdir -p "$group/lun/lun_0" "$group/acls/$SERVER/lun_0"
    ln -s "$store" "$group/lun/lun_0/demo"
    ln -s "$PWD/$group/lun/lun_0" "$group/acls/$SERVER/lun_0/demo"
    echo 1 >"$group/enable"
    echo $PORT >srpt/discovery_auth/rdma_cm_port

    # RoCE has no subnet manager to discover the target's GUID from.
    busybox nc -l -p $GUID_PORT </sys/module/ib_srpt/parameters/srpt_service_guid >/dev/null 2>&1 &
}

use() {
    modprobe --all sd_mod ib_srp
    guid=$(eventually busybox nc "$SERVER" $GUID_PORT)
    echo "id_ext=$guid,ioc_guid=$guid,dest=$SERVER:$PORT" \
        >"/sys/class/infiniband_srp/srp-$QHCA_DEV-1/add_target"
    eventually test -b /dev/sda
    verify /dev/sda
    for port in /sys/class/srp_remote_ports/*; do
        echo 1 >"$port/delete"
    done
}

main "$@"
