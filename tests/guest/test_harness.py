# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest that breaks fails its test, and does not hang the suite."""

import pytest

from programs_support import eventually


def test_commands_end_when_the_kernel_crashes(boot):
    guests = boot(count=1, fresh=True)
    for command in ("echo c >/proc/sysrq-trigger", "true"):
        with pytest.raises(AssertionError, match="guest 0: the kernel crashed"):
            guests[0].run(command, timeout=30)
    guests.cluster.failure = None
    guests[0].new_console()


def test_failure_is_described_by_background_commands_and_refusals(boot):
    guests = boot(count=1, fresh=True)
    guests[0].start("echo $((6 * 7)); exit 3").wait(check=False)
    guests[0].start("echo $((7 * 8)); sleep 600").wait_for("56")
    guests[0].set_property("fault", "fatal")
    eventually(lambda: "a fault was injected" in guests.describe().partition("card refused:")[2])
    assert "ended with 3. Its output:\n42\n" in guests.describe()
    assert "still runs. Its output:\n56\n" in guests.describe()


def test_command_gives_up_on_a_frozen_guest(boot):
    guest = boot(count=1, fresh=True)[0]
    guest.qmp("stop")
    with pytest.raises(AssertionError, match="the guest did not start it"):
        guest.run("true", timeout=0.5)
