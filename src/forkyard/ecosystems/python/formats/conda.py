"""Conda environment files, translated to the package index."""

import re

from forkyard.ecosystems.documents import items, strings, table, yaml
from forkyard.ecosystems.python import lines
from forkyard.ecosystems.python.declarations import Declarations, Fact, Needs
from forkyard.ecosystems.python.formats import requirements
from forkyard.ecosystems.tree import File

_RENAMED = {
    "matplotlib-base": "matplotlib",
    "msgpack-python": "msgpack",
    "opencv": "opencv-python-headless",
    "psycopg2": "psycopg2-binary",
    "py-opencv": "opencv-python-headless",
    "pyqt": "pyqt5",
    "pytables": "tables",
    "python-graphviz": "graphviz",
    "pytorch": "torch",
    "pytorch-cpu": "torch",
    "quaternion": "numpy-quaternion",
    "dask-core": "dask",
    "seaborn-base": "seaborn",
}
# Programs and libraries that conda ships, and that the index lacks or knows as something else.
_NOT_ON_THE_INDEX = re.compile(
    r"-.*|lib(?!rosa|cst|sass|tmux|cloud).*|(r|xorg|font|fonts|cuda|mkl|conda|anaconda)(-.*)?"
    r"|.*-(linux|osx|impl)(-.*)?|.*compilers?|(gcc|gxx|gfortran|binutils|intel|llvm|vs20\d\d)(-.*)?"
    r"|pip|python-abi|ca-certificates|openssl|readline|sqlite|tk|xz|zlib|zstd|bzip2|lz4-c|ncurses"
    r"|tzdata|blas|openblas|cudatoolkit|cudnn|cpuonly|pytorch-(cuda|mutex)|nomkl|mamba|make|git"
    r"|nodejs|ffmpeg|hdf5|graphviz|pandoc|jpeg|freetype|icu|qt|glib|expat|pcre|yaml|curl|vc|ucrt"
)
_SPECIFICATION = re.compile(r"(?:[\w./-]+::)?([\w.-]+)\s*([<>=!~]*)\s*([^=\s]*(?:,\s*\S+)*)")


def read(declared: Declarations) -> None:
    tree = declared.tree
    for file in tree.files("environment.y*ml", "conda.y*ml", "env.y*ml", "conda[-_]env*.y*ml")[:1]:
        declared.environments.append(_needs(declared, file))
    for file in tree.files("environment[-_]*.y*ml", "*[-_]environment.y*ml"):
        if label := re.search(r"dev|test", file.name.lower()):
            declared.groups.append((label[0], _needs(declared, file)))


def _needs(declared: Declarations, file: File) -> Needs:
    entries = items(yaml(file).get("dependencies"))
    listed = []
    for match in filter(None, map(_SPECIFICATION.match, strings(entries))):
        name, specifier = lines.normalise(match[1]), _specifier(match[2], match[3])
        if name == "python" and specifier.startswith("=="):
            declared.pinned_python.append(Fact(match[3], file.path))
        elif name == "python":
            declared.required_python.append(Fact(specifier, file.path))
        elif not _NOT_ON_THE_INDEX.fullmatch(name):
            listed.append(_RENAMED.get(name, name) + specifier)
    listed += [line for entry in entries for line in strings(table(entry).get("pip"))]
    return requirements.read_lines(listed, declared.tree, file.path)


def _specifier(operator: str, version: str) -> str:
    if not version.strip("*") or "|" in version:
        return ""
    if operator in ("", "="):
        return f"=={version.rstrip('.*')}.*" if re.fullmatch(r"[\d.*]+", version) else ""
    return operator + version
