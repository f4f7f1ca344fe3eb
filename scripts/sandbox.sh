#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Usage: sandbox.sh [--guest [--layer DIR]... [--upper DIR]] -- COMMAND...
#
# Runs COMMAND in a private mount namespace, in /mnt, where the checkout is
# mounted. QEMU's and Linux's builds refuse paths with spaces or colons, and
# a fixed path also lets a built checkout be moved.
#
# With --guest, COMMAND runs in the guests' root file system, with their
# compiler and kernel headers. --layer stacks a folder on that root. Changes
# go to --upper, or are thrown away. DIR is relative to the checkout.
set -eu

if [ "${1-}" != --inside ]; then
    if [ "$(id -u)" = 0 ]; then
        exec unshare --mount sh "$0" --inside "$@"
    fi
    exec unshare --mount --map-root-user sh "$0" --inside "$@"
fi
shift

guest=false
lower=build/kernel/tree:build/guest/root
upper=
while [ "$1" != -- ]; do
    case $1 in
    --guest) guest=true ;;
    --layer) shift && lower=$1:$lower ;;
    --upper) shift && upper=$1 ;;
    *) echo "sandbox.sh: unknown option $1" >&2 && exit 2 ;;
    esac
    shift
done
shift

mount --rbind "$(dirname "$0")/.." /mnt
cd /mnt
$guest || exec "$@"

scratch=build/sandbox
mkdir -p $scratch
mount -t tmpfs tmpfs $scratch
upper=${upper:-$scratch/upper}
root=$scratch/root
mkdir -p $root "$upper" "$upper.work"
mount -t overlay overlay $root \
    -o "userxattr,lowerdir=$lower,upperdir=$upper,workdir=$upper.work"
mount --rbind /mnt $root/mnt
mount --rbind /dev $root/dev
mount --rbind /proc $root/proc
mount -t tmpfs tmpfs $root/tmp
exec unshare --root $root --wd /mnt env -i LC_ALL=C HOME=/tmp \
    PATH=/usr/sbin:/usr/bin "$@"
