# SPDX-License-Identifier: GPL-2.0-or-later
"""--root with tar files and container images: the disk that each becomes, and the cache."""

import gzip
import json
import os
import shutil
import socket
import subprocess
import tarfile
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from launch import GUESTS, qhca
from oci_support import (
    Image,
    busybox,
    digest_of,
    entry,
    folder,
    hard_link,
    registry,
    symlink,
    tar_of,
)
from qhca_launcher.builder import root_cache, root_image, user_root
from qhca_launcher.messages import UsageError

FILES = {"etc/name": b"one", "usr/bin/tool": b"tool" * 3000}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(root_cache, "FOLDER", tmp_path / "the: cache, here")
    return root_cache.FOLDER


@pytest.fixture
def write(tmp_path):
    def write(data, name="a root: one, no suffix"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


def system(prefix="", files=FILES):
    return [entry(prefix + name, data) for name, data in files.items()]


def files_of(root):
    with tempfile.TemporaryDirectory() as top:
        subprocess.run(["fsck.erofs", f"--extract={top}/x", root.disk], check=True)
        found = (file for file in Path(top, "x").rglob("*") if file.is_file())
        return {str(file.relative_to(f"{top}/x")): file.read_bytes() for file in found}


def refusal(choice):
    with pytest.raises(UsageError) as caught:
        user_root.prepare(choice)
    assert str(caught.value).startswith(f"--root: {choice} ")
    assert str(caught.value).isprintable()
    assert not list(root_cache.FOLDER.glob("*"))
    return str(caught.value)


def through(program, data):
    return subprocess.check_output([program, "-c"], input=data)


PLAIN = tar_of(system())
IMAGE = Image(PLAIN, Env=["PATH=/opt/bin", "A=b=c d"], WorkingDir="/srv/a b")


@pytest.mark.parametrize("program", ["gzip", "xz", "zstd", "bzip2"])
def test_compression_is_told_by_content(write, program):
    assert files_of(user_root.prepare(write(through(program, PLAIN)))) == FILES


@pytest.mark.parametrize(
    "entries",
    [
        system(),
        [folder("./"), *system("./")],
        system("/"),
        [folder("rootfs"), *system("rootfs/")],
        system("./var/lib/machines/debian/"),
        [entry("._rootfs", b"from macOS"), *system("rootfs/")],
        [*system(), folder("etc"), folder("usr")],
        [entry("etc/name", b"replaced later"), *system()],
        [*system(), hard_link("etc/name", "etc/name")],
    ],
    ids=["bare", "dot", "slash", "top", "deep", "macos", "folders-last", "appended", "twice"],
)
def test_tar_files_as_people_make_them(write, entries):
    assert files_of(user_root.prepare(write(tar_of(entries)))) == FILES


@pytest.mark.parametrize("names", [["usr/bin/a"], ["opt/app/bin/a"], ["app/etc/a", "server"]])
def test_a_folder_of_the_system_is_not_taken_for_its_top(write, names):
    files = dict.fromkeys(names, b"x")
    assert files_of(user_root.prepare(write(tar_of(system(files=files))))) == files


@pytest.mark.parametrize("style", ["gnu", "posix", "v7"])
def test_formats_of_gnu_tar(tmp_path, style):
    files = {"etc/holes": bytes(1 << 20) + b"end", os.fsdecode(b"etc/\xe9 \n"): b"latin"}
    files |= {} if style == "v7" else {f"etc/{'long' * 50}": b"long"}
    (tmp_path / "top/etc").mkdir(parents=True)
    for name, data in files.items():
        with (tmp_path / "top" / name).open("wb") as file:
            file.seek(len(data) - len(data.lstrip(b"\0")))
            file.write(data.lstrip(b"\0"))
    os.link(tmp_path / "top/etc/holes", tmp_path / "top/link")
    options = [f"--format={style}", *([] if style == "v7" else ["--sparse"])]
    subprocess.run(["tar", "-cf", "root.tar", *options, "top"], cwd=tmp_path, check=True)
    assert files_of(user_root.prepare(tmp_path / "root.tar")) == files | {
        "link": files["etc/holes"]
    }


BAD_FILES = {
    "empty": (b"", "is empty"),
    "text": (b"FROM debian\n" * 100, "is no OCI image or tar file"),
    "packed-text": (gzip.compress(b"text" * 1000), "is no OCI image or tar file"),
    "no-entries": (tar_of([]), "with files in it"),
    "only-folders": (tar_of([folder("etc")]), "has no files"),
    "cut-in-a-file": (PLAIN[:3000], "cut short"),
    "cut-in-a-header": (PLAIN[:1100], "cut short"),
    "cut-between-files": (PLAIN[:1024], "cut short"),
    "cut-gzip": (gzip.compress(PLAIN)[:-4], "could not be decompressed"),
    "dot-dot": (tar_of([*system(), entry("../out")]), "'..'"),
    "long-name": (tar_of([*system(), entry("x" * 256)]), "too long"),
    "through-a-link": (tar_of([symlink("etc", "/tmp"), *system()]), "is no folder"),
    "lost-link": (tar_of([*system(), hard_link("a", "/etc/passwd")]), "a file that it lacks"),
    "arm": (Image(PLAIN, architecture="arm64").oci_archive(), "for 'linux/arm64'"),
    "zero-byte": (Image(PLAIN, Env=["A=\0"]).oci_archive(), "zero byte"),
    "bad-layer": (Image(b"no tar file" * 100).oci_archive(), "layers that could not be"),
    "cut-image": (IMAGE.oci_archive()[:2600], "cut short"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_file_gets_a_sentence(write, name):
    data, words = BAD_FILES[name]
    assert words in refusal(write(data))


def test_sparse_file_that_cannot_fit_is_refused_at_once(write):
    sizes = {"GNU.sparse.map": "0,1", "GNU.sparse.size": str(1 << 60)}
    assert "no room" in refusal(write(tar_of([entry("etc/huge", b"x", pax_headers=sizes)])))


FORMS = {
    "oci-archive": lambda write, _: write(IMAGE.oci_archive()),
    "oci-archive-in-a-folder": lambda write, _: write(IMAGE.oci_archive("./image/")),
    "docker-save": lambda write, _: write(IMAGE.docker_archive()),
    "docker-save-gzip": lambda write, _: write(gzip.compress(IMAGE.docker_archive())),
    "layout": lambda _, here: IMAGE.write_layout(here / "a: layout"),
    "oci:": lambda _, here: f"oci:{IMAGE.write_layout(here / 'layout').name}:latest",
    "oci-archive:": lambda write, _: f"oci-archive:{write(IMAGE.oci_archive(), 'a').name}:latest",
    "docker-archive:": lambda write, _: f"docker-archive:{write(IMAGE.docker_archive(), 'a')}",
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_an_image(write, tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    root = user_root.prepare(FORMS[form](write, tmp_path))
    assert files_of(root) == FILES
    assert (root.env, root.start) == ({"PATH": "/opt/bin", "A": "b=c d"}, "/srv/a b")


@pytest.mark.parametrize("compression", ["", "+gzip", "+zstd"])
def test_later_layers_replace_and_remove(write, compression):
    lower = system(files={"etc/name": b"old", "etc/gone": b"x", "usr/bin/old": b"x", "d/x": b"x"})
    upper = [entry("etc/.wh.gone"), entry("usr/bin/.wh..wh..opq"), entry(".wh.d"), *system()]
    image = Image(tar_of(lower), tar_of(upper), compression=compression)
    assert files_of(user_root.prepare(write(image.oci_archive()))) == FILES


def test_links_do_not_lead_an_image_out_of_the_cache(write, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "kept").write_text("kept")
    escape = [symlink("out", outside), entry("out/new", b"x")]
    image = Image(tar_of([*system(), *escape]), tar_of([entry("out/.wh.kept")]))
    layout = [entry(name, data) for name, data in image.layout_files().items()]
    root = user_root.prepare(write(tar_of([*escape, *layout])))
    assert root.disk.exists()
    assert [file.name for file in outside.iterdir()] == ["kept"]


def test_layer_that_is_not_the_one_named_is_refused(write):
    """Or one image could leave its files in the cache under another's name."""
    forged = Image(tar_of(system(files={"etc/name": b"forged"})), claims=[PLAIN])
    assert "diffid mismatch" in refusal(write(forged.oci_archive()))


def test_file_is_read_again_only_when_it_changes(write, capsys):
    file = write(PLAIN)
    first, before = user_root.prepare(file), file.stat()
    assert "making a disk" in capsys.readouterr().err
    assert user_root.prepare(file) == user_root.prepare(write(PLAIN, "copy")) == first
    assert not capsys.readouterr().err
    write(PLAIN.replace(b"one", b"two"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert files_of(user_root.prepare(file))["etc/name"] == b"two"


@pytest.mark.parametrize(("limit", "value"), [("MAX_DISKS", 2), ("MAX_BYTES", 2 * 4096)])
def test_cache_keeps_the_latest_and_those_in_use(write, cache, monkeypatch, limit, value):
    def use(number):
        return user_root.prepare(write(tar_of([entry("etc/n", b"%d" % number)]), str(number)))

    monkeypatch.setattr(root_cache, limit, value)
    in_use = use(0)
    disks = [use(number).disk for number in (1, 2, 1, 3)]
    assert set(cache.glob("*/root.img")) == {in_use.disk, disks[0], disks[3]}


def test_registry_is_asked_again_but_layers_come_once():
    with registry() as server:
        server.tags["latest"] = IMAGE
        first = user_root.prepare(server.name)
        assert files_of(first) == FILES
        assert first.start == "/srv/a b"
        server.requests.clear()
        assert user_root.prepare(server.name) == first
        blobs = {path.split("/")[-1] for path in server.requests if "/blobs/" in path}
        assert blobs == {digest_of(IMAGE.config)}
        server.tags["latest"] = Image(PLAIN, tar_of([entry("etc/name", b"two")]))
        assert files_of(user_root.prepare(server.name))["etc/name"] == b"two"


def test_registry_without_the_image():
    with registry() as server:
        server.tags["arm"] = Image(PLAIN, architecture="arm64")
        assert "for 'linux/arm64'" in refusal(f"{server.name}:arm")
        assert "404" in refusal(f"{server.name}:missing")


def test_registry_that_is_down():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "refused" in refusal(f"docker://127.0.0.1:{closed.getsockname()[1]}/app")


@pytest.mark.slow
@pytest.mark.parametrize("stalled", ["latest", list(IMAGE.blobs)[1]], ids=["manifest", "layer"])
def test_registry_that_stops_answering(monkeypatch, stalled):
    monkeypatch.setattr(root_image, "ANSWER_SECONDS", 3)
    with registry() as server:
        server.tags["latest"] = IMAGE
        server.stalled.add(stalled)
        assert "could not be read" in refusal(server.name)


OWNED = [
    folder("home/me", 0o500, uid=1000, gid=100),
    entry("home/me/secret", b"s", mode=0, uid=1000, gid=100),
    entry("bin/su", b"x", mode=0o4711),
    hard_link("bin/su2", "bin/su"),
    entry("pipe", type=tarfile.FIFOTYPE, mode=0o600),
]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["image", "tar"])
def test_guest_sees_owners_modes_and_links(write, kind):
    base = busybox("stat")
    image = Image(tar_of(base), tar_of(OWNED), Env=["A=b c"], WorkingDir="/home")
    file = write(image.oci_archive() if kind == "image" else tar_of(base + OWNED))
    script = "echo $PWD $A; stat -c '%A %u:%g' / /home/me /home/me/secret /pipe"
    script += "; stat -c '%A %h' /bin/su; [ /bin/su -ef /bin/su2 ]"
    done = qhca("run", *GUESTS, "-n", 1, "--root", file, "--", "sh", "-c", script)
    assert done.returncode == 0, done.stderr
    assert done.stdout.replace("[0] ", "").splitlines() == [
        "/home b c" if kind == "image" else "/root",
        *("drwxr-xr-x 0:0", "dr-x------ 1000:100", "---------- 1000:100", "prw------- 0:0"),
        "-rws--x--x 2",
    ]


@pytest.mark.parametrize("key", ["urls", "URLs"])
def test_local_image_fetches_nothing(write, tmp_path, key):
    with registry() as server:
        image = Image(tar_of(system()))
        manifest = json.loads(image.manifest)
        manifest["config"][key] = [f"http://127.0.0.1:{server.server_port}/v2/"]
        image.descriptor = image._add("manifest.v1+json", json.dumps(manifest).encode())
        for form in (write(image.oci_archive()), image.write_layout(tmp_path / "layout")):
            assert "names a part of itself by a URL" in refusal(form)
        assert server.requests == []


def test_unpacking_stops_at_what_is_no_tar_file(write, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=64 << 20))
    endless = through("zstd", bytes(16 << 20)) * 1000
    assert "is no OCI image or tar file" in refusal(write(endless))


def test_unpacking_stops_before_the_disk_is_full(write, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4 << 20))
    archive = gzip.compress(tar_of([entry("etc/large", bytes(3 << 20))]))
    assert "holds over 2 MiB" in refusal(write(archive))
