# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=sh
#
# What the examples share. Guest 0 serves, and guest 1 is its client.
set -eu

SERVER=${QHCA_ADDRS%% *}
CLIENT=${QHCA_ADDRS#* }
export SERVER CLIENT

mount_configfs() {
    modprobe configfs
    mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
}

# eventually COMMAND...: for 30 seconds.
eventually() {
    tries=0
    until "$@"; do
        [ $((tries += 1)) -lt 300 ] || { echo "gave up on: $*" >&2 && return 1; }
        sleep 0.1
    done
}

# verify PATH: writes 8 MiB of random bytes there, past the page cache, and
# reads them back. PATH must exist: where a disk has just gone, a new file would
# pass the check, and keep the disk from coming back.
verify() {
    sample=$(mktemp)
    head -c 8M /dev/urandom >"$sample"
    dd if="$sample" of="$1" bs=1M conv=nocreat oflag=direct status=none
    dd if="$1" bs=256k count=32 iflag=direct status=none | cmp - "$sample"
    rm "$sample"
    echo "verified 8 MiB on $1"
}

# Runs the steps that are named, or else serve in guest 0 and use in guest 1.
main() {
    if [ $# != 0 ]; then
        for step; do "$step"; done
    elif [ "$QHCA_RANK" = 0 ]; then
        serve
        qhca-barrier
        qhca-barrier
    else
        qhca-barrier
        trap qhca-barrier EXIT
        use
    fi
}
