# SPDX-License-Identifier: GPL-2.0-or-later
"""Container images for --root: skopeo fetches them, and umoci merges their layers."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ..messages import if_slow, say
from ..processes import Word
from . import namespaces, root_tar, root_tools
from .root_cache import Settings
from .root_tools import RootError, run

ANSWER_SECONDS = 30
# As Docker does, we take plain HTTP from a registry on this host.
ON_LOOPBACK = re.compile(r"docker://(localhost|127(\.\d+){3})(:\d+)?/")
DIGEST = re.compile(r"[a-z0-9]+:[0-9a-f]{32,128}")
MAX_MANIFEST_BYTES = 16 << 20
ARCHITECTURES = ("amd64", "386")
SKOPEO = ("skopeo", "--override-os=linux", "--override-arch=amd64")
UNREADABLE = "could not be read as an image"


@dataclass(frozen=True)
class Source:
    name: str  # as skopeo takes it
    folder: Path | None = None  # where skopeo runs, since its names cannot quote a colon


@dataclass(frozen=True)
class Image:
    layers: tuple[str, ...]  # the digests of their contents, which umoci checks
    settings: Settings


def is_layout(folder: Path) -> bool:
    return all(os.path.isfile(folder / name) for name in ("oci-layout", "index.json"))


def layout(folder: Path, reference: str = "") -> Source:
    return Source(f"oci:.:{reference}".rstrip(":"), folder)


def in_archive(archive: root_tar.Archive, reference: str, work: Path) -> Source | None:
    """The archive's image; None if it is a plain tar file."""
    # Docker also writes an OCI index, but leaves out some of the images that it lists.
    if archive.has("manifest.json") and b'"Config"' in archive.start_of("manifest.json"):
        with (work / "saved.tar").open("wb") as copy:
            archive.write(copy)
        return Source(f"docker-archive:saved.tar:{reference}".rstrip(":"), work)
    if archive.has("oci-layout") and archive.has("index.json"):
        archive.extract_files(work / "given")
        return layout(work / "given", reference)
    return None


def _image_of(config: bytes) -> Image:
    try:
        image = json.loads(config)
        system, architecture = image.get("os") or "linux", image.get("architecture") or "amd64"
        layers = tuple(image["rootfs"].get("diff_ids") or ())
        wishes = image.get("config") or {}
        pairs = [setting.partition("=") for setting in wishes.get("Env") or ()]
        start = wishes.get("WorkingDir") and os.path.join("/", wishes["WorkingDir"])
    except (ValueError, LookupError, TypeError, AttributeError):
        raise RootError(f"{UNREADABLE}: its configuration is damaged") from None
    if system != "linux" or architecture not in ARCHITECTURES:
        platform = f"{system}/{architecture}"[:60]
        raise RootError(f"is an image for {platform!r}, and the guests are 'linux/amd64'")
    if not layers:
        raise RootError("has no files in it")
    env = {name: value for name, has_value, value in pairs if name and has_value}
    if any("\0" in text for text in (*env, *env.values(), start or "")):
        raise RootError(f"{UNREADABLE}: its Env or WorkingDir has a zero byte")
    return Image(layers, Settings(env, start or None))


def _local_layout(source: Source) -> Path | None:
    transport, _, rest = source.name.partition(":")
    return (source.folder or Path.cwd()) / rest.partition(":")[0] if transport == "oci" else None


def _check_is_whole(source: Source) -> None:
    """skopeo would fetch any URL that the index or a manifest of a local image names."""
    folder = _local_layout(source)
    if not folder:
        return
    files, blobs = [folder / "index.json"], folder / "blobs"

    def look_at(pairs: list[tuple[str, object]]) -> None:
        for key, value in pairs:  # Go, unlike JSON, takes a key in any case
            if key.casefold() == "urls" and value:
                raise RootError("names a part of itself by a URL, which is not fetched")
            if key.casefold() == "digest" and isinstance(value, str) and DIGEST.fullmatch(value):
                files.append(blobs.joinpath(*value.split(":")))

    seen = set()
    while files:
        file = files.pop()
        if file not in seen and file.is_file():
            seen.add(file)
            with file.open("rb") as content:
                text = content.read(MAX_MANIFEST_BYTES).decode(errors="replace")
            if text.lstrip().startswith("{"):  # and so no layer
                try:
                    json.loads(text, object_pairs_hook=look_at)
                except (ValueError, RecursionError):
                    raise RootError(f"{UNREADABLE}: its {file.name[:12]} is damaged") from None


def _trust(source: Source, option: str) -> list[str]:
    return [f"{option}=false"] if ON_LOOPBACK.match(source.name) else []


def inspect(source: Source) -> Image:
    """Fetches no layer from a registry."""
    root_tools.need("skopeo", "umoci")
    _check_is_whole(source)
    # A daemon must first export the whole image.
    limit = [f"--command-timeout={ANSWER_SECONDS}s"] if source.name.startswith("docker://") else []
    command = [*SKOPEO, *limit, "inspect", "--config", *_trust(source, "--tls-verify"), source.name]
    with if_slow(f"still waiting for {source.name}"):
        return _image_of(run(command, UNREADABLE, source.folder))


def _copy(source: Source, work: Path) -> None:
    """To the layout `image`, with layers in gzip: Debian's umoci cannot read zstd."""
    copy: list[Word] = [*SKOPEO, f"--tmpdir={work}", "copy", "--quiet", "--remove-signatures"]
    copy += ["--dest-compress-format=gzip", "--dest-compress-level=1"]
    name = source.name
    if folder := _local_layout(source):
        (work / "source").symlink_to(folder)
        reference = name.removeprefix("oci:").partition(":")[2]
        name = f"oci:source:{reference}".rstrip(":")
    patience = ANSWER_SECONDS if name.startswith("docker://") else None
    trust = _trust(source, "--src-tls-verify")
    run([*copy, *trust, name, "oci:image:given"], UNREADABLE, work, patience)


def _with_all_rights() -> list[str]:
    """An ordinary user can give an attribute to a read-only file only in a user namespace."""
    if os.geteuid() == 0:
        return []
    trial = subprocess.run([*namespaces.UNSHARE, "true"], capture_output=True, check=False)
    if trial.returncode:
        say("warning: without a user namespace, root will own all the image's read-only files")
    return [] if trial.returncode else list(namespaces.UNSHARE)


def _merge(work: Path) -> Path:
    """Returns one tar file. In between, umoci keeps each file's owner in an attribute."""
    try:
        os.setxattr(work, "user.qhca", b"")
    except OSError:
        say(f"warning: {work.parent} keeps no extended attributes, so root will own all files")
    umoci = [*_with_all_rights(), "umoci", "--log=error"]
    for words in (
        ["raw", "unpack", "--rootless", "--image=image:given", "files"],
        ["init", "--layout=merged"],
        ["new", "--image=merged:all"],
        ["insert", "--rootless", "--image=merged:all", "files", "/"],
    ):
        run([*umoci, *words], "has layers that could not be unpacked", work)
    manifest = json.loads(run([*SKOPEO, "inspect", "--raw", "oci:merged:all"], UNREADABLE, work))
    return work.joinpath("merged/blobs", *manifest["layers"][0]["digest"].split(":"))


def flatten(source: Source, work: Path, disk: Path) -> Image:
    root_tools.need("skopeo", "umoci")
    _check_is_whole(source)
    _copy(source, work)
    image = inspect(layout(work / "image"))
    with root_tar.opened(_merge(work), work, is_ours=True) as archive:
        archive.pack(work, disk)
    return image
