# SPDX-License-Identifier: GPL-2.0-or-later
"""--internet: the second NIC, apt and ssh, within each guest."""

import json
from collections.abc import Mapping
from pathlib import Path

from ..machine import slirp
from ..machine.plan import Plan
from . import mirror, ssh
from .scripts import FOLDER, Scripts


def _apt_file(plan: Plan) -> Path:
    return plan.session.folder / "apt.json"


def prepare(plan: Plan) -> None:
    """Puts what all guests get alike in the session's folder."""
    ssh.prepare(plan)
    has_own_sources = plan.root or plan.options.image
    _apt_file(plan).write_text(json.dumps({} if has_own_sources else mirror.setup_env()))


def set_up(plan: Plan, rank: int, scripts: Scripts, env: Mapping[str, str]) -> None:
    """Comes before any host folder is mounted, so that it cannot write to one.

    env is what the user's commands get.
    """
    settings = {
        "MAC": slirp.mac_of(rank),
        "ROUTER": str(slirp.host_address(plan.options)),
        "DNS": str(slirp.dns_address(plan.options)),
        "HOST_NAME": slirp.HOST_NAME,
        **json.loads(_apt_file(plan).read_text()),
    }
    scripts.run([f"{FOLDER}/internet"], "the NIC of --internet did not come up", settings)
    ssh.set_up(plan, rank, scripts, env)
