# SPDX-License-Identifier: GPL-2.0-or-later
"""Making tar files and container images, and a registry on loopback that serves them."""

import gzip
import hashlib
import io
import json
import subprocess
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from qhca_launcher import paths

OCI = "application/vnd.oci.image"
COMPRESS = {
    "": lambda data: data,
    "+gzip": lambda data: gzip.compress(data, 1, mtime=0),
    "+zstd": lambda data: subprocess.check_output(["zstd"], input=data),
}


def entry(name, content=b"", **fields):
    """A file, unless `type` says otherwise. The fields are those of a TarInfo."""
    info = tarfile.TarInfo(name)
    info.size = len(content)
    for field, value in fields.items():
        setattr(info, field, value)
    return info, content


def folder(name, mode=0o755, **fields):
    return entry(name, type=tarfile.DIRTYPE, mode=mode, **fields)


def symlink(name, target):
    return entry(name, type=tarfile.SYMTYPE, linkname=str(target))


def hard_link(name, target):
    return entry(name, type=tarfile.LNKTYPE, linkname=str(target))


def tar_of(entries, style=tarfile.PAX_FORMAT):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w", format=style) as tar:
        for info, content in entries:
            tar.addfile(info, io.BytesIO(content))
    return output.getvalue()


def busybox(*commands):
    """The entries of a system that has a shell and these commands."""
    program = (paths.GUEST_ROOT / "usr/bin/busybox").read_bytes()
    links = [symlink(f"bin/{name}", "busybox") for name in ("sh", *commands)]
    return [folder("bin"), entry("bin/busybox", program, mode=0o755), *links]


def digest_of(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


class Image:
    """layers are tar files, the lowest first. settings are such as Env and WorkingDir.

    With claims, the configuration names those layers in place of the real ones.
    """

    def __init__(self, *layers, architecture="amd64", compression="+gzip", claims=None, **settings):
        self.layers = layers
        self.blobs = {}
        files = {"type": "layers", "diff_ids": list(map(digest_of, claims or layers))}
        config = {"architecture": architecture, "os": "linux", "config": settings, "rootfs": files}
        self.config = json.dumps(config).encode()
        kind = f"layer.v1.tar{compression}"
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{OCI}.manifest.v1+json",
            "config": self._add("config.v1+json", self.config),
            "layers": [self._add(kind, COMPRESS[compression](layer)) for layer in layers],
        }
        self.manifest = json.dumps(manifest).encode()
        self.descriptor = self._add("manifest.v1+json", self.manifest)

    def _add(self, kind, data):
        self.blobs[digest_of(data)] = data
        return {"mediaType": f"{OCI}.{kind}", "digest": digest_of(data), "size": len(data)}

    def layout_files(self, tag="latest"):
        named = self.descriptor | {"annotations": {"org.opencontainers.image.ref.name": tag}}
        return {
            "oci-layout": b'{"imageLayoutVersion": "1.0.0"}',
            "index.json": json.dumps({"schemaVersion": 2, "manifests": [named]}).encode(),
            **{f"blobs/{name.replace(':', '/')}": data for name, data in self.blobs.items()},
        }

    def write_layout(self, target):
        for name, data in self.layout_files().items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_bytes(data)
        return target

    def oci_archive(self, prefix=""):
        return tar_of(entry(prefix + name, data) for name, data in self.layout_files().items())

    def docker_archive(self):
        """As `docker save` writes it."""
        layers = {f"{number}/layer.tar": layer for number, layer in enumerate(self.layers)}
        manifest = [{"Config": "config.json", "RepoTags": ["app:latest"], "Layers": list(layers)}]
        files = {"manifest.json": json.dumps(manifest).encode(), "config.json": self.config}
        return tar_of(entry(name, data) for name, data in (files | layers).items())


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        # Any first byte but that of GET starts TLS, which gets the answer of a plain server.
        if self.rfile.peek(1)[:1] == b"G":
            super().handle()
        else:
            self.wfile.write(b"HTTP/1.0 400 Bad Request\r\n\r\n")

    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        *_, kind, name = self.path.split("/")
        blobs = {key: data for each in server.tags.values() for key, data in each.blobs.items()}
        tagged = {tag: image.manifest for tag, image in server.tags.items()}
        body = b"{}" if kind == "v2" else (blobs | tagged).get(name)
        if name in server.stalled:
            server.closing.wait()
            return
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Type", f"{OCI}.manifest.v1+json")
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


@contextmanager
def registry():
    """Serves the images in its `tags` as its `name`, and never answers for those in `stalled`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.tags, server.stalled, server.requests = {}, set(), []
        server.closing = threading.Event()
        server.name = f"docker://127.0.0.1:{server.server_port}/app"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
