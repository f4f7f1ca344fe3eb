# SPDX-License-Identifier: GPL-2.0-or-later
"""The package qhca with running guests. One that breaks fails its test, and hangs nothing."""

import shutil
import subprocess
import sys

import pytest

import qhca
from manual_support import from_manual
from programs_support import eventually
from qhca_launcher import paths


def test_commands_end_when_the_kernel_crashes(boot):
    guests = boot(count=1, fresh=True)
    for command in ("echo c >/proc/sysrq-trigger", "true"):
        with pytest.raises(AssertionError, match="guest 0: the kernel crashed"):
            guests[0].run(command, timeout=30)
    with pytest.raises(qhca.Error, match="guest 0 is not running: its QEMU has ended"):
        guests[0].qmp("query-status")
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
        guest.run(["sleep", 600], timeout=0.5)
    guest.qmp("cont")
    assert guest.run("echo $((6 * 7))").stdout == "42\n"
    eventually(lambda: guest.run(["pgrep", "-fx", "sleep 600"], check=False).status, 1)


def test_run_all_names_the_guest_that_failed_first(guests):
    with pytest.raises(qhca.CommandError, match=r"(?s)^guest 1: .*exited with status 3"):
        guests.run_all("test $QHCA_RANK = 0 || exit 3; sleep 600", timeout=30)
    with pytest.raises(qhca.CommandError, match=r"(?s)^guest 1: .*did not end within 3 s"):
        guests.run_all("test $QHCA_RANK = 0 || sleep 600", timeout=3)


def test_failed_waits_say_what_happened(guests):
    guest = guests[0]
    with pytest.raises(qhca.CommandError, match=r"did not listen within 0.2 s"):
        guest.start("sleep 600").wait_listening(0.2)
    with pytest.raises(qhca.CommandError, match=r"ended without listening. Its output:\n42"):
        guest.start("echo $((6 * 7))").wait_listening()
    with pytest.raises(qhca.CommandError, match="ended without printing 'a'"):
        guest.start(["true"]).wait_for("a")
    with pytest.raises(qhca.CommandError, match="exited with status 1"):
        guest.run("false | true")


def test_wrong_arguments_are_refused(guests):
    guest = guests[0]
    for call, sentence in (
        (lambda: guest.run([]), "the command is empty"),
        (lambda: guest.run(["echo", "a\0b"]), "NUL character"),
        (lambda: guest.run("true", env={"A=B": 1}), "'A=B' is no variable"),
        (lambda: guest.card.table("qps"), "there is no table 'qps'"),
        (lambda: guest.migrate(downtime_ms=0), "--downtime must be"),
        (lambda: guest.qmp("dance"), "dance has not been found"),
    ):
        with pytest.raises(qhca.OptionError, match=sentence):
            call()


def test_with_block_raises_the_kernels_warning_and_stops_the_guests():
    with (
        pytest.raises(qhca.Error, match=r"guest 0's kernel warned:\n.*WARNING: made up"),
        qhca.boot(count=1, no_build=True) as guests,
    ):
        guests[0].run("echo '<2>WARNING: made up' >/dev/kmsg")
        eventually(lambda: "made up" in guests[0].console())
    with pytest.raises(qhca.Error, match="no guests are up"):
        guests[0].run("true")


@pytest.mark.slow
def test_timeout_ends_commands_and_the_error_has_the_report():
    with (
        pytest.raises(qhca.CommandError, match="timed out after 20 s") as raised,
        qhca.boot(count=1, timeout=20, no_build=True) as guests,
    ):
        guests[0].run("echo $((6 * 7))")
        guests[0].run("sleep 600")
    assert "ended with 0. Its output:\n42" in raised.value.__notes__[0]


@pytest.mark.slow
def test_each_card_has_its_own_addresses_faults_and_counters(boot):
    guests = boot(cards=2)
    first, second = guests[1].cards
    assert (second.address, second.device) == ("10.77.1.2", "qhca_1")
    with pytest.raises(qhca.OptionError, match="explode"):
        second.add_fault("explode")
    second.add_fault("drop,nth=1")
    assert [len(card.table("faults")) for card in (first, second)] == [0, 1]
    guests[1].migrate()
    guests.pair("rping -s -V -C 3", f"rping -c -V -C 3 -a {guests[0].cards[1].address}")
    assert [card.counters()["rx_write_requests"] for card in (first, second)] == [0, 3]
    assert "injected_fault" in [refusal.reason for refusal in second.refusals()]
    assert not first.refusals()
    second.clear_faults()
    assert not second.table("faults")


@pytest.mark.slow
def test_strings_run_in_a_root_without_bash(boot, tmp_path):
    (tmp_path / "bin").mkdir()
    shutil.copy(paths.GUEST_ROOT / "usr/bin/busybox", tmp_path / "bin")
    (tmp_path / "bin/sh").symlink_to("busybox")
    guests = boot(root=tmp_path, env={"PATH": "/bin"}, fresh=True)
    assert guests[0].run("echo $0; false | true; echo on", check=False) == qhca.Result(
        1, "sh\n", ""
    )
    server, _ = guests.pair("busybox nc -l -p 7", "echo hello | busybox nc $SERVER 7")
    assert server.stdout == "hello\n"


@pytest.mark.slow
def test_examples_of_the_manual(tmp_path):
    (tmp_path / "test_first.py").write_text(from_manual("python.md", "def test_rping"))
    (tmp_path / "test_second.py").write_text(from_manual("python.md", "pytestmark"))

    def python(*arguments):
        command = ["env", f"PYTHONPATH={paths.SCRIPTS}", sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True, timeout=600)

    assert " 3 passed in " in python("-m", "pytest", "-p", "no:qhca", "-p", "qhca.pytest_plugin")
    assert python("-c", from_manual("python.md", "with qhca.boot(")) == "3\n"
