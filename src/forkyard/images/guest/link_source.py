"""Points packages that were installed from /testbed as wheels back at their source.

This gives the effect of an editable install where the build backend, or the interpreter, is too
old for one. It runs under the project's interpreter, which may be Python 2.7.
"""

import csv
import filecmp
import glob
import json
import os
import shutil
import sysconfig

SITE = sysconfig.get_paths()["purelib"]


def main():  # type: () -> None
    for origin in glob.glob(os.path.join(SITE, "*.dist-info", "direct_url.json")):
        with open(origin) as file:
            record = json.load(file)
        editable = record.get("dir_info", {}).get("editable")
        if record["url"].startswith("file:///testbed") and not editable:
            link(os.path.dirname(origin))


def link(metadata):  # type: (str) -> None
    with open(os.path.join(metadata, "RECORD")) as file:
        installed = [row[0] for row in csv.reader(file) if row and not row[0].startswith("..")]
    roots = set()
    for top in sorted({name.split("/")[0] for name in installed}):
        files = [name for name in installed if name.split("/")[0] == top]
        original = find_original(top, [name for name in files if name.endswith(".py")])
        if original is None:
            continue
        move_to_source(files, top, original)
        if os.path.basename(original) == top:
            roots.add(os.path.dirname(original))
        elif not os.path.exists(os.path.join(SITE, top)):
            os.symlink(original, os.path.join(SITE, top))
    with open(metadata[: -len(".dist-info")] + "-source.pth", "w") as file:
        file.writelines(root + "\n" for root in sorted(roots))


def find_original(top, modules):  # type: (str, list[str]) -> str | None
    """The source of an installed package or module. Its folder may have another name."""
    if not modules:
        return None
    folders = []
    for folder, children, _ in os.walk("/testbed"):
        children[:] = sorted(name for name in children if name != "build" and name[0] != ".")
        folders.append(folder)
    namesakes = [os.path.join(folder, top) for folder in sorted(folders, key=len)]
    candidates = list(filter(os.path.exists, namesakes)) + folders
    best = max(candidates, key=lambda path: likeness(modules, top, path))
    return best if likeness(modules, top, best) > 0 else None


def likeness(modules, top, original):  # type: (list[str], str, str) -> int
    """How many modules are unchanged copies; none if the build rewrote several, as 2to3 does."""
    pairs = [(os.path.join(SITE, name), original + name[len(top) :]) for name in modules]
    equal = [filecmp.cmp(a, b, shallow=False) for a, b in pairs if os.path.isfile(b)]
    return equal.count(True) if equal.count(False) <= max(1, len(equal) // 20) else 0


def move_to_source(files, top, original):  # type: (list[str], str, str) -> None
    """Remove installed copies, and put what the build generated beside the source."""
    for name in files:
        copy, target = os.path.join(SITE, name), original + name[len(top) :]
        if not os.path.exists(copy):
            continue
        if not name.endswith(".pyc") and not os.path.lexists(target):
            if not os.path.isdir(os.path.dirname(target)):
                os.makedirs(os.path.dirname(target))
            shutil.copy(copy, target)
        os.remove(copy)
        try:
            os.removedirs(os.path.dirname(copy))
        except OSError:
            pass  # It still has files.


if __name__ == "__main__":
    main()
