# SPDX-License-Identifier: GPL-2.0-or-later
"""Making a finding's input small, saving it, and showing it as steps."""

import hashlib
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from .programs import HEADER_BYTES, STEP_BYTES, Programs, target_of, verdict_in

MINIMISE_SECONDS = 30
ENGINE_CHATTER = re.compile(
    r"^(INFO: |stat::|Running: |Executed |\*\*\*|.*: Running \d+ inputs).*\n", re.M
)
NUMBER = re.compile(r"0x[0-9a-f]+|\d+")


def replay(programs: Programs, file: Path) -> tuple[bool, str]:
    """Whether the input passes, and its steps with what the cards did."""
    once = "-detect_leaks=0"  # or libFuzzer runs it twice; leaks are still reported at exit
    passed, output = programs.run(target_of(file), once, file.resolve(), QHCA_FUZZ_NARRATE="1")
    return passed, ENGINE_CHATTER.sub("", output)


def _smaller(data: bytes, fails: Callable[[bytes], bool]) -> Iterator[bytes]:
    """Drops each step, then zeroes each byte (the default choice), if the input still fails."""
    for at in reversed(range(HEADER_BYTES, len(data), STEP_BYTES)):
        if fails(trial := data[:at] + data[at + STEP_BYTES :]):
            data = trial
        yield data
    for at in range(HEADER_BYTES, len(data)):
        if data[at] and fails(trial := data[:at] + b"\0" + data[at + 1 :]):
            data = trial
        yield data


def minimise(programs: Programs, target: str, data: bytes) -> bytes:
    """A smaller input that fails in the same way, or else the same one."""
    deadline = time.monotonic() + MINIMISE_SECONDS
    with tempfile.NamedTemporaryFile(prefix="qhca-fuzz-") as file:

        def failure(trial: bytes) -> str | None:
            Path(file.name).write_bytes(trial)
            passed, output = programs.run(target, file.name)
            return None if passed else NUMBER.sub("N", verdict_in(output))

        wanted = failure(data)
        previous = None
        while wanted and data != previous:
            previous = data
            for smaller in _smaller(previous, lambda trial: failure(trial) == wanted):
                data = smaller
                if time.monotonic() > deadline:
                    return data
    return data


def save(folder: Path, target: str, data: bytes) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"{target}-{hashlib.sha256(data).hexdigest()[:12]}"
    file.write_bytes(data)
    return file
