# SPDX-License-Identifier: GPL-2.0-or-later
"""`pip install` of a checkout, plain and editable, with no network."""

import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from debian_roots import succeed
from python_projects import SAMPLE, assert_is_reported, make_project
from qhca import _source
from qhca_launcher import VERSION
from qhca_launcher.builder import host as host_packages
from qhca_launcher.packaging import python
from qhca_launcher.paths import REPO, SYSTEM_PYTHON

NO_BUILD = "--qhca-options=--no-build"
OTHER_PROJECT = """
import sys

def test_other(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("qhca")
    assert not [name for name in sys.modules if name.startswith(("qhca_launcher", "qhca._api"))]
"""


class Venv:
    """A virtual environment that has Debian's pytest, and qhca from this checkout."""

    def __init__(self, folder, checkout, *pip_options):
        self.folder = folder / "the venv"
        self.cache = folder / "cache"
        succeed(
            [SYSTEM_PYTHON, "-m", "venv", "--system-site-packages", "--without-pip", self.folder]
        )
        [pip] = Path("/usr/share/python-wheels").glob("pip-*.whl")
        done = self.run("python", pip / "pip", "install", "--no-index", *pip_options, checkout)
        assert done.returncode == 0, done.stdout

    def run(self, program, *arguments, cwd="/"):
        """Standard error is in stdout."""
        return subprocess.run(
            [self.folder / "bin" / program, *arguments],
            cwd=cwd,
            env={**os.environ, "XDG_CACHE_HOME": str(self.cache)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
            check=False,
        )

    def pytest(self, project, *arguments):
        return self.run("python", "-m", "pytest", *arguments, cwd=project).stdout

    def home(self):
        code = "import qhca; qhca.boot; from qhca_launcher import paths; print(paths.REPO)"
        return Path(self.run("python", "-c", code).stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    return Venv(tmp_path_factory.mktemp("pip"), REPO)


@pytest.fixture
def checkout(tmp_path):
    """One that has not been built, from the source distribution."""
    with tarfile.open(tmp_path / python.build_sdist(str(tmp_path))) as archive:
        archive.extractall(tmp_path)
    return (tmp_path / python.NAME).rename(tmp_path / "a, checkout")


@pytest.mark.slow
def test_sample_project_passes_and_failures_are_explained(venv, tmp_path):
    assert sum(len(file.read_text().splitlines()) for file in SAMPLE.glob("*.[pi][yn]*")) < 20
    assert_is_reported(venv.pytest(make_project(tmp_path / "a project"), NO_BUILD))
    assert not venv.cache.exists()


def test_command_is_installed_and_nothing_built_is_copied(venv):
    assert venv.run("qhca", "--version").stdout == f"qhca {VERSION}\n"
    assert sum(file.lstat().st_size for file in venv.folder.rglob("*")) < 10 << 20


def test_other_projects_do_not_load_the_launcher(venv, tmp_path):
    (tmp_path / "test_other.py").write_text(OTHER_PROJECT)
    assert " 1 passed in " in venv.pytest(tmp_path, "-W", "error")


def test_source_distribution_has_the_whole_checkout():
    left_out = {each.name for each in REPO.iterdir()} - {*python.WHOLE_SOURCE}
    tracked = succeed(["git", "-c", "safe.directory=*", "ls-files", *left_out], cwd=REPO).stdout
    assert [name for name in tracked.split() if not name.startswith(".")] == []


@pytest.mark.slow
def test_plain_installation_outlives_its_checkout(tmp_path, checkout):
    venv = Venv(tmp_path, checkout, "--no-compile")
    assert venv.home() == checkout
    digest = _source.digest_of(checkout)
    (checkout / "hw/new.c").touch()
    said = venv.run("qhca", "--version").stdout
    copy = venv.home()
    assert copy.parent == venv.cache / "qhca"
    assert said.endswith(f"QEMU and the guests will be built in {copy}\nqhca {VERSION}\n")
    assert _source.digest_of(copy) == digest
    assert os.access(copy / "scripts/sandbox.sh", os.X_OK)
    shutil.rmtree(checkout)
    assert venv.run("qhca", "--version").stdout == f"qhca {VERSION}\n"


def test_checkout_of_a_new_owner_is_not_used(checkout):
    digest, owner = _source.digest_of(checkout), checkout.stat().st_uid
    assert python._home._is_as_installed(checkout, owner, digest)
    assert not python._home._is_as_installed(checkout, owner + 1, digest)


@pytest.mark.slow
def test_editable_installation_follows_its_checkout_until_that_moves(tmp_path, checkout):
    venv = Venv(tmp_path, checkout, "--no-compile", "--no-build-isolation", "--editable")
    (checkout / "VERSION").write_text("9.9\n")
    assert venv.run("qhca", "--version").stdout == "qhca 9.9\n"
    assert venv.home() == checkout

    checkout.rename(tmp_path / "moved")
    sentence = (
        f"qhca: this package needs {checkout}, which has moved or is gone: install qhca again"
    )
    done = venv.run("qhca", "--version")
    assert (done.returncode, done.stdout) == (125, f"{sentence}\n")
    project = tmp_path / "project"
    project.mkdir()
    (project / "test_other.py").write_text(f"{OTHER_PROJECT}\ndef test_it(qhca_guests): pass\n")
    output = venv.pytest(project)
    assert " 1 passed, 1 error in " in output
    assert f"\n{sentence}\n" in output


@pytest.mark.slow
def test_users_code_is_type_checked(venv, tmp_path):
    host_packages.install(["python3-mypy"])
    code = (
        "import qhca\nqhca.boot(memory='2G')[0].run(['ls', 1]).status + ''\nqhca.boot(cpus='a')\n"
    )
    (tmp_path / "user.py").write_text(code)
    mypy = ["-m", "mypy", "--strict", "--enable-incomplete-feature=Unpack", "user.py"]
    lines = venv.run("python", *mypy, cwd=tmp_path).stdout.splitlines()
    assert [line.split(":")[1] for line in lines if ": error: " in line] == ["2", "3"], lines


@pytest.mark.slow
def test_workers_of_xdist_report_the_same(venv, tmp_path):
    host_packages.install(["python3-pytest-xdist"])
    project = make_project(tmp_path / "project")
    arguments = ["-n2", "--dist=loadfile", "--junitxml=junit.xml", "--qhca-artifacts=logs"]
    assert_is_reported(venv.pytest(project, NO_BUILD, *arguments))
    assert "card refused" in (project / "junit.xml").read_text()
    [refusals] = project.glob("logs/*test_refused*/guest0/refusals.log")
    assert "injected_fault" in refusals.read_text()
