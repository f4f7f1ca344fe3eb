# SPDX-License-Identifier: GPL-2.0-or-later
"""The guests that this process owns: booting, watching, migrating and stopping them."""
