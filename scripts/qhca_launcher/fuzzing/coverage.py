# SPDX-License-Identifier: GPL-2.0-or-later
"""Which lines of the card the corpus reaches."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from .. import paths
from ..builder import host
from ..messages import LauncherError, quote_tail
from ..processes import Word
from . import programs

CARD = paths.REPO / "hw/hca"
NOT_CARD = r"/tests/(fuzz(/[a-z0-9]+)?|lib|qtest|unit)/[^/]*$|include/"
REPORT = programs.FOLDER / "coverage.txt"
FLAGS = "-fprofile-instr-generate -fcoverage-mapping"
# Patterns for the end of a file's path, at any depth. A * also matches slashes.
KEY_CHECK = ("memory/key.c", "span.c", "mpt.c", "buffers.c")
PARSING = ("wire/frame.c", "wire/parse.c", "wire/opcode.c")
GROUPS = {
    "native": {
        "doorbells": ("uar.c", "ring.c", "verbs/work.c"),
        "WQEs": ("wqe.c", "sq.c", "rq.c", "remap.c"),
        "key check": KEY_CHECK,
        "packet parsing": (*PARSING, "port/macsec.c"),
        "the native face": ("face/native/*",),
    },
    "mlx5": {
        "doorbells": ("uar.c", "mlx5/ring.c", "verbs/work.c"),
        "WQEs": ("*wqe.c", "sq.c", "rq.c"),
        "UMR": ("umr.c", "change.c", "indirect.c", "remap.c"),
        "key check": KEY_CHECK,
        "mailboxes": ("cmd/queue.c", "cmd/mailbox.c"),
        "Ethernet and flows": ("mlx5/eth/*", "hca/ethernet/*"),
        "packet parsing": PARSING,
        "the mlx5 face": ("face/mlx5/*",),
    },
}

Lines = tuple[int, int]  # reached, all


def _tool(*command: Word) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise LauncherError(f"{command[0]} failed:\n{quote_tail(done.stderr, 10)}")
    return done.stdout


def _profile(built: programs.Programs, targets: Sequence[str], corpus: Path, scratch: Path) -> Path:
    for target in targets:
        folders = [built.write_seeds(target, scratch / "seeds")]
        folders += [corpus.resolve() / target] if (corpus / target).is_dir() else []
        passed, output = built.run(
            target, "-runs=0", *folders, LLVM_PROFILE_FILE=str(scratch / f"{target}.profraw")
        )
        if not passed:
            raise LauncherError(f"the corpus of {target} fails: {programs.verdict_in(output)}", 1)
    merged = scratch / "all.profdata"
    _tool("llvm-profdata", "merge", "--sparse", "-o", merged, *scratch.glob("*.profraw"))
    return merged


def measure(targets: Sequence[str], corpus: Path) -> dict[str, Lines]:
    """Runs the seeds and the corpus. Also writes the source with its counts to REPORT."""
    host.install(["llvm"])
    built = programs.build(
        "coverage",
        programs.DEFAULT_TOOLS
        | {"CFLAGS": f"{FLAGS} -fsanitize=fuzzer-no-link", "CXXFLAGS": FLAGS},
    )
    with tempfile.TemporaryDirectory(prefix="qhca-fuzz-") as scratch:
        profile = f"--instr-profile={_profile(built, targets, corpus, Path(scratch))}"
        arguments: list[Word] = [profile, f"--ignore-filename-regex={NOT_CARD}"]
        arguments.append(built.path(targets[0]))
        REPORT.write_text(_tool("llvm-cov", "show", *arguments))
        summary = json.loads(_tool("llvm-cov", "export", "--summary-only", *arguments))
    return {
        str(Path(file["filename"]).resolve().relative_to(CARD)): (lines["covered"], lines["count"])
        for file in summary["data"][0]["files"]
        if (lines := file["summary"]["lines"])["count"]
    }


def _row(name: str, parts: Sequence[Lines], width: int) -> str:
    reached, lines = map(sum, zip(*parts, strict=True))
    return f"{name:{width}} {reached:7} {lines:7} {100 * reached / lines:6.1f}%"


def _matching(files: dict[str, Lines], patterns: Sequence[str]) -> list[Lines]:
    found = []
    for pattern in patterns:
        matches = [lines for name, lines in files.items() if fnmatch(name, f"*/{pattern}")]
        if not matches:
            raise LauncherError(f"the coverage table names {pattern}, but the card has none")
        found += matches
    return found


def table(files: dict[str, Lines], face: str) -> str:
    """The files of the engine and of this face."""
    files = {
        f"hw/hca/{name}": lines
        for name, lines in sorted(files.items())
        if not name.startswith("face/") or name.startswith(f"face/{face}/")
    }
    width = max(32, *map(len, files))
    rows = [f"{'file':{width}} {'reached':>7} {'lines':>7}"]
    rows += [_row(name, [lines], width) for name, lines in files.items()]
    rows.append("")
    for group, names in GROUPS[face].items():
        rows.append(_row(group, _matching(files, names), width))
    return "\n".join([*rows, _row("the engine and the face", list(files.values()), width)])
