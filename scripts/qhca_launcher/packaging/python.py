# SPDX-License-Identifier: GPL-2.0-or-later
"""The Python package qhca, as installations have it. This is also pip's build backend.

pip gets the package and the source, and nothing that is built: scripts/qhca/_home.py says how
the package finds the rest. setuptools would need the network, and would write into build/.
"""

import base64
import hashlib
import io
import json
import os
import tarfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

from qhca import _home, _source

from .. import VERSION, paths
from . import files

PACKAGE = paths.SCRIPTS / "qhca"
NAME = f"qhca-{VERSION}"
DIST_INFO = f"{NAME}.dist-info"
WHEEL = "Wheel-Version: 1.0\nGenerator: qhca\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
WHOLE_SOURCE = (
    *_source.BUILT_FROM,
    *("LICENSE", "LICENSE.BSD", "README.md", "action.yml", "configure", "pyproject.toml"),
    *(".clang-format", ".clang-tidy", "docs", "examples", "tests"),
)
# An editable installation has a copy of the package here, after the checkout on Python's path.
# If the checkout moves, that copy says so, and pytest still finds the plugin.
SPARE = "qhca-spare"

# Contents by name, below the folder that is on Python's path.
Files = dict[str, bytes]


def package(origin: Mapping[str, object]) -> Files:
    own = {str(file.relative_to(paths.SCRIPTS)): file.read_bytes() for file in files.below(PACKAGE)}
    return own | {f"{PACKAGE.name}/{_home.ORIGIN}": json.dumps(origin).encode()}


def metadata() -> Files:
    names = ("METADATA", "entry_points.txt")
    return {f"{DIST_INFO}/{name}": files.template(f"python/{name}").encode() for name in names}


def _source_archive() -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=3) as tar:

        def add(name: Path, content: bytes, status: os.stat_result) -> None:
            entry = tarfile.TarInfo(f"{NAME}/{name}")
            entry.size, entry.mtime = len(content), int(status.st_mtime)
            entry.mode = 0o755 if status.st_mode & 0o100 else 0o644
            tar.addfile(entry, io.BytesIO(content))

        for name in _source.files_of(paths.REPO, WHOLE_SOURCE):
            add(name, (paths.REPO / name).read_bytes(), (paths.REPO / name).stat())
        add(Path("PKG-INFO"), metadata()[f"{DIST_INFO}/METADATA"], (paths.REPO / "VERSION").stat())
    return archive.getvalue()


def _record(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(content)}\n"


def _write_wheel(folder: str, contents: Files) -> str:
    contents = contents | metadata() | {f"{DIST_INFO}/WHEEL": WHEEL.encode()}
    record = "".join(_record(*item) for item in contents.items()) + f"{DIST_INFO}/RECORD,,\n"
    file_name = f"{NAME}-py3-none-any.whl"
    with zipfile.ZipFile(Path(folder, file_name), "w") as wheel:
        for name, content in (contents | {f"{DIST_INFO}/RECORD": record.encode()}).items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return file_name


# PEP 517 and PEP 660 give the names and the arguments of these three.


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    origin = {
        "home": str(paths.REPO),
        "owner": paths.REPO.stat().st_uid,
        "digest": _source.digest_of(paths.REPO),
    }
    source = {f"{PACKAGE.name}/{_home.SOURCE}": _source_archive()}
    return _write_wheel(wheel_directory, package(origin) | source)


def build_editable(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    spare = {f"{SPARE}/{name}": data for name, data in package({"home": str(paths.REPO)}).items()}
    path = bytes(paths.SCRIPTS) + f"\n{SPARE}\n".encode()
    return _write_wheel(wheel_directory, spare | {"qhca.pth": path})


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    Path(sdist_directory, f"{NAME}.tar.gz").write_bytes(_source_archive())
    return f"{NAME}.tar.gz"
