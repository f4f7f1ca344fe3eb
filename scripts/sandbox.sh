#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Usage: sandbox.sh [--build PATH] [--guest [--layer DIR]... [--upper DIR]]
#                   -- COMMAND...
#
# Runs COMMAND in a private mount namespace, in /mnt, where the checkout is
# mounted. QEMU's and Linux's builds refuse paths with spaces or colons, and
# a fixed path also lets a built checkout be moved. An installation gives
# its cache as --build, which then appears as /mnt/build.
#
# With --guest, COMMAND runs in the guests' root file system, with their
# compiler and kernel headers. --layer stacks a folder on that root. Changes
# go to --upper, or are thrown away. DIR is relative to the checkout.
set -eu

if [ "${1-}" != --inside ]; then
    if [ "$(id -u)" = 0 ]; then
        exec unshare --mount sh "$0" --inside "$@"
    fi
    if ! unshare --mount --map-root-user true; then
        echo "sandbox.sh: error: this system gives you no user namespace:" \
            "allow them, or run as root" >&2
        exit 1
    fi
    exec unshare --mount --map-root-user sh "$0" --inside "$@"
fi
shift

top=$(dirname "$0")/..
guest=false
layers=
upper=
while [ "$1" != -- ]; do
    case $1 in
    --build) shift && mount --rbind "$1" "$top/build" ;;
    --guest) guest=true ;;
    --layer) shift && layers=$1:$layers ;;
    --upper) shift && upper=$1 ;;
    *) echo "sandbox.sh: unknown option $1" >&2 && exit 2 ;;
    esac
    shift
done
shift

mount --rbind "$top" /mnt
cd /mnt
$guest || exec "$@"

# An installation has no kernel headers.
[ ! -d build/kernel/tree ] || layers=${layers}build/kernel/tree:
lower=${layers}build/guest/root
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
