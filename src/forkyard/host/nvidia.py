"""The host's NVIDIA devices and the driver's own files, which must match its kernel module."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from forkyard import progress
from forkyard.errors import HostError, InputError

Selection = str | Sequence[int]
"""All GPUs ("all"), or some by the numbers of their device files: [0, 1] or "0,1"."""

LIBRARIES = "/usr/local/nvidia/lib64"
"""Where NVIDIA's own images look for the driver."""

DEVICES = Path("/dev")
_SHARED_DEVICES = ("nvidiactl", "nvidia-uvm", "nvidia-uvm-tools")
_FACTS = ("/sys/module/nvidia", "/sys/module/nvidia_uvm", "/sys/devices/system/node")
_DRIVER_LIBRARY = r"lib(cuda|cudadebugger|nvcuvid|nvoptix|nvidia-[\w-]+)\.so[.\d]*"
_NOT_THE_DRIVERS = ("libnvidia-container", "libnvidia-gtk")


def find(selection: Selection) -> list[tuple[str, str]]:
    """What a sandbox needs of the host, as pairs of a host path and a path inside.

    Raises InputError for a bad selection, and HostError if there is no working driver.
    """
    numbers = _numbers(selection)
    present = sorted(
        int(path.name[6:]) for path in DEVICES.glob("nvidia[0-9]*") if path.name[6:].isdigit()
    )
    libraries = _libraries() if present else {}
    if "libcuda.so.1" not in libraries:
        raise HostError(
            f"This machine has no NVIDIA {'libcuda.so.1' if present else 'GPU'}.",
            "Install the driver, and see that `nvidia-smi` works here.",
        )
    if missing := set(numbers or ()) - set(present):
        raise InputError(f"There is no GPU {min(missing)}.", f"This machine has {present}.")
    if not (DEVICES / "nvidia-uvm").exists():
        progress.warn("CUDA needs /dev/nvidia-uvm. `nvidia-modprobe -u -c 0` makes it.")
    names = [*_SHARED_DEVICES, *(f"nvidia{number}" for number in numbers or present)]
    files = [(path, f"{LIBRARIES}/{name}") for name, path in libraries.items()]
    files += [(path, path) for path in _FACTS if os.path.isdir(path)]
    if monitor := shutil.which("nvidia-smi"):
        files.append((os.path.realpath(monitor), "/usr/local/bin/nvidia-smi"))
    return files + [(str(DEVICES / n), f"/dev/{n}") for n in names if (DEVICES / n).exists()]


def _numbers(selection: Selection) -> list[int] | None:
    words = selection.split(",") if isinstance(selection, str) else selection
    if not isinstance(words, Sequence):
        words = ()
    words = [str(word).strip().lower() for word in words]
    if words == ["all"]:
        return None
    if not words or not all(re.fullmatch(r"[0-9]{1,3}", word) for word in words):
        raise InputError(f"{selection!r} names no GPUs.", 'Give "all", or numbers such as "0,1".')
    return sorted(set(map(int, words)))


def _libraries() -> dict[str, str]:
    """The driver's libraries by name, from the folder in which the loader finds CUDA's."""
    folder = next((each for each in _loader_folders() if _is_native(each / "libcuda.so.1")), None)
    if folder is None:
        return {}
    # Debian keeps them in a folder of their own, and links to some.
    places = (folder / "libcuda.so.1").resolve().parent, folder
    return {
        path.name: str(path.resolve())
        for place in places
        for path in place.iterdir()
        if re.fullmatch(_DRIVER_LIBRARY, path.name)
        and not path.name.startswith(_NOT_THE_DRIVERS)
        and path.is_file()
    }


def _loader_folders() -> list[Path]:
    named = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    # A toolkit's stubs are for linking against, and do nothing.
    folders = [Path(folder) for folder in named if folder and "stubs" not in folder]
    if ldconfig := shutil.which("ldconfig", path=f"{os.defpath}:/sbin:/usr/sbin"):
        cache = subprocess.run([ldconfig, "-p"], capture_output=True, text=True).stdout
        folders += [Path(path) for path in re.findall(r"(?m)=> (.*)/libcuda\.so\.1$", cache)]
    return folders


def _is_native(library: Path) -> bool:
    """A 32-bit copy is often installed too."""
    try:
        with library.open("rb") as file:
            return file.read(5) == b"\x7fELF\x02"
    except OSError:
        return False
