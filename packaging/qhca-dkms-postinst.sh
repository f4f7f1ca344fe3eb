#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
set -e

if [ "$1" = configure ]; then
    /usr/lib/dkms/common.postinst qhca @VERSION@ /usr/share/qhca-dkms "" "$2"
fi
