# SPDX-License-Identifier: GPL-2.0-or-later
"""--root: a user's system, made ready for the guests."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..messages import UsageError


@dataclass(frozen=True)
class UserRoot:
    """Its files are in a folder or on an EROFS disk."""

    folder: Path | None = None
    disk: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)  # such as an OCI image's PATH
    start: str | None = None  # the folder that its commands start in


def prepare(choice: str | Path) -> UserRoot:
    """Takes what options/places.py makes of --root."""
    if choice == "host":
        env = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        return UserRoot(folder=Path("/"), env=env, start=os.getcwd())
    if isinstance(choice, Path) and choice.is_dir():
        return UserRoot(folder=choice)
    raise UsageError("--root takes only a folder or host")
