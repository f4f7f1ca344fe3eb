#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Usage: in-root.sh LAYERS UPPER PACKAGES OUT UID SCRIPT
#
# Run as root, in new mount and PID namespaces. Runs SCRIPT as UID in a stack
# of folders, with nothing of the host's but PACKAGES at /srv/packages and OUT
# at /srv/out. Changes go to UPPER, or are thrown away if that is empty.
set -eu

mkdir -p scratch
mount -t tmpfs tmpfs scratch
upper=${2:-scratch/upper}
root=scratch/root
mkdir -p $root "$upper" "$upper.work"
mount -t overlay overlay $root -o "lowerdir=$1,upperdir=$upper,workdir=$upper.work"

mkdir -p $root/srv/packages $root/srv/out
mount --bind -o ro "$3" $root/srv/packages
mount --bind "$4" $root/srv/out
mount -t proc proc $root/proc
for folder in dev home tmp; do
    mount -t tmpfs tmpfs $root/$folder
done
for device in full null random tty urandom zero; do
    touch $root/dev/$device
    mount --bind /dev/$device $root/dev/$device
done
ln -s /proc/self/fd $root/dev/fd
ln -s fd/0 $root/dev/stdin
home="/home/a user"
install -d -o "$5" "$root$home"

path=/usr/bin
[ "$5" != 0 ] || path=/usr/sbin:$path

# In a plain chroot, the kernel would refuse user namespaces.
cd $root
mount --move . /
chroot . setpriv --reuid "$5" --regid "$5" --clear-groups env -i -C "$home" \
    HOME="$home" PATH=$path LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive \
    bash -e -o pipefail -c "$6"
