#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# DPDK's testpmd in guest 0 sends each frame back, and guest 1 checks them:
#   ./qhca run --nic mlx5 --cpus 2 --packages dpdk-dev --share examples -- ./dpdk.sh
# shellcheck source=examples/common.sh
. "${0%/*}/common.sh"

LOG=/tmp/testpmd.log

serve() {
    # testpmd will take every frame, ARP too, so make the client learn our MAC now.
    ping -c 1 -w 10 "$CLIENT" >/dev/null
    function=$(basename "$(readlink "/sys/class/infiniband/$QHCA_DEV/device")")

    # The card has no DEVX, so flows go by verbs, and it compresses no completions.
    # testpmd forwards until its input ends.
    mkfifo /tmp/testpmd.in
    stdbuf -oL dpdk-testpmd -l 0-1 --no-huge -m 256 -a "$function,dv_flow_en=0,rxq_cqe_comp_en=0" -- \
        --total-num-mbufs=4096 --forward-mode=5tswap --rxq=2 --txq=2 --rss-udp \
        </tmp/testpmd.in >$LOG 2>&1 &
    exec 3>/tmp/testpmd.in
    trap report EXIT
    eventually grep -q 'Press enter to exit' $LOG
}

report() {
    exec 3>&-
    wait
    grep -A 1 'Forward Stats' $LOG || cat $LOG
}

use() {
    mac=$(ip neighbour show "$SERVER" | awk '{ print $5 }')
    ip neighbour replace "$SERVER" lladdr "$mac" dev "$QHCA_NETDEV"
    python3 -S - <<'PYTHON'
import os, socket

for length in range(1, 1001):
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.settimeout(20)
        udp.connect((os.environ["SERVER"], 7))
        udp.send(sent := os.urandom(length))
        assert udp.recv(2000) == sent
print("verified 1000 frames")
PYTHON
}

main "$@"
