"""Images that tests write themselves, as OCI layouts, and the tar files in those that we export."""

import gzip
import io
import json
import tarfile

from oci_registry import OCI, digest_of

from forkyard.oci.documents import Platform


def member(name, content=b"", **fields):
    info = tarfile.TarInfo(name)
    info.size = len(content)
    for key, value in fields.items():
        setattr(info, key, value)
    return info, content


def folder(name, **fields):
    return member(name, type=tarfile.DIRTYPE, **{"mode": 0o755, **fields})


def link(name, target, **fields):
    return member(name, linkname=target, **{"type": tarfile.SYMTYPE, "mode": 0o777, **fields})


def layer(*members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as tar:
        for info, data in members:
            tar.addfile(info, io.BytesIO(data))
    return content.getvalue()


def config(layers, architecture=None, **settings):
    rootfs = {"type": "layers", "diff_ids": list(map(digest_of, layers))}
    platform = {"os": "linux", "architecture": architecture or Platform.native().architecture}
    return json.dumps({**platform, "rootfs": rootfs, "config": settings}).encode()


def layout(path, *layers, compress=gzip.compress, **settings):
    def blob(kind, content):
        (path / "blobs" / digest_of(content).replace(":", "/")).write_bytes(content)
        return {"mediaType": OCI[kind], "digest": digest_of(content), "size": len(content)}

    (path / "blobs/sha256").mkdir(parents=True)
    manifest = {
        "schemaVersion": 2,
        "config": blob("config", config(layers, **settings)),
        "layers": [blob("layer", compress(each)) for each in layers],
    }
    index = {"schemaVersion": 2, "manifests": [blob("manifest", json.dumps(manifest).encode())]}
    (path / "index.json").write_text(json.dumps(index))
    (path / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return path


def layers_in(path):
    with tarfile.open(path) as archive:
        (saved,) = json.load(archive.extractfile("manifest.json"))
        return [gzip.decompress(archive.extractfile(name).read()) for name in saved["Layers"]]


def applied(layers):
    """What the OCI specification makes of some layers: each path's facts, and its other names."""
    tree = {}
    for content in layers:
        with tarfile.open(fileobj=io.BytesIO(content)) as tar:
            for info in (info for info in tar if "/.wh." in f"/{info.name}"):
                parent, _, name = f"/{info.name}".rpartition("/.wh.")
                gone = parent if name == ".wh..opq" else f"{parent}/{name}"
                _remove(tree, gone, itself=name != ".wh..opq")
            for info in (info for info in tar if "/.wh." not in f"/{info.name}"):
                if not info.isdir():
                    _remove(tree, f"/{info.name}", itself=True)
                tree[f"/{info.name}"] = (
                    tree[f"/{info.linkname}"] if info.islnk() else _facts(tar, info)
                )
    return {p: (*facts, sorted(q for q in tree if tree[q] is facts)) for p, facts in tree.items()}


def _remove(tree, gone, *, itself):
    for path in [p for p in tree if p.startswith(f"{gone}/") or (itself and p == gone)]:
        del tree[path]


def _facts(tar, info):
    attributes = {key: value for key, value in info.pax_headers.items() if "xattr" in key}
    data = (tar.extractfile(info).read(), info.mtime) if info.isreg() else info.linkname
    return [info.type, info.mode, info.uid, info.gid, data, attributes]
