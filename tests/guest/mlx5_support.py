# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of the mlx5 face share."""

import re

from qhca_launcher.client.card import open_card

FUNCTION = "0000:01:00.0"
DRIVER = "/sys/bus/pci/drivers/mlx5_core"
OBJECT_TABLES = ("uar", "pd", "xrcd", "qp", "cq", "srq", "eq", "mr", "gid", "mcast", "face")
FROM_THE_DRIVERS = re.compile(rf"mlx5|infiniband|{FUNCTION}", re.IGNORECASE)


def table(guest, name):
    with open_card(guest.session, guest.rank) as card:
        return card.table(name)


def objects_in_card(guest):
    """The rows of each table of objects that is not empty."""
    with open_card(guest.session, guest.rank) as card:
        return {name: rows for name in OBJECT_TABLES if (rows := card.table(name))}


def driver_complaints(guest):
    """The drivers' errors and warnings in the kernel's log."""
    log = guest.run("dmesg --level emerg,alert,crit,err,warn").stdout
    return [line for line in log.splitlines() if FROM_THE_DRIVERS.search(line)]
