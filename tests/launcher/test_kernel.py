# SPDX-License-Identifier: GPL-2.0-or-later
"""Choosing a kernel."""

from pathlib import Path

import pytest

from qhca_launcher.builder.kernel import (
    BACKPORTS,
    BOOKWORM,
    MLX5_CONFIG,
    OWN_FILES,
    WANTED_CONFIG,
    Kernel,
    missing_options,
)
from qhca_launcher.messages import UsageError
from qhca_launcher.options.guest_arguments import kernel_choice
from qhca_launcher.options.guest_options import GuestOptions


@pytest.mark.parametrize("name", ["backports", "bookworm"])
def test_a_folder_with_the_name_of_a_debian_kernel_is_a_tree(name):
    assert Kernel(kernel_choice(name)).tree is None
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


def test_own_kernel_needs_the_mlx5_drivers_only_for_that_nic(tmp_path):
    for name in OWN_FILES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / ".config").write_text(MLX5_CONFIG.read_text().replace("INFINIBAND=y", "FPGA=y"))
    assert GuestOptions(kernel=tmp_path).chosen_kernel.tree == tmp_path
    with pytest.raises(UsageError, match=r"lacks CONFIG_MLX5_INFINIBAND$"):
        GuestOptions(kernel=tmp_path, nic=("mlx5",))


def test_kernels_share_no_folder():
    choices = (None, BACKPORTS, BOOKWORM, Path("/backports"), Path("/stock"))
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
