"""Whether real Docker takes what forkyard exports, and gives the same test outcomes.

    python benchmarks/exports.py SOURCES FOLDER

SOURCES has one a line. Each is built, exported as a Dockerfile, and built by Docker offline.
Docker then runs the image's own command. For each test's outcome, the image is saved, imported and
tested. It needs root, and uses the usual store. What FOLDER has results for is not run again.
"""

import argparse
import json
import shutil
import subprocess
from pathlib import Path

from figures.bench import Bench
from figures.docker import Docker
from measuring import call, machine, seconds

import forkyard

NAME, RETURNED = "measured-export", "measured-import"


def outcomes(name):
    with forkyard.Sandbox(name) as box:
        report = forkyard.run_tests(box)
    return report.ok, {result.id: result.outcome for result in report.results}


def measure(source, docker, scratch):
    built = forkyard.build(source, name=NAME)
    is_ok, expected = outcomes(NAME)
    forkyard.export(NAME, folder := scratch / "export", format="dockerfile")
    options = ["--network=none", f"--cgroup-parent={docker.cgroup}", f"--tag={NAME}"]
    took = seconds(lambda: call(*docker.client, "build", *options, folder))
    ran = subprocess.run(docker.command(image=NAME), capture_output=True)
    call(*docker.client, "save", f"--output={scratch}/saved.tar", NAME)
    forkyard.import_image(scratch / "saved.tar", name=RETURNED)
    found = outcomes(RETURNED)[1]
    size = int(call("du", "--summarize", "--bytes", folder).split()[0])
    shutil.rmtree(folder)
    return {
        "source": source,
        "verdict": built.verdict,
        "tests": len(expected),
        "differ": sorted(n for n in expected | found if expected.get(n) != found.get(n)),
        "same_status": is_ok == (ran.returncode == 0),
        "megabytes": round(size / 1e6),
        "seconds": round(took),
    }


def summarise(records):
    print(f"{machine()}\n\n| Source | Tests | Differ | Same status | Folder |\n{'|---' * 5}|")
    for each in records:
        status = "yes" if each["same_status"] else "**no**"
        counts = f"{each['tests']} | {len(each['differ'])} | {status} | {each['megabytes']} MB"
        print(f"| {Path(each['source']).name} | {counts} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path)
    parser.add_argument("folder", type=lambda path: Path(path).absolute())
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    (results := arguments.folder / "exports.jsonl").touch()
    records = list(map(json.loads, results.read_text().splitlines()))
    lines = (line.strip() for line in arguments.sources.read_text().splitlines())
    done = {"", *(record["source"] for record in records)}
    with Bench(arguments.folder, quick=False) as bench, results.open("a") as output:
        docker = Docker(bench, bench.files("base"))
        for source in (line for line in lines if line not in done and not line.startswith("#")):
            records.append(measure(source, docker, bench.scratch))
            print(json.dumps(records[-1]), file=output, flush=True)
    summarise(records)


if __name__ == "__main__":
    main()
