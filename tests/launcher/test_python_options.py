# SPDX-License-Identifier: GPL-2.0-or-later
"""What the package qhca does before a guest boots: options, the plugin's settings, the shell."""

import os
import shutil
import subprocess
from dataclasses import fields
from pathlib import Path

import pytest

import qhca
from qhca import _shell
from qhca._api import options, pool
from qhca_launcher import cli
from qhca_launcher.messages import UsageError
from qhca_launcher.options import guest_arguments
from qhca_launcher.options.guest_options import GuestOptions
from qhca_launcher.options.places import Mount
from qhca_launcher.paths import SCRIPTS, SYSTEM_PYTHON


def of_keywords(**given):
    return options.combine([options.from_keywords(given)])


def of_words(text):
    return guest_arguments.from_arguments(cli.parse(["up", *text.split()]))


def test_every_option_has_a_type():
    assert set(qhca.Options.__annotations__) == {field.name for field in fields(GuestOptions)}


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"memory": "2G", "count": 3, "iommu": True, "gdb": False}, "--memory 2G -n 3 --iommu"),
        ({"memory": 512, "cpu": None, "packages": []}, "--memory 512M"),
        ({"nic": ["mlx5", "rxe", "qhca"]}, "--nic mlx5,rxe,qhca"),
        ({"env": {"A": 1, "B": "=", "HOME": None}}, "--env A=1 --env B== --env HOME"),
        (
            {"device_opt": {"max-qps": 9, "odp": False}},
            "--device-opt max-qps=9 --device-opt odp=off",
        ),
        (
            {"share": Path("/usr"), "mount": ["/etc:ro", Path("/var")]},
            "--share /usr --mount /etc:ro --mount /var",
        ),
        ({"qemu_arg": ["-smp", "2"], "root": "host"}, "--qemu-arg -smp --qemu-arg 2 --root host"),
    ],
)
def test_keywords_mean_what_the_options_do(given, words):
    assert of_keywords(**given) == of_words(words)


def test_path_is_only_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("host", "a, b:ro"):
        Path(name).mkdir()
    assert options.from_keywords({"kernel": Path("bookworm")}) == {"kernel": tmp_path / "bookworm"}
    chosen = of_keywords(root=Path("host"), mount=Path("a, b:ro"))
    assert (chosen.root, chosen.mount) == (tmp_path / "host", (Mount(tmp_path / "a, b:ro"),))


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"memory": "lots"}, "--memory lots"),
        ({"count": 0}, "-n 0"),
        ({"count": 1.5}, "-n 1.5"),
        ({"nic": "mlx4"}, "--nic mlx4"),
        ({"share": ""}, "--share="),
        ({"root": Path("/no/such")}, "--root /no/such"),
        ({"env": {"QHCA_RANK": 1}}, "--env QHCA_RANK=1"),
    ],
)
def test_wrong_value_gets_the_launchers_sentence(given, words):
    with pytest.raises(UsageError) as launchers:
        of_words(words)
    with pytest.raises(qhca.OptionError) as ours:
        qhca.boot(**given)
    assert str(ours.value) == str(launchers.value)


@pytest.mark.parametrize(
    ("given", "sentence"),
    [
        ({"n": 2}, "there is no option 'n'; there are: count, nic"),
        ({"iommu": "no"}, "--iommu: 'no' is neither True nor False"),
        ({"cpu": ["max"]}, "--cpu takes one value"),
        ({"packages": {"a": 1}}, "--packages takes no dictionary"),
        ({"env": {"A": "\0"}}, "--env: the value has a NUL character"),
    ],
)
def test_what_no_command_line_can_say_is_refused(given, sentence):
    with pytest.raises(qhca.OptionError, match=sentence):
        qhca.boot(**given)


