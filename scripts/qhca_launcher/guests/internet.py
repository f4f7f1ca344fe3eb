# SPDX-License-Identifier: GPL-2.0-or-later
"""--internet: the second NIC, and ssh, within each guest."""

from collections.abc import Mapping

from ..machine.plan import Plan
from ..messages import UsageError
from .scripts import Scripts


def prepare(_plan: Plan) -> None:
    """Makes the run's keys in the session's folder."""
    raise UsageError("--internet is not built yet")


def set_up(_plan: Plan, _rank: int, _scripts: Scripts, _env: Mapping[str, str]) -> None:
    """The last step of a guest's set-up. env is what the user's commands get."""
