# SPDX-License-Identifier: GPL-2.0-or-later
"""The disks of --image: their files, whether they can boot, and what cloud-init is told."""
