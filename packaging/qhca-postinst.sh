#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
set -e

if [ "$1" = configure ]; then
    py3compile --package qhca /usr/lib/qhca
fi
