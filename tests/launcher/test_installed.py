# SPDX-License-Identifier: GPL-2.0-or-later
"""What an installed launcher does differently, its references, and what each installation has."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

import cli_references
import cloud_images
import oci_support
from debian_roots import WITHOUT_NAMESPACES, packages, succeed
from launch import qhca
from manual_support import from_manual
from python_projects import assert_is_reported, make_project
from qhca_launcher import VERSION, cli
from qhca_launcher.builder import host as host_packages
from qhca_launcher.builder import vfio_user
from qhca_launcher.packaging import files, host
from qhca_launcher.paths import REPO, SYSTEM_PYTHON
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


def test_python_package_finds_its_installation_and_its_limits(home):
    prefix = home.parents[1]
    host.add_python_package(prefix)
    moved = prefix.rename(prefix.with_name("moved"))
    env = {**os.environ, "PYTHONPATH": str(moved / host.PYTHON_PATH)}
    code = "import qhca\ntry: qhca.boot(gdb=True)\nexcept qhca.OptionError as error: print(error)"
    assert "--gdb needs a checkout" in succeed([SYSTEM_PYTHON, "-c", code], cwd="/", env=env).stdout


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
    for text in ("qhca ssh", "--on N TEXT", "--mount DIR[:ro]", "--env NAME[=VALUE]"):
        assert text in done.stdout
    assert "qhca fuzz" not in done.stdout


@pytest.mark.slow
def test_completion_in_zsh_knows_both_values_of_on():
    assert re.search(r'"\*--on\[.*\]:on: :TEXT: "$', cli_references.completion("zsh"), re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        *(("d", "demo down"), ("run --sha", "--share"), ("up --share ex", "examples"), ("fu", "")),
        *(("run --mount ex", "examples"), ("run --root ex", "examples")),
        *(("run --on 0 ex", ""), ("run --on 0 true --inter", "--internet")),
    ],
)
def test_completion_in_bash(typed, offered):
    press_tab = f"""
        COMP_WORDS=(qhca {typed}); COMP_CWORD={len(typed.split())}
        $(complete -p qhca | sed 's/.*-F \\([^ ]*\\).*/\\1/'); echo "${{COMPREPLY[@]}}" """
    done = succeed(["bash", "-c", cli_references.completion("bash") + press_tab], cwd=REPO)
    assert done.stdout == f"{offered}\n"


@pytest.mark.slow
def test_meson_install(tmp_path):
    vfio_user.fetch_library()  # with Meson and libjson-c, which the copy's user cannot install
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
    env["PYTHONPATH"] = str(prefix / host.PYTHON_PATH)
    succeed([SYSTEM_PYTHON, "-c", "from qhca import boot"], cwd="/", env=env)


class Installation:
    """qhca in a clean Debian 13, used by an ordinary user who has no sudo."""

    def __init__(self, root, setting=""):
        self._root = root
        self._setting = setting

    def run(self, script, inputs):
        """The script starts in a copy of the folder of inputs, and its output is returned."""
        shared = self._root.out / inputs.name
        shutil.copytree(inputs, shared, symlinks=True)
        shared.chmod(0o755)
        start = f"cp -r /srv/out/{inputs.name} work; cd work; test $(id -u) != 0"
        try:
            return self._root.run(f"{self._setting}\n{start}\n{script}").stdout
        finally:
            shutil.rmtree(shared)


@pytest.fixture(scope="module", params=["packages", "archive"])
def installation(request, clean_debian):
    tools = "iproute2 openssh-client python3-pytest skopeo umoci"
    base = clean_debian.after(f"apt-get install --no-install-recommends {tools}")
    if request.param == "packages":
        script = "apt-get install --no-install-recommends ./host/*.deb"
        return Installation(base.after(script, *packages("host")))
    [archive] = packages("archive")
    prefix = "'/opt/a, b'"
    script = f"mkdir {prefix}; tar -xzf {archive.name} -C {prefix} --strip-components=1"
    setting = f"export PATH={prefix}/bin:$PATH PYTHONPATH={prefix}/{host.PYTHON_PATH}"
    return Installation(base.after(script, archive), setting)


@pytest.mark.slow
def test_sample_project_with_the_installed_plugin(installation, tmp_path):
    project = make_project(tmp_path / "project")
    assert_is_reported(installation.run("pytest || test $? = 1", project))


@pytest.mark.slow
def test_both_faces_with_the_hosts_files_and_a_command_for_each(installation, tmp_path):
    script = """
        echo from the host >given
        qhca run --timeout 300 --nic mlx5,qhca --mount . --env WORD=found --expect-rdma \\
            --on 0 'rping -s -V -C 3 & qhca-wait-listen $!; qhca-barrier; wait $! && cp given 0' \\
            --on 1 'qhca-barrier; rping -c -V -C 3 -a guest0 && echo $WORD $QHCA_DEV >1' >&2
        cat 0 1
        qhca run --timeout 300 -n 1 --root host -- sh -c 'cat given; echo $QHCA_DEV; rm given'
        ls given"""
    assert installation.run(script, tmp_path).splitlines() == [
        *("from the host", "found qhca_0", "[0] from the host", "[0] mlx5_0", "given")
    ]


@pytest.mark.slow
def test_roots_of_a_tar_file_and_of_a_container_image(installation, tmp_path):
    for name in ("tar", "oci"):
        root = oci_support.tar_of([*oci_support.busybox("ls"), oci_support.entry(f"is-{name}")])
        archive = oci_support.Image(root).oci_archive() if name == "oci" else root
        (tmp_path / name).write_bytes(archive)
    script = "for r in tar oci; do qhca run --timeout 300 -n 1 --root $r -- ls /is-$r; done"
    assert installation.run(script, tmp_path) == "[0] /is-tar\n[0] /is-oci\n"


@pytest.mark.slow
def test_ssh_to_and_between_guests(installation, tmp_path):
    script = "qhca up --timeout 300 --internet >&2; qhca ssh 0 -- ssh guest1 hostname; qhca down"
    assert installation.run(script, tmp_path) == "guest1\n"


@pytest.mark.slow
def test_cloud_image(installation, tmp_path):
    shutil.copy(cloud_images.DEBIAN_12.build(), tmp_path / "disk")
    script = """python3 -c 'if True:
        import qhca
        with qhca.boot(count=1, image="disk", mount=".", timeout=900) as guests:
            guests.pair("rping -s -V -C 3", "rping -c -V -C 3 -a $SERVER")
            print(guests[0].run("grep -o bookworm /etc/os-release | uniq; ls").stdout, end="")'"""
    assert installation.run(script, tmp_path) == "bookworm\ndisk\n"
