"""Debian's docker-registry on loopback, set up as Docker Hub is: tokens, and blobs elsewhere."""

import base64
import hashlib
import json
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from urllib.parse import parse_qs, urlsplit

import httpx2
from web import files_of, new_identity, serving

OCI = {
    "index": "application/vnd.oci.image.index.v1+json",
    "manifest": "application/vnd.oci.image.manifest.v1+json",
    "config": "application/vnd.oci.image.config.v1+json",
    "layer": "application/vnd.oci.image.layer.v1.tar+gzip",
}
DOCKER = {
    "index": "application/vnd.docker.distribution.manifest.list.v2+json",
    "manifest": "application/vnd.docker.distribution.manifest.v2+json",
    "config": "application/vnd.docker.container.image.v1+json",
    "layer": "application/vnd.docker.image.rootfs.diff.tar.gzip",
}


class Registry:
    def __init__(self, folder, address, identity):
        self.folder, self.address, self._identity = folder, address, identity

    def push(self, name, layers_by_architecture, types=OCI):
        """Push an index tagged "latest". Each image in it is also tagged by its architecture."""
        headers = {"Authorization": f"Bearer {token(self._identity, name, 'pull,push')}"}
        with httpx2.Client(base_url=f"http://{self.address}/v2/{name}", headers=headers) as client:
            images = [_put_image(client, types, *each) for each in layers_by_architecture.items()]
            index = _put_manifest(client, "latest", types["index"], manifests=images)
        return index["digest"]

    def stored(self, digest):
        """The file in which the registry keeps a blob or manifest."""
        sha = digest.removeprefix("sha256:")
        return self.folder / f"docker/registry/v2/blobs/sha256/{sha[:2]}/{sha}/data"


@contextmanager
def running(folder):
    identity = new_identity(folder)

    def grant(request):
        _, name, actions = parse_qs(urlsplit(request.path).query)["scope"][0].split(":")
        login = f"Basic {base64.b64encode(b'me:pa:55').decode()}"
        if name.startswith("private/") and request.headers["Authorization"] != login:
            return 401, {}, b""
        return 200, {}, json.dumps({"token": token(identity, name, actions)}).encode()

    def blobs(request):
        return (400, {}, b"") if "Authorization" in request.headers else files_of(folder)(request)

    with serving(grant) as realm, serving(blobs) as elsewhere, ExitStack() as stack:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        auth = {"realm": realm, "service": "s", "issuer": "i", "rootcertbundle": str(identity[0])}
        config = {
            "version": 0.1,
            "log": {"level": "error", "accesslog": {"disabled": True}},
            "http": {"addr": f"127.0.0.1:{port}"},
            "storage": {"filesystem": {"rootdirectory": str(folder)}},
            "middleware": {"storage": [{"name": "redirect", "options": {"baseurl": elsewhere}}]},
            "auth": {"token": auth},
        }
        (folder / "config.yml").write_text(json.dumps(config))
        command = ["docker-registry", "serve", folder / "config.yml"]
        server = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        stack.callback(server.kill)
        while not _listening(port):
            assert server.poll() is None
            time.sleep(0.02)
        yield Registry(folder, f"127.0.0.1:{port}", identity)


def token(identity, name, actions):
    certificate, key = identity
    header = {"alg": "RS256", "x5c": ["".join(certificate.read_text().splitlines()[1:-1])]}
    access = [{"type": "repository", "name": name, "actions": actions.split(",")}]
    claims = {"iss": "i", "aud": "s", "exp": int(time.time()) + 600, "access": access}
    signed = b".".join(_encode(json.dumps(part).encode()) for part in (header, claims))
    signature = subprocess.check_output(["openssl", "dgst", "-sha256", "-sign", key], input=signed)
    return (signed + b"." + _encode(signature)).decode()


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _encode(content):
    return base64.urlsafe_b64encode(content).rstrip(b"=")


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _put_image(client, types, architecture, layers):
    platform = {"os": "linux", "architecture": architecture}
    config = _put_blob(client, types["config"], json.dumps(platform).encode())
    blobs = [_put_blob(client, types["layer"], layer) for layer in layers]
    image = _put_manifest(client, architecture, types["manifest"], config=config, layers=blobs)
    return image | {"platform": platform}


def _put_blob(client, kind, content):
    upload = client.post("blobs/uploads/").raise_for_status().headers["Location"]
    client.put(f"{upload}&digest={digest_of(content)}", content=content).raise_for_status()
    return {"mediaType": kind, "digest": digest_of(content), "size": len(content)}


def _put_manifest(client, tag, kind, **fields):
    content = json.dumps({"schemaVersion": 2, "mediaType": kind, **fields}).encode()
    headers = {"Content-Type": kind}
    client.put(f"manifests/{tag}", content=content, headers=headers).raise_for_status()
    return {"mediaType": kind, "digest": digest_of(content), "size": len(content)}
