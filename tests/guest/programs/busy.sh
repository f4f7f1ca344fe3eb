#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Work for a card that may fail at any moment, towards the guest at $PEER:
#   qhca-busy WORK        does it once
#   qhca-busy loop WORK   repeats it until $LOGS/stop exists, and notes each exit status in $LOGS/WORK
# Only what is in user space has a time limit. What is in the kernel must end by itself.
LOGS=/tmp/busy

delete_controllers() {
    for controller in /sys/class/nvme/*/delete_controller; do
        [ ! -e "$controller" ] || echo 1 >"$controller"
    done
}

disk() {
    for _ in $(seq 15); do
        for path in /dev/nvme[0-9]*n1; do
            [ -b "$path" ] && echo "$path" && return
        done
        sleep 1
    done
    return 1
}

nvme_io() {
    path=$(disk) || return
    for _ in 1 2 3 4; do
        dd if=/dev/zero of="$path" bs=64k count=16 conv=nocreat oflag=direct &&
            dd if="$path" of=/dev/null bs=4k count=64 iflag=direct || return
    done
}

nvme() {
    options=nqn=demo,queue_size=16,keep_alive_tmo=30,reconnect_delay=1,ctrl_loss_tmo=2
    echo "transport=rdma,traddr=$PEER,$options" >/dev/nvme-fabrics && nvme_io
    status=$?
    delete_controllers
    return $status
}

rping_server() {
    timeout -s KILL 40 rping -s -S 1000
}

rping_client() {
    timeout -s KILL 30 rping -c -a "$PEER" -S 1000 -C 20
}

loopback() {
    for case in reads receives shared_receives reads_with_an_event reads_with_a_page_fault; do
        qhca-lied-to $case || return
    done
}

objects() {
    qhca-survive objects && rdma resource show qp && ethtool -S "$QHCA_NETDEV"
}

ethernet() {
    ping -q -c 20 -i 0.05 -w 5 -s 12000 "$PEER"
}

loop() {
    mkdir -p $LOGS
    until [ -e $LOGS/stop ]; do
        "$1" >"$LOGS/$1.out" 2>&1
        status=$?
        echo $status >>"$LOGS/$1"
        grep 'a lie got through' "$LOGS/$1.out"
        [ $status = 0 ] || sleep 0.5
    done
}

"$@"
