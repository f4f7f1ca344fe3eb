#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Starts the program of this script's name with the archive's own libraries.
# The loader expands $ORIGIN, and so the archive's path may hold a colon.
self=$(readlink -f "$0")
# shellcheck disable=SC2016
exec "${self%/*}/ld-linux-x86-64.so.2" --library-path '$ORIGIN/../lib' \
    "${self%/*}/../libexec/${self##*/}" "$@"
