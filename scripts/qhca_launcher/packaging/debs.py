# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian packages, as packaging/control describes them."""

import email.utils
import gzip
import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from .. import VERSION, paths
from ..builder import host as host_packages
from ..builder.steps import Step, step
from . import files, guest, host

TOOLS = ("binutils", "dpkg-dev")
MAINTAINER_SCRIPTS = ("postinst", "prerm")


def _start_source_package(folder: Path) -> None:
    """dpkg-dev's tools expect these files."""
    name = os.environ.get("DEBFULLNAME", "qhca package")
    maintainer = f"{name} <{os.environ.get('DEBEMAIL', 'root@localhost')}>"
    control = files.template("control").replace("@MAINTAINER@", maintainer)
    files.write(folder / "debian/control", control)
    files.write(
        folder / "debian/changelog",
        f"qhca ({VERSION}) unstable; urgency=medium\n\n  * Built by `qhca package`.\n\n"
        f" -- {maintainer}  {email.utils.formatdate()}\n",
    )


def _compress(file: Path) -> None:
    files.write(file.with_name(f"{file.name}.gz"), gzip.compress(file.read_bytes(), mtime=0))
    file.unlink()


def _follow_policy(root: Path, name: str, changelog: Path) -> None:
    documents = root / "usr/share/doc" / name
    files.copy(files.TEMPLATES / "copyright", documents / "copyright")
    files.copy(changelog, documents / "changelog")
    for file in [documents / "changelog", *root.glob("usr/share/man/*/*")]:
        _compress(file)
    for folder in root.glob("usr/share/zsh/site-functions"):
        folder.rename(folder.with_name("vendor-completions"))
    # Another Python on the user's PATH may be too old.
    for script in root.glob(f"usr/{host.HOME}/qhca"):
        script.write_text(f"#!{paths.SYSTEM_PYTHON}\n" + script.read_text().partition("\n")[2])


def _add_control_files(root: Path, name: str) -> None:
    sums = []
    for file in files.below(root / "usr"):
        if not file.is_symlink():
            with file.open("rb") as content:
                digest = hashlib.file_digest(content, "md5").hexdigest()
            sums.append(f"{digest}  {file.relative_to(root)}\n")
    files.write(root / "DEBIAN/md5sums", "".join(sums))
    if settings := files.below(root / "etc"):
        listing = "".join(f"/{file.relative_to(root)}\n" for file in settings)
        files.write(root / "DEBIAN/conffiles", listing)
    for script in MAINTAINER_SCRIPTS:
        if (files.TEMPLATES / f"{name}-{script}.sh").exists():
            text = files.template(f"{name}-{script}.sh")
            files.write(root / "DEBIAN" / script, text, executable=True)


def _provider_libc() -> str:
    """The oldest glibc with the provider's symbols. dpkg-shlibdeps would need libibverbs."""
    headers = subprocess.check_output(["objdump", "-p", *files.below(guest.PROVIDER)], text=True)
    return f"2.{max(map(int, re.findall(r'GLIBC_2[.]([0-9]+)', headers)))}"


def _build_one(running: Step, work: Path, name: str, add: host.Part, output: Path) -> None:
    root = work / "debian" / name
    add(running, files.make_folder(root / "usr"))
    _follow_policy(root, name, work / "debian/changelog")
    _add_control_files(root, name)
    variables = f"-Tdebian/{name}.substvars"
    if programs := files.below(root / "usr" / host.PROGRAMS):
        running.run(["dpkg-shlibdeps", variables, *programs], cwd=work)
    generate = ["dpkg-gencontrol", f"-p{name}", f"-Pdebian/{name}", variables]
    running.run([*generate, f"-Vprovider:Libc={_provider_libc()}"], cwd=work)
    running.run(["dpkg-deb", "--root-owner-group", "-Zzstd", "-z6", "--build", root, output])


def _file_name(name: str) -> str:
    stanza = files.template("control").partition(f"Package: {name}\n")[2]
    architecture = stanza.partition("Architecture: ")[2].split()[0]
    return f"{name}_{VERSION}_{architecture}.deb"


def _build(side: str, parts: Mapping[str, host.Part], inputs: list[Path]) -> list[Path]:
    output = files.OUTPUT / side
    debs = {name: output / _file_name(name) for name in parts}

    def action(running: Step) -> None:
        work = files.empty_folder(files.WORK / side)
        _start_source_package(work)
        files.empty_folder(output)
        for name, add in parts.items():
            _build_one(running, work, name, add, debs[name])
        shutil.rmtree(work)

    host_packages.install(TOOLS)
    maintainer = [os.environ.get(name) for name in ("DEBFULLNAME", "DEBEMAIL")]
    step(
        f"package-{side}",
        f"making the {side}'s packages",
        action,
        inputs=[VERSION, maintainer, *inputs],
        outputs=list(debs.values()),
    )
    return list(debs.values())


def for_host() -> list[Path]:
    return _build("host", *host.parts_and_inputs())


def for_guest() -> list[Path]:
    return _build("guest", guest.PARTS, guest.inputs())
