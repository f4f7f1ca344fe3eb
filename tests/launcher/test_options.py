# SPDX-License-Identifier: GPL-2.0-or-later
"""Bad options are refused before anything is built, and good ones stay text."""

import pytest

from qhca_launcher.cli import main
from qhca_launcher.options import GuestOptions
from qhca_launcher.qemu_command import nic_device


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("-n 0", "-n must be from 1 to 32"),
        ("-n 33", "-n must be from 1 to 32"),
        ("--nic mlx5", "'mlx5' is not one of qhca, rxe"),
        ("-n 3 --nic qhca,rxe", "2 kinds for 3 guests"),
        ("--share /nonexistent", "is not a folder"),
        ("--pcap /nonexistent/file", "there is no folder /nonexistent"),
        ("--packages=a;b", "is no package name"),
        ("--packages=--purge", "is no package name"),
        ("--packages=bash-", "is no package name"),
        ("--device-opt seed", "is no KEY=VALUE"),
        ("--device-opt netdev=other", "the launcher sets netdev itself"),
        ("--nic rxe --device-opt seed=1", "no guest has the card"),
        ("--timeout 0", "positive number"),
        ("--timeout nan", "positive number"),
        ("--cpus 0", "--cpus must be"),
        ("--memory 64M", "at least 256M"),
        ("--huge-pages 512", "must fit in --memory"),
        ("--network user", "use -n 1"),
        ("--network tap:one", "one name for each of the 2 guests"),
        ("--network wifi", "private, socket, user or tap"),
        ("--first-address 10.0.0.254", "one /24 network"),
        ("--session ../up", "a session's name"),
        ("--kernel /nonexistent", "make bzImage modules"),
    ],
)
def test_refusal(arguments, complaint, capsys):
    assert main(["run", *arguments.split(), "--", "true"]) == 2
    assert complaint in capsys.readouterr().err


def test_comma_in_a_property_starts_no_other():
    device = nic_device(GuestOptions(device_opt=("a=1,netdev=x", "b=2")), 0)
    assert device.endswith(",a=1,,netdev=x,b=2")


def test_kinds_of_nic_imply_the_count():
    assert GuestOptions.of({"nic": ["qhca", "rxe", "qhca"]}).count == 3
