"""A command's standard streams."""

import os
from contextlib import ExitStack


def pipe(reader: ExitStack, writer: ExitStack) -> tuple[int, int]:
    """A pipe whose ends close with these stacks."""
    read_end, write_end = os.pipe()
    reader.callback(os.close, read_end)
    writer.callback(os.close, write_end)
    return read_end, write_end


def holding(content: bytes, stack: ExitStack) -> int:
    """A descriptor that gives `content` and then ends. It closes with the stack."""
    # A pipe would end only when every child that this process forked meanwhile had, too.
    fd = os.memfd_create("input")
    stack.callback(os.close, fd)
    written = 0
    while written < len(content):
        written += os.pwrite(fd, memoryview(content)[written:], written)
    return fd
