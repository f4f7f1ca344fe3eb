# SPDX-License-Identifier: GPL-2.0-or-later
"""A shared folder, when its guest starts again."""

import pytest

from driver_support import by_reset, restart_guest
from test_vm import by_kexec


@pytest.mark.slow
@pytest.mark.parametrize("restart", [by_reset, by_kexec])
def test_share_is_back_after_a_restart(boot, tmp_path, restart):
    [guest] = boot(count=1, share=tmp_path, fresh=True)
    guest.run("echo before >file; setsid -f sleep 600 >>file 2>&1")
    restart_guest(guest, restart)
    guest.run("echo after >>file")
    assert (tmp_path / "file").read_text() == "before\nafter\n"
