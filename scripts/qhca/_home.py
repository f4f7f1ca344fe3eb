# SPDX-License-Identifier: GPL-2.0-or-later
"""Finding the checkout or the installation that has the launcher, QEMU and the guests.

An installed copy of this package has a file origin.json, with these keys:

home    That folder; relative to this package, if the two are installed together.
digest  After a plain `pip install`: the digest of the checkout's source at that time.
        A copy of that source is then in source.tar.gz.
owner   With digest: the user who owned the checkout.
"""

import importlib.util
import json
import os
import sys
import tarfile
import tempfile
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path

from ._errors import Error
from ._source import digest_of

HERE = Path(__file__).resolve().parent
ORIGIN = "origin.json"
SOURCE = "source.tar.gz"
LAUNCHER = "qhca_launcher"


def _is_as_installed(checkout: Path, owner: int, digest: str) -> bool:
    """The launcher builds there, and runs what it finds: pip's checkout may have been in /tmp."""
    with suppress(OSError):
        is_usable = checkout.stat().st_uid == owner and os.access(checkout, os.W_OK)
        return is_usable and digest_of(checkout) == digest
    return False


def _unpack(copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=copy.parent) as scratch:
        with tarfile.open(HERE / SOURCE) as archive:
            # Later Pythons warn unless they are given a filter.
            vars(archive)["extraction_filter"] = lambda entry, _folder: entry
            archive.extractall(scratch)
        [top] = Path(scratch).iterdir()
        try:
            top.rename(copy)
        except OSError:
            if not copy.exists():  # else another process was faster
                raise


def _own_copy(checkout: Path, digest: str) -> Path:
    """The source as pip installed it, unpacked in the user's cache."""
    base = os.environ.get("XDG_CACHE_HOME", "")
    cache = base if os.path.isabs(base) else os.path.expanduser("~/.cache")
    copy = Path(cache, "qhca", f"source-{digest[:12]}")
    if not copy.exists():
        try:
            _unpack(copy)
        except OSError as error:
            raise Error(f"cannot unpack qhca's source in {copy}: {error.strerror}") from None
        print(
            f"qhca: {checkout}, which pip installed, has changed, is gone or is read-only: "
            f"QEMU and the guests will be built in {copy}",
            file=sys.stderr,
        )
    return copy


def find() -> Path:
    if not (HERE / ORIGIN).exists():
        return HERE.parents[1]
    origin = json.loads((HERE / ORIGIN).read_text())
    home = Path(HERE, origin["home"]).resolve()
    if "digest" in origin and not _is_as_installed(home, origin["owner"], origin["digest"]):
        return _own_copy(home, origin["digest"])
    if not os.path.isdir(home / "scripts" / LAUNCHER):
        raise Error(f"this package needs {home}, which has moved or is gone: install qhca again")
    return home


def load_launcher() -> None:
    """Imports the launcher, and leaves the user's sys.path as it is."""
    if sys.version_info < (3, 11):  # noqa: UP036 (PYTHONPATH gives any Python this package)
        raise Error("Python 3.11 or later is needed")
    if LAUNCHER not in sys.modules:
        spec = PathFinder.find_spec(LAUNCHER, [str(find() / "scripts")])
        assert spec and spec.loader
        sys.modules[LAUNCHER] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[LAUNCHER])
