"""Places that sources come from: repositories, archives, and servers on loopback."""

import base64
import hashlib
import io
import json
import os
import subprocess
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

JUNE_2020 = 1591012800
PASSWORD = "s3cret-word"


def git(folder, *arguments, date="2020-06-01T12:00:00Z"):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
    return subprocess.run(
        ["git", *identity, "-c", "protocol.file.allow=always", *map(str, arguments)],
        cwd=folder,
        env=os.environ | {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date},
        check=True,
        stdout=subprocess.PIPE,
        text=True,
    ).stdout.rstrip()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


def commit(folder, files, **options):
    """Commit `files`, making the repository if there is none. Returns the hash."""
    if not (write(folder, files) / ".git").exists():
        git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Change", **options)
    return git(folder, "rev-parse", "HEAD")


def names(tree):
    """The files and links of a tree, outside .git."""
    paths = (p.relative_to(tree) for p in tree.rglob("*") if p.is_symlink() or not p.is_dir())
    return {str(path) for path in paths if ".git" not in path.parts}


def everything(folder):
    """All the bytes in a folder's files."""
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def member(name, content=b"x", **fields):
    info = tarfile.TarInfo(name)
    info.mtime, info.size = JUNE_2020, 0 if "type" in fields else len(content)
    for key, value in fields.items():
        setattr(info, key, value)
    return info, io.BytesIO(content)


def tar(*members, compression="gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for info, content in members:
            archive.addfile(info, content)
    return buffer.getvalue()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name, (2020, 6, 1, 12, 0, 0)), content)
    return buffer.getvalue()


def wheel(name, version):
    info = f"{name}-{version}.dist-info"
    return zipped(
        {
            f"{name}.py": f"VERSION = {version!r}\n",
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/RECORD": "",
        }
    )


class Site(ThreadingHTTPServer):
    """Serves `pages` (path: type and body), and git repositories under /git/, behind a password."""

    def __init__(self, repositories):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.repositories = repositories
        self.private = True
        self.pages = {}
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.login_url = self.url.replace("//", f"//user:{PASSWORD}@")
        self._files = {}

    def publish(self, project, filename, content, uploaded, **fields):
        """Add a file to the simple index at /simple/."""
        self.pages[f"/files/{filename}"] = "application/octet-stream", content
        entry = {
            "filename": filename,
            "url": f"{self.url}/files/{filename}",
            "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
        }
        if uploaded:
            entry["upload-time"] = uploaded
        files = self._files.setdefault(project, [])
        files.append(entry | {key.replace("_", "-"): value for key, value in fields.items()})
        page = json.dumps({"meta": {"api-version": "1.1"}, "name": project, "files": files})
        self.pages[f"/simple/{project}/"] = "application/vnd.pypi.simple.v1+json", page.encode()


@contextmanager
def serve(repositories=None):
    with Site(repositories) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        path, _, query = self.path.partition("?")
        expected = "Basic " + base64.b64encode(f"user:{PASSWORD}".encode()).decode()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.private and self.headers.get("Authorization") != expected:
            self._reply(401, {"WWW-Authenticate": 'Basic realm="site"'})
        elif path.startswith("/git/"):
            self._git(path.removeprefix("/git"), query, body)
        elif path in self.server.pages:
            kind, content = self.server.pages[path]
            tag = f'"{hashlib.sha256(content).hexdigest()}"'
            if self.headers.get("If-None-Match") == tag:
                self._reply(304, {})
            else:
                self._reply(200, {"Content-Type": kind, "ETag": tag}, content)
        else:
            self._reply(404, {})

    def do_POST(self):
        self.do_GET()

    def log_message(self, *arguments):
        pass

    def _git(self, path, query, body):
        if path.endswith("/objects/batch"):
            self._large_files(path.partition("/info/")[0], json.loads(body)["objects"])
            return
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.repositories),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=body, env=variables, capture_output=True
        )
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self._reply(int(headers.pop("Status", "200")[:3]), headers, content)

    def _large_files(self, repository, objects):
        folder = self.server.repositories / repository.strip("/").removesuffix(".git")
        for wanted in objects:
            address = f"/lfs/{wanted['oid']}"
            content = next(folder.glob(f".git/lfs/objects/*/*/{wanted['oid']}")).read_bytes()
            self.server.pages[address] = "application/octet-stream", content
            header = {"Authorization": self.headers["Authorization"]}
            wanted["actions"] = {"download": {"href": self.server.url + address, "header": header}}
        reply = json.dumps({"objects": objects}).encode()
        self._reply(200, {"Content-Type": "application/vnd.git-lfs+json"}, reply)

    def _reply(self, status, headers, content=b""):
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(key, str(value))
        self.end_headers()
        self.wfile.write(content)
