# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of the mlx5 face share."""

import json
import re
from dataclasses import dataclass

import pytest

from qhca_launcher.client.card import open_card

FUNCTION = "0000:01:00.0"
DRIVER = "/sys/bus/pci/drivers/mlx5_core"
OBJECT_TABLES = ("uar", "pd", "xrcd", "qp", "cq", "srq", "eq", "mr", "gid", "mcast", "face")
FROM_THE_DRIVERS = re.compile(rf"mlx5|infiniband|{FUNCTION}", re.IGNORECASE)
# The cases of the native face's programs that need neither its counters, nor its provider's own
# checks, nor a feature that this face lacks.
IN_ONE_GUEST = {
    "transport": [
        "sizes_around_each_mtu",
        "no_rnr_retries",
        "destroyed_peer_exhausts_the_retries",
        "receive_too_small",
        "fence_waits_for_a_read",
        "only_solicited_messages_wake",
        "failed_datagram_stops_only_sending",
        "xrc_target_is_shared_between_contexts",
    ],
    "queues": [
        "cq_resize_under_traffic",
        "work_on_a_failed_qp_is_flushed",
        "failed_qp_leaves_the_srq_to_others",
        "srq_limit_fires_once",
    ],
    "posting": [
        "a_completion_frees_unsignalled_slots",
        "inline_data_is_copied_when_posted",
        "data_path_makes_no_system_call",
        "threads_share_a_qp_and_a_cq",
    ],
    "keys": [
        "wrong_local_key",
        "wrong_receive_key",
        "wrong_remote_key",
        "long_write_past_the_end_moves_nothing",
        "qp_without_the_right",
        "old_keys_are_dead",
        "region_answers_at_its_iova",
        "on_demand_region_follows_the_page_table",
        "window_grants_only_its_range_and_rights",
        "type_2_window_answers_only_through_its_qp",
    ],
    "regions": [
        "read_only_file_cannot_be_written",
        "withdrawn_right_is_gone",
        "region_leaves_its_old_pd",
        "replaced_pages_are_unpinned",
    ],
}


@dataclass(frozen=True)
class Pairing:
    """Guest 0 has the mlx5 face, and guest 1 has the peer's kind of NIC."""

    peer: str = "mlx5"
    lossy: bool = False
    initiator: int = 0

    def __str__(self):
        return f"{('to', 'from')[self.initiator]}-{self.peer}{'-lossy' * self.lossy}"

    def boot(self, boot, spare_acks=False):
        # Soft-RoCE's link cannot lose what it sends, so the card loses what it receives too.
        drop = f"drop,probability=1%,dir={'both' if self.peer == 'rxe' else 'tx'}"
        faults = f"{drop},opcode=request;{drop},opcode=read-response" if spare_acks else drop
        nic = ("mlx5",) if self.peer == "mlx5" else ("mlx5", self.peer)
        return boot(nic=nic, device_opt=[f"fault={faults}"] * self.lossy)


def pairings(slow):
    """Each peer, both ways, with and without loss. Unless all are slow, the plainest is not."""
    every = [
        Pairing(peer, lossy, initiator)
        for peer in ("mlx5", "qhca", "rxe")
        for lossy in (False, True)
        for initiator in ((0,) if peer == "mlx5" else (0, 1))
    ]
    return [
        pytest.param(each, marks=pytest.mark.slow if slow or each != Pairing() else ())
        for each in every
    ]


def table(guest, name):
    with open_card(guest.session, guest.rank) as card:
        return card.table(name)


def is_mlx5(guest):
    return guest.device.startswith("mlx5")


def health(guest, reporter="fw_fatal"):
    """What `devlink health` shows of one of the driver's reporters."""
    shown = guest.run(f"devlink -j health show pci/{FUNCTION} reporter {reporter}").stdout
    return json.loads(shown)["health"][f"pci/{FUNCTION}"][0]


def objects_in_card(guest):
    """The rows of each table of objects that is not empty."""
    with open_card(guest.session, guest.rank) as card:
        return {name: rows for name in OBJECT_TABLES if (rows := card.table(name))}


def left_to_the_card(guest):
    """What the driver did not free. No table shows that, as DISABLE_HCA empties them all."""
    return [row["text"] for row in table(guest, "refusals") if "DISABLE_HCA" in row["text"]]


def driver_complaints(guest):
    """The drivers' errors and warnings in the kernel's log."""
    log = guest.run("dmesg --level emerg,alert,crit,err,warn").stdout
    return [line for line in log.splitlines() if FROM_THE_DRIVERS.search(line)]
