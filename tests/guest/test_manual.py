# SPDX-License-Identifier: GPL-2.0-or-later
"""The manual's commands run, its transcripts are true, and the messages that it quotes exist."""

import re

import pytest

from manual_plan import (
    EXCEPTIONS,
    can_be_walked,
    exception_for,
    is_left_to_its_page,
    walked_steps,
    walks,
)
from manual_support import PAGES, Step, blocks_in, blocks_of
from manual_transcripts import agrees
from manual_walk import walk_through
from qhca_launcher import cli, paths
from qhca_launcher.checks import meson

QUICK_PAGES = ("debugging.md",)
MAX_CELL_WORDS = 20
MAX_CELL_SENTENCES = 2
SOURCES = {
    "The driver": (paths.REPO / "guest-driver/kernel", "*.c"),
    "The provider": (paths.REPO / "guest-driver/provider", "*.c"),
    "libibverbs": (paths.RDMA_CORE / "libibverbs", "*.c"),
    "The launcher": (paths.SCRIPTS / "qhca_launcher", "*.py"),
    "A guest's set-up": (paths.SCRIPTS / "guest/files/usr/lib/qhca", "*"),
}

TRANSCRIPT = """\
[0] 1.5 s  key_out_of_range: QP 0xf3: 4096 bytes at 0x7f8cd3bed010 end 16 bytes past MR 0x95
[0] 1.5 s  req_remote_access_errors: WRITE to QP 0xf3 got NAK 0x62 (vendor_err 137)
rc write: 104 messages, 6815744 bytes verified in 0.08 s: 85.9 MiB/s, 1374 messages/s
packet_seq_err  1
"""


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=[] if page in QUICK_PAGES else pytest.mark.slow) for page in walks()],
)
def test_page(page):
    if any("build/host" in step.words for step in walks()[page]):
        meson.configure()
    walk_through(walks()[page])


def test_every_block_has_a_test():
    blocks = [block for page in PAGES for block in blocks_of(page)]
    assert len(blocks) > 40
    orphans = [
        str(each) for each in blocks if is_left_to_its_page(each) and not can_be_walked(each)
    ]
    assert not orphans, "docs/testing.md says how to give a block a test"


def test_each_exception_has_a_reason_and_a_command():
    assert all(row["why"] for rows in EXCEPTIONS.values() for row in rows)
    used = [exception_for(step) for page in PAGES for step in walked_steps(page)]
    assert [row["is"] for row in EXCEPTIONS["command"] if row not in used] == []
    for row in EXCEPTIONS["command"]:
        if "run" not in row:
            cli.parse(Step(row["is"]).words[1:])


@pytest.mark.parametrize("page", PAGES)
def test_subcommands_and_options_exist(page, capsys):
    """Also those that a sentence only mentions."""
    text = PAGES[page].read_text()
    for subcommand, rest in re.findall(r"\./qhca ([a-z]+)((?:(?! -- )[^`#|&\n])*)", text):
        with pytest.raises(SystemExit, match="0"):
            cli.parse([subcommand, "--help"])
        option = r"(?<![\w=-])--?[a-z][\w-]*"
        assert {*re.findall(option, rest)} <= {*re.findall(option, capsys.readouterr().out)}


