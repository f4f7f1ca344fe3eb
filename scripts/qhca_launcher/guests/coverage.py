# SPDX-License-Identifier: GPL-2.0-or-later
"""--coverage: taking the guests' counts before they stop, and saving the report."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from ..builder import driver
from ..builder.kernel import Kernel
from ..lab import gcov
from ..messages import LauncherError, say
from .artifacts import create, pinned_folder
from .guest import Guest


def _write(folder: Path, files: dict[str, str]) -> None:
    with pinned_folder(folder) as pinned:
        for name, text in files.items():
            (pinned / name).unlink(missing_ok=True)
            create(pinned / name, text)


def save(guests: Sequence[Guest], kernel: Kernel, folder: Path) -> None:
    """Writes the files even without counts, or an earlier run's could be taken for this one's."""
    assert kernel.tree
    counts: gcov.Counts = defaultdict(Counter)
    for guest in guests:
        try:
            if not guest.can_answer:
                raise LauncherError("it does not run")
            gcov.add(counts, gcov.fetch(guest.agent), kernel.tree, driver.module_out(kernel))
        except (LauncherError, OSError) as error:
            say(f"guest {guest.rank} is left out of the coverage: {error}")
    try:
        _write(folder, gcov.files_for(counts, kernel.tree))
    except OSError as error:
        say(f"cannot save the coverage in {folder}: {error.strerror or error}")
        return
    if counts:
        reached = sum(len(+lines) for lines in counts.values())
        total = sum(map(len, counts.values()))
        say(f"{reached} of the drivers' {total} lines have run; see {folder / 'summary.txt'}")
    else:
        say("--coverage found no counts; a driver's Makefile needs `GCOV_PROFILE := y`")
