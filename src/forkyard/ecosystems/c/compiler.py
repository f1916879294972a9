"""The compilers: Debian's GCC or a later one, behind wrappers that have the last word on flags.

A Makefile's own -Werror comes after CFLAGS, so no variable could take it back.
"""

from forkyard.recipes.recipe import Run, Step, Toolchain, Variables

DEBIANS = 12
C_FLAGS, CXX_FLAGS = "FORKYARD_CFLAGS", "FORKYARD_CXXFLAGS"

_WRAPPERS = "/opt/compilers"
_PREFIX = "/opt/gcc"
_WRAP = f"""\
mkdir -p {_WRAPPERS}
cd {_WRAPPERS}
wrap() {{{{ printf '#!/bin/sh\\nexec %s "$@" $%s\\n' "$2" "$3" >$1 && chmod +x $1; }}}}
for name in cc gcc; do wrap $name "{{folder}}gcc{{options}}" {C_FLAGS}; done
for name in c++ g++; do wrap $name "{{folder}}g++{{options}}" {CXX_FLAGS}; done"""
# conda's GCC would see only its own copy of the C library, and none of Debian's packages.
_ON_DEBIAN = (
    " --sysroot=/ -B/usr/lib/$(uname -m)-linux-gnu -idirafter /usr/include/$(uname -m)-linux-gnu"
    f" -Wl,-rpath,{_PREFIX}/lib -Wl,-rpath-link,/usr/lib/$(uname -m)-linux-gnu"
)


def steps(series: int = DEBIANS) -> list[Step]:
    """What puts the wrappers of a GCC first on the path."""
    on_path = Variables(path=(_WRAPPERS,))
    if series == DEBIANS:
        return [
            Run("Wrapping the compilers", _WRAP.format(folder="/usr/bin/", options="")),
            on_path,
        ]
    wrapping = _WRAP.format(folder=f"{_PREFIX}/bin/", options=_ON_DEBIAN)
    return [
        Toolchain(_PREFIX, near={"gxx": str(series)}),
        Run(f"Wrapping GCC {series}", wrapping),
        on_path,
    ]
