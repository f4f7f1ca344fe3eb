# SPDX-License-Identifier: GPL-2.0-or-later
"""The steps that make a booted guest ready for the user's commands."""

from ..machine import shares
from ..machine.plan import Plan
from ..network import macsec, wires
from ..options.nics import NATIVE
from . import environment, internet, ssh
from .scripts import FOLDER, SHELL_IN_ROOT, SYSTEM_IN_ROOT, Scripts

# With --root, shares are first mounted here, in our own system.
STAGED_SHARES = "/run/qhca/shares"


def port_env(plan: Plan, rank: int, card: int) -> dict[str, str]:
    """The variables that the guest's script `setup` reads."""
    options = plan.options
    slirp = options.network == "user"
    return {
        "QHCA_RANK": str(rank),
        "CARD": str(card),
        "NIC": options.driver_of(rank),
        "MAC": wires.mac_of(options, rank, card),
        "ADDRESS": "dhcp" if slirp else f"{options.address_of(rank, card)}/24",
        "MTU": str(wires.SLIRP_MTU if slirp else wires.MTU),
        "HOSTS": "\n".join(map(" ".join, environment.names(plan))),
        "HUGE_PAGES": str(options.huge_pages),
        "IMAGE": str(options.image_of(rank)) if options.image else "",
        **macsec.setup_env(options, plan.macsec_channels, rank, card),
    }


def _bring_ports_up(plan: Plan, rank: int, scripts: Scripts) -> dict[str, str]:
    found = {}
    for card in range(plan.options.cards):
        env = port_env(plan, rank, card)
        for line in scripts.run([f"{FOLDER}/setup"], "its port did not come up", env).splitlines():
            name, _, value = line.partition("=")
            found[environment.of_card(name, card)] = value
    return found


def _mount_shares(plan: Plan, scripts: Scripts) -> list[str]:
    """Returns the place of each."""
    places = [
        f"{STAGED_SHARES}/{number}" if plan.root else share.target
        for number, share in enumerate(plan.shares)
    ]
    if places:
        scripts.run(shares.mount_command(plan, places), "the host's folders were not mounted")
    return places


def _make_root(plan: Plan, rank: int, scripts: Scripts, places: list[str]) -> None:
    pairs = zip(places, (share.target for share in plan.shares), strict=True)
    words = [plan.start_folder, *(word for pair in pairs for word in pair)]
    scripts.run([f"{FOLDER}/qhca-root", *words], "the system of --root could not be set up")
    if plan.options.driver_of(rank) == NATIVE:
        script = f"{SYSTEM_IN_ROOT}{FOLDER}/add-provider"
        scripts.run([*SHELL_IN_ROOT, script], "qhca's provider could not be added to --root")


def set_up(plan: Plan, rank: int, scripts: Scripts) -> dict[str, str]:
    """Returns the variables of the user's commands."""
    env = environment.for_user(plan, rank, _bring_ports_up(plan, rank, scripts))
    if plan.options.internet:
        internet.set_up(plan, rank, scripts, env)
    places = _mount_shares(plan, scripts)
    if plan.root:
        _make_root(plan, rank, scripts, places)
    if plan.options.internet:
        ssh.hide_hosts_settings(plan, scripts, env)
    return env