def prose_of(file):
    """In a fenced block, `#` starts no heading and `|` no table."""
    return re.sub(r"^```.*?^```$", "", file.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_in(file):
    headings = re.findall(r"^#+ (.*)", prose_of(file), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / name if name else PAGES[page]
        assert target.exists()
        assert not anchor or anchor in anchors_in(target)


def test_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", PAGES["README.md"].read_text(), re.MULTILINE)
    assert sorted([*listed, "README.md"]) == sorted(PAGES)


def is_paragraph(cell):
    """A piece of code counts as one word, and a link as its text."""
    text = re.sub(r"`[^`]*`", "Code", re.sub(r"\]\([^)]*\)", "", cell))
    sentences = re.split(r"(?<=[.?!]) +", text.strip())
    return len(text.split()) > MAX_CELL_WORDS or len(sentences) > MAX_CELL_SENTENCES


@pytest.mark.parametrize("page", PAGES)
def test_no_table_cell_holds_a_paragraph(page):
    rows = re.findall(r"^ *\|.*", prose_of(PAGES[page]), re.MULTILINE)
    cells = [cell for row in rows for cell in re.split(r"(?<!\\)\|", row)]
    paragraphs = [cell for cell in cells if is_paragraph(cell)]
    assert not paragraphs, "\n".join(["make a list or prose of:", *paragraphs])


def test_paragraphs_are_told_from_short_cells():
    assert is_paragraph("word " * (MAX_CELL_WORDS + 1))
    assert is_paragraph("It fails. See `x`. Try [again](a.md).")
    assert not is_paragraph(f"It fails in 6.12. Run `{'word ' * MAX_CELL_WORDS}`.")


def test_quoted_messages_exist():
    page = PAGES["troubleshooting.md"].read_text().partition("## Messages")[2]
    rows = re.findall(r"^\| `(.+?)` \| (.+?) \|", page, re.MULTILINE)
    assert len(rows) > 5
    for message, origin in rows:
        folder, pattern = SOURCES[origin]
        assert any(message in file.read_text() for file in folder.rglob(pattern)), message


def test_no_two_transcripts_have_the_same_rates():
    """A run cannot tell that a rate was copied, since it takes any."""
    text = "".join(page.read_text() for page in PAGES.values())
    rates = re.findall(r"[\d.]+ MiB/s, \d+ messages/s", text)
    assert rates
    assert len(rates) == len(set(rates))


def test_transcript_with_the_count_that_was_asked_for_is_untrue(guests):
    """qhca-verify rounds the count up to whole batches."""
    output = guests.run_all("qhca-verify --count 100")[0].stdout
    shown = "rc write: {} messages, {} bytes verified in 0.08 s: 85.9 MiB/s, 1374 messages/s"
    assert not agrees(shown.format(100, 6553600), output)
    assert agrees(shown.format(104, 6815744), output)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("1.5 s", "11.703 s"),
        ("0xf3", "0xca2b5a"),
        ("0x95", "0x1"),
        ("0x7f8cd3bed010", "0x7fe3a0001010"),
        ("0.08 s: 85.9 MiB/s, 1374", "1.20 s: 5.4 MiB/s, 87"),
        ("err  1", "err      1"),
        ("rc write", "qhca: building the provider\nrc write"),
    ],
)
def test_what_varies_may_differ(old, new):
    assert old in TRANSCRIPT
    assert agrees(TRANSCRIPT, TRANSCRIPT.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("104 messages", "100 messages"),
        ("6815744", "6553600"),
        ("vendor_err 137", "vendor_err 138"),
        ("NAK 0x62", "NAK 0x61"),
        ("16 bytes", "17 bytes"),
        ("err  1", "err  12"),
        ("[0]", "[1]"),
        ("to QP 0xf3", "to QP 0xf4"),
        ("packet_seq_err  1\n", ""),
        ("rc write", "one more line\nrc write"),
    ],
)
def test_nothing_else_may_differ(old, new):
    assert not agrees(TRANSCRIPT, TRANSCRIPT.replace(old, new))


def test_blocks_of_every_form_are_found():
    page = (
        "Text\n\n    ./qhca up\n\n    ./qhca down\n\n"
        "- Item\n\n  ~~~sh\n  ./qhca exec 0 -- sh -c '\n  true'\n  ~~~\n"
        "```console\n$ ./qhca why \\\n  0\nnothing\n```\n"
        "| `./qhca run -- true` |\n"
        "```sh\n./qhca up\nip link add x\n```\n"
        "```json\n{}\n```\n"
    )
    blocks = list(blocks_in("page", page))
    assert [len(block.steps) for block in blocks] == [2, 1, 1, 1, 2, 0]
    assert [bool(can_be_walked(block)) for block in blocks] == [True] * 4 + [False] * 2
    assert blocks[2].steps[0].shown == "nothing\n"


@pytest.mark.parametrize(
    "transcript",
    ["$ false\n$ true", "$ false &\n$ true", "$ false\n$ echo $?\n0", "$ echo 1\n2", "$ echo 1"],
)
def test_walk_notices(transcript):
    [block] = blocks_in("page", f"```console\n{transcript}\n```\n")
    with pytest.raises(AssertionError):
        walk_through(block.steps)
