# SPDX-License-Identifier: GPL-2.0-or-later
"""Reading a guest's console for signs of trouble."""

import re

# A BIOS, GRUB and systemd clear the screen, move the cursor and ask the terminal questions.
TERMINAL_CODES = re.compile(
    r"\x1b(\[[0-?]*[ -/]*[@-~]|[]P][^\a\x1b\n]*\a?|[ -/]*[0-~])|[\0-\x08\x0b-\x1f\x7f-\x9f]"
)

BIOS_BANNER = "SeaBIOS (version"
# What an image prints when its boot has stopped for good, and the cause. The first match counts.
DEAD_ENDS = {
    r"No bootable device|not a bootable disk|Missing operating system": "it has no boot loader",
    r"grub rescue>": "GRUB did not find its own files, and stopped at its rescue prompt",
    r"^ *grub>": "GRUB did not find its menu, and stopped at its prompt",
    r"you need to load the kernel first|Failed to boot both default and fallback entries": (
        "GRUB could not load the kernel"
    ),
    r"CPU does not support (x86-64-v\d)": r"it needs a CPU of level \1: choose one with --cpu",
    r"Kernel panic - not syncing: (.*)\n": r"its kernel panicked: \1",
    r"^\(initramfs\)|Gave up waiting for root|dracut-initqueue.*Could not boot": (
        "its initramfs did not find the root file system on a virtio disk"
    ),
    r"You are in emergency mode|Entering emergency mode": "it stopped in emergency mode",
}
LOGIN_PROMPT = re.compile(r"^\S+ login: ", re.MULTILINE)
# scripts/guest/files/usr/lib/qhca/image-start prints this.
AGENT_STARTING = "qhca: starting the agent"


def as_text(console: str) -> str:
    """Without the codes that would act on the user's terminal."""
    return TERMINAL_CODES.sub("", console)


def last_boot(console: str) -> str:
    return console.rpartition(BIOS_BANNER)[2]


def dead_end_in(boot: str) -> str | None:
    """Why an image will never finish this boot, if its console tells."""
    for sign, cause in DEAD_ENDS.items():
        if found := re.search(sign, boot, re.MULTILINE):
            return found.expand(cause)
    return None


def why_no_agent(boot: str) -> str | None:
    """For an image that offers a login, which comes only after cloud-init has had its turn."""
    if AGENT_STARTING in boot or not LOGIN_PROMPT.search(boot):
        return None
    if "Cloud-init v." in boot:
        return "its cloud-init did not take qhca's settings from the NoCloud source"
    return "it has no cloud-init, or has it disabled, and qhca sets a guest up through that"
