# SPDX-License-Identifier: GPL-2.0-or-later
"""The guests that one test takes from a pool, and the settings that choose their options."""

import contextlib
import hashlib
import re
import shlex
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from qhca_launcher.messages import UsageError

from .errors import PublicErrors
from .guests import Guests
from .options import Layer, Options, combine, from_keywords, from_words
from .pool import Pool

if TYPE_CHECKING:
    import pytest

MAX_FOLDER_NAME = 100


def _read(origin: str, get_words: Callable[[], list[str]], folder: Path) -> Layer:
    try:
        with contextlib.chdir(folder):
            return from_words(get_words())
    except (ValueError, UsageError) as error:
        raise UsageError(f"{origin}: {error}") from None


def _folder_name(test_id: str) -> str:
    """Readable, and different for each test."""
    words = re.sub(r"[^\w.-]+", "-", test_id, flags=re.ASCII)[-MAX_FOLDER_NAME:].strip("-.")
    return f"{words}-{hashlib.sha256(test_id.encode(errors='replace')).hexdigest()[:6]}"


class Lease:
    def __init__(self, pool: Pool, test: "pytest.Item") -> None:
        self._pool = pool
        self._test = test
        self._taken: list[Guests] = []

    def _layers(self) -> Iterator[Layer]:
        """The weakest first."""
        config = self._test.config
        started_in = config.invocation_params.dir
        beside_settings = config.inipath.parent if config.inipath else started_in
        yield _read("qhca_options", partial(config.getini, "qhca_options"), beside_settings)
        for text in config.getoption("qhca_options"):
            yield _read("--qhca-options", partial(shlex.split, text), started_in)
        if folder := config.getoption("qhca_artifacts"):
            name = _folder_name(self._test.nodeid)
            name += f"-{len(self._taken) + 1}" if self._taken else ""
            yield from_keywords({"artifacts": started_in / folder / name})
        # listchain() goes from the outermost node inwards in every version of pytest.
        for marker in (each for node in self._test.listchain() for each in node.own_markers):
            if marker.name == "qhca":
                if marker.args:
                    raise UsageError("the marker qhca takes only keywords, such as nic='mlx5'")
                yield from_keywords(marker.kwargs)

    def boot(self, *, reuse: bool | None = None, **options: Unpack[Options]) -> Guests:
        __tracebackhide__ = True
        if reuse is None:
            reuse = self._test.config.getini("qhca_reuse")
        with PublicErrors():
            chosen = combine([*self._layers(), from_keywords(options)])
            # These are saved when the guests are shut down.
            saves_files = bool(chosen.artifacts or chosen.coverage)
            guests = self._pool.take(chosen, fresh=not reuse or saves_files)
        self._taken.append(guests)
        return guests

    def end(self) -> list[str]:
        """Gives the guests back, and returns the signs of a crash or a kernel's warning."""
        troubles: list[str] = []
        with contextlib.ExitStack() as stack:
            for guests in self._taken:
                stack.callback(lambda each: troubles.extend(self._pool.give_back(each)), guests)
            for guests in self._taken:
                troubles += guests._end_test()
        return troubles
