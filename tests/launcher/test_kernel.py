# SPDX-License-Identifier: GPL-2.0-or-later
"""Choosing a kernel."""

import os
import subprocess
from pathlib import Path

import pytest

from qhca_launcher import paths
from qhca_launcher.builder import debug_kernel, kernel
from qhca_launcher.builder.kernel import (
    BACKPORTS,
    BOOKWORM,
    DEBUG,
    MLX5_CONFIG,
    OWN_FILES,
    WANTED_CONFIG,
    Kernel,
    missing_options,
)
from qhca_launcher.builder.linux_edits import Edit
from qhca_launcher.builder.steps import Step
from qhca_launcher.lab import leaks
from qhca_launcher.messages import LauncherError, UsageError
from qhca_launcher.options.guest_arguments import kernel_choice
from qhca_launcher.options.guest_options import GuestOptions


@pytest.mark.parametrize("name", ["backports", "bookworm", "debug"])
def test_a_folder_with_the_name_of_one_of_our_kernels_is_a_tree(name):
    assert Kernel(kernel_choice(name)).own_tree is None
    assert Kernel(kernel_choice(f"./{name}")).tree == Path.cwd() / name


@pytest.mark.parametrize(
    ("kernel", "nic", "with_module"),
    [
        (None, ["mlx5"], True),
        (BACKPORTS, ["rxe"], True),
        (BACKPORTS, ["mlx5", "qhca"], True),
        (BACKPORTS, ["mlx5", "rxe"], False),
        (BOOKWORM, ["mlx5"], False),
        (BOOKWORM, ["rxe"], False),
    ],
)
def test_our_module_is_not_built_for_a_kernel_chosen_for_mlx5(kernel, nic, with_module):
    assert GuestOptions.of({"kernel": kernel, "nic": nic}).chosen_kernel.with_module == with_module


def make_tree(tree, config):
    for name in OWN_FILES:
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).touch()
    (tree / ".config").write_text(config)
    return tree


def test_own_kernel_needs_the_mlx5_drivers_only_for_that_nic(tmp_path):
    make_tree(tmp_path, MLX5_CONFIG.read_text().replace("INFINIBAND=y", "FPGA=y"))
    assert GuestOptions(kernel=tmp_path).chosen_kernel.tree == tmp_path
    with pytest.raises(UsageError, match=r"lacks CONFIG_MLX5_INFINIBAND$"):
        GuestOptions(kernel=tmp_path, nic=("mlx5",))


def test_kernels_share_no_folder():
    choices = (None, BACKPORTS, BOOKWORM, DEBUG, Path("/backports"), Path("/stock"))
    assert len({Kernel(choice).folder for choice in choices}) == len(choices)


def test_missing_options_are_named(tmp_path):
    config = tmp_path / ".config"
    text = WANTED_CONFIG.read_text().replace("CONFIG_MACSEC=y", "CONFIG_MACSEC=m")
    config.write_text(text.replace("CONFIG_EROFS_FS=y", "# CONFIG_EROFS_FS is not set"))
    assert missing_options(config) == ["CONFIG_EROFS_FS"]


def test_debians_kernel_has_every_option_that_we_ask_for():
    [config] = Kernel().packages.glob("usr/src/*/.config")
    assert missing_options(config) == []
    assert missing_options(config, MLX5_CONFIG) == []


def test_only_a_kernel_with_our_fragment_fails_on_reports(tmp_path):
    checks = kernel.CHECKS_CONFIG.read_text()
    assert not Kernel().is_checked
    assert not Kernel(make_tree(tmp_path, checks.replace("qhca-checked", ""))).is_checked
    assert not leaks.are_sought(GuestOptions(kernel=tmp_path))
    assert Kernel(make_tree(tmp_path, checks)).is_checked
    assert leaks.are_sought(GuestOptions(kernel=tmp_path))
    assert not leaks.are_sought(GuestOptions(kernel=tmp_path, append=("quiet kmemleak=off",)))


def test_an_option_that_the_debug_kernel_loses_is_named(tmp_path):
    config = tmp_path / ".config"
    text = "".join(f"{name}={value}\n" for name, value in debug_kernel.wanted_settings().items())
    config.write_text(text)
    debug_kernel.check_configuration(config)
    config.write_text(text.replace("CONFIG_KASAN=y", "# CONFIG_KASAN is not set"))
    with pytest.raises(LauncherError, match="cannot have CONFIG_KASAN on"):
        debug_kernel.check_configuration(config)


def test_an_edit_of_linux_is_made_once(tmp_path, capsys):
    file = tmp_path / "slot.c"
    file.write_text("init();\n")
    for _ in range(2):
        Edit(file.name, "init();", "init(); exempt();", "a run may fail").apply(tmp_path)
    assert file.read_text() == "init(); exempt();\n"
    assert not capsys.readouterr().err

    Edit(file.name, "start();", "begin();", "a run may fail").apply(tmp_path)
    assert "slot.c has changed, so a run may fail" in capsys.readouterr().err


def test_coverage_needs_a_kernel_that_counts(tmp_path):
    GuestOptions(kernel=DEBUG, coverage=tmp_path)
    with pytest.raises(UsageError, match="--coverage needs --kernel debug"):
        GuestOptions(kernel=BACKPORTS, coverage=tmp_path)
    with pytest.raises(UsageError, match=r"lacks CONFIG_GCOV_KERNEL$"):
        GuestOptions(kernel=make_tree(tmp_path, "CONFIG_CC_IS_GCC=y"), coverage=tmp_path)


def test_only_changed_modules_are_taken_again(scratch_build, monkeypatch):
    monkeypatch.setattr(paths, "KERNEL", scratch_build / "kernel")
    tree = make_tree(scratch_build / "linux", WANTED_CONFIG.read_text())
    (tree / "include/config").mkdir(parents=True)
    (tree / "include/config/kernel.release").write_text("6.12.0\n")

    def prepare(*names):
        (tree / "modules.order").write_text("".join(f"{name}.o\n" for name in names))
        kernel._prepare_own(running := Step("test", "preparing"), Kernel(tree), tree)
        stripped = [Path(line.split()[-1]).stem for line in running.log.read_text().splitlines()]
        return stripped, sorted(file.stem for file in Kernel(tree).modules.rglob("*.ko"))

    for name in "abc":
        subprocess.run(["as", "-o", tree / f"{name}.ko", os.devnull], check=True)
    assert prepare(*"abc") == ([*"abc"], [*"abc"])
    os.utime(tree / "b.ko", (1, 1))  # an older file is a change too
    assert prepare(*"ab") == (["b"], [*"ab"])
