"""What Debian's contents index doesn't tell."""

import re

_DEFAULTS = {
    # Links that update-alternatives makes are in no package's list of files.
    "default-jre-headless": "java keytool",
    "default-jdk-headless": "javac jar javadoc JNIConfig.cmake jni.h",
    "gawk": "awk",
    "imagemagick": "convert identify mogrify montage composite imagemagick",
    "netcat-openbsd": "nc netcat",
    "php-cli": "php",
    "lua5.4": "lua luac",
    "vim": "vim vi",
    "bison": "yacc",
    "automake": "automake aclocal",
    "unrar-free": "unrar",
    "openmpi-bin libopenmpi-dev": "mpicc mpicxx mpif90 mpirun mpiexec mpi.h libmpi.so",
    "libopenblas-dev": "cblas.h libblas.so liblapack.so libopenblas.so openblas.pc blas.pc",
    "libblas3": "libblas.so.3",
    "liblapack3": "liblapack.so.3",
    "libopenblas0": "libopenblas.so.0",
    "libhdf5-dev": "libhdf5.so hdf5.pc",
    # The package that has the file is of no use alone.
    "postgresql-client": "psql pg_dump pg_restore createdb",
    "libreoffice-writer libreoffice-calc": "soffice libreoffice",
    "xvfb xauth": "xvfb-run",
    "libcurl4-openssl-dev libssl-dev": "curl-config",
    # Whatever draws through OpenGL, as OpenCV and Qt do, asks for GLib next.
    "libgl1 libglib2.0-0": "libGL.so.1",
    # Qt 6 asks for these in turn.
    "libegl1 libfontconfig1 libxkbcommon0 libdbus-1-3": "libEGL.so.1",
    # People name the project, and mean its programs.
    "graphviz": "graphviz",
    "poppler-utils": "poppler",
    "ghostscript": "ghostscript",
    "mercurial": "mercurial",
    "subversion": "subversion",
    "gnupg": "gnupg gpg",
    "nodejs": "nodejs",
    "libclang-dev clang": "libclang",
    "autoconf-archive": "autoconf-archive",
    "python-is-python3": "python",
    "protobuf-compiler libprotobuf-dev": "protoc",
    "libgtest-dev libgmock-dev": "GTestConfig.cmake gtest.pc",
    "libboost-all-dev": "BoostConfig.cmake",
}
DEFAULTS = {name: packages for packages, names in _DEFAULTS.items() for name in names.split()}
"""Packages, by the file or program that is wanted of them."""

PREFERRED = frozenset(
    # The two for Rust are the newer builds that Debian keeps for its browsers.
    ("cargo-web", "rustc-web", "libcurl4-openssl-dev", "libpq-dev", "libboost1.74-dev")
)
"""The usual choice among packages that have the same file."""

LIBRARY_NAMES = {"magickwand": "MagickWand-6.Q16", "enchant": "enchant-2", "opengl": "GL"}
"""The names of libraries' files, by what their wrappers call them."""

USELESS_FILES = re.compile(
    # They need a daemon, privileges or a device.
    r"docker.*|podman|kubectl|singularity|apptainer|lxc.*|virsh|vagrant|snap|flatpak|sbatch|srun"
    r"|qsub|sudo|systemctl|journalctl|modprobe|iptables|nvidia.*|nvcc|rocm.*|hipcc"
    r"|(lib)?(cuda|cudnn|cublas|nccl|nvidia|nvrtc).*"
    # Debian's would belong to another interpreter.
    r"|(lib)?(python|pypy).*|pip[\d.]*|pyconfig\.h|longintrepr\.h"
    # They belong to other systems.
    r"|windows\.h|winsock2?\.h|conio\.h|io\.h|direct\.h|dnf|yum|pacman|zypper|open|xdg-open",
    re.IGNORECASE,
)

USELESS_PACKAGES = re.compile(
    r"(lib)?(python|pypy).*|.*(nvidia|cuda|mingw|wine).*|lib(32|x32|64).*|.*-(cross|i386|x32)"
    r"|(android|musl|dietlibc|libklibc|libnewlib|emscripten|wasi|busybox|systemd)(-.*)?"
)

BULKY_PACKAGES = re.compile(
    r"(texlive|libreoffice|chromium|firefox|ghc|octave|sagemath|blender|gimp|inkscape|calibre"
    r"|emacs|qemu|paraview|freecad|kicad|qgis|grass|clang|llvm|rustc|cargo|golang|mono|scilab)\b.*"
)
"""Many hundreds of megabytes, which a test that skips itself is not worth."""

WELL_KNOWN = frozenset(
    """
    7z aspell bc bison bzip2 cargo clang-format cmake cpio curl dot espeak exiftool ffmpeg ffprobe
    flac gdb gfortran ghostscript git-lfs gnupg gnuplot gpg graphviz gs hg imagemagick inkscape java
    javac jq libreoffice lsof lua mediainfo mercurial mpicc mpiexec mpirun nodejs npm openssl pandoc
    pdflatex pdftotext php poppler protoc psql qpdf redis-server ripgrep rsync ruby samtools
    shellcheck sox sqlite3 ssh ssh-keygen strace subversion svn swig tcsh tesseract tmux unrar unzip
    valgrind wget wkhtmltopdf xmllint xmlsec1 xsltproc zsh
    """.split()  # noqa: SIM905
)
"""Names that mean a program in any sentence. Debian has one for most short English words."""

ORDINARY_WORDS = frozenset(
    """
    and as compiler console file first generic named script simple tests the unknown worker wrapper
    """.split()  # noqa: SIM905
)
"""They stand next to "command" or "binary" without being its name."""
