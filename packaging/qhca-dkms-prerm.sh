#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
set -e

if [ "$1" != failed-upgrade ] && [ -n "$(dkms status qhca/@VERSION@)" ]; then
    dkms remove qhca/@VERSION@ --all
fi