def test_failure_of_the_host_is_the_packages_error(monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", os.devnull)
    with pytest.raises(qhca.Error, match="Not a directory"):
        qhca.boot(no_build=True)


def test_guests_are_not_shared_if_they_would_differ(tmp_path, monkeypatch):
    chosen = of_keywords(root="host", env=["HOME"])
    keys = {pool._key_of(chosen), pool._key_of(chosen)}
    monkeypatch.setenv("HOME", str(tmp_path))
    keys.add(pool._key_of(chosen))
    monkeypatch.chdir(tmp_path)
    assert len({*keys, pool._key_of(chosen)}) == 3


STAND_IN_POOL = """
import pytest

class Guests:
    def _end_test(self):
        return []

class Pool:
    def take(self, options, fresh):
        guests = Guests()
        guests.options, guests.fresh = options, fresh
        return guests

    def give_back(self, guests):
        return []

@pytest.fixture(scope="session")
def _qhca_pool():
    return Pool()
"""
TESTS_OF_SETTINGS = """
import pytest

pytestmark = pytest.mark.qhca(cpus=3, count=3, env={"C": 3})

@pytest.mark.qhca(count=4, iommu=False)
def test_order(qhca_guests, qhca_boot, pytestconfig):
    chosen = qhca_guests.options
    assert (chosen.memory, chosen.nic, chosen.cpus, chosen.count) == (512, ("mlx5",), 3, 4)
    assert (chosen.env, chosen.iommu) == (("A=1", "B=2 2", "C=3"), False)
    assert chosen.share == chosen.mount[0].folder == pytestconfig.rootpath
    assert qhca_boot(count=5).options.count == 5

def test_reuse(qhca_boot):
    assert not qhca_boot(artifacts=None).fresh
    assert qhca_boot(artifacts=None, reuse=False).fresh
    first, second = qhca_boot(), qhca_boot()
    assert first.fresh and first.options.artifacts != second.options.artifacts
    assert "test_reuse" in first.options.artifacts.name
"""


def run_plugin(project, tests, *arguments):
    (project / "tests").mkdir()
    (project / "tests/conftest.py").write_text(STAND_IN_POOL)
    (project / "tests/test_settings.py").write_text(tests)
    command = [SYSTEM_PYTHON, "-m", "pytest", "-p", "qhca.pytest_plugin", "--strict-markers"]
    env = {**os.environ, "PYTHONPATH": str(SCRIPTS), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(
        [*command, *arguments],
        cwd=project / "tests",
        env=env,
        capture_output=True,
        text=True,
        check=False,
    )
    return done.stdout + done.stderr


def test_settings_of_the_plugin(tmp_path):
    (tmp_path / "pytest.ini").write_text(
        "[pytest]\nqhca_reuse = true\nqhca_options = --share . --mount . --memory 512M\n"
        "  --nic rxe --cpus 2 --iommu --env A=1\n"
    )
    arguments = ["--qhca-options=--nic mlx5 --env 'B=2 2'", "--qhca-artifacts=logs"]
    output = run_plugin(tmp_path, TESTS_OF_SETTINGS, *arguments)
    assert " 2 passed in " in output, output


@pytest.mark.parametrize(
    ("setting", "arguments", "shown"),
    [
        ('["--nic", "mlx5"]', [], " 1 passed in "),
        (None, ["-o", "qhca_options=--nic mlx5"], " 1 passed in "),
        ('"--env \'A"', [], "OptionError: qhca_options: No closing quotation"),
    ],
    ids=["list", "no-file", "open-quote"],
)
def test_other_forms_of_the_setting(tmp_path, setting, arguments, shown):
    if setting:
        text = f"[tool.pytest.ini_options]\nqhca_options = {setting}\n"
        (tmp_path / "pyproject.toml").write_text(text)
    test = "def test(qhca_guests): assert qhca_guests.options.nic == ('mlx5',)"
    output = run_plugin(tmp_path, test, *arguments)
    assert shown in output, output


@pytest.mark.parametrize(
    ("programs", "shown"),
    [
        ({"sh": "dash"}, "sh\n"),
        ({"sh": "bash"}, "sh\n"),
        ({"sh": "dash", "bash": "bash"}, "bash\n"),
    ],
)
def test_script_runs_in_the_best_shell_of_a_users_system(tmp_path, programs, shown):
    for name, program in programs.items():
        (tmp_path / name).symlink_to(shutil.which(program))

    def run(script):
        command = _shell.command_for(script, has_users_system=True)
        done = subprocess.run(
            command, env={"PATH": str(tmp_path)}, capture_output=True, text=True, check=False
        )
        return done.returncode, done.stdout + done.stderr

    assert run('echo "$0"; (exit 3); echo on') == (3, shown)
    if "bash" in programs.values():
        assert run("(exit 4) | true") == (4, "")
