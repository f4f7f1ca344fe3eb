# SPDX-License-Identifier: GPL-2.0-or-later
"""Choosing a kernel."""

from pathlib import Path

from qhca_launcher.builder.kernel import BACKPORTS, WANTED_CONFIG, Kernel, missing_options
from qhca_launcher.options.guest_options import kernel_choice


def test_a_folder_named_backports_is_a_tree():
    assert Kernel(kernel_choice("backports")).tree is None
    assert Kernel(kernel_choice("./backports")).tree == Path.cwd() / "backports"


def test_kernels_share_no_folder():
    choices = (None, BACKPORTS, Path("/backports"), Path("/stock"))
    assert len({Kernel(choice).folder for choice in choices}) == len(choices)


def test_missing_options_are_named(tmp_path):
    config = tmp_path / ".config"
    text = WANTED_CONFIG.read_text().replace("CONFIG_MACSEC=y", "CONFIG_MACSEC=m")
    config.write_text(text.replace("CONFIG_EROFS_FS=y", "# CONFIG_EROFS_FS is not set"))
    assert missing_options(config) == ["CONFIG_EROFS_FS"]


def test_debians_kernel_has_every_option_that_we_ask_for():
    [config] = Kernel().packages.glob("usr/src/*/.config")
    assert missing_options(config) == []
