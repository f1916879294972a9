"""Builds Dockerfiles with forkyard and with Docker, and compares the times and the file trees.

    python benchmarks/dockerfiles.py LIST FOLDER

LIST has a Dockerfile's path a line. Every image that they name stands for our base, with the host's
certificate authorities. Both builders keep their caches from one to the next, and take turns at
going first. FOLDER gets a store of its own, and what it has results for is not run again.
Docker needs root, and runs the steps on the host's network: list only files that you have read.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
import tarfile
import time
from pathlib import Path

from figures.bench import Bench
from figures.docker import Docker
from measuring import call, machine

import forkyard
from forkyard.host import tls

BASE, NAME = "measured-base", "measured-dockerfile"
TRUSTING = """\
FROM base
COPY authorities.pem /
ENV SSL_CERT_FILE=/authorities.pem PIP_CERT=/authorities.pem REQUESTS_CA_BUNDLE=/authorities.pem \\
    CURL_CA_BUNDLE=/authorities.pem NODE_EXTRA_CA_CERTS=/authorities.pem
"""
UNCOMPARED = re.compile(
    r"(dev|proc|sys|var/log|var/cache|var/lib/apt/lists|root/\.cache|root/\.npm)(/|$)"
    r"|\.dockerenv$|etc/(hosts|hostname|resolv\.conf|mtab)$|.*/__pycache__/"
)
"""What Docker puts in each container, and caches and logs."""


def tree(stream):
    """Each path's facts but its time, from a tar file."""
    found = {}
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            path = os.path.normpath(member.name)
            if member.islnk():
                found[path] = found[os.path.normpath(member.linkname)]
                continue
            file = archive.extractfile(member) if member.isreg() else None
            content = hashlib.file_digest(file, "sha1").hexdigest() if file else member.linkname
            found[path] = (member.type, member.mode & 0o7777, member.uid, member.gid), content
    return {path: facts for path, facts in found.items() if not UNCOMPARED.match(path)}


def our_tree(scratch):
    (folder := scratch / "out").mkdir(exist_ok=True)
    with forkyard.Sandbox(NAME, mounts=[forkyard.Mount(folder, "/dev/shm/out")]) as box:
        box.run("tar -cf /dev/shm/out/tar --one-file-system -C / .", user="0")
    with (folder / "tar").open("rb") as file:
        return {path: facts for path, facts in tree(file).items() if path != "."}


def dockers_tree(docker):
    container = call(*docker.client, "create", NAME, "true").strip()
    with subprocess.Popen([*docker.client, "export", container], stdout=subprocess.PIPE) as export:
        found = tree(export.stdout)
    call(*docker.client, "rm", "--volumes", container)
    return found


def by_forkyard(path):
    try:
        return forkyard.build(path, name=NAME).cause
    except forkyard.InputError as error:
        return error.cause


def by_docker(path, docker):
    options = ["--network=host", f"--cgroup-parent={docker.cgroup}", "--force-rm", f"--tag={NAME}"]
    command = [*docker.client, "build", *options, f"--file={path}", path.parent]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stderr.strip()[-200:] if done.returncode else None


def measure(path, docker, scratch, is_first):
    for image in re.findall(r"(?im)^FROM\s+(\S*[:/]\S*)", path.read_text()):
        call(*docker.client, "tag", BASE, image)
    builders = {"forkyard": lambda: by_forkyard(path), "docker": lambda: by_docker(path, docker)}
    record = {"path": str(path)}
    for name in builders if is_first else reversed(builders):
        os.sync()
        started, failure = time.perf_counter(), builders[name]()
        record[name] = {"failure": failure, "seconds": round(time.perf_counter() - started, 2)}
    if not (record["forkyard"]["failure"] or record["docker"]["failure"]):
        ours, theirs = our_tree(scratch), dockers_tree(docker)
        differing = sorted(p for p in ours | theirs if ours.get(p) != theirs.get(p))
        content = [p for p in differing if p in ours and p in theirs and ours[p][0] == theirs[p][0]]
        shape = [each for each in differing if each not in content]
        record |= {"paths": len(theirs), "shape": shape, "content": content}
    return record


def prepare(bench):
    (folder := bench.scratch / "base").mkdir()
    shutil.copy(tls.bundle(), folder / "authorities.pem")
    (folder / "Dockerfile").write_text(TRUSTING)
    forkyard.build(folder / "Dockerfile", name=BASE)
    forkyard.export(BASE, folder / "image.tar", format="oci")
    docker = Docker(bench, bench.files("base"), online=True)
    call(*docker.client, "load", f"--input={folder}/image.tar")
    return docker


def summarise(records):
    theirs = [each for each in records if not each["docker"]["failure"]]
    both = [each for each in theirs if not each["forkyard"]["failure"]]
    ours, docker = (sum(each[name]["seconds"] for each in both) for name in ("forkyard", "docker"))
    faster = sum(each["forkyard"]["seconds"] <= each["docker"]["seconds"] for each in both)
    print(
        f"{machine()}\n\nDocker builds {len(theirs)} of {len(records)}, and forkyard {len(both)}."
    )
    print(f"Same paths, types, modes and owners: {sum(not each['shape'] for each in both)}.")
    print(f"Same content too: {sum(not (each['shape'] or each['content']) for each in both)}.")
    print(f"{ours:.0f} s against {docker:.0f} s ({ours / docker:.2f}); no slower in {faster}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("list", "folder"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.environ |= {"FORKYARD_HOME": str(arguments.folder / "store"), "FORKYARD_IMAGES": f"*={BASE}"}
    (results := arguments.folder / "dockerfiles.jsonl").touch()
    records = list(map(json.loads, results.read_text().splitlines()))
    paths = [Path(line).absolute() for line in arguments.list.read_text().splitlines() if line]
    with Bench(arguments.folder, quick=False) as bench, results.open("a") as output:
        docker = prepare(bench)
        for path in (path for path in paths if all(str(path) != r["path"] for r in records)):
            records.append(measure(path, docker, bench.scratch, is_first=len(records) % 2))
            print(json.dumps(records[-1]), file=output, flush=True)
    summarise(records)


if __name__ == "__main__":
    main()
