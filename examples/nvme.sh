#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# NVMe over Fabrics, with a RAM disk behind it:
#   ./qhca run --share examples --packages nvme-cli -- ./nvme.sh
# shellcheck source=examples/common.sh
. "${0%/*}/common.sh"

# The highest number. With a lower one, a Linux 5.10 target gives counts that
# newer hosts refuse with "Invalid MNAN value".
NSID=1024

serve() {
    modprobe brd rd_nr=1 rd_size=65536
    modprobe nvmet-rdma
    mount_configfs
    cd /sys/kernel/config/nvmet
    [ ! -d ports/1 ] || return 0
    mkdir subsystems/demo subsystems/demo/namespaces/$NSID ports/1
    echo 1 >subsystems/demo/attr_allow_any_host
    echo /dev/ram0 >subsystems/demo/namespaces/$NSID/device_path
    echo 1 >subsystems/demo/namespaces/$NSID/enable
    echo rdma >ports/1/addr_trtype
    echo ipv4 >ports/1/addr_adrfam
    # A listener on one address would end with a reset of the card.
    echo 0.0.0.0 >ports/1/addr_traddr
    echo 4420 >ports/1/addr_trsvcid
    ln -s "$PWD/subsystems/demo" ports/1/subsystems/demo
}

disk() {
    for path in /dev/nvme[0-9]*n1; do
        [ -b "$path" ] && echo "$path" && return
    done
    return 1
}

connect() {
    modprobe nvme-rdma
    nvme connect --transport rdma --traddr "$SERVER" --nqn demo --reconnect-delay 1
    eventually disk
}

check() {
    verify "$(disk)"
}

disconnect() {
    nvme disconnect --nqn demo
}

use() {
    connect
    check
    disconnect
}

main "$@"
