# SPDX-License-Identifier: GPL-2.0-or-later
"""What an installed launcher does differently, its references, and `meson install`."""

import os
import shlex
import subprocess

import pytest

import cli_references
from debian_roots import WITHOUT_NAMESPACES, succeed
from launch import qhca
from manual_support import from_manual
from qhca_launcher import VERSION, cli
from qhca_launcher.builder import host as host_packages
from qhca_launcher.packaging import files, host
from qhca_launcher.paths import REPO
from test_checkout import AS_USER_IN_A_COPY


@pytest.fixture
def home(tmp_path):
    """An installation's lib/qhca, with the launcher and no more."""
    folder = tmp_path / "a prefix" / host.HOME
    files.copy_from_checkout(host.launcher_files(), folder)
    files.write(folder / "images/root.img", "")
    return folder


def run_installed(home, *arguments):
    done = subprocess.run(
        [home / "qhca", *arguments], cwd="/", capture_output=True, text=True, check=False
    )
    return done.returncode, done.stdout + done.stderr


def test_version(home):
    assert run_installed(home, "--version") == (0, f"qhca {VERSION}\n")


@pytest.mark.parametrize(
    "words", [*cli.CHECKOUT_COMMANDS, "up --gdb", "up --kernel backports", "up --nic vfio-user"]
)
def test_what_needs_the_source_is_refused(home, words):
    status, output = run_installed(home, *words.split())
    assert status == 2
    assert "needs a checkout" in output


def test_missing_file_is_named(home):
    complaint = f"the installation is incomplete: there is no {home}/qemu/bin/qemu-system-x86_64"
    assert run_installed(home, "demo") == (125, f"qhca: {complaint}\n")


@pytest.mark.parametrize(
    ("variable", "base"), [("/x y", "/x y"), ("", "/h/.cache"), ("relative", "/h/.cache")]
)
def test_cache_folder(home, variable, base):
    code = "from qhca_launcher import paths; print(paths.BUILD.parent)"
    env = {"PATH": os.environ["PATH"], "HOME": "/h", "XDG_CACHE_HOME": variable}
    done = succeed(["/usr/bin/python3", "-c", code], cwd=home / "scripts", env=env)
    assert done.stdout == f"{base}/qhca\n"


def test_lack_of_user_namespaces_is_explained(home):
    sandbox = [*WITHOUT_NAMESPACES, home / "scripts/sandbox.sh", "--", "true"]
    done = subprocess.run(sandbox, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "gives you no user namespace" in done.stderr


def test_unknown_kind_of_package():
    done = qhca("package", "rpm")
    assert done.returncode == 2
    assert "choose from host, guest, archive" in done.stderr


@pytest.mark.slow
def test_manual_page_has_every_subcommand_and_option():
    host_packages.install(["groff-base"])
    groff = ["groff", "-man", "-Tascii", "-P-cbou", "-ww", "-rHY=0"]
    done = succeed(groff, stdin=None, input=cli_references.manual_page())
    assert not done.stderr
    for text in ("qhca demo", "qhca inspect", "--first-address IPV4", "QHCA_ACCEL", "EXIT STATUS"):
        assert text in done.stdout
    assert "qhca fuzz" not in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "offered"),
    [("d", "demo down"), ("run --sha", "--share"), ("up --share ex", "examples"), ("fu", "")],
)
def test_completion_in_bash(typed, offered):
    press_tab = f"""
        COMP_WORDS=(qhca {typed}); COMP_CWORD={len(typed.split())}
        $(complete -p qhca | sed 's/.*-F \\([^ ]*\\).*/\\1/'); echo "${{COMPREPLY[@]}}" """
    done = succeed(["bash", "-c", cli_references.completion("bash") + press_tab], cwd=REPO)
    assert done.stdout == f"{offered}\n"


@pytest.mark.slow
def test_meson_install(tmp_path):
    host_packages.install(["meson"])
    prefix, scratch = tmp_path / "a prefix", tmp_path / "scratch"
    scratch.mkdir()
    script = from_manual("install.md", "meson install")
    script = script.replace("/usr/local", shlex.quote(str(prefix)))
    namespace = ["unshare", "--mount", "--map-root-user", "sh", "-ec", AS_USER_IN_A_COPY, "sh"]
    succeed([*namespace, scratch, "a copy", REPO, script])

    # The copy is gone by now.
    env = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    run = [prefix / "bin/qhca", "run", "-n", "1", "--timeout", "120", "--", "ibv_devices"]
    assert "qhca_0" in succeed(run, cwd="/", env=env).stdout
    assert "qhca" in succeed([prefix / "bin" / host.QEMU_NAME, "-device", "help"]).stdout
    assert "--netdev" in succeed([prefix / "bin/qhca-server", "--help"]).stdout
    assert (prefix / "share/man/man1/qhca.1").exists()
