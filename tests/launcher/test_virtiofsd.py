# SPDX-License-Identifier: GPL-2.0-or-later
"""What a guest's kernel can make virtiofsd do, and when 9p serves in its place."""

import os
import struct
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from fuse_client import OPEN, RENAME, ROOT, SYMLINK, UNLINK, Client
from qhca_launcher import paths
from qhca_launcher.builder.kernel import Kernel
from qhca_launcher.builder.programs import VIRTIOFSD
from qhca_launcher.guests import migration
from qhca_launcher.machine import landlock, shares, virtiofsd
from qhca_launcher.machine.folders import Share, shares_of
from qhca_launcher.messages import UsageError
from qhca_launcher.options.guest_options import GuestOptions
from test_shares import servers_of


@pytest.fixture
def inside(tmp_path):
    (folder := tmp_path / "-a folder,\n'ü':ro").mkdir()
    (folder / "file").write_text("inside")
    return folder


@pytest.fixture
def connect(tmp_path, inside):
    VIRTIOFSD.fetch()
    with ExitStack() as clients:

        def connect(read_only=False):
            connection = virtiofsd.start(Share(inside, "/mnt", read_only), tmp_path / "log")
            return clients.enter_context(closing(Client(connection)))

        yield connect


# Only root can be without Landlock.
@pytest.mark.parametrize("has_landlock", [True] if os.geteuid() else [True, False])
def test_guest_stays_inside_the_folder(connect, tmp_path, inside, monkeypatch, has_landlock):
    if not has_landlock:
        monkeypatch.setattr(landlock, "is_available", lambda: False)
    (outside := tmp_path / "outside").mkdir()
    (outside / "secret").write_text("secret")
    guest = connect()
    guest.ask(SYMLINK, ROOT, "link", outside)
    for way in ("../outside", "link", str(outside)):
        with pytest.raises(FileNotFoundError):
            guest.look_up(f"{way}/secret")
        with suppress(OSError):
            guest.mkdir(f"{way}/new")
        with suppress(OSError):
            guest.ask(RENAME, ROOT, struct.pack("=Q", ROOT), f"{way}/secret", "stolen")
        with suppress(OSError):
            guest.ask(UNLINK, ROOT, f"{way}/secret")
    assert guest.look_up("..") == ROOT
    assert os.listdir(outside) == ["secret"]
    assert sorted(os.listdir(inside)) == ["file", "link"]


def test_read_only_folder_takes_no_change(connect, inside):
    guest = connect(read_only=True)
    file = guest.look_up("file")
    for change in (
        lambda: guest.mkdir("new"),
        lambda: guest.chown(file, os.geteuid()),
        lambda: guest.ask(UNLINK, ROOT, "file"),
        lambda: guest.ask(OPEN, file, struct.pack("=II", os.O_WRONLY, 0)),
    ):
        with pytest.raises(OSError, match="Read-only"):
            change()
    assert os.listdir(inside) == ["file"]


def test_an_ordinary_user_owns_what_any_user_of_the_guest_makes(connect, inside, monkeypatch):
    monkeypatch.setattr(virtiofsd, "_has_all_users", lambda: False)
    guest = connect()
    guest.mkdir("new", user=1234)
    guest.chown(guest.look_up("file"), 1234)
    owners = {(file.stat().st_uid, file.stat().st_gid) for file in inside.iterdir()}
    assert owners == {(os.geteuid(), os.getegid())}


@pytest.mark.parametrize(
    ("release", "modules", "target", "expected"),
    [
        ("6.12.1", "9p", "/mnt", "9p"),
        ("6.12.1", "9p virtiofs", "/mnt", "virtiofs"),
        ("6.1.0-9-amd64", "9p virtiofs", "/mnt", "9p"),
        ("6.1.0-9-amd64", "9p virtiofs", "/", "virtiofs"),
        ("6.1.0-9-amd64", "virtiofs", "/mnt", "virtiofs"),
    ],
)
def test_own_kernel_gets_what_it_can_use(tmp_path, monkeypatch, release, modules, target, expected):
    monkeypatch.setattr(paths, "KERNEL", tmp_path)
    kernel = Kernel(tmp_path / "linux")
    options = SimpleNamespace(chosen_kernel=kernel, image=None)
    kernel.folder.mkdir()
    (kernel.folder / "release").write_text(release)
    kernel.modules.mkdir(parents=True)
    (kernel.modules / "modules.dep").touch()
    built_in = "".join(f"kernel/fs/{name}.ko\n" for name in modules.split())
    (kernel.modules / "modules.builtin").write_text(built_in)
    assert shares.protocol(options, Share(tmp_path, target)) == expected


def test_path_that_is_not_utf_8_needs_9p():
    share = Share(Path(os.fsdecode(b"/caf\xe9")), "/mnt")
    assert shares.protocol(GuestOptions(), share) == "9p"
    with pytest.raises(UsageError, match="only paths in UTF-8"):
        shares.prepare(SimpleNamespace(image=True), [share])


def test_server_has_none_of_our_variables(connect, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    connect()
    [server] = servers_of(tmp_path)
    assert b"secret" not in Path(f"/proc/{server}/environ").read_bytes()


def plan_of(**given):
    options = GuestOptions.of(given)
    return SimpleNamespace(options=options, shares=shares_of(options, None))


def test_folder_that_a_guest_could_replace_is_not_opened_again(tmp_path):
    (inner := tmp_path / "inner").mkdir()
    for given in ({"mount": [tmp_path, f"{inner}:ro"]}, {"share": tmp_path, "mount": inner}):
        with pytest.raises(UsageError, match=f"cannot safely open {inner}"):
            migration.check_plan(plan_of(**given), 0)
    for mounts in ([tmp_path, inner], [f"{tmp_path}:ro", inner]):
        migration.check_plan(plan_of(mount=mounts), 0)


def test_writable_folder_within_a_read_only_one_is_served(tmp_path):
    (inner := tmp_path / "a/b").mkdir(parents=True)
    plan = plan_of(mount=[inner, f"{inner.parent}:ro", tmp_path])
    assert [share.read_only for share in plan.shares] == [False, True, False]
