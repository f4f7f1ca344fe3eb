#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
set -e

py3clean --package qhca
