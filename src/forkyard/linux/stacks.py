"""Mounts a stack of layers for a job of the launcher, and shuts the job in."""

import os
import sys

from forkyard.linux import rootfs, syscalls

Stack = tuple[str, list[str], str]
"""The folder of the store's layers; and from there, some layers, lowest first, and a new folder."""


def mount(stack: Stack) -> int:
    """A descriptor of the stack's root, whose changes go to "upper" in the new folder.

    Only this process has the mount. It can't be called after `confine`.
    """
    layers_folder, layers, folder = stack
    syscalls.unshare(syscalls.CLONE_NEWNS)
    syscalls.mount("none", "/", syscalls.MS_REC | syscalls.MS_PRIVATE)
    os.chdir(layers_folder)
    os.makedirs(f"{folder}/upper")
    if layers:
        rootfs.mount_overlay(layers, folder)
    return os.open(folder if layers else f"{folder}/upper", os.O_DIRECTORY)


def confine(root: int) -> None:
    """Make a folder the root, so that no name or link can lead out of it."""
    sys.meta_path.clear()  # An import would now run a stranger's file.
    os.fchdir(root)
    os.chroot(".")
