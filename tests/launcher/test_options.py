# SPDX-License-Identifier: GPL-2.0-or-later
"""Bad options are refused before anything is built, and good ones stay text."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from qhca_launcher.builder import vfio_user
from qhca_launcher.cli import main, parse
from qhca_launcher.guests import cluster
from qhca_launcher.machine.qemu_command import nic_device
from qhca_launcher.options import guest_arguments
from qhca_launcher.options.guest_options import GuestOptions
from qhca_launcher.options.places import SHARE, Mount


@pytest.fixture(autouse=True)
def nothing_boots(monkeypatch):
    monkeypatch.setattr(cluster.snapshot, "take", lambda *_: pytest.fail("a guest would boot"))


def assert_refused(words, complaint, capsys):
    assert main(shlex.split(words)) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert complaint in line


def options_of(words):
    return guest_arguments.from_arguments(parse(["run", *shlex.split(words), "--", "true"]))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("-n 0", "-n must be from 1 to 32"),
        ("-n 33", "-n must be from 1 to 32"),
        ("--nic mlx4", "'mlx4' is not one of qhca, mlx5, rxe"),
        ("--nic mlx5 --macsec", "needs a kernel with CONFIG_MLX5_MACSEC"),
        ("--nic qhca,mlx5 --macsec-cipher gcm-aes-256", "needs a kernel with CONFIG_MLX5_MACSEC"),
        ("--nic mlx5 --device-opt max_qps=5", "the card has no property 'max_qps'"),
        ("--nic rxe,mlx5 --fault 1:dorp", "dorp"),
        ("--kernel bookworm", "qhca's own driver needs Linux 6.12"),
        ("--kernel bookworm --nic mlx5,vfio-user", "qhca's own driver needs Linux 6.12"),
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
        ("-n two", "-n: 'two' is not a whole number"),
        ("--timeout soon", "'soon' is not a number"),
        ("--memory 1.5G", "is not a size"),
        ("--memory 999999999G", "this host cannot give"),
        ("--huge-pages 511", "must fit in --memory"),
        ("--nonsense", "unrecognized arguments: --nonsense"),
        ("--share ''", "--share: the path is empty"),
        ("--pcap ''", "--pcap: the path is empty"),
        ("--artifacts ''", "--artifacts: the path is empty"),
        ("--kernel ''", "--kernel: the path is empty"),
        ("--session ''", "a session's name"),
        pytest.param(f"--share /{'x' * 300}", "File name too long", id="long-share"),
        ("--pcap /", "/ is a folder"),
        ("--pcap /proc/wire", "/proc"),
        ("--artifacts /dev/null/logs", "/dev/null is not a folder"),
        ("--artifacts /proc/logs", "/proc"),
        ("--first-address 10.0.0", "is no IPv4 address"),
        ("--first-address 224.0.0.1", "multicast"),
        ("--first-address 127.0.0.1", "loopback"),
        ("--first-address 0.0.0.1", "reserved"),
        ("--first-address 255.255.255.1", "reserved"),
        ("--network tap:lo,lo", "names a device twice"),
        ("--network tap:qhca-none,qhca-nil", "no TAP device 'qhca-none'"),
        pytest.param(f"--append {'x' * 2000}", "bytes too long", id="long-append"),
        ("--trace qhca_wqes", "no event matches 'qhca_wqes'"),
        ("--fault ''", "the spec is empty"),
        ("--fault drop,probability=5", "probability"),
        ("--fault 1:dorp", "dorp"),
        ("--device-opt fault=delay", "ms"),
        ("--device-opt max_qps=5", "the card has no property 'max_qps'"),
        ("--device-opt max-qps=many", "max-qps"),
        ("--device-opt max-qps=0", "max-qps"),
        ("--device-opt loss=200", "percentage"),
        ("--nic vfio-user-mlx5 --macsec", "CONFIG_MLX5_MACSEC, which this one lacks"),
        ("--cards 0", "--cards must be from 1 to 4"),
        ("--cards 5", "--cards must be from 1 to 4"),
        ("--cards 2 -n 1 --network user", "--network user is a network for one card"),
        ("--cards 2 --network tap:a,b", "--network tap is a network for one card"),
        ("--cards 2 --first-address 10.0.255.1", "the next /24 network, and there is none"),
        ("--cpu ''", "--cpu: the model's name is empty"),
        ("--cpu Zen9", "--cpu: unable to find CPU model 'Zen9'"),
        ("--cpu Nehalem,+warp", "warp"),
        ("--cpu pentium3", "--cpu: pentium3 is no 64-bit CPU"),
        ("--cpu help", "--cpu: help is no 64-bit CPU"),
        ("--env =1", "'' is no variable's name"),
        ("--env 'A = 1'", "'A ' is no variable's name"),
        ("--env QHCA_RANK=3", "the launcher sets QHCA_RANK itself"),
        ("--env QHCA_DEV_1", "the launcher sets QHCA_DEV_1 itself"),
        ("--mount ''", "--mount: the path is empty"),
        ("--mount :ro", "--mount: the path is empty"),
        ("--mount /nonexistent:ro", "--mount: /nonexistent is not a folder"),
        ("--mount /tmp:/data", "each folder keeps its own path"),
        ("--mount /", "use --root host"),
        ("--mount /usr", "would hide the guests' own /usr/lib/qhca"),
        ("--mount /proc", "would hide the guests' own /proc"),
        ("--mount /tmp --mount /tmp/:ro", "both with :ro and without"),
        pytest.param("--mount /tmp " * 9, "up to 8 times", id="many-mounts"),
        ("--mount /mnt --share /tmp", "/mnt is in the way of --share"),
        ("--root ''", "--root: the path is empty"),
        ("--root /nonexistent", "--root: there is no /nonexistent"),
        ("--root /dev/zero", "/dev/zero is not a file"),
        ("--root host --packages ed", "use --internet and that system's package manager"),
        ("--image /nonexistent", "--image: there is no /nonexistent"),
        ("--image /tmp", "/tmp is not a file"),
        ("--image /bin/sh --root host", "--root does not go with --image"),
        ("--image /bin/sh --append quiet", "--append does not go with --image"),
        ("-n 3 --image /bin/sh --image /bin/sh", "2 files for 3 guests"),
        ("--on 2 true", "--on: there is no guest 2"),
        ("--on first true", "'first' is not a guest's number"),
        ("--on 0 ' '", "--on 0: the command is empty"),
        ("--on 0", "expected 2 arguments"),
        ("--nic rxe --expect-rdma", "--expect-rdma: no guest has the card"),
    ],
)
def test_refusal(arguments, complaint, capsys):
    assert_refused(f"run --no-build {arguments} -- true", complaint, capsys)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--fault drop,probability=5", "probability"),
        ("--device-opt max-qps=0", "max-qps"),
        ("--device-opt batch-us=5", "the card has no property 'batch-us'"),
    ],
)
def test_refusal_by_the_server(arguments, complaint, capsys):
    vfio_user.build()
    capsys.readouterr()
    assert_refused(f"up --no-build --nic qhca,vfio-user {arguments}", complaint, capsys)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "required: SUBCOMMAND"),
        ("run", "required: COMMAND"),
        ("exec first -- true", "N: 'first' is not a whole number"),
        ("inspect 0 qps", "invalid choice: 'qps'"),
        ("migrate 0 --downtime 0", "--downtime must be"),
        ("bench --plot ''", "the path is empty"),
        ("bench --plot /", "/ is a folder"),
        ("bench --against=--help", "has no commit '--help'"),
        ("bench --against=", "has no commit ''"),
        ("bench --against HEAD --plot x.svg", "takes no --against"),
        ("fuzz --seconds 0", "not a whole number from 1"),
        ("fuzz --corpus /dev/null", "--corpus: /dev/null is not a folder"),
        ("fuzz --findings ''", "the path is empty"),
        ("fuzz qemu --face mlx5", "the mlx5 face has no target qemu"),
        ("fuzz wqe --asan", "--asan is for the target qemu"),
        ("check guest --kernel /nonexistent", "make bzImage modules"),
    ],
)
def test_refusal_by_other_subcommands(words, complaint, capsys, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))  # which check changes
    assert_refused(words, complaint, capsys)


@pytest.mark.parametrize(
    ("option", "earlier", "later"),
    [
        ("--share", "/tmp", "/usr"),
        ("-n", "1", "3"),
        ("--nic", "rxe", "qhca"),
        ("--memory", "2G", "512M"),
        ("--session", "a", "b"),
        ("--device-opt", "seed=1", "seed=2"),
    ],
)
def test_replacing_an_option_is_said(option, earlier, later, capsys):
    chosen = options_of(f"{option} {earlier} {option} {later}")
    said = f"qhca: {option} {later} replaces the earlier {option} {earlier}\n"
    assert capsys.readouterr().err == said
    assert replace(chosen, device_opt=chosen.device_opt[-1:]) == options_of(f"{option} {later}")


def test_capture_that_can_hold_no_loopback_is_said(capsys, tmp_path):
    options_of(f"-n 1 --pcap {tmp_path}/file")
    assert not capsys.readouterr().err
    options_of(f"-n 1 --nic rxe --pcap {tmp_path}/file")
    assert "no packet that Soft-RoCE sends to itself" in capsys.readouterr().err


def test_options_that_add_up_or_agree_are_taken_in_silence(capsys):
    options_of("--memory 1G --memory 1024M --packages ed --packages vim --fault drop --fault rnr")
    options_of("--device-opt fault=drop --device-opt fault=rnr --device-opt seed=1")
    assert not capsys.readouterr().err


def test_faults_of_both_options_apply():
    chosen = options_of("--device-opt fault=delay,ms=5 --fault 1:drop --device-opt fault=rnr")
    assert nic_device(chosen, 0).endswith(":01,fault=delay,,ms=5;rnr")
    assert nic_device(chosen, 1).endswith(":02,fault=delay,,ms=5;rnr;drop")
    assert "fault" not in nic_device(chosen.without_faults(), 1)


@pytest.mark.parametrize(
    ("subcommand", "usage"),
    [("run", "[OPTIONS]"), ("exec", "[-h] [--session NAME] [--env NAME[=VALUE]] N")],
)
def test_usage_shows_one_command(subcommand, usage, capsys):
    with pytest.raises(SystemExit):
        parse([subcommand, "--help"])
    first = capsys.readouterr().out.partition("\n")[0]
    assert first == f"usage: qhca {subcommand} {usage} -- COMMAND [ARGUMENT ...]"


def test_comma_in_a_property_starts_no_other():
    device = nic_device(GuestOptions(device_opt=("a=1,netdev=x", "b=2")), 0)
    assert device.endswith(",a=1,,netdev=x,b=2")


def test_kinds_of_nic_imply_the_count():
    assert GuestOptions.of({"nic": ["qhca", "rxe", "qhca"]}).count == 3


def test_own_system_implies_the_face_that_needs_no_driver():
    assert options_of("--root host").nic == options_of("--image /bin/sh").nic == ("mlx5",)
    assert options_of("--root host --nic qhca").nic == options_of("").nic == ("qhca",)


def test_images_imply_the_count():
    assert options_of("--image /bin/sh " * 3).count == 3


def test_folder_named_host_is_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "host").mkdir()
    assert [options_of(f"--root {name}").root for name in ("host", "./host")] == [
        "host",
        tmp_path / "host",
    ]


def test_mount_keeps_the_path_that_was_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "deep/real").mkdir(parents=True)
    (tmp_path / "link").symlink_to("deep/real")
    mounts = options_of("--mount link/:ro --mount link/..:rw").mount
    assert [(each.folder, each.read_only) for each in mounts] == [
        (tmp_path / "link", True),
        (tmp_path / "deep", False),
    ]


def test_variables_that_are_lost_are_named_without_their_values(capsys, monkeypatch):
    monkeypatch.delenv("UNSET", raising=False)
    options_of("--env UNSET --env TOKEN=secret --env TOKEN=other --env SAME=1 --env SAME=1")
    assert capsys.readouterr().err.splitlines() == [
        "qhca: --env: UNSET is not set here, so it is not passed on",
        "qhca: --env: TOKEN is given twice, and the last value counts",
    ]


def test_host_cannot_start_in_a_folder_that_the_guests_cover(monkeypatch, capsys):
    monkeypatch.chdir("/dev/shm")
    assert_refused("run --no-build --root host -- true", "to start in /dev/shm, --mount it", capsys)
    assert options_of("--root host --mount .").root == "host"


def test_mount_cannot_lie_within_the_share():
    assert Mount(Path("/mnt/share/data")).overlaps(Path(SHARE))
    assert not Mount(Path("/mnt/shared")).overlaps(Path(SHARE))
